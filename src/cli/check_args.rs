//! The options that every command which adds checks shares.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::error::{CommandError, tell};
use super::files;
use crate::abi::OnError;
use crate::checks::{ALL, CheckSet};
use crate::options::{AbortMode, CheckAt, IgnoreList, Options};

#[derive(clap::Args)]
#[command(next_help_heading = "Checks")]
pub struct CheckArgs {
    /// Checks or groups, comma-separated, or `all` or `none` [default: undefined; for run and launch, undefined,address]
    #[arg(long, value_name = "LIST")]
    sanitize: Vec<CheckSet>,
    /// Checks or groups to leave out
    #[arg(long, value_name = "LIST")]
    no_sanitize: Vec<CheckSet>,
    /// What a failed check does
    #[arg(long, value_name = "MODE", overrides_with = "on_error", value_parser = choice(&[
        ("abort", "Print the line, then abort with the typed message (the default when rewriting)", OnError::Abort),
        ("print", "Print the line and go on (the default for run and launch)", OnError::Print),
        ("trap", "Print nothing, and abort with clang's check code", OnError::Trap),
    ]))]
    on_error: Option<OnError>,
    /// How to abort
    #[arg(long, value_name = "HOW", overrides_with = "abort", value_parser = choice(&[
        ("khr", "With OpAbortKHR (the default when rewriting for any driver)", AbortMode::Khr),
        ("emulate", "Halt the work-item, for drivers without SPV_KHR_abort", AbortMode::Emulate),
    ]))]
    abort: Option<AbortMode>,
    /// When a bad value counts
    #[arg(long, value_name = "WHEN", overrides_with = "check_at", value_parser = choice(&[
        ("auto", "At the operation in unoptimised functions, otherwise at its use (the default)", CheckAt::Auto),
        ("operation", "Where it is computed; optimised code gives false alarms", CheckAt::Operation),
        ("use", "Where it is stored, branched on, dereferenced, passed or returned", CheckAt::Use),
    ]))]
    check_at: Option<CheckAt>,
    /// For devices without program-scope variables: every failure prints, with no limit
    #[arg(long)]
    no_program_scope_variables: bool,
    /// Keep the tests that value ranges, or a launch's sizes, show to be needless
    #[arg(long)]
    no_proofs: bool,
    /// Leave out the functions and files in this sanitizer special case list; may be repeated
    #[arg(long, value_name = "FILE")]
    ignorelist: Vec<PathBuf>,
}

/// Parses one of a few names, each given with its help and its value.
fn choice<T: Copy + Send + Sync>(choices: &'static [(&str, &str, T)]) -> impl TypedValueParser<Value = T> {
    let names = PossibleValuesParser::new(choices.iter().map(|&(name, help, _)| PossibleValue::new(name).help(help)));
    names.try_map(|given| match choices.iter().find(|(name, ..)| *name == given) {
        Some(&(.., value)) => Ok(value),
        None => Err("no such choice"),
    })
}

impl CheckArgs {
    pub fn says_how_to_abort(&self) -> bool {
        self.abort.is_some()
    }

    /// The command's defaults, with what the user gave in their place.
    pub fn options(&self, mut options: Options) -> Result<Options, CommandError> {
        if !self.sanitize.is_empty() {
            options.checks = union(&self.sanitize);
        }
        options.checks = options.checks.without(union(&self.no_sanitize));
        options.on_error = self.on_error.unwrap_or(options.on_error);
        options.abort = self.abort.unwrap_or(options.abort);
        options.check_at = self.check_at.unwrap_or(options.check_at);
        options.program_scope_variables &= !self.no_program_scope_variables;
        options.proofs &= !self.no_proofs;
        for path in &self.ignorelist {
            let list: IgnoreList = files::read_text(path)?.parse().map_err(|error| files::about(path, error))?;
            for warning in list.warnings() {
                tell("warning", &format!("{}: {warning}", path.display()));
            }
            options.ignorelist.append(list);
        }
        Ok(options)
    }
}

fn union(sets: &[CheckSet]) -> CheckSet {
    sets.iter().copied().fold(CheckSet::NONE, CheckSet::with)
}

/// The table at the end of `--help`.
pub fn list_of_checks() -> String {
    let mut text = String::from("Checks, with their group:\n");
    for check in ALL {
        let group = check.group.map_or("", |group| group.name());
        text += &format!("  {:24}{group:11}{}\n", check.name, check.summary);
    }
    text
}
