//! `spirv-san symbolize MODULE [LOG]`: adds their places in the source to the reports in a log.

mod log;
mod modules;
mod reports;

use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use self::log::Log;
use self::modules::Modules;
use self::reports::Symbolizer;
use super::error::{CommandError, tell};
use super::files;
use crate::abi::SiteTable;
use crate::abi::device_fault::decode_device_fault;
use crate::error::Error;
use crate::passes::instrument::NO_LINES;
use crate::pipeline::Records;
use crate::report::count;
use crate::text::printable;

/// The most bytes that are read of a log that is not text.
const LONGEST_DUMP: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The rewritten module that printed the log, or a folder with such modules at any depth
    #[arg(value_name = "MODULE.spv|FOLDER")]
    modules: PathBuf,
    /// The log; everything else in it passes through unchanged
    #[arg(value_name = "LOG", default_value = "-")]
    log: PathBuf,
    /// What LOG holds
    #[arg(long, value_enum, default_value_t)]
    input: LogFormat,
    /// The exit status if the log has a report
    #[arg(long, value_name = "STATUS", default_value_t = 0)]
    error_exitcode: u8,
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
    if files::is_standard_stream(&args.modules) && files::is_standard_stream(&args.log) {
        return Err(CommandError::Usage("the module and the log cannot both come from standard input".into()));
    }
    let modules = Modules::read(&args.modules)?;
    let about_log = |error: Error| files::about(&args.log, error);
    let mut symbolizer = Symbolizer::new(&modules);
    let decoded = match args.input {
        LogFormat::Text => None,
        LogFormat::Records => {
            let table = modules.with_record_buffer()?;
            Some(recorded_lines(&files::read_start(&args.log, LONGEST_DUMP)?, table).map_err(about_log)?)
        }
        LogFormat::DeviceFault => {
            Some(decode_device_fault(&files::read_start(&args.log, LONGEST_DUMP)?).map_err(about_log)?)
        }
    };
    let text = match &decoded {
        Some(lines) => as_text(lines),
        None => files::open(&args.log)?,
    };
    copy(args, text, &mut symbolizer)?;

    if symbolizer.lacked_lines {
        tell("note", NO_LINES);
    }
    // A dump holds nothing but failures, whatever their wording.
    let has_failed = symbolizer.saw_report || decoded.is_some_and(|lines| !lines.is_empty());
    Ok(if has_failed { args.error_exitcode.into() } else { ExitCode::SUCCESS })
}

/// Copies the log to standard output, through the symbolizer.
fn copy(args: &Args, text: Box<dyn Read>, symbolizer: &mut Symbolizer<'_>) -> Result<(), CommandError> {
    let about_log = |error: io::Error| files::about(&args.log, error);
    let mut log = Log::open(text).map_err(about_log)?;
    while let Some(line) = log.next_line().map_err(about_log)? {
        let symbolized = symbolizer.symbolize(&line);
        // Each line is flushed, so that the command can follow a running program.
        match files::print(|out| out.write_all(&symbolized)) {
            Err(CommandError::OutputClosed) if symbolizer.saw_report => break,
            // Nobody reads on, but the status still depends on the rest of the log.
            Err(CommandError::OutputClosed) if args.error_exitcode != 0 => {}
            printed => printed?,
        }
    }
    Ok(())
}

fn as_text(lines: &[String]) -> Box<dyn Read> {
    let mut text = String::new();
    for line in lines {
        text += &printable(line);
        text.push('\n');
    }
    Box::new(Cursor::new(text))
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
