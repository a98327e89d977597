//! One checked build: a driver's binary, and all that it takes to launch its kernels and to read their records.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::facts::{KernelFacts, Sites};
use super::kernel::{KernelChecks, Route};
use super::room::extra_slots;
use super::signature::Signature;
use super::state::Monitor;
use crate::abi::shadows::Footprint;
use crate::checks::CheckSet;
use crate::passes::instrument::Effort;
use crate::system::locked;

pub struct Build<Binary> {
    /// `None` if the kernel has nothing to test, so that the program's own runs in its place.
    pub binary: Option<Binary>,
    pub checks: CheckSet,
    /// Whether the API is to time its launches, for `add_time`.
    pub is_timed: bool,
    pub(super) effort: Effort,
    pub(super) sites: Arc<Sites>,
    pub(super) route: Route,
    pub(super) footprints: BTreeMap<String, Footprint>,
    /// The rewriter's warnings, which the user sees once the build is used.
    pub(super) warnings: Vec<String>,
    pub(super) nanoseconds: AtomicU64,
    pub(super) wants_better: AtomicBool,
    pub(super) kernels: Mutex<BTreeMap<String, KnownKernel>>,
}

/// What all objects of one kernel share.
#[derive(Clone)]
pub(super) struct KnownKernel {
    facts: Arc<KernelFacts>,
    extra_slots: usize,
}

impl<Binary> Build<Binary> {
    pub fn kernel(&self, monitor: &Monitor, signature: &Signature) -> KernelChecks {
        let new = || {
            let facts = KernelFacts::new(signature.clone(), self.sites.clone());
            KnownKernel { extra_slots: extra_slots(&facts, &monitor.settings), facts }
        };
        let known = locked(&self.kernels).entry(signature.name.clone()).or_insert_with(new).clone();
        let footprint = self.footprints.get(&signature.name).cloned();
        KernelChecks::new(monitor, known.facts, self.checks, self.route, footprint, known.extra_slots)
    }

    /// Notes how long a launch has run. That counts towards a better build.
    pub fn add_time(&self, time: Duration) {
        self.nanoseconds.fetch_add((time.as_nanos() as u64).max(1), Ordering::Relaxed);
    }

    /// Has the next launch get a thorough build, which may fit a device that a quick one does not. This is false if
    /// that has been tried, or the build is thorough itself.
    pub fn ask_for_better(&self) -> bool {
        self.effort == Effort::Quick && !self.wants_better.swap(true, Ordering::Relaxed)
    }

    /// The time of the launches that were timed, which is 0 until the first has ended.
    pub(super) fn nanoseconds(&self) -> u64 {
        self.nanoseconds.load(Ordering::Relaxed)
    }
}
