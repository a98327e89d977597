//! Takes launches through the monitor as an API would, with a driver that only keeps what it is given.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use pretty_assertions::assert_eq;
use rspirv::binary::Assemble;
use spirv::{AddressingModel, Capability, ExecutionModel, FunctionControl, MemoryModel, Op, StorageClass};

use super::kernel::Route;
use super::*;
use crate::abi::shadows::{Footprint, Orders, SharedVariable, Usage};
use crate::checks::CheckSet;
use crate::ir::Module;
use crate::passes::instrument::Effort;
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
    /// What the builds do that watch for races. All others succeed.
    racing_build: fn() -> Result<(), Error>,
    built: RefCell<Vec<(Module, Optimiser)>>,
}

impl Toolchain for FakeDriver {
    type Binary = ();

    fn is_unoptimised(&self) -> bool {
        false
    }

    fn optimises_exactly(&self) -> bool {
        true
    }

    fn sources(&self) -> Option<&SourceFiles> {
        None
    }

    fn identity(&self) -> Option<&str> {
        None
    }

    fn lock<'a, T>(&self, mutex: &'a Mutex<T>) -> Result<MutexGuard<'a, T>, Error> {
        Ok(mutex.lock().unwrap())
    }

    fn build(&self, checked: &[u8], optimiser: Optimiser) -> Result<(), Error> {
        let module = Module::parse(checked).unwrap();
        let watches_races = module.named_from("__spirv_san.watch").next().is_some();
        self.built.borrow_mut().push((module, optimiser));
        if watches_races { (self.racing_build)() } else { Ok(()) }
    }

    fn save(&self, _binary: &()) -> Option<Vec<u8>> {
        None
    }

    fn restore(&self, _saved: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    fn try_kernel(&self, _binary: &(), _name: &str) -> Result<(), Error> {
        Ok(())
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

/// A module on a device, none of whose kernels has been launched.
struct Host {
    monitor: Monitor,
    driver: FakeDriver,
    builds: Builds<()>,
}

impl Host {
    fn new(checks: &str, quirks: Quirks) -> Self {
        let mut settings = Settings::default();
        settings.options.checks = checks.parse().unwrap();
        let joined = Joined::of(vec![Module::parse(&divide()).unwrap()], CheckSet::NONE).unwrap();
        Host {
            monitor: Monitor::in_memory(settings),
            driver: FakeDriver { racing_build: || Ok(()), built: RefCell::default() },
            builds: Builds::new(joined, &[], DeviceFacts { quirks, ..DeviceFacts::example() }).unwrap(),
        }
    }

    fn choose(&self, items: usize, arguments: &[Argument]) -> Choice<()> {
        let request = &LaunchRequest { geometry: Geometry::new(&[items], &[], &[]), arguments, declared: &[] };
        let demand = Demand { kernel: 0, request, zones: None, has_plain_kernel: true, too_many: None };
        self.builds.for_launch(&self.monitor, &self.driver, demand).unwrap()
    }

    /// The effort and the checks of the tests in the build for a launch.
    fn launch(&self, items: usize, bytes: u64, by: u32) -> (Effort, Vec<String>) {
        let build = self.choose(items, &[buffer(bytes, true), number(by)]).build;
        let mut checks: Vec<_> = build.sites.table.sites.iter().map(|site| site.check.to_string()).collect();
        checks.sort();
        checks.dedup();
        (build.effort, checks)
    }

    fn builds(&self) -> usize {
        self.driver.built.borrow().len()
    }
}

/// A kernel in a build for launches of which nothing is known.
struct Rig {
    monitor: Monitor,
    builds: Builds<()>,
    kernel: KernelChecks,
    geometry: Geometry,
}

impl Rig {
    fn new(checks: &str) -> Self {
        Self::with_racing_build(checks, || Ok(()))
    }

    fn with_racing_build(checks: &str, racing_build: fn() -> Result<(), Error>) -> Self {
        let mut host = Host::new(checks, Quirks::NONE);
        host.driver.racing_build = racing_build;
        let kernel = host.builds.adopt(&host.monitor, &host.choose(64, &[]), 0);
        Rig { monitor: host.monitor, builds: host.builds, kernel, geometry: Geometry::new(&[64], &[], &[8]) }
    }

    fn prepare(&mut self, out: Argument) -> (LaunchFacts, LaunchMemory) {
        let new_bits = &|_| Ok(Arc::new(FakeBits) as _);
        let device = LaunchDevice {
            facts: &self.builds.subject.device,
            context: CONTEXT,
            reads_host_memory: true,
            subgroup_size: None,
            new_bits,
        };
        let request = LaunchRequest { geometry: self.geometry, arguments: &[out, number(1)], declared: &[] };
        match self.kernel.prepare(&self.monitor, &device, &request, None) {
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
    let refused =
        Rig::with_racing_build("undefined,race", || Err(Error::Unsuitable("no".into()))).monitor.take_report();
    assert!(refused.render(Format::Text).contains("kernel `divide` ran without `race`: no"));
    assert!(refused.incomplete().is_empty());
    let failed = Rig::with_racing_build("undefined,race", || panic!("a bug")).monitor.take_report();
    assert!(failed.incomplete().contains(&Cause::UncheckedKernel));
}

const DIVISION: &str = "integer-divide-by-zero";
const BOUNDS: &str = "buffer-bounds";
const LARGE: usize = 1 << 26;

#[test]
fn a_launch_that_cannot_fail_needs_no_build() {
    let host = Host::new("undefined,address", Quirks::NONE);
    assert!(host.choose(64, &[buffer(4, true), number(3)]).build.binary.is_none());
    assert_eq!(host.builds(), 0);
}

#[test]
fn quick_builds_grow_until_one_serves_every_launch() {
    let host = Host::new("undefined,address", Quirks::NONE);
    assert_eq!(host.launch(1, 4, 0), (Effort::Quick, vec![DIVISION.into()]));
    assert_eq!(host.launch(1, 2, 3), (Effort::Quick, vec![BOUNDS.into(), DIVISION.into()]));
    assert_eq!(host.launch(2, 2, 0), (Effort::Quick, vec![BOUNDS.into(), DIVISION.into()]));
    assert_eq!(host.launch(3, 8, 0), (Effort::Quick, vec![DIVISION.into()]));
    assert_eq!(host.builds(), 2);
    assert!(host.choose(1, &[]).build.sites.table.sites.iter().any(|site| &*site.check == "null"));
    assert_eq!(host.builds(), 3);
}

#[test]
fn a_thorough_build_is_earned_by_size_by_number_or_by_time() {
    let new = || Host::new("undefined", Quirks::NONE);
    let large = new();
    assert_eq!(large.launch(LARGE, 4, 0), (Effort::Thorough, vec![DIVISION.into()]));
    assert_eq!((large.launch(1, 4, 0).0, large.builds()), (Effort::Thorough, 1));

    let frequent = new();
    let quick_launches = (0..10_000).take_while(|_| frequent.launch(1, 4, 0).0 == Effort::Quick).count();
    assert!((1_000..10_000).contains(&quick_launches) && frequent.builds() == 2, "{quick_launches}");

    let slow = new();
    slow.choose(1, &[buffer(4, true), number(0)]).build.add_time(Duration::from_secs(1));
    assert_eq!(slow.launch(1, 4, 0).0, Effort::Thorough);
}

#[test]
fn a_variant_steers_only_the_driver_that_needs_it() {
    let hints_for = |driver| {
        let host = Host::new("undefined,address", Quirks::of(driver));
        host.launch(LARGE, 4, 0);
        let (variant, _) = host.driver.built.borrow_mut().pop().unwrap();
        let stays_scalar = variant.preamble().any(|inst| inst.op() == Op::ExecutionMode);
        [stays_scalar, variant.code().any(|inst| inst.op() == Op::ExpectKHR)]
    };
    assert_eq!(
        [Driver::IntelCpu, Driver::Pocl, Driver::IntelGpu].map(hints_for),
        [[true, true], [false, true], [false, false]]
    );
}

#[test]
fn a_quick_build_spares_each_driver_in_its_own_way() {
    let build_for = |driver, items| {
        let host = Host::new("undefined,address", Quirks::of(driver));
        host.launch(items, 2, 0);
        let (variant, optimiser) = host.driver.built.borrow_mut().pop().unwrap();
        let stores = variant.code().filter(|inst| inst.op() == Op::Store).count();
        (optimiser, stores > 200)
    };
    assert_eq!(
        [Driver::IntelCpu, Driver::Pocl, Driver::IntelGpu].map(|driver| build_for(driver, 1)),
        [(Optimiser::Off, false), (Optimiser::On, true), (Optimiser::On, false)]
    );
    assert_eq!(build_for(Driver::IntelCpu, LARGE), (Optimiser::On, false));
}

#[test]
fn max_shadow_bounds_all_that_a_launch_takes_on_a_gpu() {
    for megabytes in [0, 1, 3, 64] {
        let mut rig = Rig::new("race,concurrency");
        rig.monitor.settings.threads.max_shadow_mb = Some(megabytes);
        rig.builds.subject.device = DeviceFacts { is_cpu: false, compute_units: 132, ..DeviceFacts::example() };
        let kernel = &rig.kernel.facts;
        let usage = Usage { grain: 2, is_read: true, is_written: true, is_plain: true, is_hidden: false };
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
