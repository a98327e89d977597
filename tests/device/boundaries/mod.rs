//! Every arithmetic check at its boundary values, against Rust's own arithmetic.
//!
//! One kernel holds a whole table of operations, to save builds. A launch picks one row, and each
//! work-item applies it to one pair of values. Deduplication is off, so every failure prints.

mod floats;
mod integers;
mod kernel;

use libtest_mimic::Trial;

use crate::element::Element::{self, Float, Integer};
use crate::host::{self, Argument, Launch, Outcome};
use crate::support::Module;
use crate::support::Runtime::{self, Intel, Pocl};

const GROUP_SIZE: usize = 16;

const TABLES: [(Runtime, Element, usize); 17] = [
    (Intel, Integer { bits: 8 }, 1),
    (Intel, Integer { bits: 8 }, 16),
    (Intel, Integer { bits: 16 }, 1),
    (Intel, Integer { bits: 16 }, 8),
    (Intel, Integer { bits: 32 }, 1),
    (Intel, Integer { bits: 32 }, 3),
    (Intel, Integer { bits: 64 }, 1),
    (Intel, Integer { bits: 64 }, 2),
    (Intel, Float { bits: 16 }, 1),
    (Intel, Float { bits: 16 }, 4),
    (Intel, Float { bits: 32 }, 1),
    (Intel, Float { bits: 32 }, 3),
    (Intel, Float { bits: 64 }, 1),
    (Intel, Float { bits: 64 }, 2),
    (Pocl, Integer { bits: 32 }, 4),
    (Pocl, Integer { bits: 64 }, 1),
    (Pocl, Float { bits: 32 }, 1),
];

/// One operation on `%a` and `%b`.
struct Row {
    /// What follows `%result =`, with `%T` for the result's type. Lines before it may prepare operands.
    code: String,
    decorations: Vec<String>,
    result: Element,
    /// As raw bits.
    inputs: Vec<[u64; 2]>,
    kind: &'static str,
    /// Whether the fault only spoils the result, so that throwing it away is harmless.
    only_poisons: bool,
    oracle: Box<dyn Fn(u64, u64) -> Expected>,
}

struct Expected {
    faults: bool,
    /// The result, also after a fault under `--on-error print`. `None` where the device chooses.
    value: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    HaltAtOperation,
    PrintAtUse,
}

pub fn trials() -> Vec<Trial> {
    let trial = |(runtime, operand, lanes): (Runtime, Element, usize)| {
        let name = format!("boundaries::{}::{runtime}", kernel::type_name(operand, lanes));
        crate::trial(name, move || Table::new(operand, lanes).test(runtime))
    };
    TABLES.map(trial).into()
}

struct Table {
    operand: Element,
    lanes: usize,
    rows: Vec<Row>,
}

impl Table {
    fn new(operand: Element, lanes: usize) -> Self {
        let rows = match operand {
            Integer { .. } => integers::rows(operand, lanes),
            Float { .. } => floats::rows(operand),
        };
        Self { operand, lanes, rows }
    }

    fn test(&self, runtime: Runtime) {
        let module = Module::assemble(&kernel::text(self));
        module.assert_valid();
        let mut problems = Vec::new();
        for mode in [Mode::HaltAtOperation, Mode::PrintAtUse] {
            let mut runs: Vec<(usize, bool)> = (0..self.rows.len()).map(|row| (row, true)).collect();
            let options = if mode == Mode::HaltAtOperation {
                ["--check-at", "operation", "--abort", "emulate"]
            } else {
                runs.extend((0..self.rows.len()).filter(|&row| self.rows[row].only_poisons).map(|row| (row, false)));
                ["--check-at", "use", "--on-error", "print"]
            };
            let common = ["--sanitize", "undefined,float-divide-by-zero", "--no-program-scope-variables"];
            let launches: Vec<Launch> = runs.iter().map(|&(row, used)| self.launch(row, used)).collect();
            let outcomes = host::run(runtime, &module.rewrite(&[&options[..], &common].concat()), &launches);
            for (&(row, used), outcome) in runs.iter().zip(&outcomes) {
                let row = &self.rows[row];
                if let Err(problem) = self.judge(row, mode, used, outcome) {
                    problems.push(format!("{mode:?}, used: {used}, {:?} {:?}: {problem}", row.code, row.decorations));
                }
            }
        }
        assert!(problems.is_empty(), "{}", problems.join("\n"));
    }

    /// A vector of three takes the room of four.
    fn slots(&self) -> usize {
        self.lanes.next_power_of_two()
    }

    /// One lane, a different one from item to item, holds the pair. The others hold ones.
    fn operands(&self, row: &Row, item: usize) -> Vec<[u64; 2]> {
        let one = if let Float { .. } = self.operand { self.operand.encode_float(1.0) } else { 1 };
        let mut lanes = vec![[one; 2]; self.slots()];
        lanes[item % self.lanes] = row.inputs[item % row.inputs.len()];
        lanes
    }

    fn launch(&self, index: usize, used: bool) -> Launch {
        let row = &self.rows[index];
        let items = row.inputs.len().next_multiple_of(GROUP_SIZE);
        let operand = |side: usize| {
            let lanes = (0..items).flat_map(|item| self.operands(row, item));
            Argument::Buffer(lanes.flat_map(|pair| self.operand.bytes(pair[side])).collect())
        };
        let arguments = vec![
            operand(0),
            operand(1),
            Argument::Buffer(vec![0; items * self.slots() * row.result.size()]),
            Argument::Buffer(vec![0; items]),
            Argument::Scalar((index as u32).to_le_bytes().into()),
            Argument::Scalar(u32::from(used).to_le_bytes().into()),
        ];
        Launch { kernel: "table".into(), global: vec![items], local: vec![GROUP_SIZE], arguments }
    }

    fn judge(&self, row: &Row, mode: Mode, used: bool, outcome: &Outcome) -> Result<(), String> {
        let finished = outcome.buffer(3);
        let mut reported = vec![Vec::new(); finished.len()];
        for report in outcome.reports() {
            reported[report.group[0] * GROUP_SIZE + report.local[0]].push(report.kind);
        }
        for (item, results) in outcome.buffer(2).chunks(self.slots() * row.result.size()).enumerate() {
            let operands = &self.operands(row, item)[..self.lanes];
            let expected: Vec<Expected> = operands.iter().map(|&[a, b]| (row.oracle)(a, b)).collect();
            let faults = used && expected.iter().any(|lane| lane.faults);
            let halts = faults && mode == Mode::HaltAtOperation;
            let [a, b] = operands[item % self.lanes].map(|raw| self.operand.show(&self.operand.bytes(raw)));
            if reported[item] != Vec::from_iter(faults.then_some(row.kind)) {
                return Err(format!("a = {a}, b = {b} reported {:?}", reported[item]));
            }
            if (finished[item] == 0) != halts {
                return Err(format!("a = {a}, b = {b} {}", if halts { "went on" } else { "halted" }));
            }
            for (lane, result) in expected.iter().zip(results.chunks(row.result.size())) {
                let value = if halts || !used { Some(0) } else { lane.value };
                if value.is_some_and(|value| value != row.result.raw(result)) {
                    return Err(format!("a = {a}, b = {b} gave {}", row.result.show(result)));
                }
            }
        }
        Ok(())
    }
}

fn all_pairs(left: &[u64], right: &[u64]) -> Vec<[u64; 2]> {
    left.iter().flat_map(|&a| right.iter().map(move |&b| [a, b])).collect()
}
