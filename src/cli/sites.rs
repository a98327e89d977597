//! `spirv-san sites MODULE.spv`

use std::path::PathBuf;
use std::process::ExitCode;

use super::coverage::{self, Format};
use super::{Failure, files};

#[derive(clap::Args)]
pub struct Args {
    /// A rewritten module; `-` is standard input
    #[arg(value_name = "MODULE.spv")]
    module: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let table = files::read_site_table(&args.module)?;
    files::print(|out| coverage::write(out, &table, args.format, true))?;
    Ok(ExitCode::SUCCESS)
}
