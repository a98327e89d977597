//! `spirv-san explain KIND`

use std::process::ExitCode;

use super::{Failure, files};

/// The manual's own page, in which each heading lists the kinds and checks that its text is about.
const PAGE: &str = include_str!("../../docs/kinds.md");

#[derive(clap::Args)]
pub struct Args {
    /// A kind as reports print it, such as `add-overflow`, or a check; without one, lists them
    kind: Option<String>,
}

/// Each heading, with the text below it.
fn entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    PAGE.split("\n## ").skip(1).filter_map(|entry| entry.split_once('\n'))
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// A check is named at the start of the entries for its kinds.
fn entries_for(wanted: &str) -> Vec<(&'static str, &'static str)> {
    let checks = |text: &'static str| text.lines().find_map(|line| line.strip_prefix("Found by ")).unwrap_or_default();
    entries().filter(|&(heading, text)| names(heading).chain(names(checks(text))).any(|name| name == wanted)).collect()
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let kinds = || entries().flat_map(|(heading, _)| names(heading));
    let Some(given) = &args.kind else {
        files::print(|out| kinds().try_for_each(|kind| writeln!(out, "{kind}")))?;
        return Ok(ExitCode::SUCCESS);
    };
    let found = entries_for(&given.trim().to_lowercase().replace('_', "-"));
    if found.is_empty() {
        let kinds = kinds().collect::<Vec<_>>().join(", ");
        return Err(Failure::Usage(format!("no kind or check is called `{given}`; the kinds are {kinds}")));
    }
    let texts: Vec<_> = found.iter().map(|(heading, text)| format!("{heading}\n{}\n", text.trim_end())).collect();
    files::print(|out| write!(out, "{}", texts.join("\n")))?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_is_explained() {
        for check in crate::checks::ALL {
            assert!(!entries_for(check.name).is_empty(), "docs/kinds.md lacks `{}`", check.name);
        }
    }
}
