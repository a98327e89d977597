//! OpenCL C's scalar types, and their values as bytes.

use std::fmt;
use std::str::FromStr;

use half::f16;

use super::error::SyntaxError;

/// The type of a value, of a vector's lanes or of a buffer's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementType {
    name: &'static str,
    class: ScalarClass,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ScalarClass {
    Signed,
    Unsigned,
    Float,
}

const TYPES: [ElementType; 11] = [
    ElementType { name: "char", class: ScalarClass::Signed, size: 1 },
    ElementType { name: "uchar", class: ScalarClass::Unsigned, size: 1 },
    ElementType { name: "short", class: ScalarClass::Signed, size: 2 },
    ElementType { name: "ushort", class: ScalarClass::Unsigned, size: 2 },
    ElementType { name: "int", class: ScalarClass::Signed, size: 4 },
    ElementType { name: "uint", class: ScalarClass::Unsigned, size: 4 },
    ElementType { name: "long", class: ScalarClass::Signed, size: 8 },
    ElementType { name: "ulong", class: ScalarClass::Unsigned, size: 8 },
    ElementType { name: "half", class: ScalarClass::Float, size: 2 },
    ElementType { name: "float", class: ScalarClass::Float, size: 4 },
    ElementType { name: "double", class: ScalarClass::Float, size: 8 },
];

impl FromStr for ElementType {
    type Err = SyntaxError;

    fn from_str(word: &str) -> Result<Self, SyntaxError> {
        let unknown = || SyntaxError::UnknownType { word: word.into(), known: TYPES.map(|ty| ty.name).into() };
        TYPES.into_iter().find(|ty| ty.name == word).ok_or_else(unknown)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl ElementType {
    pub fn is_float(self) -> bool {
        self.class == ScalarClass::Float
    }

    /// The bytes of a comma-separated list of values.
    pub fn parse_list(self, list: &str) -> Result<Vec<u8>, SyntaxError> {
        let mut bytes = Vec::new();
        for text in list.split(',').map(str::trim) {
            let refuse = || SyntaxError::BadValue { text: text.into(), type_name: self.name };
            if self.is_float() {
                self.push_float(text.parse().map_err(|_| refuse())?, &mut bytes);
            } else {
                let value = parse_integer(text).filter(|value| self.holds(*value));
                self.push_integer(value.ok_or_else(refuse)?, &mut bytes);
            }
        }
        Ok(bytes)
    }

    /// The bytes of 0, 1, 2 and so on, wrapped or rounded to this type.
    pub fn iota(self, count: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(count * self.size);
        for index in 0..count {
            match self.class {
                ScalarClass::Float => self.push_float(index as f64, &mut bytes),
                _ => self.push_integer(index as i128, &mut bytes),
            }
        }
        bytes
    }

    fn holds(self, value: i128) -> bool {
        let values = 1i128 << (8 * self.size);
        match self.class {
            ScalarClass::Signed => (-values / 2..values / 2).contains(&value),
            _ => (0..values).contains(&value),
        }
    }

    fn push_integer(self, value: i128, bytes: &mut Vec<u8>) {
        bytes.extend(&value.to_le_bytes()[..self.size]);
    }

    fn push_float(self, value: f64, bytes: &mut Vec<u8>) {
        match self.size {
            2 => bytes.extend(f16::from_f64(value).to_le_bytes()),
            4 => bytes.extend((value as f32).to_le_bytes()),
            _ => bytes.extend(value.to_le_bytes()),
        }
    }
}

fn parse_integer(text: &str) -> Option<i128> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some(sign * i128::from(magnitude.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    fn bytes(name: &str, list: &str) -> Result<Vec<u8>, SyntaxError> {
        name.parse::<ElementType>()?.parse_list(list)
    }

    #[test]
    fn integers_stop_at_the_limits_of_their_type() {
        assert_eq!(bytes("char", "-128, 127"), Ok(vec![0x80, 0x7f]));
        assert_eq!(bytes("ulong", "0xffffffffffffffff"), Ok(vec![0xff; 8]));
        for (name, value) in [("char", "128"), ("char", "-129"), ("uint", "-1"), ("int", "1.5"), ("int", "")] {
            assert_eq!(bytes(name, value), Err(SyntaxError::BadValue { text: value.into(), type_name: name }));
        }
    }

    #[test]
    fn floats_take_special_values() {
        assert_eq!(bytes("half", "1,-inf"), Ok(vec![0, 0x3c, 0, 0xfc]));
        assert_eq!(bytes("float", "nan"), Ok(f32::NAN.to_le_bytes().to_vec()));
    }

    #[test]
    fn iota_wraps() {
        assert_eq!("uchar".parse::<ElementType>().unwrap().iota(258)[255..], [255, 0, 1]);
    }
}
