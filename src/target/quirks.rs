//! The one table of what we do for particular drivers. docs/quirks.md is made from it.

use super::DeviceIdentity;
use super::Driver::{self, Any, IntelCpu, IntelGpu, Nvidia, OldLavapipe, Pocl, Rusticl};

/// A workaround for a driver's fault, or a way to get faster code from it. `TABLE` has the reason for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    BarriersInStages,
    StagesForAllLanes,
    GuardLoops,
    VolatileFlags,
    TangledVotesInStages,
    ScalarScatter,
    InlineKernelBodies,
    WidenBooleans,
    NoDeadReturns,
    OptimiseSubgroups,
    TestMinTimesMinusOne,
    ProductsWithoutFloats,
    NoGenericNull,
    ReportBesideDividedProducts,
    ShareBuiltIns,
    ShareBuiltInsIfExporting,
    ExternForLocalPointers,
    SpellOutByteBlocks,
    FuseFloats,
    SourceAsOlderSpirv,
    VolatileForAtomics,
    CheapBranches,
    GateTiles,
    GateAddresses,
    ScalarBesideReports,
    UnrollShortLoops,
    ScalarVariants,
    UnoptimisedFirst,
    PadOutOfLine,
    KeepsOwnBinaries,
    UnannouncedBranchHints,
    UnannouncedWideAtomics,
    Ballots,
    PassedEventsAsSource,
    UnusedEventsAsSource,
    MirroredRecords,
    DeferRecords,
    FuseAcrossStatements,
    TrapInPtx,
    FencesInPtx,
    NoSubgroupFunctions,
    NoHalfFunctions,
    KeepUnrolling,
}

#[allow(dead_code, reason = "the words are for readers, and for the tests that make the page")]
struct Row {
    quirk: Quirk,
    /// With `Any` if a module for an unknown driver needs it too.
    drivers: &'static [Driver],
    reason: &'static str,
    /// The arguments of `cargo test` for a test that fails without the quirk.
    test: &'static str,
}

const TABLE: &[Row] = &[
    Row {
        quirk: Quirk::BarriersInStages,
        drivers: &[Pocl, Any],
        reason: "It miscompiles barriers in branches and loops, and repeats loads on the far side of a barrier. \
            So a kernel with barriers runs in stages.",
        test: "--test device groups::from-seed-0::emulate::pocl",
    },
    Row {
        quirk: Quirk::StagesForAllLanes,
        drivers: &[Pocl],
        reason: "Its subgroup operations are barriers, which every lane reaches anyway. So a kernel runs in stages even if only \
            some lanes may reach a shuffle or a ballot. On another driver, stages would bring the others along.",
        test: "--test contract quirks::a_ballot_under_a_branch",
    },
    Row {
        quirk: Quirk::GuardLoops,
        drivers: &[Pocl, Any],
        reason: "It adds barriers of its own to the loops that all items run alike, and then miscompiles them. \
            So a kernel with loops starts with a return that no item takes.",
        test: "--test contract quirks::a_loop_without_barriers",
    },
    Row {
        quirk: Quirk::VolatileFlags,
        drivers: &[Pocl, IntelCpu, Any],
        reason: "They give every item the first one's value of a variable that differs only by the way that the item took. \
            So our own flags and tallies are volatile.",
        test: "--test contract quirks::flags_are_volatile",
    },
    Row {
        quirk: Quirk::TangledVotesInStages,
        drivers: &[IntelCpu],
        reason: "It miscompiles a barrier in a cycle with several ways in, which votes can leave behind. \
            So such a kernel runs in stages.",
        test: "--test device groups::from-seed-0::all::intel",
    },
    Row {
        quirk: Quirk::ScalarScatter,
        drivers: &[IntelCpu, Any],
        reason: "Its vectoriser loses stores to a private array whose index is a choice between two values, and checks can \
            tip it into vectorising. So a kernel that indexes private memory by an item's own data stays scalar.",
        test: "--test device scattered-private-array",
    },
    Row {
        quirk: Quirk::InlineKernelBodies,
        drivers: &[IntelCpu, Any],
        reason: "Behind a call, checks make it vectorise kernels that it otherwise would not, some wrongly. \
            So a kernel's body loses its request not to be inlined.",
        test: "--test contract quirks::a_kernels_body",
    },
    Row {
        quirk: Quirk::WidenBooleans,
        drivers: &[IntelCpu, Any],
        reason: "Where it emulates subgroups, it garbles Boolean variables. So votes and stages keep those as integers.",
        test: "--test contract quirks::booleans_beside",
    },
    Row {
        quirk: Quirk::NoDeadReturns,
        drivers: &[IntelCpu, Any],
        reason: "Where it emulates subgroups in a function that it may not optimise, as in SYCL at `-O0`, it crashes on a \
            return that cannot be reached. So such a block ends in `OpUnreachable`.",
        test: "--test run subgroups_in_a_module_for_debugging",
    },
    Row {
        quirk: Quirk::OptimiseSubgroups,
        drivers: &[IntelCpu],
        reason: "Under `-cl-opt-disable` it gives subgroups of one lane to SPIR-V whose functions may be optimised. So source \
            that uses subgroups is built without that option.",
        test: "--test run subgroups_in_source_for_debugging",
    },
    Row {
        quirk: Quirk::TestMinTimesMinusOne,
        drivers: &[IntelCpu, Any],
        reason: "It folds the test of a 64-bit product's upper half away once it knows that a factor is -1. \
            So that case gets a test of its own.",
        test: "--test device boundaries::i64::intel",
    },
    Row {
        quirk: Quirk::ProductsWithoutFloats,
        drivers: &[Rusticl, Nvidia],
        reason: "rusticl folds `(float)(int)x` to `trunc(x)`, so the float test of a 32-bit product would accuse `0 * (int)NaN`. \
            NVIDIA's GPUs convert slowly. \
            So the test looks at the product's upper half.",
        test: "--test contract quirks::a_product_is_tested_without_floats",
    },
    Row {
        quirk: Quirk::NoGenericNull,
        drivers: &[Rusticl],
        reason: "It announces no generic pointers, yet builds some, and a private variable's address may then look like null. \
            So `null` counts a generic pointer as unchecked.",
        test: "--test contract quirks::a_generic_pointer",
    },
    Row {
        quirk: Quirk::ReportBesideDividedProducts,
        drivers: &[IntelCpu, Any],
        reason: "Its vectoriser crashes on some forms of `x * y / x != y`. So a function that may have one reports at once, \
            and the calls keep the vectoriser away.",
        test: "--test contract quirks::a_function_that_divides",
    },
    Row {
        quirk: Quirk::ShareBuiltIns,
        drivers: &[Pocl, IntelCpu, IntelGpu, Any],
        reason: "spirv-link leaves each part's variable for a built-in. They fill only the first, and refuse a second of the \
            class `Input`. So a module that cannot run unlinked has its own in the class `CrossWorkgroup`, and reads the first.",
        test: "--test device reporting::linked-libraries::intel",
    },
    Row {
        quirk: Quirk::ShareBuiltInsIfExporting,
        drivers: &[Pocl, IntelCpu, IntelGpu],
        reason: "They are known to take built-ins of that class, which OpenCL does not allow. \
            So a module that exports a function beside its kernels has those too, in case it is linked.",
        test: "--test contract quirks::built_ins_leave",
    },
    Row {
        quirk: Quirk::ExternForLocalPointers,
        drivers: &[Pocl, Any],
        reason: "Release 3.1 crashes once its optimiser has moved a local variable's address into a function that stays a \
            call. So in OpenCL C, such a function is not `static` if it may get one.",
        test: "--test run printed::a_divergent_barrier",
    },
    Row {
        quirk: Quirk::SpellOutByteBlocks,
        drivers: &[Pocl],
        reason: "It has Intel's block reads and writes of bytes for source, but not for SPIR-V. So they are written out.",
        test: "--test run they_are_checked_and_give_the_plain_results",
    },
    Row {
        quirk: Quirk::FuseFloats,
        drivers: &[IntelCpu],
        reason: "It announces a fused multiply-add only for `double`, and fuses `float` too. So we compile source likewise.",
        test: "--test run source_sees_the_features_and_the_rounding",
    },
    Row {
        quirk: Quirk::SourceAsOlderSpirv,
        drivers: &[Rusticl],
        reason: "It validates each module, and from SPIR-V 1.4 on llvm-spirv leaves an array's initial values out of the \
            kernel's interface. So we compile source to SPIR-V 1.3.",
        test: "--test device -- --ignored run::an-array",
    },
    Row {
        quirk: Quirk::VolatileForAtomics,
        drivers: &[IntelCpu],
        reason: "An atomic load costs it several times a plain one, and an atomic store a locked instruction, though its caches \
            are coherent. So it gets a build of the device runtime in which both are volatile accesses.",
        test: "--test contract quirks::the_runtime_has_no_atomic_loads",
    },
    Row {
        quirk: Quirk::CheapBranches,
        drivers: &[Pocl],
        reason: "It vectorises little, so a branch that is not taken costs less than arithmetic. \
            So a product's test is skipped while its factor is small.",
        test: "--test contract quirks::a_product_with_a_small_factor",
    },
    Row {
        quirk: Quirk::GateTiles,
        drivers: &[Pocl, IntelCpu],
        reason: "A branch round an access costs them a masked vector instruction, or their vectors. So in a module that runs \
            by itself, a local array's test that only an oversized group can fail stands behind a test of the group's size.",
        test: "--test contract quirks::a_tiles_test",
    },
    Row {
        quirk: Quirk::GateAddresses,
        drivers: &[IntelCpu],
        reason: "A masked gather costs it several times the plain loads. So the tests of an argument for null and for wrapping \
            likewise stand behind one test of its address.",
        test: "--test contract quirks::an_arguments_tests",
    },
    Row {
        quirk: Quirk::ScalarBesideReports,
        drivers: &[IntelCpu],
        reason: "It vectorises a kernel whose items may print and halt midway, and is then up to ten times slower than without. \
            So in a module that runs by itself, such a kernel stays scalar if it searches, or has barriers.",
        test: "--test contract quirks::a_kernel_that_halts_midway",
    },
    Row {
        quirk: Quirk::UnrollShortLoops,
        drivers: &[Pocl],
        reason: "It unrolls only the loops that ask for it. So in a variant the short constant loops do.",
        test: "--test contract quirks::a_variant_asks",
    },
    Row {
        quirk: Quirk::ScalarVariants,
        drivers: &[IntelCpu],
        reason: "The tests' arithmetic can tip it into vectorising a kernel that is three times slower so. \
            So a variant stays scalar if the plain kernel is, which costs one more build to find out.",
        test: "--lib a_variant_steers",
    },
    Row {
        quirk: Quirk::UnoptimisedFirst,
        drivers: &[IntelCpu],
        reason: "Its vectoriser copies each report once for every lane, and takes up to a hundred times as long as a build \
            with `-cl-opt-disable`. So a quick build gets that option, unless its results might then change.",
        test: "--lib a_quick_build",
    },
    Row {
        quirk: Quirk::PadOutOfLine,
        drivers: &[Pocl],
        reason: "It inlines even the functions that ask it not to, and then takes three times as long over a kernel with \
            thirty reports. So those that record a failure, and in a quick build all that are called often, are padded beyond \
            its limit with code that never runs.",
        test: "--lib a_quick_build",
    },
    Row {
        quirk: Quirk::KeepsOwnBinaries,
        drivers: &[Pocl],
        reason: "It caches what it builds, though it starts a process for each module, and it compiles a kernel once more \
            when it is asked for a binary. So our cache keeps the binary only of a small quick build, and else the module.",
        test: "--test run builds::a_second_run",
    },
    Row {
        quirk: Quirk::UnannouncedBranchHints,
        drivers: &[Pocl, IntelCpu, Nvidia],
        reason: "They take branch hints without saying so. So a variant, or a module for one of them, marks \
            its branches to reports as seldom taken.",
        test: "--lib a_variant_steers",
    },
    Row {
        quirk: Quirk::UnannouncedWideAtomics,
        drivers: &[Rusticl],
        reason: "On a CPU it has atomics of 64 bits without saying so. So `race` and `concurrency` run there.",
        test: "--lib wide_atomics",
    },
    Row {
        quirk: Quirk::Ballots,
        drivers: &[IntelCpu, IntelGpu],
        reason: "They have ballots, which a kernel's shuffle does not promise, and give them only the lanes that arrive. So \
            a shuffle that only some lanes may reach gets a ballot, to find those that are inactive.",
        test: "--test contract quirks::a_shuffle_under_a_branch",
    },
    Row {
        quirk: Quirk::PassedEventsAsSource,
        drivers: &[Pocl],
        reason: "Its reader of SPIR-V crashes on a function that takes or returns the event of an async copy. \
            So a host gives it such a module as OpenCL C.",
        test: "--test threads an_event_is_passed",
    },
    Row {
        quirk: Quirk::UnusedEventsAsSource,
        drivers: &[IntelCpu],
        reason: "It crashes on SPIR-V that keeps an event in memory and has no async copy. \
            So a host gives it such a module as OpenCL C.",
        test: "--test threads lanes",
    },
    Row {
        quirk: Quirk::MirroredRecords,
        drivers: &[Nvidia],
        reason: "After a wild access or a trap no buffer of the context can be read, but kernels reach pinned memory by the \
            host's address. So each record is copied there as soon as it is made.",
        test: "--test run discrete::findings_survive",
    },
    Row {
        quirk: Quirk::DeferRecords,
        drivers: &[Nvidia],
        reason: "A call in a loop doubles a kernel's time even if it never runs. So a variant whose accesses are all tested \
            notes its failures in private memory, and records them when it returns.",
        test: "--test contract quirks::a_variant_records",
    },
    Row {
        quirk: Quirk::FuseAcrossStatements,
        drivers: &[Nvidia],
        reason: "It fuses a product into a later statement's sum, unless a branch lies between them, as a test's does. \
            So we fuse those in source before it gets its checks.",
        test: "--test run a_product_is_fused",
    },
    Row {
        quirk: Quirk::TrapInPtx,
        drivers: &[Nvidia],
        reason: "It takes inline PTX, whose `trap` ends a launch. So in OpenCL C an abort prints its message and traps.",
        test: "--test contract opencl_c::an_abort_traps",
    },
    Row {
        quirk: Quirk::FencesInPtx,
        drivers: &[Nvidia],
        reason: "Its `mem_fence` orders accesses only within a group. So in OpenCL C a wider fence is PTX's `membar`, and \
            atomics are those of OpenCL C 1.2 between such fences.",
        test: "--test contract opencl_c::fences_reach_the_device",
    },
    Row {
        quirk: Quirk::NoSubgroupFunctions,
        drivers: &[Nvidia],
        reason: "Its OpenCL C has no subgroup functions, and one call would fail the whole build. So the printer refuses \
            the kernels that need one.",
        test: "--test contract opencl_c::subgroups_are_refused",
    },
    Row {
        quirk: Quirk::NoHalfFunctions,
        drivers: &[Nvidia],
        reason: "Its OpenCL C has `half` and its operators, but no built-in function for it. So the printer calls those \
            for wider floats, and refuses the kernels where that would not do.",
        test: "--test contract opencl_c::functions_of_halves",
    },
    Row {
        quirk: Quirk::KeepUnrolling,
        drivers: &[OldLavapipe],
        reason: "It may end a shader's loops after 65,535 trips in all. So checked loops keep their requests to be unrolled, \
            which they lose under `run` on other CPU devices.",
        test: "--test contract quirks::a_shaders_checked_loop",
    },
];

/// The quirks that a rewrite or a launch heeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Quirks(u64);

impl Quirks {
    pub const NONE: Self = Self(0);

    pub fn of(driver: Driver) -> Self {
        let rows = TABLE.iter().filter(|row| row.drivers.contains(&driver));
        let mut quirks = Self::NONE;
        for row in rows {
            if !is_switched_off(row.quirk) {
                quirks.0 |= 1 << row.quirk as u32;
            }
        }
        quirks
    }

    /// A device whose driver we do not know gets no workaround.
    pub fn of_device(device: &DeviceIdentity<'_>) -> Self {
        Driver::of(device).map_or(Self::NONE, Self::of)
    }

    pub fn of_vulkan_device(vendor_id: u32, release: (u32, u32)) -> Self {
        Driver::of_vulkan(vendor_id, release).map_or(Self::NONE, Self::of)
    }

    /// Leaves out the quirks of OpenCL drivers.
    #[must_use]
    pub fn for_shaders(self) -> Self {
        Self(self.0 & Self::of(OldLavapipe).0)
    }

    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & 1 << quirk as u32 != 0
    }
}

/// A debug build lets `tools/check-quirks` see whether a driver still needs a quirk.
fn is_switched_off(quirk: Quirk) -> bool {
    cfg!(debug_assertions) && std::env::var("SPIRV_SAN_WITHOUT_QUIRK").is_ok_and(|name| name == format!("{quirk:?}"))
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    const TABLE_HEAD: &str = "| Quirk | Drivers | Why | Test |\n|---|---|---|---|\n";

    fn as_markdown(row: &Row) -> String {
        let name = |driver: &Driver| match driver {
            Pocl => "PoCL",
            IntelCpu => "Intel CPU",
            IntelGpu => "Intel GPU",
            Rusticl => "rusticl",
            Nvidia => "NVIDIA",
            OldLavapipe => "lavapipe before 26.2",
            Any => "any",
        };
        let drivers: Vec<_> = row.drivers.iter().map(name).collect();
        format!("| `{:?}` | {} | {} | `{}` |\n", row.quirk, drivers.join(", "), row.reason, row.test)
    }

    #[test]
    fn the_page_has_the_table() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/quirks.md");
        let page = std::fs::read_to_string(path).unwrap();
        let (before, rest) = page.split_once(TABLE_HEAD).unwrap();
        let (_, after) = rest.split_once("\n\n").unwrap();
        let rows: String = TABLE.iter().map(as_markdown).collect();
        let expected = format!("{before}{TABLE_HEAD}{rows}\n{after}");
        if std::env::var_os("BLESS").is_some() {
            return std::fs::write(path, expected).unwrap();
        }
        assert_eq!(page, expected, "run `BLESS=1 cargo test --lib quirks`");
    }

    #[test]
    fn a_driver_without_rows_gets_no_workaround() {
        let stranger = DeviceIdentity { platform: "Another", is_cpu: true, extensions: &[] };
        assert_eq!(Quirks::of_device(&stranger), Quirks::NONE);
        assert!(Quirks::of(Pocl).has(Quirk::GuardLoops) && !Quirks::of(IntelCpu).has(Quirk::GuardLoops));
    }
}
