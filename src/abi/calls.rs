//! The calls through which a kernel can come to a site.
//!
//! The device does not say which way a work-item took, since that would cost every call. So a stack goes outwards
//! only for as long as there is one way.

use rustc_hash::FxHashSet;

use super::site_table::{Call, CallTable, Frame};

/// What is certain of the calls that led to an instruction.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct CallStack<'t> {
    /// The calls that every way there has, innermost first.
    pub certain: Vec<&'t Frame>,
    /// The calls of which one came next, if the ways part before the kernel.
    pub possible: Vec<&'t Frame>,
}

impl CallTable {
    /// The stack in a launch of `kernel`, at the instruction with this byte offset.
    pub fn stack(&self, kernel: &str, offset: u64) -> CallStack<'_> {
        let mut stack = CallStack::default();
        let Some(&kernel) = self.kernels.get(kernel) else { return stack };
        let calls = self.reached_from(kernel);
        let mut function = self.function_at(offset);
        // The calls of a damaged table may go round in a circle.
        for _ in 0..calls.len() {
            let mut ways: Vec<&Call> = Vec::new();
            for &call in calls.iter().filter(|call| Some(call.callee) == function) {
                // An unrolled loop has several calls for one in the source.
                if !ways.iter().any(|way| way.function == call.function && way.frames == call.frames) {
                    ways.push(call);
                }
            }
            let [only] = ways[..] else {
                stack.possible.extend(ways.iter().filter_map(|way| way.frames.first()));
                break;
            };
            stack.certain.extend(only.frames.iter());
            function = Some(only.function);
        }
        stack
    }

    /// The number of the function that has the instruction with this byte offset.
    pub fn function_at(&self, offset: u64) -> Option<usize> {
        self.functions.partition_point(|&start| start <= offset).checked_sub(1)
    }

    /// The calls that a launch of the kernel can make, in the table's order.
    fn reached_from(&self, kernel: usize) -> Vec<&Call> {
        let mut reached = FxHashSet::default();
        let mut pending = vec![kernel];
        while let Some(function) = pending.pop() {
            if reached.insert(function) {
                let first = self.calls.partition_point(|call| call.function < function);
                let own = self.calls[first..].iter().take_while(|call| call.function == function);
                pending.extend(own.map(|call| call.callee));
            }
        }
        self.calls.iter().filter(|call| reached.contains(&call.function)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::Location;
    use pretty_assertions::assert_eq;

    /// Function `n` starts at offset `100 * n`, and the first two are the kernels `a` and `b`. A call is its function,
    /// its callee and its line. The answer is the lines of the certain calls, and those of the possible ones.
    fn lines(calls: &[(usize, usize, u32)], kernel: &str, offset: u64) -> [Vec<u32>; 2] {
        let call = |&(function, callee, line)| {
            let location = Some(Location { file: "k.cl".into(), line, column: 0 });
            Call { function, callee, frames: [Frame { function: "f".into(), location }].into() }
        };
        let table = CallTable {
            functions: (0..5).map(|function| 100 * function).collect(),
            kernels: [("a".into(), 0), ("b".into(), 1)].into(),
            calls: calls.iter().map(call).collect(),
        };
        let CallStack { certain, possible } = table.stack(kernel, offset);
        [certain, possible].map(|frames| frames.iter().map(|frame| frame.location.as_ref().unwrap().line).collect())
    }

    #[test]
    fn a_stack_ends_where_the_ways_part() {
        let calls = [(0, 2, 10), (0, 2, 10), (1, 2, 20), (1, 3, 21), (2, 4, 30), (3, 2, 40)];
        assert_eq!(lines(&calls, "a", 450), [vec![30, 10], vec![]]);
        assert_eq!(lines(&calls, "b", 450), [vec![30], vec![20, 40]]);
        assert_eq!(lines(&calls, "a", 50), [Vec::<u32>::new(), vec![]]);
    }

    #[test]
    fn recursion_is_a_second_way() {
        assert_eq!(lines(&[(0, 2, 10), (2, 2, 30)], "a", 200), [vec![], vec![10, 30]]);
    }
}
