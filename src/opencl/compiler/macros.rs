//! Makes source see its driver's own macros, so that it takes the branches that it takes in the plain build.
//!
//! No driver lists its macros. So it is asked for each name that the source tests, and for each that looks like a
//! compiler's own, such as `__NV_CL_C_VERSION`.

use std::collections::BTreeMap;

use super::error::Result;
use super::flags::BuildOptions;
use super::probe::Probe;
use super::tokens::{TokenKind, tokens};

const CONDITIONS: [&[u8]; 6] = [b"if", b"ifdef", b"ifndef", b"elif", b"elifdef", b"elifndef"];

/// The names that the preprocessor gives a meaning itself.
const OF_PREPROCESSOR: [&str; 14] = [
    "defined",
    "_Pragma",
    "__BASE_FILE__",
    "__COUNTER__",
    "__DATE__",
    "__FILE__",
    "__FILE_NAME__",
    "__FUNCTION__",
    "__INCLUDE_LEVEL__",
    "__LINE__",
    "__TIME__",
    "__TIMESTAMP__",
    "__VA_ARGS__",
    "__VA_OPT__",
];

/// The common keywords that look like macros. To ask for them would only cost time.
const KEYWORDS: [&str; 6] = ["__asm__", "__attribute__", "__inline__", "__restrict__", "__typeof__", "__volatile__"];

#[derive(Default)]
pub struct DriverMacros(BTreeMap<String, Mention>);

struct Mention {
    /// Whether the name is in the condition of a directive.
    is_tested: bool,
    /// What the driver expands it to.
    value: Option<String>,
}

impl DriverMacros {
    /// Asks for the names that `text` mentions, and says whether that brought anything new.
    pub fn learn(&mut self, text: &[u8], options: &BuildOptions, probe: &Probe<'_>) -> Result<bool> {
        let mut mentioned = mentioned_names(text);
        for name in options.macro_names() {
            mentioned.remove(&name);
        }
        mentioned.retain(|name, is_tested| self.0.get(name).is_none_or(|known| *is_tested && !known.is_tested));
        if mentioned.is_empty() {
            return Ok(false);
        }
        let mut answers = probe.answers(&mentioned.keys().map(String::as_str).collect::<Vec<_>>())?;
        for (name, is_tested) in mentioned {
            let value = answers.remove(&name).flatten();
            self.0.insert(name, Mention { is_tested, value });
        }
        Ok(true)
    }

    /// The lines that go between clang's header and the source.
    pub fn definitions(&self) -> String {
        let mut lines = String::new();
        for (name, Mention { is_tested, value }) in &self.0 {
            // The library's macros, such as `CLK_LOCAL_MEM_FENCE`, must keep the values that they have in SPIR-V.
            let is_drivers = is_reserved(name);
            match value.as_deref() {
                Some(value) if is_constant(value) && is_drivers => {
                    lines += &format!("#undef {name}\n#define {name} {value}\n");
                }
                Some(value) if is_constant(value) => {
                    lines += &format!("#ifndef {name}\n#define {name} {value}\n#endif\n")
                }
                // The value names something that only the driver has, as PoCL's `_cl_max` for `max` does.
                Some(_) => lines += &format!("#ifndef {name}\n#define {name} {name}\n#endif\n"),
                // Clang declares an extension's built-ins only while its macro is there, so that stays unless it is tested.
                None if is_drivers && *is_tested => lines += &format!("#undef {name}\n"),
                None => {}
            }
        }
        lines
    }
}

/// The names that may be a driver's macros, each with whether it is tested.
fn mentioned_names(text: &[u8]) -> BTreeMap<String, bool> {
    let mut names = BTreeMap::new();
    for token in tokens(text) {
        let Some(name) = token.as_name() else { continue };
        if OF_PREPROCESSOR.contains(&name) || name.starts_with("__has_") || name.starts_with("__is_") {
            continue;
        }
        let is_tested = token.directive.is_some_and(|directive| CONDITIONS.contains(&directive));
        // Keywords and built-ins, such as `__global`, have small letters and no underscore at their end.
        let has_small_letters = name.contains(|letter: char| letter.is_ascii_lowercase());
        let is_value = !has_small_letters || (name.ends_with("__") && !KEYWORDS.contains(&name));
        if is_tested || (is_reserved(name) && is_value) {
            *names.entry(name.to_owned()).or_default() |= is_tested;
        }
    }
    names
}

/// Whether the name is of those by which compilers tell what they are and what they have.
fn is_reserved(name: &str) -> bool {
    ["_", "cl_", "CL_", "FP_FAST_"].iter().any(|start| name.starts_with(start))
}

fn is_constant(value: &str) -> bool {
    tokens(value.as_bytes()).iter().all(|token| token.kind != TokenKind::Name)
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn the_driver_is_asked_for_tested_names_and_reserved_values() {
        let source = b"#if defined(A) /* B */ && \\\n __has_builtin(c) > 0x1F // D\n\
            #error it's E\n\
            __kernel void k(__global int *F) { *F = __VERSION + __LINE__ + \"#if G\"[__clang_major__]; }\n\
            # ifndef cl_h";
        let names: Vec<_> = mentioned_names(source).into_iter().collect();
        let expected = [("A", true), ("__VERSION", false), ("__clang_major__", false), ("c", true), ("cl_h", true)];
        assert_eq!(names, expected.map(|(name, is_tested)| (name.to_owned(), is_tested)));
    }

    #[test]
    fn the_librarys_macros_keep_their_values() {
        let lines = |name: &str, is_tested, value: Option<&str>| {
            DriverMacros([(name.into(), Mention { is_tested, value: value.map(String::from) })].into()).definitions()
        };
        assert_eq!(lines("__V", false, Some("120")), "#undef __V\n#define __V 120\n");
        assert_eq!(lines("CLK_R", true, Some("1")), "#ifndef CLK_R\n#define CLK_R 1\n#endif\n");
        assert_eq!(lines("max", true, Some("_cl_max")), "#ifndef max\n#define max max\n#endif\n");
        assert_eq!(lines("__SPIR__", true, None), "#undef __SPIR__\n");
        assert_eq!(lines("M_PI", true, None), "");
    }
}
