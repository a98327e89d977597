//! Listens to kernels that came with their checks, and so print their reports.

use std::io;
use std::sync::{Arc, Mutex};

use super::Monitor;
use super::wording::LaunchFacts;
use crate::host::locked;
use crate::host::stdout_tap::StdoutTap;
use crate::report::Printed;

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
    pub fn begin(&self, launch: &Arc<LaunchFacts>) -> io::Result<()> {
        let mut state = locked(&self.0);
        let listening = match &mut *state {
            Some(listening) => listening,
            None => state.insert(Listening { tap: StdoutTap::open()?, running: 0, launches: Vec::new() }),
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
        let closed = tap.close(|line| match Printed::take_from(line) {
            Some(Printed::Report(line)) => {
                let launch = launches.iter().find(|launch| launch.can_print(&line)).unwrap_or(&launches[0]);
                findings.push(launch.printed_finding(&line));
            }
            Some(Printed::TooMany) => monitor.warn(Printed::TOO_MANY.to_owned()),
            None => {}
        });
        if let Err(error) = closed {
            monitor.warn(format!("some of the device's output was lost: {error}"));
        }
        monitor.found(findings);
    }
}
