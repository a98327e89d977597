//! Gives each flexible array member one element, since llvm-spirv refuses an array of none.
//!
//! `struct { int count; int entry[]; }` becomes `struct { int count; int entry[1]; }`, whose last array the bounds check
//! lets run on. No member moves, but the struct grows. So the assembly is left as it is if anything in it depends on
//! that size, such as `pointer + 1` or a variable of the type. Clang has already made a number of each `sizeof`.

const EMPTY_ARRAY: &str = "[0 x ";

/// Gives `None` if there is nothing to mend, or if mending could change the program's meaning.
pub fn with_one_element(assembly: &str) -> Option<String> {
    let mut structs = Vec::new();
    for line in assembly.lines().filter(|line| line.contains(EMPTY_ARRAY)) {
        match line.split_once(" = type ") {
            Some((name, members)) if ends_with_its_only_empty_array(members) => structs.push(name),
            None if indexed_type(line).is_some_and(|ty| ty.starts_with(EMPTY_ARRAY)) => {}
            _ => return None,
        }
    }
    let needs_a_size = |line| structs.iter().any(|name| needs_size_of(name, line));
    if structs.is_empty() || assembly.lines().any(needs_a_size) {
        return None;
    }
    Some(assembly.replace(EMPTY_ARRAY, "[1 x "))
}

fn ends_with_its_only_empty_array(members: &str) -> bool {
    members.split_once(EMPTY_ARRAY).is_some_and(|(_, rest)| !rest.contains(',') && !rest.contains(EMPTY_ARRAY))
}

/// The type that a `getelementptr` instruction indexes, if its first index is 0 and so needs no size.
fn indexed_type(line: &str) -> Option<&str> {
    let (_, mut operands) = line.split_once(" = getelementptr ")?;
    for flag in ["inbounds ", "nusw ", "nuw "] {
        operands = operands.strip_prefix(flag).unwrap_or(operands);
    }
    match operands.split(", ").collect::<Vec<_>>()[..] {
        [ty, pointer, "i32 0" | "i64 0", ..] if !pointer.contains("getelementptr") => Some(ty),
        _ => None,
    }
}

/// Whether a line names the struct in any way but to define it, to reach a member, or to point to it.
fn needs_size_of(name: &str, line: &str) -> bool {
    if indexed_type(line) == Some(name) {
        return false;
    }
    line.split(name).skip(1).any(|after| {
        let is_longer_name = after.starts_with(|c: char| c.is_ascii_alphanumeric() || "._$-".contains(c));
        // Before LLVM 16, a pointer's type names its pointee.
        let is_harmless = [" = type ", "*", " addrspace("].iter().any(|start| after.starts_with(start));
        !is_longer_name && !is_harmless
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    const LIST: &str = "\
        %struct.List = type { i32, [0 x i32] }\n\
        %struct.List2 = type { i32 }\n\
        %other = alloca %struct.List2\n\
        %entry = getelementptr inbounds %struct.List, ptr addrspace(1) %list, i32 0, i32 1\n\
        %last = getelementptr inbounds [0 x i32], ptr addrspace(1) %entry, i64 0, i64 %count\n";

    #[test]
    fn a_flexible_member_gets_one_element() {
        assert_eq!(with_one_element(LIST), Some(LIST.replace("[0 x", "[1 x")));
    }

    #[test]
    fn nothing_changes_where_a_size_or_an_offset_would() {
        for line in [
            "%next = getelementptr inbounds %struct.List, ptr addrspace(1) %list, i64 1",
            "%copy = alloca %struct.List",
            "define spir_kernel void @k(ptr byval(%struct.List) %list) {",
            "%struct.Outer = type { %struct.List, i32 }",
            "%struct.Middle = type { [0 x i32], i32 }",
            "@text = constant [6 x i8] c\"[0 x \\00\"",
        ] {
            assert_eq!(with_one_element(&format!("{LIST}{line}\n")), None, "{line}");
        }
    }
}
