//! The small language of generated kernels, and its spelling in OpenCL C.

use std::fmt::{self, Display, Formatter};

/// The types of the scalar variables `s0`, `s1`, …, which start as the work-item's inputs.
pub const SCALARS: [Type; 8] = [INT, INT, INT, UINT, LONG, ULONG, SHORT, UCHAR];
/// Besides those there are the `int4`s `v0` and `v1`, and `int table[TABLE_LENGTH]`.
pub const VECTORS: usize = 2;
pub const LANES: usize = 4;
pub const TABLE_LENGTH: usize = 5;
pub const OUTPUTS: usize = SCALARS.len() + VECTORS * LANES + TABLE_LENGTH;

pub const UCHAR: Type = Type { name: "uchar", bits: 8, signed: false };
pub const SHORT: Type = Type { name: "short", bits: 16, signed: true };
pub const INT: Type = Type { name: "int", bits: 32, signed: true };
pub const UINT: Type = Type { name: "uint", bits: 32, signed: false };
pub const LONG: Type = Type { name: "long", bits: 64, signed: true };
pub const ULONG: Type = Type { name: "ulong", bits: 64, signed: false };

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type {
    pub name: &'static str,
    pub bits: u32,
    pub signed: bool,
}

impl Type {
    pub fn min(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }

    pub fn wrap(self, value: i128) -> i128 {
        value.wrapping_sub(self.min()).rem_euclid(1 << self.bits) + self.min()
    }
}

/// Both operands of an operator have the same type, of at least 32 bits, so C promotes nothing.
#[derive(Clone)]
pub enum Expression {
    Constant(Type, i128),
    Scalar(usize),
    /// The counter of the enclosing loop of that depth.
    Counter(usize),
    Cast(Type, Box<Expression>),
    Negate(Type, Box<Expression>),
    /// Arithmetic, a comparison, `&&` or `||`, on operands of that type.
    Binary(Type, &'static str, Box<[Expression; 2]>),
    Select(Box<[Expression; 3]>),
    Lane(usize, Box<Expression>),
    Element(Box<Expression>),
}

pub enum Statement {
    Assign(usize, Expression),
    /// `table[index] = value`, where the value cannot fault, since C leaves the order open.
    Store {
        index: Expression,
        scalar: usize,
    },
    SetLane {
        vector: usize,
        lane: usize,
        value: Expression,
    },
    /// `vector = vector OPERATOR other.wzyx`.
    VectorUpdate {
        vector: usize,
        operator: &'static str,
        other: usize,
    },
    If {
        condition: Expression,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// Runs `scalar & 3` times, as of before the loop.
    Loop {
        depth: usize,
        scalar: usize,
        body: Vec<Statement>,
    },
    BreakIf(Expression),
}

pub struct Program {
    pub seed: u64,
    pub body: Vec<Statement>,
}

impl Program {
    pub fn name(&self) -> String {
        format!("seed{}", self.seed)
    }
}

impl Display for Expression {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(of, value) => write!(out, "({}){:#x}ul", of.name, *value as u64),
            Self::Scalar(index) => write!(out, "s{index}"),
            Self::Counter(depth) => write!(out, "k{depth}"),
            Self::Cast(to, value) => write!(out, "({})({value})", to.name),
            Self::Negate(_, value) => write!(out, "(-{value})"),
            Self::Binary(_, operator, sides) => write!(out, "({} {operator} {})", sides[0], sides[1]),
            Self::Select(parts) => write!(out, "({} ? {} : {})", parts[0], parts[1], parts[2]),
            Self::Lane(vector, index) => write!(out, "v{vector}[{index}]"),
            Self::Element(index) => write!(out, "table[{index}]"),
        }
    }
}

impl Display for Statement {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let block = |body: &[Self]| body.iter().map(Self::to_string).collect::<String>();
        match self {
            Self::Assign(scalar, value) => writeln!(out, "s{scalar} = {value};"),
            Self::Store { index, scalar } => writeln!(out, "table[{index}] = s{scalar};"),
            Self::SetLane { vector, lane, value } => writeln!(out, "v{vector}.s{lane} = {value};"),
            Self::VectorUpdate { vector, operator, other } => {
                writeln!(out, "v{vector} = v{vector} {operator} v{other}.wzyx;")
            }
            Self::If { condition, then, otherwise } => {
                writeln!(out, "if ({condition}) {{\n{}}} else {{\n{}}}", block(then), block(otherwise))
            }
            Self::Loop { depth: d, scalar, body } => {
                writeln!(out, "for (int k{d} = 0, n{d} = s{scalar} & 3; k{d} < n{d}; k{d}++) {{\n{}}}", block(body))
            }
            Self::BreakIf(condition) => writeln!(out, "if ({condition}) break;"),
        }
    }
}

impl Display for Program {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "kernel void {}(global const long *in, global long *out) {{", self.name())?;
        writeln!(out, "in += get_global_id(0) * {}; out += get_global_id(0) * {OUTPUTS};", SCALARS.len())?;
        for (index, scalar) in SCALARS.iter().enumerate() {
            write!(out, "{} s{index} = in[{index}]; ", scalar.name)?;
        }
        writeln!(out, "\nint4 v0 = (int4)(s0, s1, s2, 1), v1 = (int4)(3, s2, -2, s1);")?;
        writeln!(out, "int table[{TABLE_LENGTH}]; for (int k = 0; k < {TABLE_LENGTH}; k++) table[k] = s0 ^ k;")?;
        self.body.iter().try_for_each(|statement| statement.fmt(out))?;
        let scalars = (0..SCALARS.len()).map(|index| format!("s{index}"));
        let lanes = (0..VECTORS * LANES).map(|index| format!("v{}.s{}", index / LANES, index % LANES));
        let elements = (0..TABLE_LENGTH).map(|index| format!("table[{index}]"));
        for (index, value) in scalars.chain(lanes).chain(elements).enumerate() {
            write!(out, "out[{index}] = {value}; ")?;
        }
        writeln!(out, "\n}}")
    }
}
