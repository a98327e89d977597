//! Listens to kernels that came with their checks, and so print their reports.

use std::io;
use std::sync::{Arc, Mutex};

use super::facts::LaunchFacts;
use super::state::Monitor;
use crate::report::{Cause, Finding, Note, Printed};
use crate::system::locked;
use crate::system::stdout_tap::StdoutTap;

/// There is one stdout, so launches that overlap share one tap.
static LISTENING: Mutex<Option<Listening>> = Mutex::new(None);

struct Listening {
    tap: StdoutTap,
    running: usize,
    /// The first launch of each kernel.
    launches: Vec<Arc<LaunchFacts>>,
}

/// Call this before the launch is enqueued.
pub fn begin(monitor: &Monitor, launch: &Arc<LaunchFacts>) -> io::Result<()> {
    let mut state = locked(&LISTENING);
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

/// Call this once for each `begin`. The last launch to end reports what all have printed.
pub fn end(monitor: &Monitor) {
    let mut state = locked(&LISTENING);
    if let Some(listening) = &mut *state {
        listening.running -= 1;
    }
    let Some(Listening { tap, launches, .. }) = state.take_if(|listening| listening.running == 0) else { return };
    let mut findings = Vec::new();
    if let Err(error) = tap.close(|line| take_report(monitor, &launches, line, &mut findings)) {
        monitor.note(Note::lapse(Cause::DroppedRecords, format!("some of the device's output was lost: {error}")));
    }
    monitor.found(findings);
}

/// If a line has a report of one of the `launches`, cuts that off and adds it to `findings`.
pub(super) fn take_report(
    monitor: &Monitor,
    launches: &[Arc<LaunchFacts>],
    line: &mut Vec<u8>,
    findings: &mut Vec<Finding>,
) {
    match Printed::take_from(line) {
        Some(Printed::Report(report)) => {
            if let Some(launch) = launches.iter().find(|launch| launch.can_print(&report)).or(launches.first()) {
                findings.push(launch.printed_finding(&report));
            }
        }
        Some(Printed::TooMany) => monitor.note(Note::lapse(Cause::DroppedRecords, Printed::TOO_MANY)),
        None => {}
    }
}
