//! Mends clang's LLVM assembly where llvm-spirv would change its meaning, or refuse it.

use std::collections::{HashMap, HashSet};

use super::flexible_arrays::with_one_element;
use super::legacy_atomics::DeviceAtomic;
use super::llvm_lines::{callee, declared_name};

/// Each `dot` of four bytes, with the way that it widens its two operands.
const INTEGER_DOTS: [(&str, &str, &str); 4] = [
    ("_Z3dotDv4_cS_", "sext", "sext"),
    ("_Z3dotDv4_cDv4_h", "sext", "zext"),
    ("_Z3dotDv4_hDv4_c", "zext", "sext"),
    ("_Z3dotDv4_hS_", "zext", "zext"),
];

/// `has_fma` says whether the device has a fused multiply-add.
pub fn mend(assembly: &str, has_fma: bool) -> String {
    let mut assembly = with_one_element(assembly).unwrap_or_else(|| assembly.to_owned());
    if has_fma {
        // Drivers fuse `a * b + c` in their own build. llvm-spirv would make a `mad` of it, which they
        // do not fuse, and results would differ in their last bit.
        assembly = assembly.replace("@llvm.fmuladd.", "@llvm.fma.");
    }
    let assembly = with_device_atomics(&assembly);
    let assembly = without_repeated_declarations(&assembly);
    with_integer_dots_defined(assembly)
}

fn with_device_atomics(assembly: &str) -> String {
    let declared = assembly.lines().filter_map(declared_name);
    let atomics: HashMap<_, _> = declared.filter_map(|name| Some((name, DeviceAtomic::for_legacy(name)?))).collect();
    let mut mended = String::new();
    for line in assembly.lines() {
        let atomic = callee(line).and_then(|callee| atomics.get(callee.name));
        let replaced = atomic.and_then(|atomic| atomic.replace_in(line));
        mended.extend([replaced.as_deref().unwrap_or(line), "\n"]);
    }
    mended
}

/// Renaming may have given two declarations one name.
fn without_repeated_declarations(assembly: &str) -> String {
    let mut declared = HashSet::new();
    let mut mended = String::new();
    for line in assembly.lines() {
        if declared_name(line).is_none_or(|name| declared.insert(name)) {
            mended.extend([line, "\n"]);
        }
    }
    mended
}

/// Defines the integer `dot` functions. llvm-spirv 14 takes them for the `dot` of floats, which gives wrong results.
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
    let rest_of_line = |start: &str| assembly.lines().find_map(|line| line.strip_prefix(start));
    let Some(listed) = rest_of_line(LIST).and_then(|rest| rest.strip_suffix('}')) else { return assembly.into() };
    let latest = listed.split(", ").max_by_key(|node| rest_of_line(&format!("{node} = "))).unwrap_or(listed);
    assembly.replace(&format!("{LIST}{listed}}}"), &format!("{LIST}{latest}}}"))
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
