//! Gives a compute shader its checks, and prepares its dispatches.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::descriptors::DescriptorTable;
use super::device::ShaderDevice;
use super::dispatch::{DispatchRequest, PreparedDispatch};
use super::plain::PlainShader;
use super::proofs::DispatchProofs;
use super::rewrite::RewrittenShader;
use super::shadows::{ShadowPlan, drop_race_if_unable};
use super::shared_room::is_shared_memory_full;
use crate::abi::layout::shader::MOST_SLOTS;
use crate::abi::record_buffer::RecordBuffer;
use crate::abi::{Descriptor, Hidden, SiteTable};
use crate::analysis::listed_bindings;
use crate::checks::CheckSet;
use crate::edit::freeze;
use crate::ir::{Module, Specialised};
use crate::monitor::device::GPU_SAMPLE_DELAY;
use crate::monitor::error::Error;
use crate::monitor::facts::{KernelFacts, LaunchFacts, Sites};
use crate::monitor::geometry::Geometry;
use crate::monitor::launchers::Launchers;
use crate::monitor::room::extra_slots;
use crate::monitor::settings::Settings;
use crate::monitor::signature::Signature;
use crate::monitor::state::Monitor;
use crate::monitor::stored_options::StoredOptions;
use crate::options::Options;
use crate::report::{Dispatch, Note, SourceFiles};
use crate::system::cache;

const NO_RECORDS: &str =
    "the shader has checks, but no record buffer; give the original, or rewrite it with --record-buffer";

const CPU_SAMPLE_DELAY: u32 = 200;
const UNKNOWN_SIZES: [u32; 3] = [u32::MAX; 3];

pub struct CheckedShader {
    /// The module with the checks.
    pub module: Module,
    /// Where the module expects its record buffer, and beside it the other hidden buffers.
    pub records_at: Descriptor,
    /// The bindings whose descriptors a `DispatchRequest` is to have.
    pub wanted_bindings: BTreeSet<Descriptor>,
    /// Whether the shader takes the hidden buffer `Addresses`.
    pub looks_up_addresses: bool,
    device: ShaderDevice,
    local_size: Option<[u32; 3]>,
    digest: String,
    kernel: Arc<KernelFacts>,
    has_sites: bool,
    warnings: Vec<String>,
    proofs: Option<DispatchProofs>,
    shadows: Option<ShadowPlan>,
    /// The bindings in the hidden buffer `Descriptors`.
    listed: Vec<Descriptor>,
    empty_records: Arc<[u8]>,
}

impl CheckedShader {
    /// A shader that has its checks keeps them, and the binding of its record buffer.
    pub fn new(monitor: &Monitor, device: &ShaderDevice, plain: &PlainShader<'_>) -> Result<Self, Error> {
        let settings = &monitor.settings;
        let (mut checks, records_at) = match SiteTable::of(plain.module)? {
            Some(own) => (CheckSet::NONE, own.record_buffer.ok_or_else(|| Error::Unsuitable(NO_RECORDS.into()))?),
            None => (settings.options.checks, plain.place_for_records()),
        };
        let is_in_program = monitor.launchers.is_some();
        let adds_checks = checks != CheckSet::NONE;
        let lacking = drop_race_if_unable(&mut checks, device);
        let constants = Specialised::new(plain.module, plain.constants);
        let options = Options {
            checks,
            record_buffer: Some(records_at),
            robustness: plain.robustness,
            // `--kernel` goes by the names that reports have, which the rewriter does not know.
            kernels: Vec::new(),
            is_shared_memory_full: is_shared_memory_full(device, plain.module, &constants),
            // A program has many shaders, and lavapipe takes long for each copy of the code that records.
            is_to_build_fast: device.is_cpu && is_in_program && settings.options.proofs,
            ..settings.hosted_options()
        };
        let origin = plain.origin();
        let inputs = (&origin.digest, plain.entry, plain.constants, records_at, StoredOptions(options.clone()));
        let identity = cache::key("identity", &inputs);

        let frozen = Module::parse(&plain.module.bytes_of(&freeze(plain.module, &constants)))?;
        let rewritten = RewrittenShader::new(&frozen, &options, device.quirks, &identity)?;
        let module = Module::parse(&rewritten.module)?;
        let takes = |hidden: Hidden| adds_checks && module.descriptors().any(|(_, at)| at == hidden.beside(records_at));
        let listed = if takes(Hidden::Descriptors) { listed_bindings(&frozen) } else { Vec::new() };
        let local_size = local_size(&frozen, plain.entry);
        let shadows = rewritten.footprint.map(|footprint| {
            ShadowPlan::new(footprint, checks.shadows(), constants, local_size.unwrap_or(UNKNOWN_SIZES))
        });
        let proofs = (adds_checks && options.proofs && !checks.watches_items())
            .then(|| DispatchProofs::new(frozen, plain.entry, options, identity));
        let mut wanted_bindings = BTreeSet::from_iter(listed.iter().copied());
        wanted_bindings.extend(shadows.iter().flat_map(ShadowPlan::wanted_bindings));
        wanted_bindings.extend(proofs.iter().flat_map(DispatchProofs::wanted_bindings));

        let digest = origin.digest.clone();
        let table = SiteTable::of(&module)?.unwrap_or_default();
        let sites = Sites::new(table, None, Some(SourceFiles::embedded_in(plain.module)));
        // Only a program has several shaders to tell apart.
        let origin = is_in_program.then_some(origin);
        let kernel = KernelFacts::of_shader(Signature::named(plain.entry), sites, origin);
        Ok(CheckedShader {
            looks_up_addresses: takes(Hidden::Addresses),
            has_sites: kernel.reached_sites().count() > 0,
            empty_records: empty_records(&kernel, settings, device).into(),
            warnings: rewritten.warnings.into_iter().chain(lacking).collect(),
            device: device.clone(),
            module,
            records_at,
            wanted_bindings,
            local_size,
            digest,
            kernel,
            proofs,
            shadows,
            listed,
        })
    }

    /// The bindings whose buffers decide the layout of a dispatch's shadow memory.
    pub fn shadowed_bindings(&self) -> impl Iterator<Item = Descriptor> {
        self.shadows.iter().flat_map(ShadowPlan::wanted_bindings)
    }

    /// Whether this dispatch can fail no test, so that the plain shader does as well.
    pub fn is_needless(&self, request: &DispatchRequest<'_>) -> bool {
        let groups = request.groups.filter(|_| request.first_group == [0; 3]);
        let geometry = self.local_size.zip(groups).map(|(local, groups)| Geometry::of_groups(local, groups));
        !self.has_sites || self.proofs.as_ref().is_some_and(|proofs| proofs.cannot_fail(request, geometry))
    }

    pub fn prepare(&self, monitor: &Monitor, request: &DispatchRequest<'_>) -> PreparedDispatch {
        // The ids of a dispatch with a base count from 0 too.
        let ends =
            |groups: [u32; 3]| std::array::from_fn(|axis| groups[axis].saturating_add(request.first_group[axis]));
        let groups = request.groups.map_or(UNKNOWN_SIZES, ends);
        let geometry = Geometry::of_groups(self.local_size.unwrap_or(UNKNOWN_SIZES), groups);
        let mut facts = LaunchFacts::new(self.kernel.clone(), monitor.next_launch_number(), geometry);
        facts.origin = monitor.launchers.as_ref().map(Launchers::current);
        let labels = request.labels.iter().filter(|label| !label.is_empty()).cloned().collect();
        facts.dispatch = Some(Dispatch { groups: request.groups, labels });
        let laid_out =
            self.shadows.as_ref().map(|plan| plan.lay_out(monitor, &self.device, request, &self.kernel.name));
        let (scratch, shadow_layout) = laid_out.unzip();
        PreparedDispatch {
            facts,
            records: self.empty_records.clone(),
            scratch,
            shadow_layout: shadow_layout.unwrap_or_default(),
            descriptors: DescriptorTable::new(monitor, &self.kernel.name, &self.listed, request.bindings),
        }
    }

    /// Notes that the shader has run, and what its checks leave out.
    pub fn note_run(&self, monitor: &Monitor) {
        for warning in &self.warnings {
            monitor.warn(warning.clone());
        }
        monitor.note_gaps(&self.kernel.sites.table, &self.digest);
        monitor.note(Note::Checked(self.kernel.name.clone()));
    }
}

fn local_size(frozen: &Module, entry: &str) -> Option<[u32; 3]> {
    let entry = frozen.entry_points().iter().find(|found| found.computes() && found.name == entry)?;
    frozen.required_group_size(frozen.function(entry.function)?)
}

/// Each recorded dispatch has its own record buffer, so that is no larger than it must be.
fn empty_records(kernel: &KernelFacts, settings: &Settings, device: &ShaderDevice) -> Vec<u8> {
    let extra_slots = extra_slots(kernel, settings);
    let has_room = extra_slots == 0 || kernel.reached_sites().count() <= MOST_SLOTS;
    if has_room && !settings.options.checks.watches_items() {
        return RecordBuffer::only_slots();
    }
    let usual_delay = if device.is_cpu { CPU_SAMPLE_DELAY } else { GPU_SAMPLE_DELAY };
    let threads = &settings.threads;
    RecordBuffer::empty(threads.sample_rate.get(), threads.sample_delay.unwrap_or(usual_delay), extra_slots)
}
