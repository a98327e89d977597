//! The scalars and vectors of OpenCL C, and the casts between them.

use super::refusal::{Outcome, refuse};
use crate::ir::{Scalar, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A scalar is `bool`. A vector has `char` lanes, which are 0 or -1.
    Bool,
    Unsigned,
    /// No value has this class. It is how some operations read their integers.
    Signed,
    Float,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Numeric {
    pub class: Class,
    pub bits: u32,
    pub lanes: u32,
}

impl Numeric {
    pub fn of(shape: Shape) -> Outcome<Self> {
        let (class, bits) = match shape.scalar {
            Scalar::Bool => (Class::Bool, 8),
            Scalar::Int(bits @ (8 | 16 | 32 | 64)) => (Class::Unsigned, bits),
            Scalar::Int(bits) => return refuse(format!("the language has no integer of {bits} bits")),
            Scalar::Float(bits) => (Class::Float, bits),
            Scalar::OtherFloat(_) => return refuse("the language has only the floats of IEEE 754"),
        };
        if !matches!(shape.lanes, 1..=4 | 8 | 16) {
            return refuse(format!("the language has no vector of {} lanes", shape.lanes));
        }
        Ok(Self { class, bits, lanes: shape.lanes })
    }

    pub const fn unsigned(bits: u32) -> Self {
        Self { class: Class::Unsigned, bits, lanes: 1 }
    }

    pub fn with_class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    /// The type that reads an integer as signed. Any other type stays.
    pub fn signed(self) -> Self {
        self.signed_if(true)
    }

    pub fn signed_if(self, is_signed: bool) -> Self {
        if is_signed && self.class == Class::Unsigned { self.with_class(Class::Signed) } else { self }
    }

    pub fn scalar(self) -> Self {
        Self { lanes: 1, ..self }
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub fn is_half(self) -> bool {
        self.class == Class::Float && self.bits == 16
    }

    /// What follows the name of a type or a function for this many lanes.
    pub fn suffix(self) -> String {
        if self.is_vector() { self.lanes.to_string() } else { String::new() }
    }

    /// Reads the bits of a value with as many lanes, each as wide, as this type.
    pub fn reinterpret(self, value: &str) -> String {
        if self.is_vector() { format!("as_{self}({value})") } else { format!("({self})({value})") }
    }

    /// Reads one of the module's values, whose integers are unsigned, as this type.
    pub fn read(self, value: &str) -> String {
        match self.class {
            Class::Signed if self.is_vector() => format!("as_{self}({value})"),
            Class::Signed => format!("({self}){value}"),
            _ => value.into(),
        }
    }

    /// Converts the number in each lane of a value to this type.
    pub fn convert(self, value: &str) -> String {
        if self.is_vector() { format!("convert_{self}({value})") } else { format!("({self})({value})") }
    }

    /// One lane of a value of this type. A scalar stands for all its lanes.
    pub fn lane(self, value: &str, lane: u32) -> String {
        match self.class {
            _ if !self.is_vector() => value.into(),
            Class::Bool => format!("({value}.s{lane:x} != 0)"),
            _ => format!("{value}.s{lane:x}"),
        }
    }

    /// A scalar as it stands in a lane of this vector.
    pub fn to_lane(self, scalar: &str) -> String {
        if self.class == Class::Bool { format!("(char)(({scalar}) ? -1 : 0)") } else { scalar.into() }
    }

    /// A value of this type, from an expression for each lane.
    pub fn build(self, mut lane: impl FnMut(u32) -> String) -> String {
        if !self.is_vector() {
            return lane(0);
        }
        let mut lanes = Vec::new();
        for index in 0..self.lanes {
            let value = lane(index);
            lanes.push(if self.class == Class::Bool { self.to_lane(&value) } else { self.scalar().convert(&value) });
        }
        format!("({self})({})", lanes.join(", "))
    }

    /// A small number in every lane.
    pub fn splat(self, number: i32) -> String {
        format!("(({self})({number}))")
    }
}

impl std::fmt::Display for Numeric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match (self.class, self.bits) {
            (Class::Bool, _) if !self.is_vector() => "bool",
            (Class::Float, 16) => "half",
            (Class::Float, 32) => "float",
            (Class::Float, _) => "double",
            (_, 8) => "char",
            (_, 16) => "short",
            (_, 32) => "int",
            _ => "long",
        };
        let sign = if self.class == Class::Unsigned { "u" } else { "" };
        write!(f, "{sign}{name}{}", self.suffix())
    }
}
