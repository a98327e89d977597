//! `launch` for compute shaders. Vulkan is loaded at run time.

mod arguments;
mod capabilities;
mod device;
mod dispatch;
mod features;
mod limits;
mod session;

use std::sync::Arc;

pub use device::device_names;

use super::case::Case;
use super::checked::{Geometry, KernelFacts, LaunchFacts, Monitor, Sites, extra_slots};
use super::signature::Signature;
use super::{Error, Launched, Settings};
use crate::abi::SiteTable;
use crate::abi::record_buffer::{Descriptor, RecordBuffer};
use crate::checks::CheckSet;
use crate::ir::Module;
use crate::options::Options;
use crate::pipeline::{Rewritten, rewrite_hosted};
use crate::report::Note;
use crate::target::Quirks;
use device::Device;
use dispatch::{Buffer, Dispatch};

/// The lanes of a subgroup are compared by instructions of this version.
const SUBGROUP_VERSION: (u8, u8) = (1, 3);

const NO_RECORDS: &str =
    "the shader has checks, but no record buffer; give the original, or rewrite it with --record-buffer";

const CPU_SAMPLE_DELAY: u32 = 200;
/// Each read goes to global memory, and holds up a whole group.
const GPU_SAMPLE_DELAY: u32 = 16;

pub struct ShaderLaunch<'a> {
    pub module: Module,
    pub case: &'a Case,
    pub device: Option<&'a str>,
    pub timed_runs: u32,
}

impl ShaderLaunch<'_> {
    pub fn run(&self, monitor: &'static Monitor) -> Result<Launched, Error> {
        let settings = &monitor.settings;
        let Self { module, case, .. } = self;
        let (name, function) = arguments::entry_point(module, case.kernel.as_deref())?;
        arguments::check_constants(module, &case.constants)?;
        let (local, groups) = arguments::sizes(module, function, case)?;
        arguments::check_addresses(module, function)?;
        let device = Device::open(self.device)?;
        let (mut buffers, push_constants) = arguments::bind(module, &case.arguments, &device.properties.limits)?;
        limits::check_sizes(local, groups, &device.properties.limits)?;

        let (records_at, Rewritten { bytes, sites, warnings, .. }) = self.rewrite(settings)?;
        let (checked, table) = (Module::parse(&bytes)?, sites.unwrap_or_default());
        device.features.check(&checked, &device.name())?;
        let signature = Signature { name: name.to_owned(), ..Signature::default() };
        let kernel = Arc::new(KernelFacts::new(signature, Sites::new(table, None).into()));
        let extra_slots = extra_slots(&kernel, &settings.suppressions);
        let delay =
            settings.threads.sample_delay.unwrap_or(if device.is_cpu() { CPU_SAMPLE_DELAY } else { GPU_SAMPLE_DELAY });
        buffers.push(Buffer {
            at: records_at,
            is_storage: true,
            starts_anew: true,
            contents: RecordBuffer::empty(settings.threads.sample_rate.get(), delay, extra_slots),
        });
        limits::check_descriptors(&buffers, &device.properties.limits)?;
        limits::check_shared_memory(&checked, name, &case.constants, &device.properties.limits)?;
        let dispatch =
            Dispatch { module: &checked, entry: name, groups, buffers, push_constants, constants: &case.constants };
        let launch = LaunchFacts::new(kernel, 1, Geometry::of_groups(local, groups));
        let mirror = monitor.ledger.mirror(&launch);
        let show_records = |records: &[u8]| mirror.iter().for_each(|mirror| mirror.update(records));
        let mut done = dispatch.run(&device, self.timed_runs, &show_records)?;

        warnings.into_iter().for_each(|warning| monitor.warn(warning));
        monitor.note_gaps(&launch.kernel.sites.table, &module.bytes());
        monitor.note(Note::Checked(name.to_owned()));
        launch.report_shader_records(monitor, &done.buffers.pop().unwrap_or_default())?;
        let buffers = arguments::buffer_positions(&case.arguments).zip(done.buffers).collect();
        Ok(Launched { buffers, best_time: done.times.into_iter().min() })
    }

    /// A shader that has its checks keeps them, and the binding of its record buffer.
    fn rewrite(&self, settings: &Settings) -> Result<(Descriptor, Rewritten), Error> {
        let (module, options) = (&self.module, settings.hosted_options());
        let (checks, records_at) = match SiteTable::of(module)? {
            Some(own) => (CheckSet::NONE, own.record_buffer.ok_or_else(|| Error::Unsuitable(NO_RECORDS.into()))?),
            None => (options.checks, free_descriptor(module)),
        };
        let version = if checks.shadows().samples { module.version().max(SUBGROUP_VERSION) } else { module.version() };
        let options = Options { checks, record_buffer: Some(records_at), ..options };
        Ok((records_at, rewrite_hosted(&module.bytes_in_version(version), &options, Quirks::NONE, None)?))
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
