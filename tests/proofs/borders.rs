//! Launches just inside each kind of bound, which must be proved, and just outside, which must be reported.

use pretty_assertions::assert_eq;

use super::{Bench, Launch, SIGNATURE, USUAL, same_without_proofs};

/// `statements` may use `i`, `l` and `sum`.
#[track_caller]
fn border(statements: &str, inside: Launch, outside: &[Launch]) {
    let bench = Bench::new("sweep");
    let prelude = "constant int table[4] = {3, 15, 0, 7}; static int at(global int *p, int i) { return p[i]; }";
    let body = format!("int i = get_global_id(0), l = get_local_id(0); uint sum = 0;\n{statements}");
    bench.write("k.cl", format!("{prelude}\n{SIGNATURE} {{ {body}\nout[i - get_global_offset(0)] = sum; }}"));
    let outcome = same_without_proofs(&bench, &[&[inside], outside, &[inside]].concat());
    let first_variant = outcome.log.lines().find(|line| line.contains("variant of"));
    assert_eq!(first_variant, Some("spirv-san: built a thorough variant of `k` that keeps 0 tests"), "{}", outcome.log);
    assert_eq!(outcome.analyses(), 1 + outside.len(), "{}", outcome.log);
    assert!(!outcome.findings.is_empty());
}

#[test]
fn a_guard_and_a_call() {
    let inside = Launch { global: 24, ..USUAL };
    border("if (i < n) sum = at(in, i);", inside, &[Launch { n: 17, ..inside }, Launch { elements: 15, ..inside }]);
}

#[test]
fn an_offset_and_a_chosen_group_size() {
    let inside = Launch { local: 0, tile: 16, ..USUAL };
    border("sum = tile[l] = in[i];", inside, &[Launch { offset: 1, ..inside }, Launch { global: 17, ..inside }]);
}

#[test]
fn tiles_of_the_group_size() {
    let statements = "for (int t = 0; t < n; t += get_local_size(0)) sum += tile[l] = in[t + l];";
    border(statements, USUAL, &[Launch { n: 17, ..USUAL }, Launch { tile: 7, ..USUAL }]);
}

#[test]
fn a_tree_and_a_scan() {
    let statements = "for (int s = get_local_size(0) / 2; s > 0; s /= 2) if (l < s) sum += in[l + s];
        for (int d = 1; d < n; d *= 2) if (l >= d) sum += in[l - d];";
    border(statements, Launch { elements: 8, ..USUAL }, &[Launch { elements: 7, ..USUAL }]);
}

#[test]
fn a_moving_pointer() {
    let statements = "global int *p = in; for (int k = 0; k < n; k++) sum += *p, p += 2;";
    border(statements, Launch { n: 7, ..USUAL }, &[Launch { n: 9, ..USUAL }]);
}

#[test]
fn a_clamp_a_mask_and_a_table() {
    let statements = "sum = in[clamp(in[0], 0, n - 1)] ^ in[in[1] & 15] ^ in[table[i % 4]];";
    border(statements, USUAL, &[Launch { n: 0, ..USUAL }, Launch { elements: 15, ..USUAL }]);
}

#[test]
fn overflow_and_division() {
    let inside = Launch { n: i32::MAX / 15, ..USUAL };
    border("sum = i * n ^ 5 / n;", inside, &[Launch { n: inside.n + 1, ..inside }, Launch { n: 0, ..inside }]);
}

#[test]
fn guards_on_a_quotient_and_on_a_square() {
    let statements =
        "int k = in[0], j = in[1] & 255; if (k >= 0 && k / 4 < n) sum = in[k]; if (j * j < 16 * n) sum += in[2 * j];
        if (i >> 2 < n) sum += in[i];";
    let inside = Launch { n: 4, global: 24, ..USUAL };
    border(statements, inside, &[Launch { n: 5, ..inside }]);
}

/// The test of the square keeps each trip's number small enough for the next square.
#[test]
fn an_iteration_that_ends_when_it_grows() {
    let statements =
        "int z = 0; for (int k = 0; k < 20; k++) { int s = z * z >> 12; if (s > 16384) break; z = s + n; } sum = z;";
    border(statements, Launch { n: 8000, ..USUAL }, &[Launch { n: 50_000, ..USUAL }]);
}

/// The wrapped sum passes the guard, so the access needs its test.
#[test]
fn a_wrapped_index() {
    let inside = Launch { n: 0, ..USUAL };
    border("int k = i + n; if (k < 16) sum = in[k];", inside, &[Launch { n: i32::MAX - 14, ..inside }]);
}
