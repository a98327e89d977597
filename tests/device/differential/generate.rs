//! Makes a kernel and its inputs from a seed.
//!
//! Most risky operations get a guard that is exactly right, which an optimiser then moves them
//! above, or one that is off by one. Inputs crowd round the limits that those guards test.

use fastrand::Rng;

use super::evaluate::Inputs;
use super::program::Expression::{self, Cast, Constant, Counter, Element, Lane, Negate, Scalar};
use super::program::{INT, LANES, LONG, Program, SCALARS, Statement, TABLE_LENGTH, Type, UINT, ULONG, VECTORS};

const ARITHMETIC_TYPES: [Type; 7] = [INT, INT, INT, INT, LONG, UINT, ULONG];
const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];
const DEEPEST_NESTING: usize = 2;

pub struct Generator {
    random: Rng,
    loops: usize,
}

fn binary(of: Type, left: Expression, operator: &'static str, right: Expression) -> Expression {
    Expression::Binary(of, operator, Box::new([left, right]))
}

impl Generator {
    pub fn generate(seed: u64) -> (Program, Self) {
        let mut generator = Self { random: Rng::with_seed(seed), loops: 0 };
        let body = generator.block(3..=6, 0);
        (Program { seed, body }, generator)
    }

    pub fn inputs(&mut self) -> Inputs {
        let edges_in_eight = self.random.u32(0..6);
        SCALARS.map(|of| if self.random.u32(0..8) < edges_in_eight { self.edge(of) } else { self.small(of) } as i64)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn small(&mut self, of: Type) -> i128 {
        of.wrap(self.random.i128(-3..=9))
    }

    fn edge(&mut self, of: Type) -> i128 {
        let root = of.max().isqrt();
        let point = self.pick(&[of.min(), of.min(), of.max(), of.max(), of.max() / 2, root, -root, 1 << (of.bits / 2)]);
        of.wrap(point + self.pick(&[0, 0, 0, 1, -1, 2, -2]))
    }

    fn constant(&mut self, of: Type) -> Expression {
        Constant(of, if self.random.u32(0..4) == 0 { self.edge(of) } else { self.small(of) })
    }

    fn block(&mut self, length: std::ops::RangeInclusive<usize>, nesting: usize) -> Vec<Statement> {
        (0..self.random.usize(length)).map(|_| self.statement(nesting)).collect()
    }

    fn statement(&mut self, nesting: usize) -> Statement {
        let scalar = self.random.usize(..SCALARS.len());
        let vector = self.random.usize(..VECTORS);
        let of = self.pick(&ARITHMETIC_TYPES);
        match self.random.u32(0..14) {
            0 | 1 if nesting < DEEPEST_NESTING => Statement::If {
                condition: self.condition(2),
                then: self.block(1..=2, nesting + 1),
                otherwise: self.block(0..=1, nesting + 1),
            },
            2 | 3 if nesting < DEEPEST_NESTING => {
                self.loops += 1;
                let body = self.block(1..=3, nesting + 1);
                self.loops -= 1;
                Statement::Loop { depth: self.loops, scalar, body }
            }
            4 if self.loops > 0 => Statement::BreakIf(self.condition(1)),
            5 | 6 => {
                let (condition, value) = self.guarded(of);
                Statement::If { condition, then: vec![Statement::Assign(scalar, value)], otherwise: Vec::new() }
            }
            7 => Statement::Store { index: self.index(TABLE_LENGTH), scalar },
            8 => Statement::SetLane { vector, lane: self.random.usize(..LANES), value: self.expression(INT, 2) },
            9 => {
                let operator = self.pick(&["+", "-", "*", "^", "<<", ">>", "/", "%"]);
                Statement::VectorUpdate { vector, operator, other: self.random.usize(..VECTORS) }
            }
            _ => Statement::Assign(scalar, self.expression(of, 3)),
        }
    }

    fn variable(&mut self, of: Type) -> Expression {
        let (value, actual) = match self.random.usize(..SCALARS.len() + self.loops) {
            index if index < SCALARS.len() => (Scalar(index), SCALARS[index]),
            index => (Counter(index - SCALARS.len()), INT),
        };
        match actual == of {
            true => value,
            false if self.random.bool() => Cast(of, Box::new(value)),
            false => self.variable(of),
        }
    }

    /// Never a constant as a whole: clang would fold an operation on two of them, fault and all.
    fn expression(&mut self, of: Type, depth: u32) -> Expression {
        if depth == 0 {
            return self.variable(of);
        }
        let as_wanted = |value| if of == INT { value } else { Cast(of, Box::new(value)) };
        match self.random.u32(0..16) {
            0 => self.variable(of),
            1 => {
                let from = self.pick(&ARITHMETIC_TYPES);
                Cast(of, Box::new(self.expression(from, depth - 1)))
            }
            2 => Negate(of, Box::new(self.expression(of, depth - 1))),
            3 => as_wanted(self.condition(depth - 1)),
            4 => as_wanted(Lane(self.random.usize(..VECTORS), Box::new(self.index(LANES)))),
            5 => as_wanted(Element(Box::new(self.index(TABLE_LENGTH)))),
            6 | 7 => {
                let parts = [self.condition(depth - 1), self.expression(of, depth - 1), self.operand(of, depth - 1)];
                Expression::Select(Box::new(parts))
            }
            8..=10 => {
                let (guard, value) = self.guarded(of);
                Expression::Select(Box::new([guard, value, self.operand(of, depth - 1)]))
            }
            _ => {
                let operator = self.pick(&["+", "+", "-", "-", "*", "*", "/", "%", "&", "&", "|", "^", "<<", ">>"]);
                let mut left = self.expression(of, depth - 1);
                let mut right = self.operand(of, depth - 1);
                if self.random.u32(0..4) == 0 {
                    (left, right) = (right, left);
                }
                // Compilers fold a division by a literal zero away before anything can check it.
                if matches!((operator, &right), ("/" | "%", Constant(_, 0))) {
                    right = Constant(of, 7);
                }
                binary(of, left, operator, right)
            }
        }
    }

    fn operand(&mut self, of: Type, depth: u32) -> Expression {
        if self.random.u32(0..3) == 0 { self.constant(of) } else { self.expression(of, depth) }
    }

    fn condition(&mut self, depth: u32) -> Expression {
        let of = self.pick(&ARITHMETIC_TYPES);
        let comparison = self.pick(&COMPARISONS);
        match self.random.u32(0..5) {
            0 if depth > 0 => {
                binary(INT, self.condition(depth - 1), self.pick(&["&&", "||"]), self.condition(depth - 1))
            }
            1 => {
                let (guard, value) = self.guarded(of);
                binary(INT, guard, "&&", binary(of, value, comparison, self.operand(of, 0)))
            }
            _ => binary(of, self.expression(of, depth), comparison, self.operand(of, 0)),
        }
    }

    fn index(&mut self, length: usize) -> Expression {
        let value = self.variable(INT);
        let length = length as i128;
        match self.random.u32(0..8) {
            0 => value,
            1 => binary(INT, value, "%", Constant(INT, length)),
            2 => binary(INT, value, "&", Constant(INT, 7)),
            3 => Cast(INT, Box::new(binary(UINT, Cast(UINT, Box::new(value)), "%", Constant(UINT, length)))),
            _ => binary(INT, value, "&", Constant(INT, 3)),
        }
    }

    /// A condition, and a value that is defined where it holds, unless the guard came out one too wide.
    fn guarded(&mut self, of: Type) -> (Expression, Expression) {
        let x = self.variable(of);
        let y = self.variable(of);
        let slack = i128::from(self.random.u32(0..6) == 0);
        let step = self.random.i128(2..=9);
        let compare =
            |value: &Expression, operator, limit| binary(of, value.clone(), operator, Constant(of, of.wrap(limit)));
        let within =
            |value: &Expression, low, high| binary(INT, compare(value, ">=", low), "&&", compare(value, "<=", high));
        let root = of.max().isqrt();
        match self.random.u32(0..8) {
            0 => (compare(&x, "<=", of.max() - step + slack), compare(&x, "+", step)),
            1 => (compare(&x, ">=", of.min() + step - slack), compare(&x, "-", step)),
            2 => (within(&x, of.min() / step, of.max() / step + slack), compare(&x, "*", step)),
            3 => (within(&x, of.min().max(-root), root + slack), binary(of, x.clone(), "*", x)),
            4 => (compare(&x, "!=", of.min() + slack), Negate(of, Box::new(x))),
            5 => (compare(&y, ">", -slack), binary(of, x, self.pick(&["/", "%"]), y)),
            6 => {
                let half = |value| within(value, of.min() / 2, of.max() / 2 + slack);
                (binary(INT, half(&x), "&&", half(&y)), binary(of, x.clone(), "+", y.clone()))
            }
            _ => {
                let lane = Lane(self.random.usize(..VECTORS), Box::new(x.clone()));
                (within(&x, 0, LANES as i128 - 1 + slack), Cast(of, Box::new(lane)))
            }
        }
    }
}
