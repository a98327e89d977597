//! Passes findings on while the program still runs, and when the supervisor is killed.

use std::fs;
use std::io::{self, PipeWriter, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use super::processes::{fork, leave_session, reap_child};
use crate::monitor::{Error, Follower, Journals, Settings};
use crate::report::Report;
use crate::system::doorbell::Doorbell;

/// After each update, following rests for so many times as long. That bounds its share of a processor.
const REST_FACTOR: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_millis(10);
/// An update may also have waited for a full pipe.
const LONGEST_REST: Duration = Duration::from_secs(2);
/// This is for a file system that has no named pipes.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Whoever gets the report.
pub trait Audience: Send {
    /// The run is not over, and has found this so far.
    fn update(&mut self, so_far: &Report);

    /// Whether it writes a file, which is worth an update after the supervisor's death.
    fn keeps_a_file(&self) -> bool;

    /// The supervisor is dead, and this is all that the run had found.
    fn update_after_death(&mut self, last: &Report);
}

/// The audience of a run whose findings do not matter.
pub struct Nobody;

impl Audience for Nobody {
    fn update(&mut self, _: &Report) {}

    fn keeps_a_file(&self) -> bool {
        false
    }

    fn update_after_death(&mut self, _: &Report) {}
}

/// Runs `wait`, and meanwhile updates the audience whenever a process has a new finding.
pub fn follow<T>(
    journals: &Journals,
    bell: Option<&Doorbell>,
    audience: &mut impl Audience,
    wait: impl FnOnce() -> T,
) -> T {
    thread::scope(|scope| {
        let (still_running, ended) = mpsc::channel();
        // Without a thread, all findings come at the end.
        let _ = thread::Builder::new().spawn_scoped(scope, move || follow_until(&ended, journals, bell, audience));
        let outcome = wait();
        drop(still_running);
        if let Some(bell) = bell {
            bell.ring();
        }
        outcome
    })
}

fn follow_until(ended: &Receiver<()>, journals: &Journals, bell: Option<&Doorbell>, audience: &mut impl Audience) {
    let mut follower = Follower::default();
    loop {
        match bell {
            Some(bell) => bell.wait(),
            None => drop(ended.recv_timeout(POLL_INTERVAL)),
        }
        if ended.try_recv() == Err(TryRecvError::Disconnected) {
            return;
        }
        let start = Instant::now();
        if let Some(so_far) = follower.news(journals) {
            audience.update(so_far);
        }
        let _ = ended.recv_timeout((start.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST));
    }
}

/// A copy of the supervisor that sleeps in a session of its own. If the supervisor is killed, it saves what the
/// kernels under way had recorded, and removes the run's folder. Dropping this dismisses it.
pub struct Deputy {
    pub process: i32,
    /// The end of this pipe without a byte in it means that the supervisor is dead.
    lifeline: PipeWriter,
}

impl Deputy {
    /// This process must have only one thread.
    pub fn start(
        folder: &Path,
        journals: &Journals,
        settings: &Settings,
        audience: &mut impl Audience,
    ) -> Result<Self, Error> {
        let (mut listener, lifeline) = io::pipe().map_err(Error::Process)?;
        let mut lifeline = Some(lifeline);
        let process = fork(|| {
            lifeline = None;
            leave_session();
            if listener.read_exact(&mut [0]).is_err() {
                if let Ok(Some(last)) = journals.read(settings) {
                    audience.update_after_death(&last);
                }
                let _ = journals.outlive_writers();
                let _ = fs::remove_dir_all(folder);
            }
            0
        })?;
        Ok(Deputy { process, lifeline: lifeline.expect("only the copy drops it") })
    }
}

impl Drop for Deputy {
    fn drop(&mut self) {
        let _ = self.lifeline.write_all(&[0]);
        reap_child(self.process);
    }
}
