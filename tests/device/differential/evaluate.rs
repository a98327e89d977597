//! Runs a generated kernel on one work-item's inputs by the rules of OpenCL C, up to its first fault.

use super::program::{Expression, INT, LANES, Program, SCALARS, Statement, TABLE_LENGTH, Type, VECTORS};

pub type Inputs = [i64; SCALARS.len()];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: &'static str,
    /// Counted from the kernel's first line, which is 0.
    pub line: usize,
}

/// The lines that come before the first statement.
const PROLOGUE_LINES: usize = 5;

type Kind = &'static str;

struct State {
    scalars: [i128; SCALARS.len()],
    vectors: [[i128; LANES]; VECTORS],
    table: [i128; TABLE_LENGTH],
    counters: Vec<i128>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
}

pub fn evaluate(program: &Program, inputs: &Inputs) -> Result<Vec<i64>, Fault> {
    let s: [i128; SCALARS.len()] = std::array::from_fn(|index| SCALARS[index].wrap(inputs[index].into()));
    let mut state = State {
        scalars: s,
        vectors: [[s[0], s[1], s[2], 1], [3, s[2], -2, s[1]]],
        table: std::array::from_fn(|index| s[0] ^ index as i128),
        counters: Vec::new(),
    };
    state.block(&program.body, PROLOGUE_LINES)?;
    let outputs = state.scalars.iter().chain(state.vectors.as_flattened()).chain(&state.table);
    Ok(outputs.map(|&value| value as i64).collect())
}

fn line_count(block: &[Statement]) -> usize {
    let lines = |statement: &Statement| match statement {
        Statement::If { then, otherwise, .. } => 3 + line_count(then) + line_count(otherwise),
        Statement::Loop { body, .. } => 2 + line_count(body),
        _ => 1,
    };
    block.iter().map(lines).sum()
}

impl State {
    fn block(&mut self, block: &[Statement], first_line: usize) -> Result<Flow, Fault> {
        for (index, statement) in block.iter().enumerate() {
            if self.statement(statement, first_line + line_count(&block[..index]))? == Flow::Break {
                return Ok(Flow::Break);
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, statement: &Statement, line: usize) -> Result<Flow, Fault> {
        let here = |kind| Fault { kind, line };
        match statement {
            Statement::Assign(scalar, value) => {
                self.scalars[*scalar] = SCALARS[*scalar].wrap(self.value(value).map_err(here)?);
            }
            Statement::Store { index, scalar } => {
                let index = self.index(index, TABLE_LENGTH, "out-of-bounds").map_err(here)?;
                self.table[index] = INT.wrap(self.scalars[*scalar]);
            }
            Statement::SetLane { vector, lane, value } => {
                self.vectors[*vector][*lane] = self.value(value).map_err(here)?
            }
            Statement::VectorUpdate { vector, operator, other } => {
                let other = self.vectors[*other];
                for (lane, right) in self.vectors[*vector].iter_mut().zip(other.into_iter().rev()) {
                    // Vector arithmetic wraps.
                    *lane = INT.wrap(exact(INT, operator, *lane, right).map_err(here)?);
                }
            }
            Statement::If { condition, then, otherwise } => {
                return match self.value(condition).map_err(here)? {
                    0 => self.block(otherwise, line + 2 + line_count(then)),
                    _ => self.block(then, line + 1),
                };
            }
            Statement::Loop { depth, scalar, body } => {
                for counter in 0..self.scalars[*scalar] & 3 {
                    self.counters.truncate(*depth);
                    self.counters.push(counter);
                    if self.block(body, line + 1)? == Flow::Break {
                        break;
                    }
                }
            }
            Statement::BreakIf(condition) => {
                if self.value(condition).map_err(here)? != 0 {
                    return Ok(Flow::Break);
                }
            }
        }
        Ok(Flow::Next)
    }

    fn value(&self, expression: &Expression) -> Result<i128, Kind> {
        Ok(match expression {
            Expression::Constant(_, value) => *value,
            Expression::Scalar(index) => self.scalars[*index],
            Expression::Counter(depth) => self.counters[*depth],
            Expression::Cast(to, value) => to.wrap(self.value(value)?),
            Expression::Negate(of, value) => fit(*of, -self.value(value)?, "negate-overflow")?,
            Expression::Binary(_, "&&", sides) => (self.value(&sides[0])? != 0 && self.value(&sides[1])? != 0).into(),
            Expression::Binary(_, "||", sides) => (self.value(&sides[0])? != 0 || self.value(&sides[1])? != 0).into(),
            Expression::Binary(of, operator, sides) => {
                let result = exact(*of, operator, self.value(&sides[0])?, self.value(&sides[1])?)?;
                match (*operator, &sides[0]) {
                    ("-", Expression::Constant(_, 0)) => fit(*of, result, "negate-overflow")?,
                    ("-", _) => fit(*of, result, "sub-overflow")?,
                    ("+", _) => fit(*of, result, "add-overflow")?,
                    ("*", _) => fit(*of, result, "mul-overflow")?,
                    _ => of.wrap(result),
                }
            }
            Expression::Select(parts) => self.value(&parts[if self.value(&parts[0])? != 0 { 1 } else { 2 }])?,
            Expression::Lane(vector, index) => {
                self.vectors[*vector][self.index(index, LANES, "vector-index-out-of-bounds")?]
            }
            Expression::Element(index) => self.table[self.index(index, TABLE_LENGTH, "out-of-bounds")?],
        })
    }

    fn index(&self, index: &Expression, length: usize, kind: Kind) -> Result<usize, Kind> {
        usize::try_from(self.value(index)?).ok().filter(|&index| index < length).ok_or(kind)
    }
}

fn fit(of: Type, value: i128, kind: Kind) -> Result<i128, Kind> {
    if of.signed && of.wrap(value) != value { Err(kind) } else { Ok(of.wrap(value)) }
}

/// The result before it is fitted into its type. Only an unsigned 64-bit product can wrap here.
fn exact(of: Type, operator: &str, a: i128, b: i128) -> Result<i128, Kind> {
    let count = b & i128::from(of.bits - 1);
    Ok(match operator {
        "/" | "%" if b == 0 || (of.signed && a == of.min() && b == -1) => return Err("divrem-overflow"),
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a / b,
        "%" => a % b,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a << count,
        ">>" => a >> count,
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        _ => panic!("unknown operator {operator}"),
    })
}
