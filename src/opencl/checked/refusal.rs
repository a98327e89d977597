//! Has a driver build a program of ours, and tells from its log why it would not.

use crate::monitor::Error;
use crate::opencl::calls::{CallError, Device, Program};

#[derive(Debug, thiserror::Error)]
#[error("{device} cannot build {what}: {cause}: {log}")]
struct Refusal {
    device: String,
    what: &'static str,
    cause: CallError,
    log: String,
}

/// `what` names the program in an error.
pub fn built(program: Program, device: Device, options: &str, what: &'static str) -> Result<Program, Error> {
    program.build(device, options).map_err(|cause| refusal(&program, device, what, cause))?;
    Ok(program)
}

pub fn compiled(program: Program, device: Device, options: &str, what: &'static str) -> Result<Program, Error> {
    program.compile(device, options).map_err(|cause| refusal(&program, device, what, cause))?;
    Ok(program)
}

fn refusal(program: &Program, device: Device, what: &'static str, cause: CallError) -> Error {
    let log = gist(&program.build_log(device));
    Error::Driver(Refusal { device: device.name(), what, cause, log }.into())
}

/// A compiler's first error is the cause of its others. Any other log tells of progress first, and of what went wrong
/// at its end.
fn gist(log: &str) -> String {
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("remark:")).collect();
    match lines.iter().find(|line| line.contains("error: ")) {
        Some(first_error) => (*first_error).to_owned(),
        None => lines[lines.len().saturating_sub(3)..].join("; "),
    }
}
