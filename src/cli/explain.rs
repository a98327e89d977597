//! `spirv-san explain KIND`: what a kind of fault means.

use std::process::ExitCode;

use super::error::CommandError;
use super::files;
use crate::report::Explanation;

#[derive(clap::Args)]
pub struct Args {
    /// A kind as reports print it, such as `add-overflow`, or a check; without one, lists them
    kind: Option<String>,
}

pub fn run(args: &Args) -> Result<ExitCode, CommandError> {
    let kinds: Vec<_> = Explanation::all().flat_map(|explanation| explanation.kinds()).collect();
    let Some(given) = &args.kind else {
        files::print(|out| writeln!(out, "{}", kinds.join("\n")))?;
        return Ok(ExitCode::SUCCESS);
    };
    let wanted = given.trim().to_lowercase().replace('_', "-");
    let found = Explanation::all().filter(|explanation| explanation.is_about(&wanted));
    let texts: Vec<_> =
        found.map(|Explanation { heading, text }| format!("{heading}\n{}\n", text.trim_end())).collect();
    if texts.is_empty() {
        let kinds = kinds.join(", ");
        return Err(CommandError::Usage(format!("no kind or check is called `{given}`; the kinds are {kinds}")));
    }
    files::print(|out| write!(out, "{}", texts.join("\n")))?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_is_explained() {
        for check in crate::checks::ALL {
            assert!(
                Explanation::all().any(|explanation| explanation.is_about(check.name)),
                "docs/kinds.md lacks `{}`",
                check.name
            );
        }
    }
}
