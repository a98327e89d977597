//! Reads the parameter types in the mangled name of one of OpenCL C's overloaded functions.
//!
//! A demangler would give C++, whose address spaces and vectors are not spelt as OpenCL C needs them.

use super::numeric::{Class, Numeric};

/// As many qualifiers and pointers as any built-in function has on one parameter, with room to spare.
const DEEPEST: usize = 8;

#[derive(Clone)]
pub enum Mangled {
    Number(Numeric),
    /// An enumeration, an atomic type, `void` or an opaque type, by its name in OpenCL C.
    Named(String),
    /// The qualifiers other than the address space, each with a space behind it.
    Qualified(&'static str, Box<Mangled>),
    Pointer(Box<Mangled>),
}

struct Reader<'t> {
    rest: &'t str,
    /// The types that `S_`, `S0_` and so on stand for.
    earlier: Vec<Mangled>,
}

/// `None` if a type is none of OpenCL C's own.
pub fn parameter_types(mangled: &str) -> Option<Vec<Mangled>> {
    let mut reader = Reader { rest: if mangled == "v" { "" } else { mangled }, earlier: Vec::new() };
    let mut types = Vec::new();
    while !reader.rest.is_empty() {
        types.push(reader.read(DEEPEST)?);
    }
    Some(types)
}

impl Mangled {
    /// The type in OpenCL C, unless it is a pointer.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Number(number) => Some(number.to_string()),
            Self::Named(name) => Some(name.clone()),
            Self::Qualified(qualifiers, ty) => Some(format!("{qualifiers}{}", ty.name()?)),
            Self::Pointer(_) => None,
        }
    }
}

impl Reader<'_> {
    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<u32> {
        let (digits, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit())?);
        self.rest = rest;
        digits.parse().ok()
    }

    fn scalar(&mut self) -> Option<Numeric> {
        const SCALARS: [(&str, Class, u32); 15] = [
            ("b", Class::Bool, 8),
            ("a", Class::Signed, 8),
            ("c", Class::Signed, 8),
            ("h", Class::Unsigned, 8),
            ("s", Class::Signed, 16),
            ("t", Class::Unsigned, 16),
            ("i", Class::Signed, 32),
            ("j", Class::Unsigned, 32),
            ("l", Class::Signed, 64),
            ("m", Class::Unsigned, 64),
            ("x", Class::Signed, 64),
            ("y", Class::Unsigned, 64),
            ("Dh", Class::Float, 16),
            ("f", Class::Float, 32),
            ("d", Class::Float, 64),
        ];
        let &(_, class, bits) = SCALARS.iter().find(|(code, ..)| self.take(code))?;
        Some(Numeric { class, bits, lanes: 1 })
    }

    fn read(&mut self, depth: usize) -> Option<Mangled> {
        let depth = depth.checked_sub(1)?;
        if let Some(scalar) = self.scalar() {
            return Some(Mangled::Number(scalar));
        }
        if self.take("v") {
            return Some(Mangled::Named("void".into()));
        }
        if self.take("S") {
            let index = if self.rest.starts_with('_') { 0 } else { self.number()? as usize + 1 };
            return self.earlier.get(index).cloned().filter(|_| self.take("_"));
        }
        let ty = self.compound(depth)?;
        self.earlier.push(ty.clone());
        Some(ty)
    }

    fn compound(&mut self, depth: usize) -> Option<Mangled> {
        if self.take("P") {
            return Some(Mangled::Pointer(self.read(depth)?.into()));
        }
        if self.take("Dv") {
            let lanes = self.number().filter(|lanes| matches!(lanes, 2..=4 | 8 | 16) && self.take("_"))?;
            return Some(Mangled::Number(Numeric { lanes, ..self.scalar()? }));
        }
        if self.take("U7_Atomic") {
            return Some(Mangled::Named(format!("atomic_{}", self.scalar()?)));
        }
        if self.rest.starts_with(['U', 'V', 'K']) {
            if self.take("U3AS") {
                self.rest = self.rest.get(1..)?;
            }
            let qualifiers = match (self.take("V"), self.take("K")) {
                (true, true) => "const volatile ",
                (true, false) => "volatile ",
                (false, true) => "const ",
                (false, false) => "",
            };
            return Some(Mangled::Qualified(qualifiers, self.read(depth)?.into()));
        }
        let length = self.number()?;
        let (name, rest) = self.rest.split_at_checked(length as usize)?;
        self.rest = rest;
        Some(Mangled::Named(match name {
            "memory_order" | "memory_scope" => name.into(),
            "ocl_sampler" => "sampler_t".into(),
            _ if name.starts_with("ocl_image") => "image".into(),
            _ => return None,
        }))
    }
}
