//! Takes launches through the monitor as an API would, with a driver that only counts its builds.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use pretty_assertions::assert_eq;
use rspirv::binary::Assemble;
use spirv::{AddressingModel, Capability, ExecutionModel, FunctionControl, MemoryModel, Op, StorageClass};

use super::kernel::Route;
use super::*;
use crate::abi::shadows::{Footprint, Orders, SharedVariable, Usage};
use crate::checks::CheckSet;
use crate::ir::Module;
use crate::report::{Cause, Format, SourceFiles};
use crate::target::{Driver, Quirks};

/// `kernel void divide(global uint *out, uint by) { *out /= by; }`
fn divide() -> Vec<u8> {
    let mut code = rspirv::dr::Builder::new();
    code.set_version(1, 2);
    code.capability(Capability::Addresses);
    code.capability(Capability::Kernel);
    code.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let void = code.type_void();
    let uint = code.type_int(32, 0);
    let pointer = code.type_pointer(None, StorageClass::CrossWorkgroup, uint);
    let signature = code.type_function(void, [pointer, uint]);
    let kernel = code.begin_function(void, None, FunctionControl::NONE, signature).unwrap();
    let out = code.function_parameter(pointer).unwrap();
    let by = code.function_parameter(uint).unwrap();
    code.begin_block(None).unwrap();
    let value = code.load(uint, None, out, None, []).unwrap();
    let quotient = code.u_div(uint, None, value, by).unwrap();
    code.store(out, quotient, None, []).unwrap();
    code.ret().unwrap();
    code.end_function().unwrap();
    code.entry_point(ExecutionModel::Kernel, kernel, "divide", []);
    code.module().assemble().into_iter().flat_map(u32::to_ne_bytes).collect()
}

struct FakeDriver {
    /// What the first build does. All others succeed.
    first_build: fn() -> Result<(), Error>,
    builds: Cell<usize>,
    last_built: RefCell<Vec<u8>>,
}

impl Toolchain for FakeDriver {
    type Binary = ();

    fn is_unoptimised(&self) -> bool {
        false
    }

    fn sources(&self) -> Option<&SourceFiles> {
        None
    }

    fn may_build_now(&self) -> bool {
        true
    }

    fn build(&self, checked: Vec<u8>) -> Result<(), Error> {
        self.last_built.replace(checked);
        if self.builds.replace(self.builds.get() + 1) == 0 { (self.first_build)() } else { Ok(()) }
    }

    fn subgroup_sizes(&self) -> &[(String, u32)] {
        &[]
    }

    fn is_scalar_when_plain(&self, _kernel: &str) -> bool {
        true
    }
}

struct FakeBits;

impl DeviceBits for FakeBits {
    fn offset(&self) -> u64 {
        0
    }
}

const CONTEXT: ContextId = ContextId(1);

struct Rig {
    monitor: Monitor,
    driver: FakeDriver,
    builds: Builds<()>,
    kernel: KernelChecks,
    geometry: Geometry,
}

impl Rig {
    fn new(checks: &str) -> Self {
        Self::with_first_build(checks, || Ok(()))
    }

    fn with_first_build(checks: &str, first_build: fn() -> Result<(), Error>) -> Self {
        let mut settings = Settings::default();
        settings.options.checks = checks.parse().unwrap();
        let monitor = Monitor::in_memory(settings);
        let driver = FakeDriver { first_build, builds: Cell::new(0), last_built: RefCell::default() };
        let joined = Joined::of(vec![Module::parse(&divide()).unwrap()], CheckSet::NONE).unwrap();
        let builds = Builds::new(joined, std::iter::empty(), DeviceFacts::example()).unwrap();
        let signature = &builds.interface.kernels[0];
        let choice = builds.for_kernel(&monitor, &driver, signature).unwrap();
        let mut kernel = choice.build.kernel(&monitor, signature);
        builds.adopt(&monitor, &choice, &mut kernel);
        Rig { monitor, driver, builds, kernel, geometry: Geometry::new(&[64], &[], &[8]) }
    }

    fn prepare(&mut self, out: Argument) -> (LaunchFacts, LaunchMemory) {
        let new_bits = &|_| Ok(Arc::new(FakeBits) as _);
        let device = LaunchDevice {
            facts: &self.builds.device,
            context: CONTEXT,
            reads_host_memory: true,
            subgroup_size: None,
            new_bits,
        };
        let request = LaunchRequest { geometry: self.geometry, arguments: &[out, number(1)] };
        match self.kernel.prepare(&self.monitor, &device, &request) {
            Prepared { facts, reporting: Reporting::Records(memory) } => (facts, memory),
            _ => panic!("the kernel has tests"),
        }
    }

    fn report(&self) -> String {
        self.monitor.take_report().render(Format::Text)
    }
}

fn buffer(size: u64, is_written: bool) -> Argument {
    Argument::Buffer(BufferView::whole(Contents::new(CONTEXT, size, is_written)))
}

fn number(value: u32) -> Argument {
    Argument::Bytes(value.to_ne_bytes().into())
}

#[test]
fn one_prepared_launch_can_be_harvested_again_and_again() {
    let mut rig = Rig::new("undefined,address");
    let (facts, memory) = rig.prepare(buffer(4, true));
    assert_eq!(memory.scratch, None);
    let scribbled = vec![0xff; memory.block.len()];
    for (bytes, is_complete) in [(&memory.block, true), (&scribbled, false), (&memory.block, true)] {
        facts.harvest(&rig.monitor, &bytes[..memory.area.length], memory.area);
        assert_eq!(rig.monitor.take_report().incomplete().is_empty(), is_complete);
    }
}

#[test]
fn a_pointer_has_bounds_only_inside_an_allocation() {
    let mut rig = Rig::new("address");
    rig.monitor.allocations().add(4096, Contents::new(CONTEXT, 16, true));
    rig.prepare(Argument::Address(4100));
    assert!(!rig.report().contains("no known allocation"));
    rig.prepare(Argument::Address(8192));
    assert!(rig.report().contains("argument 0 of `divide` pointed to no known allocation"));
}

#[test]
fn shadows_grow_with_a_buffer_until_the_device_has_no_room() {
    let mut rig = Rig::new("race");
    let [small, large, huge] =
        [1 << 10, 1 << 20, 1 << 30].map(|size| rig.prepare(buffer(size, true)).1.scratch.unwrap().bytes);
    assert!(huge < small && small < large);
    assert!(rig.report().contains("was not checked for races in 1073741824 bytes of global memory"));
}

#[test]
fn only_memory_that_is_partly_unwritten_gets_bits() {
    let mut rig = Rig::new("uninit");
    assert_eq!([true, false].map(|is_written| rig.prepare(buffer(64, is_written)).0.followed.len()), [0, 1]);
}

#[test]
fn fewer_checks_fail_the_run_only_if_the_failure_is_ours() {
    let refused = Rig::with_first_build("undefined,race", || Err(Error::Unsuitable("no".into()))).monitor.take_report();
    assert!(refused.render(Format::Text).contains("kernel `divide` ran without `race`: no"));
    assert!(refused.incomplete().is_empty());
    let failed = Rig::with_first_build("undefined,race", || panic!("a bug")).monitor.take_report();
    assert!(failed.incomplete().contains(&Cause::UncheckedKernel));
}

#[test]
fn a_variant_is_built_once_and_serves_only_launches_that_cannot_fail() {
    let Rig { monitor, driver, builds, kernel, .. } = Rig::new("undefined");
    let variant = |items, by| {
        let arguments = &[buffer(4, true), number(by)];
        let request = LaunchRequest { geometry: Geometry::new(&[items], &[], &[]), arguments };
        let build = builds.variant(&monitor, &driver, &kernel, &request)?;
        Some(build.kernel(&monitor, &kernel.facts.signature).facts)
    };
    let divides = |facts: Arc<KernelFacts>| facts.reached_sites().any(|site| site.operation.contains('/'));
    assert!(divides(kernel.facts.clone()));
    assert!(variant(1, 3).is_none(), "a small launch does not pay for a build");
    assert_eq!([3, 3].map(|by| variant(1 << 15, by).map(divides)), [Some(false); 2]);
    assert!(variant(1 << 15, 0).is_none_or(divides));
    assert_eq!(driver.builds.get(), 2);
}

#[test]
fn a_variant_steers_only_the_driver_that_needs_it() {
    let hints_for = |driver| {
        let mut rig = Rig::new("undefined,address");
        rig.builds.device.quirks = Quirks::of(driver);
        let geometry = Geometry::new(&[1 << 20], &[], &[8]);
        let request = LaunchRequest { geometry, arguments: &[buffer(4, true), number(0)] };
        rig.builds.variant(&rig.monitor, &rig.driver, &rig.kernel, &request).unwrap();
        let variant = Module::parse(&rig.driver.last_built.borrow()).unwrap();
        let mut instructions = variant.insts(variant.preamble_end()..variant.words().len());
        let stays_scalar = variant.preamble().any(|inst| inst.op() == Op::ExecutionMode);
        [stays_scalar, instructions.any(|inst| inst.op() == Op::ExpectKHR)]
    };
    assert_eq!(
        [Driver::IntelCpu, Driver::Pocl, Driver::IntelGpu].map(hints_for),
        [[true, true], [false, true], [false, false]]
    );
}

#[test]
fn max_shadow_bounds_all_that_a_launch_takes_on_a_gpu() {
    for megabytes in [0, 1, 3, 64] {
        let mut rig = Rig::new("race,concurrency");
        rig.monitor.settings.threads.max_shadow_mb = Some(megabytes);
        rig.builds.device = DeviceFacts { is_cpu: false, compute_units: 132, ..DeviceFacts::example() };
        let kernel = &rig.kernel.facts;
        let usage = Usage { grain: 2, is_written: true, is_plain: true, is_hidden: false };
        let footprint = Footprint {
            arguments: vec![Some(usage), None],
            indexed: vec![None, None],
            has_alike_groups: false,
            elsewhere: None,
            variables: vec![SharedVariable { number: 0, is_local: true, size: 4096, usage }],
            variable_count: 1,
            orders: Orders::RELEASES,
        };
        let checks = rig.kernel.checks;
        rig.kernel = KernelChecks::new(&rig.monitor, kernel.clone(), checks, Route::Records, Some(footprint), 0);
        rig.geometry = Geometry::new(&[1 << 24], &[], &[64]);
        let scratch = rig.prepare(buffer(1 << 16, true)).1.scratch.unwrap();
        assert!(scratch.bytes <= megabytes << 20 && scratch.bytes >= megabytes << 18, "{scratch:?}");
        assert!(scratch.zeroed_bytes < 1 << 20, "the groups clear their own slots");
        assert_eq!(rig.report().contains("--max-shadow"), megabytes == 0);
    }
}
