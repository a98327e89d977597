//! Declares the built-ins of a vendor's compiler as plain functions, which the printer then calls by their names.
//!
//! Clang knows them only for the vendor's own target, so their types are read from what it makes of them there.

use std::collections::BTreeSet;
use std::process::Command;

use super::error::Result;
use super::tokens::tokens;
use super::tools::Tools;
use crate::system::compilers::run_compiler;

/// How the names of a target's built-ins start, and that target.
const FAMILIES: [(&str, &str); 2] = [("__nvvm_", "--target=nvptx64"), ("__builtin_amdgcn_", "--target=amdgcn")];

/// The declarations for the built-ins that `source` names. Those that clang does not know stay undeclared.
pub fn declarations(tools: &Tools, source: &[u8]) -> Result<String> {
    let tokens = tokens(source);
    let names: BTreeSet<_> = tokens.iter().filter_map(|token| token.as_name()).collect();
    let mut lines = BTreeSet::new();
    for (start, target) in FAMILIES {
        let uses: String = names.iter().filter(|name| name.starts_with(start)).map(|name| format!("{name};")).collect();
        if uses.is_empty() {
            continue;
        }
        let mut clang = Command::new(&tools.clang);
        clang.args(["-x", "c", target, "-nogpulib", "-fsyntax-only", "-ferror-limit=0", "-Xclang", "-ast-dump", "-"]);
        // To name a built-in without calling it is an error, but declares it.
        let tree = run_compiler(&mut clang, format!("void uses(void) {{ {uses} }}").as_bytes())?.stdout;
        lines.extend(String::from_utf8_lossy(&tree).lines().filter_map(|line| declaration(line, start)));
    }
    Ok(lines.into_iter().collect())
}

/// Reads a line such as `FunctionDecl 0x1 <col:3> col:3 implicit used __nvvm_ex2_approx_f 'float (float)' extern`.
fn declaration(line: &str, start: &str) -> Option<String> {
    let (_, rest) = line.split_once("FunctionDecl")?;
    let (name, rest) = rest[rest.find(start)?..].split_once(" '")?;
    let (ty, _) = rest.split_once('\'')?;
    // In OpenCL C a `long` has the 64 bits of a `long long`.
    let ty = ty.replace("long long", "long").replace("_Bool", "bool");
    let (result, parameters) = ty.split_once('(')?;
    // A pointer would need its address space, and a vector or a half has another spelling.
    let is_plain = !ty.contains(['*', '_']);
    is_plain.then(|| format!("__attribute__((convergent)) {result}{name}({parameters};\n"))
}
