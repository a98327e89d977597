//! Scalar types of kernel arguments, between text, numbers and a little-endian device's bytes.

use half::f16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Integer { bits: u32 },
    Float { bits: u32 },
}

impl Element {
    /// From an OpenCL C type name.
    pub fn named(name: &str) -> Self {
        match name.trim_start_matches('u') {
            "char" => Self::Integer { bits: 8 },
            "short" => Self::Integer { bits: 16 },
            "int" => Self::Integer { bits: 32 },
            "long" => Self::Integer { bits: 64 },
            "half" => Self::Float { bits: 16 },
            "float" => Self::Float { bits: 32 },
            "double" => Self::Float { bits: 64 },
            _ => panic!("unknown type {name:?}"),
        }
    }

    pub fn bits(self) -> u32 {
        let (Self::Integer { bits } | Self::Float { bits }) = self;
        bits
    }

    pub fn size(self) -> usize {
        self.bits() as usize / 8
    }

    pub fn parse(self, text: &str) -> Vec<u8> {
        self.bytes(match self {
            Self::Integer { .. } => match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
                None => text.parse::<i128>().unwrap() as u64,
            },
            Self::Float { .. } => self.encode_float(text.parse().unwrap()),
        })
    }

    pub fn show(self, bytes: &[u8]) -> String {
        match self {
            Self::Integer { .. } => self.signed(self.raw(bytes)).to_string(),
            Self::Float { .. } => self.decode_float(self.raw(bytes)).to_string(),
        }
    }

    pub fn bytes(self, raw: u64) -> Vec<u8> {
        raw.to_le_bytes()[..self.size()].to_vec()
    }

    /// The bits of the element that `bytes` start with.
    pub fn raw(self, bytes: &[u8]) -> u64 {
        bytes[..self.size()].iter().rev().fold(0, |raw, &byte| raw << 8 | u64::from(byte))
    }

    pub fn truncate(self, value: i128) -> u64 {
        value as u64 & u64::MAX >> (64 - self.bits())
    }

    pub fn signed(self, raw: u64) -> i64 {
        let unused = 64 - self.bits();
        (raw << unused) as i64 >> unused
    }

    pub fn encode_float(self, value: f64) -> u64 {
        match self.bits() {
            16 => f16::from_f64(value).to_bits().into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn decode_float(self, raw: u64) -> f64 {
        match self.bits() {
            16 => f16::from_bits(raw as u16).to_f64(),
            32 => f32::from_bits(raw as u32).into(),
            _ => f64::from_bits(raw),
        }
    }
}
