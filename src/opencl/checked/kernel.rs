//! Launches a kernel of a checked program, with a fresh launch block and fresh shadows.

use std::sync::Arc;

use super::arguments::Version;
use super::blocks::Block;
use super::inputs::Inputs;
use super::launches::Launches;
use super::program::{Build, Choice, Route, SharedVariants};
use super::shadows::{Layout, Planner};
use super::variant_maker::VariantMaker;
use super::wording::{KernelFacts, LaunchFacts};
use super::{Arguments, Binding, CheckedProgram, Geometry, Monitor, Trace};
use crate::abi::launch_block::{Extent, LaunchBlock, Object};
use crate::abi::shadows::Footprint;
use crate::checks::{CheckSet, Shadows};
use crate::host::cl::{Buffer, CallError, Event, Kernel, Queue, Value, is_in_callback};
use crate::host::signature::Signature;
use crate::host::{Error, locked};
use crate::report::{Cause, Note};

/// Where the driver does not say.
const USUAL_SUBGROUP_SIZE: usize = 32;
const LARGEST_SUBGROUP_SIZE: usize = 4096;

/// A launch's geometry, and its place among the program's other commands.
pub struct Dispatch<'a> {
    /// One size for each dimension. Like the others, it is as the program gave it, and may be invalid.
    pub global: &'a [usize],
    /// Empty for no offset.
    pub offset: &'a [usize],
    /// Empty if the driver chooses.
    pub local: &'a [usize],
    /// The program's wait list.
    pub after: &'a [Event],
    /// The program's own kernel with the same arguments, if there is one.
    pub plain: Option<&'a Kernel>,
}

impl Dispatch<'_> {
    /// Since OpenCL 2.1 a launch may be empty.
    fn has_items(&self) -> bool {
        !self.global.is_empty() && !self.global.contains(&0)
    }
}

pub struct CheckedKernel {
    monitor: &'static Monitor,
    program: Arc<CheckedProgram>,
    kernel: Kernel,
    /// The arguments that `kernel` has.
    applied: Version,
    checks: CheckSet,
    extra_slots: usize,
    /// A kernel without sites writes nothing to its block, so this one serves all its launches.
    idle_block: Option<Buffer>,
    route: Route,
    /// What the kernel needs shadows for, if it has the arguments for them.
    footprint: Option<Footprint>,
    is_left_out: bool,
    /// Whether the user has yet to hear of a pointer argument that has no bounds.
    warns_of_unbounded: bool,
    facts: Arc<KernelFacts>,
    has_run: bool,
    /// `None` in a variant, and in a kernel that can have none.
    variants: Option<SharedVariants>,
    /// This kernel in each variant that it has run in.
    siblings: Vec<(Arc<Build>, CheckedKernel)>,
}

impl CheckedKernel {
    pub fn new(monitor: &'static Monitor, program: &Arc<CheckedProgram>, name: &str) -> Result<Self, Error> {
        let signature =
            program.interface.kernel(name).ok_or_else(|| Error::Unsuitable("its SPIR-V lacks it".into()))?;
        let Choice { build, obstacles } = program.build_for(monitor, signature)?;
        let mut kernel = Self::in_build(monitor, program, build, signature)?;
        if kernel.route == Route::Records && kernel.idle_block.is_none() {
            kernel.variants = program.variants_of(monitor, name);
        }
        program.note_use(monitor, build);
        if !obstacles.is_empty() && !kernel.is_left_out {
            let missing = monitor.settings.options.checks.without(build.checks);
            let missing: Vec<_> = missing.names().map(|check| format!("`{check}`")).collect();
            let name = &kernel.facts.name;
            let reasons: Vec<_> = obstacles.iter().map(|obstacle| obstacle.reason.as_str()).collect();
            let message = format!("kernel `{name}` ran without {}: {}", missing.join(", "), reasons.join("; "));
            if obstacles.iter().any(|obstacle| obstacle.is_our_failure) {
                monitor.note(Note::lapse(Cause::UncheckedKernel, message));
            } else {
                monitor.warn(message);
            }
        }
        Ok(kernel)
    }

    fn in_build(
        monitor: &'static Monitor,
        program: &Arc<CheckedProgram>,
        build: &Build,
        signature: &Signature,
    ) -> Result<Self, Error> {
        let name = &signature.name;
        let (facts, extra_slots) = build.facts(monitor, signature);
        let is_left_out = build.route == Route::Records && monitor.settings.leaves_out(name).is_some();
        let mut kernel = build.program.kernel(name)?;
        let has_sites = build.sites.table.sites.iter().any(|site| site.may_be_reached_by(name));
        let footprint = build.footprints.get(name).cloned();
        let is_idle = build.route == Route::Records && !has_sites && !build.checks.shadows().any();
        let idle_block =
            is_idle.then(|| set_idle_block(program, &mut kernel, signature.parameters.len())).transpose()?;
        Ok(CheckedKernel {
            monitor,
            program: program.clone(),
            kernel,
            applied: Version::default(),
            checks: build.checks,
            extra_slots,
            idle_block,
            route: build.route,
            footprint,
            is_left_out,
            warns_of_unbounded: !is_left_out && monitor.settings.has_check("buffer-bounds"),
            facts,
            has_run: false,
            variants: None,
            siblings: Vec::new(),
        })
    }

    /// Before any argument is set.
    pub fn own_local_memory(&self) -> Result<u64, CallError> {
        self.kernel.local_memory(self.program.device)
    }

    /// `enqueue` puts the kernel that it is given in `queue`, after the program's wait list and the
    /// events that it is given. After an error nothing has been enqueued.
    ///
    /// # Safety
    /// The arguments must suit the kernel's parameters.
    pub unsafe fn launch(
        &mut self,
        queue: &Queue,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        enqueue: impl FnOnce(&Kernel, &[Event]) -> Result<Event, CallError>,
    ) -> Result<Event, Error> {
        let Self { monitor, .. } = *self;
        if let Some(variant) = self.variant(&Inputs { monitor, arguments, dispatch }) {
            // SAFETY: the caller's promise.
            return unsafe { variant.launch(queue, arguments, dispatch, enqueue) };
        }
        // SAFETY: the caller's promise.
        unsafe { arguments.apply(monitor, &mut self.kernel, &mut self.applied) }?;
        if !self.shadows().marks {
            arguments.write_all(monitor);
        }
        let facts = LaunchFacts::new(self.facts.clone(), monitor.launches.next_number(), Geometry::of(dispatch));
        let done = match self.route {
            Route::Printed => {
                let facts = Arc::new(facts);
                monitor.launches.printing.begin(monitor, &facts).map_err(Error::Output)?;
                let entry = monitor.ledger.enter(&facts, Trace::Printed);
                let dependencies = monitor.launches.dependencies(monitor, queue);
                let done = enqueue(&self.kernel, &[]).inspect_err(|_| monitor.launches.printing.end(monitor))?;
                self.note_launch(dispatch);
                Launches::watch(
                    monitor,
                    queue,
                    facts,
                    done.clone(),
                    None,
                    entry,
                    dependencies.with_wait_list(monitor, dispatch.after),
                );
                done
            }
            Route::Records if self.idle_block.is_some() => {
                let entry = monitor.ledger.enter(&facts, Trace::Quiet);
                // With nothing to test, the program's own kernel is both the fastest and the most faithful.
                let plain = dispatch.plain.filter(|_| !self.program.has_own_state());
                let done = enqueue(plain.unwrap_or(&self.kernel), &[])?;
                self.note_launch(dispatch);
                if let Some(entry) = entry {
                    monitor.launches.quiet.add(queue, &self.facts, done.clone(), entry);
                }
                done
            }
            Route::Records => self.launch_with_block(queue, arguments, dispatch, facts, enqueue)?,
        };
        Ok(done)
    }

    fn launch_with_block(
        &mut self,
        queue: &Queue,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        mut facts: LaunchFacts,
        enqueue: impl FnOnce(&Kernel, &[Event]) -> Result<Event, CallError>,
    ) -> Result<Event, CallError> {
        let monitor = self.monitor;
        facts.may_be_held_back = monitor.user_events.may_hold_back();
        let (block, layout) = self.set_launch_block(arguments, dispatch, facts.number)?;
        let shadows = layout.as_ref().map(|layout| self.set_shadows(queue, layout, dispatch)).transpose()?;
        let entry = monitor.ledger.enter(&facts, block.trace());
        let dependencies = monitor.launches.dependencies(monitor, queue);
        let done = enqueue(&self.kernel, shadows.as_ref().map_or(&[], |(zeroed, _scratch)| zeroed))?;
        self.note_launch(dispatch);
        facts.followed = layout.map(|layout| layout.followed).unwrap_or_default();
        match block.read_after(queue, &done) {
            Ok(records) => Launches::watch(
                monitor,
                queue,
                Arc::new(facts),
                done.clone(),
                Some(records),
                entry,
                dependencies.with_wait_list(monitor, dispatch.after),
            ),
            Err(error) => {
                let message = format!("a launch of `{}` could not report: {error}", self.facts.name);
                monitor.note(Note::lapse(Cause::UnreportedLaunch, message));
            }
        }
        Ok(done)
    }

    /// Notes the first launch that really runs.
    fn note_launch(&mut self, dispatch: &Dispatch<'_>) {
        if self.has_run || !dispatch.has_items() {
            return;
        }
        self.has_run = true;
        match self.route {
            Route::Records => self.monitor.launched(&self.facts),
            Route::Printed => self.monitor.note(Note::Checked(self.facts.name.clone())),
        }
        if let Some(why) = self.monitor.ledger.failure() {
            self.monitor.warn(format!("the findings of a kernel that crashes or hangs would be lost: {why}"));
        }
    }

    fn shadows(&self) -> Shadows {
        if self.is_left_out { Shadows::default() } else { self.checks.shadows() }
    }

    /// This kernel without the tests that the launch cannot fail.
    fn variant(&mut self, inputs: &Inputs<'_>) -> Option<&mut Self> {
        // A callback may neither build nor wait for a thread that does.
        if is_in_callback() {
            return None;
        }
        let Self { monitor, checks, .. } = *self;
        let KernelFacts { signature, sites, .. } = &*self.facts;
        let maker =
            VariantMaker { monitor, program: &self.program, kernel: &signature.name, checks, sites: &sites.table };
        let build = locked(self.variants.as_ref()?).choose(&maker, inputs.work(), &|input| inputs.answer(input))?;
        let known = self.siblings.iter().position(|(known, _)| Arc::ptr_eq(known, &build));
        let number = known.unwrap_or(self.siblings.len());
        if known.is_none() {
            let sibling = Self::in_build(monitor, &self.program, &build, signature).ok()?;
            self.siblings.push((build, sibling));
        }
        Some(&mut self.siblings[number].1)
    }

    fn set_launch_block(
        &mut self,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        number: u64,
    ) -> Result<(Block, Option<Layout>), CallError> {
        let parameters = self.facts.signature.parameters.len();
        let (monitor, allocations) = (self.monitor, self.monitor.allocations());
        let extent = |index| match *arguments.get(index)? {
            Binding { value: Value::Pointer { address, .. }, .. } => allocations.extent(address),
            Binding { size, .. } => Some(Extent { offset: 0, size: size?, freed: false }),
        };
        let extents: Vec<_> = (0..parameters).map(extent).collect();
        let shadows = self.shadows();
        let (program, kernel) = (&*self.program, &*self.facts);
        let planner = self.footprint.as_ref().map(|footprint| Planner {
            monitor,
            program,
            kernel,
            footprint,
            arguments,
            shadows,
        });
        let (parts, all) = (planner.as_ref().map(|planner| planner.parts(&allocations)), allocations.all());
        drop(allocations);
        if self.warns_of_unbounded {
            self.warns_of_unbounded = !warn_of_unbounded(monitor, kernel, arguments, &extents);
        }

        let mut layout =
            planner.zip(parts).map(|(planner, parts)| planner.lay_out(parts, parameters + all.len(), dispatch));
        let mut bytes = LaunchBlock::encode(&extents, &all, layout.as_ref().map_or(&[], |layout| &layout.shadowing));
        if let Some(Layout { setup, .. }) = &mut layout {
            let lanes = shadows.samples.then(|| self.kernel.sub_group_size(program.device, dispatch.local)).flatten();
            (setup.seed, setup.subgroup_size) =
                (number, lanes.unwrap_or(USUAL_SUBGROUP_SIZE).clamp(1, LARGEST_SUBGROUP_SIZE) as u64);
            bytes.extend(setup.encode());
        }
        let area = LaunchBlock::finish(&mut bytes, self.extra_slots);
        let block = program.blocks.filled(&monitor.ledger, &bytes, area)?;
        // SAFETY: the hosted rewrite gave every kernel this parameter.
        unsafe { self.kernel.set(parameters, &block.as_argument()) }?;
        Ok((block, layout))
    }

    /// Returns the events after which the shadows are zero. The scratch buffer's fill waits as the launch does, so that a
    /// driver need not find memory for all queued launches at once. The buffer must live until the launch is enqueued.
    fn set_shadows(
        &mut self,
        queue: &Queue,
        layout: &Layout,
        dispatch: &Dispatch<'_>,
    ) -> Result<(Vec<Event>, Buffer), CallError> {
        let (after_block, size) = (self.facts.signature.parameters.len() + 1, layout.scratch_bytes as usize);
        let scratch = self.program.context.unwritten_buffer(size)?;
        let arena = layout.followed.first().map_or(&scratch, |followed| followed.bits.buffer());
        for (index, buffer) in (after_block..).zip([&scratch, arena]) {
            // SAFETY: a kernel with a footprint has these parameters.
            unsafe { self.kernel.set(index, &Value::Buffer(buffer.clone())) }?;
        }
        let mut zeroed = vec![queue.zero(&scratch, 0..size, dispatch.after)?];
        zeroed.extend(layout.followed.iter().filter_map(|followed| followed.bits.zeroed()).cloned());
        Ok((zeroed, scratch))
    }
}

/// Says whether there was such an argument.
fn warn_of_unbounded(
    monitor: &Monitor,
    kernel: &KernelFacts,
    arguments: &Arguments,
    extents: &[Option<Extent>],
) -> bool {
    let is_pointer = |index| arguments.get(index).and_then(|binding| binding.value.address()).is_some_and(|at| at != 0);
    let warn = |&index: &usize| {
        let (argument, kernel) = (kernel.name_of(&Object::Argument(index)), &kernel.name);
        monitor
            .warn(format!("{argument} of `{kernel}` pointed to no known allocation, so its bounds were not checked"));
    };
    (0..extents.len()).filter(|&index| extents[index].is_none() && is_pointer(index)).inspect(warn).count() > 0
}

fn set_idle_block(program: &CheckedProgram, kernel: &mut Kernel, parameters: usize) -> Result<Buffer, CallError> {
    let block = program.context.buffer(&LaunchBlock::encode(&vec![None; parameters], &[], &[]))?;
    // SAFETY: the hosted rewrite gave every kernel this last parameter.
    unsafe { kernel.set(parameters, &Value::Buffer(block.clone())) }?;
    Ok(block)
}
