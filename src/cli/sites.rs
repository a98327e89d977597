//! `spirv-san sites MODULE.spv`, and the same for the modules in a SYCL program.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::coverage::{self, Format};
use super::{Failure, embedded, files};
use crate::abi::{OnError, SiteTable};
use crate::checks::CheckSet;
use crate::options::{AbortMode, Options};
use crate::pipeline::rewrite_hosted;
use crate::target::Quirks;

#[derive(clap::Args)]
pub struct Args {
    /// A rewritten module, or a SYCL executable or shared library; `-` is a module on standard input
    #[arg(value_name = "MODULE.spv")]
    module: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// For a SYCL program: the checks that `run` would be given
    #[arg(long, value_name = "LIST", default_value = "undefined,address")]
    sanitize: CheckSet,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let path = &args.module;
    if is_program(path) {
        let program = std::fs::read(path).map_err(|error| files::about(path, error))?;
        let modules = embedded::modules(&program).map_err(|problem| files::about(path, problem))?;
        let table = |(module, number): (&Vec<u8>, usize)| {
            let name = format!("module {number} of {}", modules.len());
            let table =
                sites_under_run(module, args.sanitize).map_err(|why| files::about(path, format!("{name}: {why}")))?;
            Ok((name, table))
        };
        let tables = modules.iter().zip(1..).map(table).collect::<Result<Vec<_>, Failure>>()?;
        files::print(|out| coverage::write_each(out, &tables, args.format, true))?;
    } else {
        let table = files::read_site_table(path)?;
        files::print(|out| coverage::write(out, &table, args.format, true))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A pipe cannot be read twice, and is taken for a module.
fn is_program(path: &Path) -> bool {
    let mut start = [0; embedded::ELF_MAGIC.len()];
    let is_file = !files::is_standard(path) && path.is_file();
    is_file
        && files::open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
        && start == embedded::ELF_MAGIC
}

fn sites_under_run(module: &[u8], checks: CheckSet) -> crate::error::Result<SiteTable> {
    if let Some(own) = SiteTable::read(module)? {
        return Ok(own);
    }
    let options = Options { checks, on_error: OnError::Print, abort: AbortMode::Emulate, ..Options::default() };
    Ok(rewrite_hosted(module, &options, Quirks::NONE, None)?.sites.unwrap_or_default())
}
