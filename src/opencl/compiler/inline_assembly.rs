//! Gets a vendor's inline assembly past clang, whose SPIR target knows no register class but `r`.
//!
//! It takes any letter for an input. An output must allow `r` too, so `"=f"` is compiled as `"=fr"`, and gets its own
//! constraint back in the LLVM assembly.

use super::tokens::{Token, tokens};

const KEYWORDS: [&str; 3] = ["asm", "__asm", "__asm__"];
const QUALIFIERS: [&str; 3] = ["volatile", "__volatile", "__volatile__"];

/// `source` is preprocessed.
pub fn with_general_outputs(source: &[u8]) -> Vec<u8> {
    let tokens: Vec<_> = tokens(source).into_iter().filter(|token| token.directive.is_none()).collect();
    let mut mended = Vec::new();
    let mut copied = 0;
    let mut replace = |token: &Token<'_>, text: &[u8]| {
        mended.extend([&source[copied..token.start], text].concat());
        copied = token.end();
    };
    let mut is_in_statement = false;
    for pair in tokens.windows(2) {
        let [token, next] = [&pair[0], &pair[1]];
        if KEYWORDS.iter().any(|word| token.is(word)) && (next.is("(") || QUALIFIERS.iter().any(|word| next.is(word))) {
            is_in_statement = true;
            // Standard OpenCL C lacks the short keyword.
            replace(token, b"__asm");
        } else if token.is(";") {
            is_in_statement = false;
        } else if let [b'"', constraint @ .., b'"'] = token.text
            && is_in_statement
            && next.is("(")
            && is_vendors_output(constraint)
        {
            replace(token, &[b"\"", constraint, b"r\""].concat());
        }
    }
    mended.extend(&source[copied..]);
    mended
}

/// Undoes `with_general_outputs` in lines such as `%1 = call float asm "ex2.f32 $0, $1;", "=fr,f"(float %0)`.
pub fn with_own_outputs(assembly: &str) -> String {
    let mut mended = String::new();
    for line in assembly.lines() {
        // LLVM writes a quote within a string as a number.
        match line.splitn(5, '"').collect::<Vec<_>>()[..] {
            [call, text, ", ", constraints, rest] if call.contains(" asm ") => {
                let constraints: Vec<_> = constraints.split(',').map(own_constraint).collect();
                mended += &format!("{call}\"{text}\", \"{}\"{rest}\n", constraints.join(","));
            }
            _ => mended.extend([line, "\n"]),
        }
    }
    mended
}

fn own_constraint(constraint: &str) -> &str {
    constraint.strip_suffix('r').filter(|own| is_vendors_output(own.as_bytes())).unwrap_or(constraint)
}

fn is_vendors_output(constraint: &[u8]) -> bool {
    match constraint {
        [b'=' | b'+', class] | [b'=' | b'+', b'&', class] => class.is_ascii_alphabetic() && !b"rmgoVX".contains(class),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn only_outputs_of_a_vendors_class_change() {
        let given = br#"asm volatile("a;" : "=f"(x), "+&l"(y), "=r"(z) : "f"(w)); int asm = f("=f"(1));"#;
        let wanted = br#"__asm volatile("a;" : "=fr"(x), "+&lr"(y), "=r"(z) : "f"(w)); int asm = f("=f"(1));"#;
        assert_eq!(str::from_utf8(&with_general_outputs(given)), str::from_utf8(wanted));
        let call = |constraints| format!("%1 = call i32 asm sideeffect \"a, =fr\", \"{constraints}\"(i32 %0)\n");
        assert_eq!(with_own_outputs(&call("=fr,=&lr,=r,f,1,~{memory}")), call("=f,=&l,=r,f,1,~{memory}"));
    }
}
