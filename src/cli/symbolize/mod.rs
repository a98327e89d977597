//! `spirv-san symbolize MODULE.spv [LOG]`: adds their places in the source to the reports in a log.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use super::error::{CommandError, tell};
use super::files;
use crate::abi::device_fault::decode_device_fault;
use crate::abi::{ReportLine, SiteTable};
use crate::error::Error;
use crate::passes::instrument::NO_LINES;
use crate::pipeline::Records;
use crate::report::count;
use crate::text::printable;

/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 1 << 20;

/// The most bytes that are read of a log that is not text.
const LONGEST_DUMP: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The rewritten module that printed the log
    #[arg(value_name = "MODULE.spv")]
    module: PathBuf,
    /// The log; everything else in it passes through unchanged
    #[arg(value_name = "LOG", default_value = "-")]
    log: PathBuf,
    /// What LOG holds
    #[arg(long, value_enum, default_value_t)]
    input: LogFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LogFormat {
    /// Printed lines
    #[default]
    Text,
    /// The bytes of a shader's record buffer
    Records,
    /// The abort messages that VK_KHR_device_fault returns
    DeviceFault,
}

pub fn run(args: &Args) -> Result<ExitCode, CommandError> {
    if files::is_standard_stream(&args.module) && files::is_standard_stream(&args.log) {
        return Err(CommandError::Usage("the module and the log cannot both come from standard input".into()));
    }
    let table = files::read_site_table(&args.module)?;
    let mut log = BufReader::new(as_text(args, &table)?);
    let mut line = Vec::new();
    let mut lacked_lines = false;
    loop {
        let read = log.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
        if read.map_err(|error| files::about(&args.log, error))? == 0 {
            break;
        }
        // Each line is flushed, so that the command can follow a running program.
        files::print(|out| symbolize(out, &table, &line, &mut lacked_lines))?;
        line.clear();
    }
    if lacked_lines && table.sites.iter().all(|site| site.location.is_none()) {
        tell("note", NO_LINES);
    }
    Ok(ExitCode::SUCCESS)
}

/// The log as lines of text, decoded if it is binary.
fn as_text(args: &Args, table: &SiteTable) -> Result<Box<dyn Read>, CommandError> {
    let lines = match args.input {
        LogFormat::Text => return files::open(&args.log),
        LogFormat::Records => recorded_lines(&files::read_start(&args.log, LONGEST_DUMP)?, table),
        LogFormat::DeviceFault => decode_device_fault(&files::read_start(&args.log, LONGEST_DUMP)?),
    };
    let lines = lines.map_err(|error| files::about(&args.log, error))?;
    let text: String = lines.iter().flat_map(|line| [printable(line), "\n".into()]).collect();
    Ok(Box::new(io::Cursor::new(text)))
}

fn recorded_lines(bytes: &[u8], table: &SiteTable) -> Result<Vec<String>, Error> {
    let Records { faults, lost } = table.decode_records(bytes)?;
    let mut lines = Vec::new();
    for fault in faults {
        lines.push(format!("{}: {} ({})", fault.line, fault.message, count(fault.count as usize, "time")));
    }
    if lost > 0 {
        lines.push(format!("{} found no room in the buffer", count(lost as usize, "more failure")));
    }
    Ok(lines)
}

/// Copies a line, with the place added after each report in it. Sets `lacked_lines` at a site without a source line.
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
                let place = site.to_string();
                if !places.contains(&place) {
                    places.push(place);
                }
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
