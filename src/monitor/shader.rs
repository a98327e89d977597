//! Gives a compute shader its checks, and works out what its record buffer holds at first.

use std::sync::Arc;

use super::device::GPU_SAMPLE_DELAY;
use super::error::Error;
use super::facts::{KernelFacts, LaunchFacts, Sites};
use super::geometry::Geometry;
use super::room::extra_slots;
use super::settings::Settings;
use super::signature::Signature;
use super::state::Monitor;
use crate::abi::Descriptor;
use crate::abi::SiteTable;
use crate::abi::record_buffer::RecordBuffer;
use crate::checks::CheckSet;
use crate::ir::Module;
use crate::options::Options;
use crate::pipeline::rewrite_hosted;
use crate::report::Note;
use crate::system::digest;
use crate::target::Quirks;

/// The lanes of a subgroup are compared by instructions of this version.
const SUBGROUP_VERSION: (u8, u8) = (1, 3);

const NO_RECORDS: &str =
    "the shader has checks, but no record buffer; give the original, or rewrite it with --record-buffer";

const CPU_SAMPLE_DELAY: u32 = 200;

pub struct CheckedShader {
    /// The module with the checks.
    pub module: Module,
    /// Where the module expects its record buffer.
    pub records_at: Descriptor,
    kernel: Arc<KernelFacts>,
    warnings: Vec<String>,
}

impl CheckedShader {
    /// A shader that has its checks keeps them, and the binding of its record buffer.
    pub fn new(plain: &Module, entry: &str, settings: &Settings) -> Result<Self, Error> {
        let mut checks = settings.options.checks;
        let records_at = match SiteTable::of(plain)? {
            Some(own) => {
                checks = CheckSet::NONE;
                own.record_buffer.ok_or_else(|| Error::Unsuitable(NO_RECORDS.into()))?
            }
            None => free_descriptor(plain),
        };
        let version = if checks.shadows().samples { plain.version().max(SUBGROUP_VERSION) } else { plain.version() };
        let options = Options { checks, record_buffer: Some(records_at), ..settings.hosted_options() };
        let rewritten = rewrite_hosted(&plain.bytes_in_version(version), &options, Quirks::NONE, None)?;
        Ok(CheckedShader {
            module: Module::parse(&rewritten.bytes)?,
            records_at,
            kernel: KernelFacts::new(
                Signature::named(entry),
                Sites::new(rewritten.sites.unwrap_or_default(), None, None),
            ),
            warnings: rewritten.warnings,
        })
    }

    /// What the record buffer must hold when a dispatch starts.
    pub fn empty_records(&self, settings: &Settings, is_cpu: bool) -> Vec<u8> {
        let delay = settings.threads.sample_delay.unwrap_or(if is_cpu { CPU_SAMPLE_DELAY } else { GPU_SAMPLE_DELAY });
        RecordBuffer::empty(settings.threads.sample_rate.get(), delay, extra_slots(&self.kernel, settings))
    }

    /// The facts of a new dispatch, whose `harvest_shader` reads the record buffer afterwards.
    pub fn prepare(&self, monitor: &Monitor, geometry: Geometry) -> LaunchFacts {
        LaunchFacts::new(self.kernel.clone(), monitor.next_launch_number(), geometry)
    }

    /// Notes that the shader has run, and what its checks leave out.
    pub fn note_run(&self, monitor: &Monitor, plain: &Module) {
        for warning in &self.warnings {
            monitor.warn(warning.clone());
        }
        monitor.note_gaps(&self.kernel.sites.table, &digest(&plain.bytes()));
        monitor.note(Note::Checked(self.kernel.signature.name.clone()));
    }
}

fn free_descriptor(module: &Module) -> Descriptor {
    let taken: Vec<_> = module.descriptors().map(|(_, at)| at).collect();
    let mut free = Descriptor { set: 0, binding: 0 };
    while taken.contains(&free) {
        free.binding += 1;
    }
    free
}
