//! Listens to kernels that came with their checks, and so print their reports.

use std::io;
use std::sync::{Arc, Mutex};

use super::Monitor;
use super::wording::LaunchFacts;
use crate::host::locked;
use crate::host::stdout_tap::StdoutTap;
use crate::report::{Cause, Finding, Note, Printed};

/// There is one stdout, so launches that overlap share one tap.
#[derive(Default)]
pub struct Printing(Mutex<Option<Listening>>);

struct Listening {
    tap: StdoutTap,
    running: usize,
    /// The first launch of each kernel.
    launches: Vec<Arc<LaunchFacts>>,
}

impl Printing {
    pub fn begin(&self, monitor: &Monitor, launch: &Arc<LaunchFacts>) -> io::Result<()> {
        let mut state = locked(&self.0);
        let listening = match &mut *state {
            Some(listening) => listening,
            None => {
                let tap = StdoutTap::open(monitor.ledger.output()?)?;
                state.insert(Listening { tap, running: 0, launches: Vec::new() })
            }
        };
        listening.running += 1;
        if !listening.launches.iter().any(|known| Arc::ptr_eq(&known.kernel, &launch.kernel)) {
            listening.launches.push(launch.clone());
        }
        Ok(())
    }

    pub fn end(&self, monitor: &Monitor) {
        let mut state = locked(&self.0);
        let last_one = |listening: &mut Listening| {
            listening.running -= 1;
            listening.running == 0
        };
        let Some(Listening { tap, launches, .. }) = state.take_if(last_one) else { return };
        let mut findings = Vec::new();
        if let Err(error) = tap.close(|line| findings.extend(take_report(monitor, &launches, line))) {
            monitor.note(Note::lapse(Cause::DroppedRecords, format!("some of the device's output was lost: {error}")));
        }
        monitor.found(findings);
    }
}

/// Cuts the report of one of the `launches` off a line, if it has one.
pub fn take_report(monitor: &Monitor, launches: &[Arc<LaunchFacts>], line: &mut Vec<u8>) -> Option<Finding> {
    match Printed::take_from(line)? {
        Printed::Report(report) => {
            let launch = launches.iter().find(|launch| launch.can_print(&report)).or(launches.first())?;
            Some(launch.printed_finding(&report))
        }
        Printed::TooMany => {
            monitor.note(Note::lapse(Cause::DroppedRecords, Printed::TOO_MANY));
            None
        }
    }
}
