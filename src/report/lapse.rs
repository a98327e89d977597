//! The ways in which a run falls short of being checked in full. Each keeps it from passing.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Note;

/// Something that may have hidden a finding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lapse {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    NothingChecked,
    UncheckedKernel,
    UnreportedLaunch,
    DroppedRecords,
    DriverFault,
    LingeringProcess,
    UnfinishedRun,
}

impl Note {
    pub fn lapse(cause: Cause, message: impl Into<String>) -> Self {
        Note::Lapse(Lapse { cause, message: message.into() })
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::NothingChecked => "no checked kernel ran",
            Cause::UncheckedKernel => "a kernel ran unchecked",
            Cause::UnreportedLaunch => "a launch never reported",
            Cause::DroppedRecords => "records were dropped",
            Cause::DriverFault => "the driver ran a checked kernel wrongly",
            Cause::LingeringProcess => "a process outlived the program",
            Cause::UnfinishedRun => "the run did not finish",
        })
    }
}
