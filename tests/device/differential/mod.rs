//! Generated kernels against their own evaluator.
//!
//! Where the evaluator finds no fault, the checked kernel must be silent and compute its results.
//! Where it finds one, an unoptimised kernel must report it, with its kind and line.
//! `DIFFERENTIAL_KERNELS` and `DIFFERENTIAL_SEED` choose the seeds; `tools/differential` is the long run.

mod evaluate;
mod generate;
mod groups;
mod program;
pub mod tally;

use std::fmt;

use libtest_mimic::Trial;

use crate::host::{self, Argument, Launch, Outcome};
use crate::support::{Module, Producer, Runtime};
use evaluate::{Fault, Inputs, evaluate};
use generate::Generator;
use program::{OUTPUTS, Program};
use tally::{Problem, count, excuse, judged};

const QUICK_SAMPLE: u64 = 40;
/// Kernels in one module. Larger batches save little, and one kernel can spoil a build for all.
const BATCH: usize = 10;
/// Batches take turns, so that each kernel is built once unoptimised and once optimised.
const ROUTES: [[Producer; 2]; 2] =
    [[Producer::BackendO0, Producer::BackendO2], [Producer::TranslatorO0, Producer::TranslatorO2]];
const INPUTS: usize = 64;
/// The seed of a kernel that Intel's runtime vectorises only with checks, and then gets wrong.
const SCATTERS_IN_PRIVATE_MEMORY: u64 = 1193;

/// The quick run prints only its first kernels as OpenCL C too.
const PRINTED_SAMPLE: u64 = 20;

/// What the runtime gets.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Spirv,
    OpenClC,
    /// Only the defined inputs run then.
    OpenClCWithoutChecks,
}

const FORMS: [Form; 3] = [Form::Spirv, Form::OpenClC, Form::OpenClCWithoutChecks];

#[derive(Clone, Copy)]
struct Route {
    producer: Producer,
    form: Form,
}

impl fmt::Display for Route {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = match self.form {
            Form::Spirv => "",
            Form::OpenClC => "::opencl-c",
            Form::OpenClCWithoutChecks => "::plain-opencl-c",
        };
        write!(out, "{}{form}", self.producer)
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = groups::trials();
    for seeds in seeds(QUICK_SAMPLE).chunks(BATCH) {
        for producer in ROUTES[seeds[0] as usize / BATCH % ROUTES.len()] {
            let forms = if is_long_run() || seeds[0] < PRINTED_SAMPLE { &FORMS[..] } else { &FORMS[..1] };
            for &form in forms {
                let route = Route { producer, form };
                let seeds = seeds.to_vec();
                trials.push(crate::trial(format!("differential::from-seed-{}::{route}", seeds[0]), move || {
                    let kernels: Vec<Kernel> = seeds.into_iter().map(|seed| Kernel::new(seed, producer)).collect();
                    test(&kernels, route);
                }));
            }
        }
    }
    for producer in [Producer::TranslatorO0, Producer::TranslatorO2] {
        trials.push(crate::trial(format!("differential::scattered-private-array::{producer}"), move || {
            assert_eq!(
                test(&[Kernel::new(SCATTERS_IN_PRIVATE_MEMORY, producer)], Route { producer, form: Form::Spirv }),
                1
            );
        }));
    }
    trials
}

fn seeds(quick_sample: u64) -> Vec<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first = setting("DIFFERENTIAL_SEED", 0);
    (first..first + setting("DIFFERENTIAL_KERNELS", quick_sample)).collect()
}

fn is_long_run() -> bool {
    std::env::var_os("DIFFERENTIAL_KERNELS").is_some()
}

struct Kernel {
    program: Program,
    /// One for each work-item.
    items: Vec<(Inputs, Result<Vec<i64>, Fault>)>,
}

impl Kernel {
    fn new(seed: u64, producer: Producer) -> Self {
        let (program, mut generator) = Generator::generate(seed);
        let mut items: Vec<_> =
            (0..INPUTS).map(|_| generator.inputs()).map(|it| (it, evaluate(&program, &it))).collect();
        // An optimiser may do anything with the other inputs.
        items.retain(|(_, expected)| expected.is_ok() || !producer.optimises());
        Self { program, items }
    }

    fn launch(&self, inputs: &[Inputs]) -> Launch {
        let bytes = inputs.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect();
        let arguments = vec![Argument::Buffer(bytes), Argument::Buffer(vec![0; inputs.len() * OUTPUTS * 8])];
        Launch { kernel: self.program.name(), global: vec![inputs.len()], local: vec![inputs.len()], arguments }
    }

    fn inputs(&self, defined_only: bool) -> Vec<Inputs> {
        self.items.iter().filter(|(_, expected)| expected.is_ok() || !defined_only).map(|(inputs, _)| *inputs).collect()
    }

    /// `first_line` is where the kernel starts in its file, for the producer that gives lines.
    fn judge(&self, outcome: &Outcome, module: &Module, first_line: Option<usize>) -> Result<(), Problem> {
        let reports = outcome.reports();
        let places = first_line.map(|_| module.symbolize(&outcome.printed));
        for (item, ((inputs, expected), result)) in self.items.iter().zip(results(outcome)).enumerate() {
            let own: Vec<_> = reports.iter().filter(|report| report.local[0] == item).collect();
            let right = match (expected, &own[..]) {
                (Ok(expected), []) => *expected == result,
                (Err(fault), [report]) if report.kind == fault.kind => places.as_ref().is_none_or(|places| {
                    let described = places.split_once(&report.line).unwrap().1.split("ubsan:").next().unwrap();
                    let (_, place) = described.split_once("kernel.cl:").unwrap_or_default();
                    place.split([':', ' ', '\n', ')']).next() == Some(&(first_line.unwrap() + fault.line).to_string())
                }),
                _ => false,
            };
            if !right {
                let printed: Vec<_> = own.iter().map(|report| &report.line).collect();
                let text = format!("on {inputs:?}\nexpected {expected:?}\nprinted {printed:?}\nand gave {result:?}");
                return Err(Problem { text, is_false_alarm: expected.is_ok() && !own.is_empty() });
            }
        }
        Ok(())
    }
}

fn results(outcome: &Outcome) -> Vec<Vec<i64>> {
    let values: Vec<i64> = outcome.buffer(1).as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect();
    values.chunks(OUTPUTS).map(<[i64]>::to_vec).collect()
}

/// Returns how many kernels were judged. A batch that goes wrong is halved until the kernel at fault
/// is alone, and that one is excused only if it goes wrong without checks too, and was not accused.
fn test(kernels: &[Kernel], route: Route) -> usize {
    let source: String = kernels.iter().map(|kernel| kernel.program.to_string()).collect();
    let module = route.producer.try_compile_text(&source, &[]);
    let verdict = module.as_ref().map_err(|why| why.clone().into()).and_then(|module| run(kernels, module, route));
    match (verdict, kernels) {
        (Ok(()), _) => {
            let items = kernels.iter().flat_map(|kernel| &kernel.items);
            judged(route, kernels.len());
            count(route, "defined inputs", items.clone().filter(|(_, expected)| expected.is_ok()).count());
            if route.form != Form::OpenClCWithoutChecks {
                count(route, "undefined inputs", items.filter(|(_, expected)| expected.is_err()).count());
            }
            kernels.len()
        }
        (Err(problem), [_]) => {
            excuse(route, &source, &problem, module.is_ok_and(|module| run_plain(kernels, &module).is_ok()));
            0
        }
        (Err(problem), _) => {
            let (first, second) = kernels.split_at(kernels.len() / 2);
            let right = test(first, route) + test(second, route);
            assert!(right < kernels.len(), "these kernels go wrong only in one module:\n{source}{}", problem.text);
            right
        }
    }
}

fn run(kernels: &[Kernel], module: &Module, route: Route) -> Result<(), Problem> {
    // Each faulty item prints its first fault, and no other.
    let options = ["--abort", "emulate", "--no-program-scope-variables"];
    let checked = match route.form {
        Form::Spirv => module.rewrite(&options),
        Form::OpenClC => module.printed(&options),
        Form::OpenClCWithoutChecks => return run_plain(kernels, &module.printed(&["--sanitize", "none"])),
    };
    let with_inputs = kernels.iter().filter(|kernel| !kernel.items.is_empty());
    let launches: Vec<Launch> = with_inputs.map(|kernel| kernel.launch(&kernel.inputs(false))).collect();
    let mut outcomes = host::try_run(Runtime::Intel, &checked, "", &launches)?.into_iter();
    let mut first_line = 1;
    for kernel in kernels {
        if !kernel.items.is_empty() {
            let known_line = (route.producer == Producer::TranslatorO0).then_some(first_line);
            kernel.judge(&outcomes.next().unwrap(), &checked, known_line)?;
        }
        first_line += kernel.program.to_string().lines().count();
    }
    Ok(())
}

/// Runs the inputs that are defined.
fn run_plain(kernels: &[Kernel], module: &Module) -> Result<(), Problem> {
    let with_inputs = || kernels.iter().filter(|kernel| !kernel.inputs(true).is_empty());
    let launches: Vec<Launch> = with_inputs().map(|kernel| kernel.launch(&kernel.inputs(true))).collect();
    for (kernel, outcome) in with_inputs().zip(host::try_run(Runtime::Intel, module, "", &launches)?) {
        let expected: Vec<_> = kernel.items.iter().filter_map(|(_, expected)| expected.clone().ok()).collect();
        if results(&outcome) != expected {
            return Err(format!("expected {expected:?}\nbut got {:?}", results(&outcome)).into());
        }
    }
    Ok(())
}
