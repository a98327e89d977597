//! Mends clang's LLVM assembly where llvm-spirv would change its meaning, or refuse it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use spirv::{MemorySemantics, Scope};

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

/// Each `dot` of four bytes, with the way that it widens its two operands.
const INTEGER_DOTS: [(&str, &str, &str); 4] = [
    ("_Z3dotDv4_cS_", "sext", "sext"),
    ("_Z3dotDv4_cDv4_h", "sext", "zext"),
    ("_Z3dotDv4_hDv4_c", "zext", "sext"),
    ("_Z3dotDv4_hS_", "zext", "zext"),
];

pub fn mend(assembly: &str, fuses: bool) -> String {
    // Drivers fuse `a * b + c` in their own build. llvm-spirv would make a `mad` of it, which they
    // do not fuse, and results would differ in their last bit.
    let assembly = if fuses { assembly.replace("@llvm.fmuladd.", "@llvm.fma.").into() } else { Cow::from(assembly) };
    let declared = assembly.lines().filter_map(declared_name);
    let atomics: HashMap<_, _> = declared.filter_map(|name| Some((name, DeviceAtomic::for_legacy(name)?))).collect();
    let (mut mended, mut seen) = (String::new(), HashSet::new());
    for line in assembly.lines() {
        let atomic = callee(line).and_then(|(_, name, _)| atomics.get(name));
        let line = atomic.and_then(|atomic| atomic.put_in(line)).map_or(Cow::from(line), Cow::from);
        // Two names may have become one.
        if declared_name(&line).is_none_or(|name| seen.insert(name.to_owned())) {
            mended.extend([&line, "\n"]);
        }
    }
    with_integer_dots_defined(mended)
}

/// llvm-spirv 14 takes them for the `dot` of floats, which gives wrong results.
fn with_integer_dots_defined(mut assembly: String) -> String {
    for (name, widen_left, widen_right) in INTEGER_DOTS {
        let Some(declaration) = assembly.lines().find(|line| declared_name(line) == Some(name)) else { continue };
        let mut definition = format!("define internal spir_func i32 @{name}(<4 x i8> %left, <4 x i8> %right) {{\n");
        for lane in 0..4 {
            definition += &format!(
                "%left{lane} = extractelement <4 x i8> %left, i32 {lane}
                %right{lane} = extractelement <4 x i8> %right, i32 {lane}
                %wide_left{lane} = {widen_left} i8 %left{lane} to i32
                %wide_right{lane} = {widen_right} i8 %right{lane} to i32
                %product{lane} = mul i32 %wide_left{lane}, %wide_right{lane}\n"
            );
        }
        definition += "%low = add i32 %product0, %product1
            %high = add i32 %product2, %product3
            %sum = add i32 %low, %high
            ret i32 %sum
        }";
        // The translator goes by the name, even of a function that is defined.
        let own_name = format!("@integer_dot_{widen_left}_{widen_right}(");
        assembly = assembly.replace(declaration, &definition).replace(&format!("@{name}("), &own_name);
    }
    assembly
}

/// Linked files each bring their version of OpenCL C, and llvm-spirv aborts unless there is one. This keeps the latest.
pub fn with_one_version(assembly: &str) -> String {
    const LIST: &str = "!opencl.ocl.version = !{";
    let after = |start: &str| assembly.lines().find_map(|line| line.strip_prefix(start));
    let Some(listed) = after(LIST).and_then(|rest| rest.strip_suffix('}')) else { return assembly.into() };
    let latest = listed.split(", ").max_by_key(|node| after(&format!("{node} = "))).unwrap_or(listed);
    assembly.replace(&format!("{LIST}{listed}}}"), &format!("{LIST}{latest}}}"))
}

fn declared_name(line: &str) -> Option<&str> {
    line.starts_with("declare ").then(|| callee(line))?.map(|(_, name, _)| name)
}

/// Splits a call or declaration into what precedes the `@`, the name, and what follows the `(`.
fn callee(line: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = line.split_once('@')?;
    let (name, arguments) = rest.split_once('(')?;
    Some((before, name, arguments))
}

/// Takes the place of a legacy atomic on global memory. That is device-wide, but llvm-spirv gives
/// it the scope of a work-group, and then it cannot be told from an atomic that has that scope.
struct DeviceAtomic {
    name: String,
    compares: bool,
}

impl DeviceAtomic {
    /// Programs overload the names for other types, which are left alone.
    fn for_legacy(mangled: &str) -> Option<Self> {
        let name = mangled.strip_prefix("_Z")?.trim_start_matches(|c: char| c.is_ascii_digit());
        let (name, parameters) = name.split_at(name.find("PU3AS1V").or(name.find("PU3AS4V"))?);
        let (pointer, types) = parameters.split_at("PU3AS1V".len());
        let (element, values) = types.split_at_checked(1)?;
        let (family, operation) = name.split_once('_')?;
        let &(_, signed, unsigned) = LEGACY_ATOMICS.iter().find(|(legacy, ..)| *legacy == operation)?;
        let instruction = match (family, element) {
            ("atomic" | "atom", "i") | ("atom", "l") => signed,
            ("atomic" | "atom", "j") | ("atom", "m") => unsigned,
            ("atomic", "f") if operation == "xchg" => signed,
            _ => return None,
        };
        let compares = operation == "cmpxchg";
        let (name, orders) = (format!("__spirv_Atomic{instruction}"), if compares { "iii" } else { "ii" });
        Some(DeviceAtomic { name: format!("_Z{}{name}{pointer}{element}{orders}{values}", name.len()), compares })
    }

    fn put_in(&self, line: &str) -> Option<String> {
        let (before, _, rest) = callee(line)?;
        let (mut arguments, after) = split_arguments(rest)?;
        if self.compares {
            // SPIR-V has the new value first.
            arguments.get_mut(1..)?.reverse();
        }
        let number = |value: u32| if before.starts_with("declare ") { "i32".into() } else { format!("i32 {value}") };
        let (scope, relaxed) = (number(Scope::Device as u32), number(MemorySemantics::empty().bits()));
        let orders = [&scope[..], &relaxed, &relaxed];
        arguments.splice(1..1, orders.into_iter().take(if self.compares { 3 } else { 2 }));
        Some(format!("{before}@{}({}){after}", self.name, arguments.join(", ")))
    }
}

/// Splits what follows a `(` at its own commas, and also gives what follows its `)`.
fn split_arguments(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in text.char_indices() {
        match character {
            ',' | ')' if depth == 0 => {
                arguments.push(text[start..at].trim());
                start = at + 1;
                if character == ')' {
                    return Some((arguments, &text[start..]));
                }
            }
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn legacy_atomics_become_device_wide() {
        let given = "\
            %1 = call i32 @_Z14atomic_cmpxchgPU3AS1Viii(ptr getelementptr (i8, ptr @g, i64 4), i32 %old, i32 %new) #2\n\
            declare i32 @_Z14atomic_cmpxchgPU3AS1Viii(ptr, i32, i32)\n\
            declare i32 @_Z12atom_cmpxchgPU3AS1Viii(ptr, i32, i32)\n\
            declare i64 @_Z8atom_minPU3AS1Vmm(ptr, i64) #1\n";
        let exchange = "@_Z29__spirv_AtomicCompareExchangePU3AS1Viiiiii";
        let expected = format!(
            "%1 = call i32 {exchange}(ptr getelementptr (i8, ptr @g, i64 4), i32 1, i32 0, i32 0, i32 %new, i32 %old) #2\n\
             declare i32 {exchange}(ptr, i32, i32, i32, i32, i32)\n\
             declare i64 @_Z18__spirv_AtomicUMinPU3AS1Vmiim(ptr, i32, i32, i64) #1\n"
        );
        assert_eq!(mend(given, false), expected);
    }

    #[test]
    fn local_atomics_and_a_programs_overloads_stay() {
        let given = "\
            declare i32 @_Z10atomic_addPU3AS3Vii(ptr, i32)\n\
            declare float @_Z10atomic_addPU3AS1Vff(ptr, float)\n\
            define i64 @_Z8atom_incPU3AS1Vl(ptr %p) {\n\
            %1 = call i64 @_Z8atom_incPU3AS1Vl(ptr %p)\n";
        assert_eq!(mend(given, true), given);
    }

    #[test]
    fn a_fused_function_is_declared_once() {
        let given = "declare float @llvm.fmuladd.f32(float)\ndeclare float @llvm.fma.f32(float)\n";
        assert_eq!(mend(given, true), "declare float @llvm.fma.f32(float)\n");
    }
}
