//! `spirv-san symbolize MODULE.spv [LOG]`

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::{Failure, files, tell};
use crate::abi::{ReportLine, SiteTable};

/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The rewritten module that printed the log
    #[arg(value_name = "MODULE.spv")]
    module: PathBuf,
    /// The log; everything else in it passes through unchanged
    #[arg(value_name = "LOG", default_value = "-")]
    log: PathBuf,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    if files::is_standard(&args.module) && files::is_standard(&args.log) {
        return Err(Failure::Usage("the module and the log cannot both come from standard input".into()));
    }
    let table = files::read_site_table(&args.module)?;
    let mut log = BufReader::new(files::open(&args.log)?);
    let mut line = Vec::new();
    let mut lacked_lines = false;
    while log
        .by_ref()
        .take(LONGEST_LINE)
        .read_until(b'\n', &mut line)
        .map_err(|error| files::about(&args.log, error))?
        > 0
    {
        // Line by line, so that it can follow a running program.
        files::print(|out| symbolize(out, &table, &line, &mut lacked_lines))?;
        line.clear();
    }
    if lacked_lines && table.sites.iter().all(|site| site.location.is_none()) {
        tell("note", crate::pipeline::NO_LINES);
    }
    Ok(ExitCode::SUCCESS)
}

fn symbolize(out: &mut dyn Write, table: &SiteTable, line: &[u8], lacked_lines: &mut bool) -> io::Result<()> {
    for chunk in line.utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some((report, place)) = ReportLine::find(rest) {
            out.write_all(&rest.as_bytes()[..place.end])?;
            rest = &rest[place.end..];
            // The parts of a linked module may have used the same offset.
            let mut places: Vec<String> = Vec::new();
            for site in table.at(report.caller).iter().filter(|site| *site.kind == *report.kind) {
                *lacked_lines |= site.location.is_none();
                places.extend(Some(site.to_string()).filter(|place| !places.contains(place)));
            }
            if places.is_empty() {
                write!(out, " (no such site in this module)")?;
            } else {
                write!(out, " {}", places.join(" or "))?;
            }
        }
        out.write_all(rest.as_bytes())?;
        out.write_all(chunk.invalid())?;
    }
    Ok(())
}
