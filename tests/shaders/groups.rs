//! The checks `barrier` and `uninit`.

use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;
use spirv_san::SiteTable;

use crate::support::{Module, Run, fixture, tool};
use crate::{assert_as_marked, compile, compile_text, launch, outcome, with_fault};

fn barriers(name: &str) -> PathBuf {
    fixture(&format!("shaders/barriers/{name}.comp"))
}

fn unwritten(name: &str) -> PathBuf {
    fixture(&format!("shaders/unwritten/{name}.comp"))
}

fn optimised(plain: &Module) -> Module {
    Module::from_bytes(tool("spirv-opt").arg(plain.path()).args(["-O", "-o", "-"]).run().success().stdout_bytes)
}

/// The table of the module that a host would make, which must be valid.
fn hosted(module: &Module, checks: &str) -> SiteTable {
    let output = module.rewrite(&["--as-hosted=full", "--record-buffer=3:0", "--sanitize", checks]);
    tool("spirv-val").args(["--target-env", "vulkan1.3"]).arg(output.path()).run().success();
    SiteTable::read(output.bytes()).unwrap().unwrap()
}

fn kinds(source: &Path, module: &Path, fault: &str, options: &[&str]) -> Vec<String> {
    let (_, findings) = outcome(launch(module).arg("--case").arg(source).args(options).args(with_fault(source, fault)));
    findings.iter().map(|found| found["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_divergent_barrier_is_found_at_its_line_and_the_shader_ends() {
    let source = barriers("divergent");
    assert_as_marked(&source, compile(&source, "vulkan1.3").path(), &["--sanitize=barrier"]);
}

#[test]
fn a_return_parts_the_group_beyond_a_later_loop() {
    let source = barriers("filled-table");
    assert_as_marked(&source, &source, &["--sanitize=barrier"]);
}

#[test]
fn a_group_votes_without_shared_memory_to_spare_and_falls_silent_after_it_has_diverged() {
    let source = barriers("full");
    assert_as_marked(&source, &source, &["--sanitize=barrier,integer-divide-by-zero"]);
}

#[test]
fn an_invocation_that_halts_is_not_accused_of_missing_a_barrier() {
    let source = barriers("halting");
    assert_as_marked(&source, &source, &["--sanitize=barrier,address", "--on-error=abort"]);
}

#[test]
fn barriers_behind_what_is_the_same_for_the_group_need_no_test() {
    let text = "layout(constant_id = 0) const uint ROUNDS = 2;
        layout(binding = 0) uniform U { uint limit; };
        layout(binding = 1) buffer In { uint lengths[]; };
        layout(binding = 2) buffer Out { uint results[]; };
        layout(push_constant) uniform P { uint rows; };
        uvec2 place;
        void wait(uint times) { for (uint round = 0; round < times; round++) barrier(); }
        void main() {
            place = gl_WorkGroupID.xy;
            if (place.x >= rows) return;
            if (gl_LocalInvocationIndex == 0) results[0] = 1;
            wait(min(lengths[place.y], limit) + ROUNDS);
            if (results[0] == 1) barrier();
        }";
    let tally = &hosted(&compile_text(".comp", "vulkan1.3", text), "barrier").coverage.checks["barrier"];
    assert_eq!((tally.proved_safe, tally.checked), (1, 1));
}

#[test]
fn each_use_of_unwritten_memory_is_found_at_its_line_and_nothing_else() {
    for source in ["own", "shared", "blocks"].map(unwritten) {
        assert_as_marked(&source, compile(&source, "vulkan1.3").path(), &["--sanitize=uninit,barrier"]);
    }
}

/// The optimiser leaves phis, undefined values, and returns that have become breaks.
#[test]
fn optimised_shaders_stay_valid_and_keep_their_faults() {
    hosted(&optimised(&compile(&barriers("divergent"), "vulkan1.2")), "barrier,address");
    let source = unwritten("own");
    let module = optimised(&compile(&source, "vulkan1.2"));
    hosted(&module, "uninit,undefined");
    assert_eq!(kinds(&source, module.path(), "0", &["--sanitize=uninit"]), [] as [&str; 0]);
    assert_eq!(kinds(&source, module.path(), "1", &["--sanitize=uninit"]), ["uninitialized-read"]);
}

/// The optimiser keeps one pointer to `n[1]`, which must get past the new exit of the loop's body.
#[test]
fn a_pointer_that_leaves_a_loop_does_not_keep_its_barriers_from_being_checked() {
    let text = "layout(local_size_x = 16) in;
        layout(binding = 0) buffer B { uint n[2]; };
        void main() {
            for (uint round = 0; ; round++) {
                if (round < gl_LocalInvocationID.x)
                    continue;
                barrier();
                if (atomicAdd(n[1], 1) < 99)
                    break;
            }
            atomicAdd(n[1], 1);
        }";
    let module = optimised(&compile_text(".comp", "vulkan1.3", text));
    hosted(&module, "barrier");
    let arguments = ["--global=16", "--arg=buffer uint 2 zero", "--sanitize=barrier"];
    assert_eq!(outcome(launch(module.path()).args(arguments)).1[0]["kind"], "barrier-divergence");
}

#[test]
fn variables_that_are_sure_to_be_written_need_no_test() {
    let text = "layout(local_size_x = 4, local_size_y = 2) in;
        layout(binding = 0) buffer B { int n; };
        shared int tile[2][4], diagonal[2][2], late[8];
        int global;
        void set(out int result) { global = 1; if (n > 0) result = 1; else result = 2; }
        void main() {
            int own, row = int(gl_LocalInvocationID.y);
            set(own);
            tile[row][gl_LocalInvocationID.x] = diagonal[row][row] = 1;
            barrier();
            late[gl_LocalInvocationIndex] = 1;
            n = own + global + tile[1][n];
            n = diagonal[0][1];
            n = late[0];
        }";
    let sites = hosted(&compile_text(".comp", "vulkan1.3", text), "uninit").sites;
    assert_eq!(sites.iter().map(|site| site.location.as_ref().unwrap().line).collect::<Vec<_>>(), [15, 16]);
}

#[test]
fn images_and_addresses_are_uses_and_cooperative_matrices_are_gaps() {
    let text = "#extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(local_size_x = 32) in;
        layout(buffer_reference) buffer Cell { float value; };
        layout(binding = 0, r32f) uniform image2D picture;
        shared float stored[256], unset;
        void main() {
            coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> matrix;
            coopMatStore(matrix, stored, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
            Cell cell;
            cell.value = stored[0];
            imageStore(picture, ivec2(0), vec4(unset));
        }";
    let table = hosted(&compile_text(".comp", "vulkan1.3", text), "uninit");
    let uses: Vec<_> = table.sites.iter().map(|site| &*site.operation).collect();
    assert_eq!(uses, ["address", "image store"]);
    assert_eq!(table.coverage.checks["uninit"].unchecked.values().sum::<u64>(), 3);
}
