//! Gets assembly and bitcode from one run of clang, so that assembly which needs no mending needs no assembler either.
//!
//! Most of a small program's compilation is the time that each process takes to start.

use memchr::memmem;

use super::llvm_lines::declared_name;

/// With these flags the assembly has one more variable, which holds the bitcode of all the rest.
pub const EMBED_BITCODE: [&str; 2] = ["-Xclang", "-fembed-bitcode=bitcode"];

const EMBEDDED: &str = "@llvm.embedded.module = ";
/// This list only keeps the variable from being optimised away.
const KEEP_ALIVE: &str = "@llvm.compiler.used = ";

/// Gives the assembly as it would be without `EMBED_BITCODE`, and the bitcode if it had any.
pub fn take_bitcode(assembly: &str) -> (String, Option<Vec<u8>>) {
    let mut rest = String::new();
    let mut bitcode = None;
    for line in assembly.lines() {
        if let Some(variable) = line.strip_prefix(EMBEDDED) {
            bitcode = variable.split('"').nth(1).and_then(unescaped);
        } else if !line.starts_with(KEEP_ALIVE) {
            rest.extend([line, "\n"]);
        }
    }
    (rest, bitcode)
}

/// In a string, LLVM writes a backslash as two, and other special bytes as a backslash and two hexadecimal digits.
fn unescaped(string: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut rest = string.as_bytes();
    let digit = |byte: u8| char::from(byte).to_digit(16);
    loop {
        let (byte, after) = match *rest {
            [] => return Some(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => ((digit(high)? * 16 + digit(low)?) as u8, 3),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[after..];
    }
}

/// Does to the bitcode of `assembly` what `assembly::mend` does for a device with a fused multiply-add.
///
/// The names of functions are plain text at the end of bitcode, but must keep their lengths. LLVM knows an intrinsic by
/// the start of its name, and corrects the rest when it reads the file.
pub fn with_fused_multiply_adds(mut bitcode: Vec<u8>, assembly: &str) -> Option<Vec<u8>> {
    const MAY_FUSE: &str = "llvm.fmuladd.";
    const FUSED: &[u8; MAY_FUSE.len()] = b"llvm.fma.mad.";
    for _ in assembly.lines().filter_map(declared_name).filter(|name| name.starts_with(MAY_FUSE)) {
        let start = memmem::rfind(&bitcode, MAY_FUSE.as_bytes())?;
        bitcode[start..][..FUSED.len()].copy_from_slice(FUSED);
    }
    Some(bitcode)
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn the_bitcode_comes_out_of_the_assembly() {
        let given = r#"@own = constant [1 x i8] c"a"
@llvm.embedded.module = private addrspace(1) constant [7 x i8] c"BC\C0\\22\22", section ".llvmbc", align 1
@llvm.compiler.used = appending addrspace(1) global [1 x ptr] [ptr @llvm.embedded.module]
"#;
        let own = "@own = constant [1 x i8] c\"a\"\n";
        assert_eq!(take_bitcode(given), (own.into(), Some(b"BC\xc0\\22\"".to_vec())));
        assert_eq!(take_bitcode(own), (own.into(), None));
    }

    #[test]
    fn a_string_of_the_programs_is_not_taken_for_a_functions_name() {
        let fused =
            with_fused_multiply_adds(b"llvm.fmuladd.? llvm.fmuladd.f32".into(), "declare float @llvm.fmuladd.f32(");
        assert_eq!(fused.unwrap(), b"llvm.fmuladd.? llvm.fma.mad.f32");
    }
}
