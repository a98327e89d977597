//! Sorts a program's build options into those for clang and those for the driver.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// Options that clang and the driver both need.
const SHARED: [&str; 9] = [
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-single-precision-constant",
    "-cl-uniform-work-group-size",
    "-cl-unsafe-math-optimizations",
];
/// The endings of the options that only the driver needs. Without the last, Intel's GPUs cut offsets to 32 bits.
const FOR_DRIVER: [&str; 3] = ["-cl-no-subgroup-ifp", "-cl-opt-disable", "-greater-than-4GB-buffer-required"];
/// Clang's options that take a value, joined to them or as the next word.
const WITH_VALUE: [&str; 4] = ["-D", "-U", "-I", "-include"];

/// The options of `clBuildProgram`, sorted by who needs them.
#[derive(Debug, Default, PartialEq)]
pub struct BuildOptions {
    /// Macros and paths may be in any encoding.
    pub clang: Vec<OsString>,
    pub driver: Vec<String>,
    /// All others, such as a vendor's own, each with its values. They mean nothing for SPIR-V.
    pub others: Vec<String>,
}

impl BuildOptions {
    pub fn parse(text: &OsStr) -> Self {
        let mut words = split(text).into_iter();
        let mut options = Self::default();
        while let Some(given) = words.next() {
            let word = given.to_string_lossy().into_owned();
            if WITH_VALUE.contains(&word.as_str()) {
                if let Some(value) = words.next() {
                    options.clang.extend([given, value]);
                }
            } else if WITH_VALUE.iter().any(|flag| word.starts_with(flag)) {
                options.clang.push(given);
            } else if SHARED.contains(&word.as_str()) || word.starts_with("-cl-std=") {
                // clang-19 knows no later OpenCL C than 3.0, which 3.1 only extends.
                options.clang.push(word.replace("=CL3.1", "=CL3.0").into());
                options.driver.push(word);
            } else if FOR_DRIVER.iter().any(|end| word.ends_with(end)) {
                options.driver.push(word);
            } else if let Some(option) = options.others.last_mut().filter(|_| !word.starts_with('-')) {
                *option += &format!(" {word}");
            } else {
                options.others.push(word);
            }
        }
        // In OpenCL C 1.x all work-groups have one size. A driver cannot tell that from the SPIR-V that we make.
        if options.standard().starts_with("CL1.") {
            options.driver.push("-cl-uniform-work-group-size".into());
        }
        options
    }

    /// The values of one of clang's options, whether they stand apart from it or not.
    pub fn values_of(&self, option: &str) -> impl Iterator<Item = &OsStr> {
        let mut values = Vec::new();
        let mut words = self.clang.iter();
        while let Some(word) = words.next() {
            match word.as_bytes().strip_prefix(option.as_bytes()) {
                Some([]) => {
                    if let Some(value) = words.next() {
                        values.push(value.as_os_str());
                    }
                }
                Some(joined) => values.push(OsStr::from_bytes(joined)),
                None => {}
            }
        }
        values.into_iter()
    }

    /// The names of the macros that the options define or undefine.
    pub fn macro_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for value in self.values_of("-D").chain(self.values_of("-U")) {
            names.extend(value.to_string_lossy().split(['=', '(']).next().map(str::to_owned));
        }
        names
    }

    pub fn given_standard(&self) -> Option<&str> {
        self.driver.iter().rev().find_map(|word| word.strip_prefix("-cl-std="))
    }

    pub fn standard(&self) -> &str {
        self.given_standard().unwrap_or("CL1.2")
    }
}

/// Splits options into words as drivers do. Unlike in a shell, `-DC='\n'` keeps its quotes and its backslash.
fn split(text: &OsStr) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    let mut is_quoted = false;
    let mut bytes = text.as_bytes().iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.push(bytes.next_if(|next| matches!(next, b'"' | b' ')).unwrap_or(byte)),
            b'"' => is_quoted = !is_quoted,
            _ if byte.is_ascii_whitespace() && !is_quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(byte),
        }
    }
    words.push(word);
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}

/// Quotes a word so that `split` gives it back whole.
pub fn quoted(word: &OsStr) -> OsString {
    let mut text = vec![b'"'];
    for &byte in word.as_bytes() {
        if byte == b'"' {
            text.push(b'\\');
        }
        text.push(byte);
    }
    text.push(b'"');
    OsString::from_vec(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn options_go_to_whoever_needs_them() {
        let options = BuildOptions::parse(
            r#"-D N=4 -DM -I "a b" -Werror -cl-std=CL2.0 -cl-opt-disable -cl-nv-arch sm_80 -I"#.as_ref(),
        );
        assert_eq!(options.clang, ["-D", "N=4", "-DM", "-I", "a b", "-cl-std=CL2.0"]);
        assert_eq!(options.driver, ["-cl-std=CL2.0", "-cl-opt-disable"]);
        assert_eq!(options.others, ["-Werror", "-cl-nv-arch sm_80"]);
        assert_eq!(options.macro_names(), ["N", "M"]);
        let large = "-cl-intel-greater-than-4GB-buffer-required";
        assert_eq!(BuildOptions::parse(large.as_ref()).driver, [large, "-cl-uniform-work-group-size"]);
    }

    #[test]
    fn only_double_quotes_group() {
        let words = split(r#"-DC='\n' -DS=\"s\"  -DN="1 + 2" #x a\ b"#.as_ref());
        assert_eq!(words, [r"-DC='\n'", r#"-DS="s""#, "-DN=1 + 2", "#x", "a b"]);
        assert_eq!(split(&quoted(r#"it's "here""#.as_ref())), [r#"it's "here""#]);
    }
}
