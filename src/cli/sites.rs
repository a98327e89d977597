//! `spirv-san sites MODULE.spv`, and the same for the modules in a SYCL program.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::coverage::{self, Detail, NamedTable, TableFormat};
use super::error::CommandError;
use super::{embedded, files};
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
    format: TableFormat,
    /// For a SYCL program: the checks that `run` would be given [default: undefined,address]
    #[arg(long, value_name = "LIST")]
    sanitize: Option<CheckSet>,
}

pub fn run(args: &Args) -> Result<ExitCode, CommandError> {
    let path = &args.module;
    if is_program(path) {
        let tables = tables_in_program(path, args.sanitize.unwrap_or(CheckSet::hosted_default()))?;
        files::print(|out| coverage::write_each(out, &tables, args.format, Detail::SitesAndCounts))?;
    } else {
        let table = files::read_site_table(path)?;
        files::print(|out| coverage::write(out, &table, args.format, Detail::SitesAndCounts))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn tables_in_program(path: &Path, checks: CheckSet) -> Result<Vec<NamedTable>, CommandError> {
    let program = std::fs::read(path).map_err(|error| files::about(path, error))?;
    let modules = embedded::modules(&program).map_err(|error| files::about(path, error))?;
    let mut tables = Vec::new();
    for (module, number) in modules.iter().zip(1..) {
        let name = format!("module {number} of {}", modules.len());
        let table = sites_under_run(module, checks).map_err(|error| files::about(path, format!("{name}: {error}")))?;
        tables.push(NamedTable { name, table });
    }
    Ok(tables)
}

/// Whether the file is in ELF format. A pipe cannot be read twice, so it is taken for a module.
fn is_program(path: &Path) -> bool {
    let mut start = [0; embedded::ELF_MAGIC.len()];
    let is_file = !files::is_standard_stream(path) && path.is_file();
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
