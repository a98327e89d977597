//! The quirks whose effect is on speed, or whose fault no small kernel shows: each reaches its own driver, and no other.

use pretty_assertions::assert_eq;

use crate::support::{Module, Producer};

const FOR_INTEL: &str = "--driver=intel-cpu";
const FOR_POCL: &str = "--driver=pocl";
const HOSTED: &str = "--as-hosted=full";

fn unoptimised(source: &str) -> Module {
    Producer::TranslatorO0.compile_text(source, &["-cl-std=CL2.0"]).without_debug_info()
}

/// The number of the output's instructions that have `text`.
fn count(text: &str, input: &Module, options: &[&str]) -> usize {
    input.rewrite(options).disassemble().lines().filter(|line| line.contains(text)).count()
}

/// Whether `--on-error print` has an instruction `op` whose last operand is a constant with this value.
fn prints_with(op: &str, value: u64, input: &Module, driver: &str) -> bool {
    let text = input.rewrite(&[driver, "--on-error=print"]).assert_valid().disassemble();
    let constants = text.lines().filter(|line| line.contains("OpConstant") && line.ends_with(&format!(" {value}")));
    let ids: Vec<_> = constants.filter_map(|line| line.split_whitespace().next()).collect();
    text.lines().any(|line| line.contains(op) && line.rsplit(' ').next().is_some_and(|last| ids.contains(&last)))
}

fn boolean_variables(module: &Module) -> usize {
    let text = module.disassemble();
    let id_of = |definition: &str| text.lines().find_map(|line| line.strip_suffix(&format!(" = {definition}")));
    let boolean = id_of("OpTypeBool").unwrap();
    let Some(pointer) = id_of(&format!("OpTypePointer Function {boolean}")) else { return 0 };
    text.matches(&format!("OpVariable {pointer} ")).count()
}

#[test]
fn a_loop_without_barriers_is_guarded() {
    let input = unoptimised("kernel void k(global uint *a, uint n) { for (uint k = 0; k < n; k++) a[k] ^= n; }");
    let returns = [FOR_POCL, FOR_INTEL].map(|driver| count("OpReturn", &input, &[HOSTED, driver, "--sanitize=shift"]));
    assert!(returns[0] > returns[1], "{returns:?}");
}

#[test]
fn a_ballot_under_a_branch_runs_in_stages_only_where_all_lanes_come_anyway() {
    let source = "kernel void k(global uint *a) {
        uint me = get_local_id(0);
        if (me % 2) a[me] = sub_group_ballot(a[me] / me).x;
    }";
    let input = unoptimised(source);
    let [pocl, intel] =
        [FOR_POCL, FOR_INTEL].map(|driver| count("OpLabel", &input, &[HOSTED, driver, "--on-error=print"]));
    assert!(pocl > intel + 10, "stages have many blocks, but there are {pocl} against {intel}");
    // In a module without a host, only stages drop the lines.
    let with_lines = Producer::TranslatorO0.compile_text(source, &["-cl-std=CL2.0"]);
    assert!(count("OpLine", &with_lines, &["--abort=emulate"]) > 0);
}

#[test]
fn a_shuffle_under_a_branch_gets_a_ballot_only_from_a_driver_that_has_one() {
    let input = unoptimised("kernel void k(global int *a) { if (a[get_local_id(0)]) *a = sub_group_shuffle(*a, 1); }");
    let ballots = [FOR_INTEL, FOR_POCL].map(|driver| count("OpGroupNonUniformBallot ", &input, &[driver]));
    assert_eq!(ballots, [1, 0]);
}

#[test]
fn built_ins_leave_their_class_only_for_a_link_and_a_driver_that_needs_it() {
    let helper = "int share(int parts) { return get_global_id(0) / parts; }";
    let kernel = "kernel void k(global int *a) { *a = share(*a); }";
    let sources = [helper.to_owned(), format!("{helper} {kernel}"), format!("static {helper} {kernel}")];
    let inputs = sources.map(|source| unoptimised(&source));
    let conform = |driver| {
        inputs.each_ref().map(|input| {
            let text = input.rewrite(&[driver, "--on-error=print"]).assert_valid().disassemble();
            text.lines().any(|line| line.contains("OpVariable") && line.ends_with(" Input"))
        })
    };
    assert_eq!(conform("--driver=rusticl"), [true, true, true]);
    assert_eq!(conform("--driver=any"), [false, true, true]);
    assert_eq!(conform("--driver=intel-gpu"), [false, false, true]);
}

#[test]
fn flags_are_volatile() {
    let input = unoptimised("kernel void k(global int *a) { a[0] /= a[1]; barrier(CLK_GLOBAL_MEM_FENCE); a[2] = 1; }");
    let flags = |on_error| count("Volatile", &input, &[HOSTED, FOR_INTEL, on_error]);
    // Only an item that can halt has a flag, and the runtime's own accesses are few.
    assert!(flags("--on-error=abort") >= flags("--on-error=print") + 10);
}

#[test]
fn a_kernels_body_may_be_inlined() {
    let input = unoptimised("kernel void k(global int *a) { a[0] /= a[1]; }");
    let refusals = [FOR_INTEL, FOR_POCL].map(|driver| count("DontInline", &input, &[driver]));
    assert!(refusals[0] < refusals[1], "{refusals:?}");
}

#[test]
fn booleans_beside_subgroup_operations_are_kept_as_integers() {
    let input = unoptimised(
        "kernel void k(global int *a) {
            bool is_large = a[1] / a[2] > 9;
            a[3] = sub_group_reduce_add(a[4]);
            barrier(CLK_GLOBAL_MEM_FENCE);
            a[0] = is_large && a[5] > 1;
        }",
    );
    let booleans = ["--abort=emulate", FOR_POCL].map(|option| boolean_variables(&input.rewrite(&[option])));
    assert!(booleans[0] == 0 && booleans[1] > 0, "{booleans:?}");
}

#[test]
fn a_function_that_divides_a_product_reports_at_once() {
    // The tally of the reports that wait starts from a volatile 0.
    let volatiles = |dividend: &str| {
        let source = format!("kernel void k(global uint *a) {{ a[2] = ({dividend}) / a[0] != a[1]; }}");
        count("Volatile", &unoptimised(&source), &["--on-error=print"])
    };
    assert_eq!(volatiles("a[0] * a[1]") + 1, volatiles("a[0] + a[1]"));
}

#[test]
fn a_product_with_a_small_factor_is_tested_behind_a_branch() {
    let input = unoptimised("kernel void k(global int *a) { a[0] = a[1] * (a[2] & 15); }");
    let options = |driver| [HOSTED, driver, "--on-error=print", "--sanitize=signed-integer-overflow"];
    let branches = [FOR_POCL, FOR_INTEL].map(|driver| count("OpBranchConditional", &input, &options(driver)));
    // The other one is the guard against the runtime's loops.
    assert_eq!(branches[0], branches[1] + 2);
}

#[test]
fn a_product_is_tested_without_floats() {
    let input = unoptimised("kernel void k(global int *a) { a[0] = a[1] * a[2]; }");
    let [rusticl, intel] = ["--driver=rusticl", FOR_INTEL].map(|driver| count("OpFMul", &input, &[driver]));
    assert!(rusticl == 0 && intel > 0, "{rusticl} and {intel}");
}

#[test]
fn a_generic_pointer_is_not_tested_for_null() {
    let input = unoptimised("int first(int *numbers) { return *numbers; }");
    let reports = |driver| count("OpBranchConditional", &input, &[driver, "--on-error=print", "--sanitize=null"]);
    assert!(reports("--driver=rusticl") == 0 && reports(FOR_INTEL) > 0);
}

#[test]
fn a_variant_asks_for_its_short_loops_to_be_unrolled() {
    let input = unoptimised("kernel void k(global uint *a) { for (int k = 0; k < 4; k++) a[k] ^= 1; }");
    let requests = [FOR_POCL, FOR_INTEL].map(|driver| count("Unroll", &input, &["--as-hosted=variant", driver]));
    assert_eq!(requests, [1, 0]);
}

#[test]
fn the_runtime_has_no_atomic_loads() {
    let input = unoptimised("kernel void k(global int *a) { a[0] = a[1]; }");
    let [intel, pocl] =
        [FOR_INTEL, FOR_POCL].map(|driver| count("OpAtomicLoad", &input, &[HOSTED, driver, "--sanitize=concurrency"]));
    assert!(intel == 0 && pocl > 0, "{intel} and {pocl}");
}

#[test]
fn only_an_index_from_the_items_own_data_keeps_a_kernel_scalar() {
    for producer in [Producer::TranslatorO0, Producer::TranslatorO2] {
        let hints = |index: &str| {
            let source = format!(
                "kernel void k(global int *a, int n) {{
                    int own[64], me = get_global_id(0);
                    for (int k = 0; k < n; k++) own[{index}] = a[me] + k;
                    a[me] = own[n / 2];
                }}"
            );
            count("VecTypeHint", &producer.compile_text(&source, &[]), &["--on-error=print"])
        };
        assert_eq!([hints("k"), hints("a[me] + k")], [0, 1], "{producer}");
    }
}

#[test]
fn a_tiles_test_stands_behind_one_of_the_groups_size() {
    let reads_size = |index: &str, driver| {
        let source =
            format!("kernel void k(global uint *a) {{ local uint t[18][18]; t[{index}][2] = 1; *a = t[0][2]; }}");
        prints_with("OpUGreaterThan ", 16, &unoptimised(&source), driver)
    };
    assert!(reads_size("get_local_id(1) + 2", FOR_POCL) && reads_size("get_local_id(1) + 2", FOR_INTEL));
    assert!(!reads_size("get_local_id(1) + 3", FOR_INTEL), "a group of 16 rows fails this one");
    assert!(!reads_size("get_local_id(1) + 2", "--driver=any"));
}

#[test]
fn an_arguments_tests_stand_behind_one_of_its_address() {
    let input = Producer::TranslatorO2.compile_text("kernel void k(global uint *a, int n) { a[n] = 1; }", &[]);
    let gates =
        [FOR_INTEL, FOR_POCL].map(|driver| prints_with("OpULessThan ", 1 << 40, &input.without_debug_info(), driver));
    assert_eq!(gates, [true, false]);
}

#[test]
fn a_kernel_that_halts_midway_stays_scalar() {
    let hints = |body: &str, mode| {
        let input = unoptimised(&format!("kernel void k(global int *a) {{ {body} }}"));
        [FOR_INTEL, FOR_POCL].map(|driver| count("VecTypeHint", &input, &[driver, mode]))
    };
    assert_eq!(hints("a[0] /= a[1]; barrier(CLK_GLOBAL_MEM_FENCE);", "--abort=emulate"), [1, 0]);
    assert_eq!(hints("while (*a != 7) a++;", "--on-error=print"), [1, 0]);
    assert_eq!(hints("a[0] /= a[1];", "--abort=emulate"), [0, 0]);
}

#[test]
fn a_variant_records_at_its_return_only_if_it_cannot_crash() {
    let input = unoptimised("kernel void k(global int *a) { for (int k = 0; k < 4; k++) a[k] += a[k + 1]; }");
    let notes = |checks| {
        let text = input
            .rewrite(&["--as-hosted=variant", "--driver=nvidia", "--emit=spirv", "--on-error=print", checks])
            .disassemble();
        text.lines().filter(|line| line.contains("OpStore") && line.ends_with("Volatile")).count()
    };
    assert!(notes("--sanitize=undefined,address") > notes("--sanitize=undefined"));
}

/// Both loops ask to be unrolled. The second divides in its header, which a test splits.
const UNROLLED_SHADER: &str = r#"
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %index
    OpExecutionMode %main LocalSize 8 1 1
    OpDecorate %index BuiltIn LocalInvocationIndex
    %void = OpTypeVoid
    %bool = OpTypeBool
    %uint = OpTypeInt 32 0
    %signature = OpTypeFunction %void
    %input = OpTypePointer Input %uint
    %index = OpVariable %input Input
    %seven = OpConstant %uint 7
    %main = OpFunction %void None %signature
    %start = OpLabel
    %own = OpLoad %uint %index
    OpBranch %first
    %first = OpLabel
    OpLoopMerge %between %body Unroll
    OpBranch %body
    %body = OpLabel
    %quotient = OpUDiv %uint %seven %own
    %again = OpIEqual %bool %quotient %seven
    OpBranchConditional %again %first %between
    %between = OpLabel
    OpBranch %second
    %second = OpLabel
    %rest = OpUMod %uint %seven %quotient
    %once_more = OpIEqual %bool %rest %seven
    OpLoopMerge %end %second Unroll
    OpBranchConditional %once_more %second %end
    %end = OpLabel
    OpReturn
    OpFunctionEnd
"#;

#[test]
fn a_shaders_checked_loop_stays_rolled_only_for_a_quick_build_without_a_limit_on_trips() {
    let input = Module::assemble(UNROLLED_SHADER);
    input.assert_valid();
    let requests =
        |options: &[&str]| count(" Unroll", &input, &[&["--record-buffer=0:0", "--on-error=print"], options].concat());
    const QUICK: &str = "--as-hosted=quick-shader";
    assert_eq!(requests(&[QUICK]), 0);
    assert_eq!(requests(&[QUICK, "--driver=old-lavapipe"]), 2);
    assert_eq!(requests(&[QUICK, "--sanitize=shift"]), 2, "the loops have no tests");
    assert_eq!(requests(&[HOSTED]), 2);
}
