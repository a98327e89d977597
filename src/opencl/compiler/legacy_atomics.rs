//! Gives the atomics of OpenCL C 1.x on global memory the scope of the device.
//!
//! That is their meaning, but llvm-spirv gives them the scope of a work-group, and then the race check could not tell
//! them from atomics that really have that scope. So they become calls of the SPIR-V built-ins, which name their scope.

use spirv::{MemorySemantics, Scope};

use super::llvm_lines::{Callee, callee, split_arguments};

/// Each OpenCL C 1.x atomic, with its instruction for signed and for unsigned numbers.
const LEGACY_ATOMICS: [(&str, &str, &str); 11] = [
    ("add", "IAdd", "IAdd"),
    ("sub", "ISub", "ISub"),
    ("inc", "IIncrement", "IIncrement"),
    ("dec", "IDecrement", "IDecrement"),
    ("min", "SMin", "UMin"),
    ("max", "SMax", "UMax"),
    ("and", "And", "And"),
    ("or", "Or", "Or"),
    ("xor", "Xor", "Xor"),
    ("xchg", "Exchange", "Exchange"),
    ("cmpxchg", "CompareExchange", "CompareExchange"),
];

/// How a volatile pointer into global and into generic memory starts in a mangled name.
const GLOBAL_POINTER: &str = "PU3AS1V";
const GENERIC_POINTER: &str = "PU3AS4V";

/// The SPIR-V built-in that takes the place of one legacy atomic.
pub struct DeviceAtomic {
    mangled_name: String,
    is_compare_exchange: bool,
}

impl DeviceAtomic {
    /// Gives `None` for any other function, such as a program's own overload of an atomic for another type.
    pub fn for_legacy(mangled: &str) -> Option<Self> {
        let name = mangled.strip_prefix("_Z")?.trim_start_matches(|c: char| c.is_ascii_digit());
        let (name, parameters) = name.split_at(name.find(GLOBAL_POINTER).or(name.find(GENERIC_POINTER))?);
        let (pointer, types) = parameters.split_at(GLOBAL_POINTER.len());
        let (element, values) = types.split_at_checked(1)?;
        let (family, operation) = name.split_once('_')?;
        let &(_, signed, unsigned) = LEGACY_ATOMICS.iter().find(|(legacy, ..)| *legacy == operation)?;
        // The mangled types are `i` int, `j` uint, `l` long, `m` ulong and `f` float.
        let instruction = match (family, element) {
            ("atomic" | "atom", "i") | ("atom", "l") => signed,
            ("atomic" | "atom", "j") | ("atom", "m") => unsigned,
            ("atomic", "f") if operation == "xchg" => signed,
            _ => return None,
        };
        let name = format!("__spirv_Atomic{instruction}");
        let is_compare_exchange = operation == "cmpxchg";
        let scope_and_semantics = if is_compare_exchange { "iii" } else { "ii" };
        let mangled_name = format!("_Z{}{name}{pointer}{element}{scope_and_semantics}{values}", name.len());
        Some(DeviceAtomic { mangled_name, is_compare_exchange })
    }

    /// Rewrites a call or the declaration of the legacy atomic.
    pub fn replace_in(&self, line: &str) -> Option<String> {
        let Callee { before, rest, .. } = callee(line)?;
        let (arguments, after) = split_arguments(rest)?;
        let (pointer, values) = arguments.split_first()?;
        let operand = |value: u32| if before.starts_with("declare ") { "i32".into() } else { format!("i32 {value}") };
        let scope = operand(Scope::Device as u32);
        let relaxed = operand(MemorySemantics::empty().bits());

        let mut operands = vec![*pointer, &scope, &relaxed];
        if self.is_compare_exchange {
            // It has semantics for a failure too, and takes the new value before the expected one.
            operands.push(&relaxed);
            operands.extend(values.iter().rev());
        } else {
            operands.extend(values);
        }
        Some(format!("{before}@{}({}){after}", self.mangled_name, operands.join(", ")))
    }
}
