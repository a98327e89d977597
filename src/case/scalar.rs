//! OpenCL C's scalar types, and their values as bytes.

use std::fmt;
use std::str::FromStr;

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    name: &'static str,
    class: Class,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Signed,
    Unsigned,
    Float,
}

const SCALARS: [(&str, Class, usize); 11] = [
    ("char", Class::Signed, 1),
    ("uchar", Class::Unsigned, 1),
    ("short", Class::Signed, 2),
    ("ushort", Class::Unsigned, 2),
    ("int", Class::Signed, 4),
    ("uint", Class::Unsigned, 4),
    ("long", Class::Signed, 8),
    ("ulong", Class::Unsigned, 8),
    ("half", Class::Float, 2),
    ("float", Class::Float, 4),
    ("double", Class::Float, 8),
];

impl FromStr for Scalar {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let found = SCALARS.into_iter().find(|(name, ..)| *name == word);
        found.map(|(name, class, size)| Scalar { name, class, size }).ok_or_else(|| {
            let names = SCALARS.map(|(name, ..)| name).join(", ");
            format!("`{word}` is not a type; the types are {names}")
        })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Scalar {
    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    /// The bytes of a comma-separated list of values.
    pub fn parse_list(self, list: &str) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for text in list.split(',').map(str::trim) {
            let refuse = || format!("`{text}` is not a value of type {self}");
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
                Class::Float => self.push_float(index as f64, &mut bytes),
                _ => self.push_integer(index as i128, &mut bytes),
            }
        }
        bytes
    }

    fn holds(self, value: i128) -> bool {
        let values = 1i128 << (8 * self.size);
        match self.class {
            Class::Signed => (-values / 2..values / 2).contains(&value),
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
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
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

    fn bytes(name: &str, list: &str) -> Result<Vec<u8>, String> {
        name.parse::<Scalar>()?.parse_list(list)
    }

    #[test]
    fn integers_stop_at_the_limits_of_their_type() {
        assert_eq!(bytes("char", "-128, 127"), Ok(vec![0x80, 0x7f]));
        assert_eq!(bytes("ulong", "0xffffffffffffffff"), Ok(vec![0xff; 8]));
        for (name, value) in [("char", "128"), ("char", "-129"), ("uint", "-1"), ("int", "1.5"), ("int", "")] {
            assert_eq!(bytes(name, value), Err(format!("`{value}` is not a value of type {name}")));
        }
    }

    #[test]
    fn floats_take_special_values() {
        assert_eq!(bytes("half", "1,-inf"), Ok(vec![0, 0x3c, 0, 0xfc]));
        assert_eq!(bytes("float", "nan"), Ok(f32::NAN.to_le_bytes().to_vec()));
    }

    #[test]
    fn iota_wraps() {
        assert_eq!("uchar".parse::<Scalar>().unwrap().iota(258)[255..], [255, 0, 1]);
    }
}
