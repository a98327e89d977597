//! Words a failure from the raw values that the device recorded.

use super::outside::IN_ROWS;
use super::{ALL, bounds, buffer_bounds, use_after_free};
use crate::abi::conflict::{Conflict, RaceCause};
use crate::abi::launch_block::{Object, Record};
use crate::abi::{Kind, Site};

/// What a check's wording gets.
pub struct Failure<'a> {
    /// As the check gave it, such as `i32 +`.
    pub operation: &'a str,
    pub values: [u64; 4],
    /// The name of the memory that an access missed.
    pub object: &'a str,
    pub freed: bool,
    pub record: &'a Record,
    /// That of the second site, for a fault that has two.
    pub other_operation: Option<&'a str>,
}

/// A failure's kind and message. `object` names the memory that it is about.
pub fn describe(site: &Site, other: Option<&Site>, record: &Record, object: &str) -> (String, String) {
    let kind = kind_of(site, record).map_or(site.kind.to_string(), |kind| kind.name().into());
    let other_operation = other.map(|other| &*other.operation);
    let message = match (ALL.iter().find(|check| *check.name == *site.check), record.values) {
        (Some(check), Some(values)) => (check.word)(&Failure {
            operation: &site.operation,
            values,
            object,
            freed: record.freed,
            record,
            other_operation,
        }),
        (Some(_), None) => format!("`{}` went wrong, and its result was used later", site.operation),
        (None, _) => "a check that clang compiled in failed".into(),
    };
    (kind, message)
}

/// The check that a failure belongs to. Three checks share their sites, and only the record tells them apart.
pub fn check_of<'s>(site: &'s Site, record: &Record) -> &'s str {
    match kind_of(site, record) {
        Some(kind) if kind == Kind::OUT_OF_BOUNDS => bounds::CHECK.name,
        Some(kind) if kind == Kind::BUFFER_OVERFLOW => buffer_bounds::CHECK.name,
        Some(kind) if kind == Kind::USE_AFTER_FREE => use_after_free::CHECK.name,
        _ => &site.check,
    }
}

/// What to call the array inside an object that a site's access has left.
pub fn inner_array(site: &Site) -> &'static str {
    if site.operation.ends_with(IN_ROWS) { "an inner array" } else { "an array member" }
}

/// One site can fail in several ways, and only the record says which it was.
fn kind_of(site: &Site, record: &Record) -> Option<Kind> {
    if *site.kind == *Kind::DATA_RACE.name() {
        return match Conflict::decode(record)?.missing {
            RaceCause::Scope => Some(Kind::SCOPE_RACE),
            RaceCause::Change => Some(Kind::UNKNOWN_ORIGIN),
            RaceCause::Lanes => Some(Kind::INTRA_WAVE),
            _ => None,
        };
    }
    match record.object {
        _ if record.freed => Some(Kind::USE_AFTER_FREE),
        _ if record.in_member => Some(Kind::OUT_OF_BOUNDS),
        Object::Argument(_) | Object::Allocation(_) => Some(Kind::BUFFER_OVERFLOW),
        Object::Variable(_) => Some(Kind::OUT_OF_BOUNDS),
        Object::Unknown => None,
    }
}

impl Failure<'_> {
    /// The operation's first word is its operands' type.
    pub fn bits(&self) -> u32 {
        let ty = self.operation.split(' ').next().unwrap_or_default();
        ty.get(1..).and_then(|bits| bits.parse().ok()).unwrap_or(64u32).clamp(1, 64)
    }

    pub fn symbol(&self) -> &str {
        self.operation.split_once(' ').map_or(self.operation, |(_, symbol)| symbol)
    }

    pub fn int(&self, index: usize, signed: bool) -> i128 {
        let unused = 64 - self.bits();
        let value = self.values[index] << unused;
        if signed { (value as i64 >> unused).into() } else { (value >> unused).into() }
    }

    /// A value in the operands' type, whose name starts with `i`, `u` or `f`.
    pub fn number(&self, index: usize) -> String {
        let value = self.values[index];
        match (self.operation.as_bytes().first(), self.bits()) {
            (Some(b'f'), 16) => format!("{:?}", half::f16::from_bits(value as u16)),
            (Some(b'f'), 32) => format!("{:?}", f32::from_bits(value as u32)),
            (Some(b'f'), _) => format!("{:?}", f64::from_bits(value)),
            (first, _) => self.int(index, first == Some(&b'i')).to_string(),
        }
    }
}

/// `i32` or `u32`.
pub fn int_type(bits: u32, signed: bool) -> String {
    format!("{}{bits}", if signed { 'i' } else { 'u' })
}
