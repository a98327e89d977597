//! Turns the module's names and strings into C, so that none of them can become code.

/// What C99, OpenCL C and the preprocessor keep for themselves, besides the names of numbers and vectors.
const KEYWORDS: &str = "auto break case const continue default defined do else enum extern for goto if inline \
    register restrict return signed sizeof static struct switch typedef union unsigned void volatile while asm typeof \
    bool true false main kernel global local constant private generic pipe read_only write_only read_write vec_step \
    size_t ptrdiff_t intptr_t uintptr_t event_t sampler_t queue_t clk_event_t ndrange_t reserve_id_t image1d_t \
    image1d_array_t image1d_buffer_t image2d_t image2d_array_t image2d_depth_t image2d_array_depth_t image3d_t printf \
    _Bool _Complex _Imaginary _Atomic _Alignas _Alignof _Generic _Noreturn _Pragma _Static_assert __attribute__ \
    __kernel __global __local __constant __private __generic __read_only __write_only __read_write";
const NUMBERS: &str = "char uchar short ushort int uint long ulong half float double";

/// It starts each name that the printer declares outside functions.
pub const OWN_PREFIX: &str = "__spv_";

/// Enough of a name to know it by.
const LONGEST_HINT: usize = 40;

pub fn is_identifier(name: &str) -> bool {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word && name.starts_with(|first: char| !first.is_ascii_digit())
}

/// Whether nothing in a source may be given this name.
pub fn is_reserved(name: &str) -> bool {
    let scalar = ["16", "2", "3", "4", "8"].iter().find_map(|lanes| name.strip_suffix(lanes)).unwrap_or(name);
    name.starts_with(OWN_PREFIX)
        || KEYWORDS.split(' ').any(|keyword| keyword == name)
        || NUMBERS.split(' ').any(|number| number == scalar)
}

/// A tail for an identifier that recalls a name from the module, such as `_sum`.
pub fn hint(name: Option<String>) -> String {
    let mut hint = String::new();
    for word in name.iter().flat_map(|name| name.split(|c: char| !c.is_ascii_alphanumeric())) {
        if !word.is_empty() && hint.len() < LONGEST_HINT {
            hint.push('_');
            hint.push_str(word);
        }
    }
    hint.truncate(LONGEST_HINT);
    hint
}

pub fn string_literal(bytes: &[u8]) -> String {
    let mut literal = String::from('"');
    for &byte in bytes {
        match byte {
            b'\n' => literal.push_str("\\n"),
            // Two question marks could start a trigraph.
            b'"' | b'\\' | b'?' => literal.extend(['\\', char::from(byte)]),
            b' '..=b'~' => literal.push(char::from(byte)),
            _ => literal.push_str(&format!("\\{byte:03o}")),
        }
    }
    literal.push('"');
    literal
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn names_and_strings_stay_text() {
        assert_eq!(hint(Some("a.b; */ é#c".into())), "_a_b_c");
        assert_eq!(string_literal(b"\"??/\n\x001\xff"), r#""\"\?\?/\n\0001\377""#);
        assert!(is_reserved("float16") && is_reserved("while") && !is_reserved("float5") && !is_reserved("dot"));
        assert!(is_identifier("_Z3fooi") && !is_identifier("") && !is_identifier("1a") && !is_identifier("a.b"));
    }
}
