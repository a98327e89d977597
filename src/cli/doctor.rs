//! `spirv-san doctor`: what this machine has for `run` and `launch`.

use std::process::ExitCode;

use super::{Failure, files};
use crate::supervise::doctor::{self, Observation};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// Only load OpenCL: how the doctor tries the layer on itself
    #[arg(long, hide = true)]
    probe: bool,
}

/// Fails if there is no usable device, or if the layer or the compilers do not work.
pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let (observations, usable) = if args.probe { (Vec::new(), doctor::probe()) } else { doctor::examine() };
    files::print(|out| {
        observations.iter().try_for_each(|Observation { text, advice }| match advice {
            None => writeln!(out, "ok       {}", printable(text)),
            Some(advice) => writeln!(out, "missing  {}\n         {advice}", printable(text)),
        })
    })?;
    Ok(if usable { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
