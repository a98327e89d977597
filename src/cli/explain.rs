//! `spirv-san explain KIND`: what a kind of fault means.

use std::process::ExitCode;

use super::error::CommandError;
use super::files;

/// The manual's own page, in which each heading lists the kinds and checks that its text is about.
const PAGE: &str = include_str!("../../docs/kinds.md");

#[derive(clap::Args)]
pub struct Args {
    /// A kind as reports print it, such as `add-overflow`, or a check; without one, lists them
    kind: Option<String>,
}

/// One heading of the page, with the text below it.
struct Explanation {
    heading: &'static str,
    text: &'static str,
}

impl Explanation {
    fn all() -> impl Iterator<Item = Self> {
        let sections = PAGE.split("\n## ").skip(1);
        sections.filter_map(|section| section.split_once('\n')).map(|(heading, text)| Self { heading, text })
    }

    /// The heading names the kinds, and the line "Found by" names the checks.
    fn is_about(&self, wanted: &str) -> bool {
        let checks = self.text.lines().find_map(|line| line.strip_prefix("Found by ")).unwrap_or_default();
        in_backticks(self.heading).chain(in_backticks(checks)).any(|name| name == wanted)
    }
}

fn in_backticks(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

pub fn run(args: &Args) -> Result<ExitCode, CommandError> {
    let kinds: Vec<_> = Explanation::all().flat_map(|explanation| in_backticks(explanation.heading)).collect();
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
