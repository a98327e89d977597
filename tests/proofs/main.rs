//! Proofs and variants: they change no finding and no result, and their number is bounded.

#[allow(dead_code)]
#[path = "../run/bench.rs"]
mod bench;
mod borders;
mod generate;
#[path = "../support/mod.rs"]
mod support;

use std::fmt;

use bench::{Bench, FOUND, assert_has};
use fastrand::Rng;
use pretty_assertions::assert_eq;
use support::{Producer, Run};

const SIGNATURE: &str = "kernel void k(global int *in, global int *out, local int *tile, int n)";

/// One line for `hosts/sweep.c`.
#[derive(Clone, Copy)]
struct Launch {
    global: u64,
    offset: u64,
    local: u64,
    elements: u64,
    tile: u64,
    n: i32,
}

const USUAL: Launch = Launch { global: 16, offset: 0, local: 8, elements: 16, tile: 8, n: 16 };

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {} {} {} {} {}", self.global, self.offset, self.local, self.elements, self.tile, self.n)
    }
}

struct Outcome {
    /// Sorted, each with its place and count.
    findings: Vec<String>,
    checksums: String,
    log: String,
}

impl Outcome {
    fn analyses(&self) -> usize {
        self.log.matches("analysed a launch").count()
    }

    fn variants(&self) -> usize {
        self.log.matches("variant of").count()
    }
}

/// Runs the launches of `k.cl`. `switches` are those of `SPIRV_SAN_VARIANTS`.
fn sweep(bench: &Bench, options: &str, switches: &str, launches: &[Launch]) -> Outcome {
    let input: String = launches.iter().map(Launch::to_string).collect();
    let mut command = bench.checked(options, "k.cl -cl-std=CL2.0");
    let finished = command.env("SPIRV_SAN_VARIANTS", switches).run_with_input(input.as_bytes());
    let report = bench.report();
    let brief = |it: &serde_json::Value| {
        format!("{} at {}:{} x{}", it["kind"], it["location"]["line"], it["location"]["column"], it["count"])
    };
    let mut findings: Vec<_> = report["findings"].as_array().unwrap().iter().map(brief).collect();
    findings.sort();
    let finished = finished.exits_with(if findings.is_empty() { 0 } else { FOUND });
    assert_eq!(report["unchecked"], serde_json::json!([]));
    Outcome { findings, checksums: finished.stdout, log: finished.stderr }
}

#[track_caller]
fn same_without_proofs(bench: &Bench, launches: &[Launch]) -> Outcome {
    let proved = sweep(bench, "", "eager,log", launches);
    let plain = sweep(bench, "--no-proofs", "eager,log", launches);
    assert_eq!((&proved.findings, &proved.checksums), (&plain.findings, &plain.checksums), "{}", bench.read("k.cl"));
    assert_eq!(plain.analyses(), 0);
    proved
}

#[test]
fn generated_kernels_have_the_same_findings_without_proofs() {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().expect(name));
    let bench = Bench::new("sweep");
    let first = number("PROOFS_SEED", 0);
    let mut findings = 0;
    for seed in first..first + number("PROOFS_DEVICE_KERNELS", 3) {
        let mut rng = Rng::with_seed(seed);
        let launches = [(); 3].map(|()| {
            let local = rng.u64(1..5);
            let elements = rng.u64(1..40);
            let n = rng.i32(-2..10);
            Launch { global: local * rng.u64(1..4), offset: rng.u64(..3), local, elements, n, ..USUAL }
        });
        bench.write("k.cl", format!("// seed {seed}\n{}", generate::kernel(seed)));
        findings += same_without_proofs(&bench, &launches).findings.len();
    }
    assert!(findings > 0);
}

fn guarded_copy() -> Bench {
    let bench = Bench::new("sweep");
    bench.write("k.cl", format!("{SIGNATURE} {{ int i = get_global_id(0); out[i] = in[i] ^ (n + 1); }}"));
    bench
}

#[test]
fn an_analysis_and_its_variant_serve_like_launches() {
    let larger = Launch { elements: 1 << 15, ..USUAL };
    let outcome = sweep(&guarded_copy(), "", "log", &[USUAL, USUAL, larger, Launch { global: 8, ..USUAL }]);
    assert_eq!((outcome.analyses(), outcome.variants()), (2, 1), "{}", outcome.log);
}

#[test]
fn changing_scalars_cost_few_analyses_and_hide_nothing() {
    let changing = (0..300).map(|step| Launch { n: step * step * step, ..USUAL });
    let launches: Vec<_> =
        changing.chain([Launch { n: i32::MAX, ..USUAL }, Launch { elements: 15, ..USUAL }]).collect();
    let outcome = same_without_proofs(&guarded_copy(), &launches);
    assert!(outcome.analyses() <= 22 && outcome.variants() <= 3, "{}", outcome.log);
    assert_eq!(outcome.findings.len(), 2);
}

#[test]
fn a_program_with_variables_keeps_one_build() {
    let bench = Bench::new("sweep");
    bench.write("k.cl", format!("global int total; {SIGNATURE} {{ out[0] = total += in[n]; }}"));
    let one = Launch { global: 1, local: 1, n: 1, ..USUAL };
    let outcome = sweep(&bench, "", "eager,log", &[one, Launch { n: 16, ..one }, one]);
    assert_eq!((outcome.checksums.as_str(), outcome.variants()), ("5\n5\n10\n", 0));
}

/// The report waits in a flag, and PoCL is apt to give every item the first one's.
#[test]
fn one_item_is_reported_from_a_barrier_loop() {
    let source = "\
// kernel: k
// global: 16
// local: 8
// arg: buffer int 16 zero
// arg: int 3
// arg: int 2147483647
kernel void k(global int *out, int trips, int large)
{
    local int tile[8];
    tile[get_local_id(0)] = 0;
    for (int trip = 0; trip < trips; trip++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_global_id(0) == 13 && trip == 1)
            tile[5] = large + trips;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = tile[get_local_id(0)];
}";
    for bench in Bench::on_each_runtime("sweep") {
        bench.write("k.cl", source);
        let module = Producer::TranslatorO0.compile_text(source, &[]).rewrite(&["--on-error", "print"]);
        for file in ["k.cl".into(), module.path().display().to_string()] {
            let finished = bench.spirv_san(&format!("launch {file} --case k.cl")).run().exits_with(FOUND);
            assert_has(&finished.stderr, "at gid=[1,0,0] lid=[5,0,0]");
            assert_has(&finished.stderr, "1 finding in");
        }
    }
}
