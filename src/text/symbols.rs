//! Demangles the names of C++ functions and SYCL kernels.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, Symbol};

/// The C++ name behind a mangled one; any other name as it is.
pub(crate) fn demangled(name: &str) -> Cow<'_, str> {
    demangled_with(name, DemangleOptions::new())
}

/// As `demangled`, without the parameters and the return type.
pub(crate) fn bare_name(name: &str) -> Cow<'_, str> {
    demangled_with(name, DemangleOptions::new().no_params().no_return_type())
}

fn demangled_with(name: &str, options: DemangleOptions) -> Cow<'_, str> {
    if !name.starts_with("_Z") {
        return name.into();
    }
    let Ok(symbol) = Symbol::new(name) else { return name.into() };
    let mut text = LimitedString(String::new());
    match symbol.structured_demangle(&mut text, &options) {
        // SYCL names a kernel with the symbol for the name of its type.
        Ok(()) => text.0.trim_start_matches("typeinfo name for ").to_owned().into(),
        Err(_) => name.into(),
    }
}

/// A string that refuses to grow large: with substitutions, a short mangled name can stand for an exponentially long one.
struct LimitedString(String);

impl std::fmt::Write for LimitedString {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        const LONGEST: usize = 16 * 1024;
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(std::fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn only_cpp_names_are_demangled() {
        assert_eq!(demangled("_ZN2ns5scaleEif"), "ns::scale(int, float)");
        assert_eq!(demangled("_ZTSN2ns5ScaleE"), "ns::Scale");
        assert_eq!(demangled("i"), "i");
        assert_eq!(demangled("_Z!"), "_Z!");
    }
}
