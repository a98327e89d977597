//! Correct kernels with barriers, local memory, atomics, structs and floats, on both runtimes and by every route.
//! Each must be silent, and compute what its model does.

mod generate;
mod model;

use std::fmt;

use libtest_mimic::Trial;

use super::tally::{Problem, excuse, judged};
use crate::host::{self, Argument, Around, Launch};
use crate::support::{Module, Producer, Runtime};
use generate::{Kernel, PRELUDE};
use model::{GROUP_SIZE, GROUPS, OUTPUTS, TOTALS, input};

const QUICK_SAMPLE: u64 = 12;
const BATCH: usize = 6;
/// The values of each kernel's last argument, which decides most of its branches and loops.
const STEERING: [u32; 3] = [3, 0, 2];

#[derive(Clone, Copy)]
enum Way {
    /// The rewritten module by itself.
    Rewritten(Producer, &'static [&'static str]),
    /// The same as OpenCL C.
    Printed(Producer, &'static [&'static str]),
    /// The source under `run`, with these options and switches for variants.
    Run(&'static [&'static str], &'static str),
}

const WAYS: [(&str, Way); 7] = [
    ("print", Way::Rewritten(Producer::TranslatorO0, &["--on-error", "print"])),
    ("emulate", Way::Rewritten(Producer::TranslatorO2, &["--abort", "emulate"])),
    ("opencl-c", Way::Printed(Producer::TranslatorO0, &["--abort", "emulate"])),
    ("plain-opencl-c", Way::Printed(Producer::TranslatorO2, &["--sanitize", "none"])),
    ("run", Way::Run(&[], "")),
    ("variants", Way::Run(&[], "eager")),
    ("all", Way::Run(&["--sanitize", "all"], "")),
];

#[derive(Clone, Copy)]
struct Route {
    runtime: Runtime,
    name: &'static str,
    way: Way,
}

impl fmt::Display for Route {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}::{}", self.name, self.runtime)
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for seeds in super::seeds(QUICK_SAMPLE).chunks(BATCH) {
        for runtime in Runtime::ALL {
            for (name, way) in WAYS {
                let is_quick = runtime == Runtime::Intel && seeds[0] < BATCH as u64;
                if matches!(way, Way::Printed(..)) && !is_quick && !super::is_long_run() {
                    continue;
                }
                let route = Route { runtime, name, way };
                let seeds = seeds.to_vec();
                let title = format!("differential::groups::from-seed-{}::{route}", seeds[0]);
                trials.push(crate::trial(title, move || route.test(&seeds)));
            }
        }
    }
    trials
}

impl Route {
    /// After a failure each kernel runs alone.
    fn test(self, seeds: &[u64]) {
        let kernels: Vec<_> = seeds.iter().map(|&seed| Kernel::generate(seed)).collect();
        match (self.run(&kernels, true), &kernels[..]) {
            (Ok(()), _) => judged(self, kernels.len()),
            (Err(problem), [alone]) => excuse(self, &alone.source, &problem, self.run(&kernels, false).is_ok()),
            (Err(problem), _) => {
                let fails_alone = |kernel| self.run(std::slice::from_ref(kernel), true).is_err();
                assert!(kernels.iter().any(fails_alone), "these kernels go wrong only in one module: {}", problem.text);
                for &seed in seeds {
                    self.test(&[seed]);
                }
            }
        }
    }

    fn run(self, kernels: &[Kernel], has_checks: bool) -> Result<(), Problem> {
        let source: String = [PRELUDE].into_iter().chain(kernels.iter().map(|it| it.source.as_str())).collect();
        let cases: Vec<_> = kernels.iter().flat_map(|kernel| STEERING.map(|steering| (kernel, steering))).collect();
        let launches: Vec<_> = cases.iter().map(|&(kernel, steering)| launch(kernel, steering)).collect();
        let outcomes = match self.way {
            Way::Rewritten(producer, options) => {
                let plain = producer.compile_text(&source, &["-cl-std=CL2.0"]);
                host::try_run(self.runtime, &if has_checks { plain.rewrite(options) } else { plain }, "", &launches)
            }
            Way::Printed(producer, options) => {
                let plain = producer.compile_text(&source, &["-cl-std=CL2.0"]);
                host::try_run(self.runtime, &if has_checks { plain.printed(options) } else { plain }, "", &launches)
            }
            Way::Run(options, variants) => {
                let around =
                    Around { variables: &[("SPIRV_SAN_VARIANTS", variants)], run: has_checks.then_some(options) };
                let program = Module::from_bytes(source.into_bytes());
                host::try_run_with(around, self.runtime, &program, "-cl-std=CL3.0", &launches)
            }
        }?;
        for ((kernel, steering), outcome) in cases.into_iter().zip(outcomes) {
            let (results, totals) = model::evaluate(&kernel.body, steering);
            if !outcome.printed.is_empty() {
                return Err(outcome.printed.into());
            }
            if outcome.buffer(0) != bytes(&results) || outcome.buffer(1) != bytes(&totals) {
                return Err(format!("{} computes something else for n = {steering}", kernel.name).into());
            }
        }
        Ok(())
    }
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn launch(kernel: &Kernel, steering: u32) -> Launch {
    let items = GROUPS * GROUP_SIZE;
    let arguments = vec![
        Argument::Buffer(vec![0; 4 * OUTPUTS * items]),
        Argument::Buffer(vec![0; 4 * TOTALS]),
        Argument::Buffer(bytes(&(0..64).map(input).collect::<Vec<_>>())),
        Argument::Local(4 * GROUP_SIZE),
        Argument::Scalar(bytes(&[steering])),
    ];
    Launch { kernel: kernel.name.clone(), global: vec![items], local: vec![GROUP_SIZE], arguments }
}
