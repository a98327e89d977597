//! Picks kernels by `--kernel`.

use globset::{GlobBuilder, GlobSet};

use super::Options;
use crate::analysis::Analysis;
use crate::error::{Error, Result};
use crate::text::{demangled, short_kernel_name};

/// Matches a symbol, or for C++ its demangled form with or without the parameters.
pub(super) fn matches_symbol(globs: &GlobSet, symbol: &str) -> bool {
    if globs.is_empty() {
        return false;
    }
    let full = demangled(symbol);
    [symbol, &full, &crate::text::bare_name(symbol)].iter().any(|name| globs.is_match(name))
}

pub(super) fn glob(pattern: &str) -> Result<globset::Glob> {
    let built = GlobBuilder::new(pattern).backslash_escape(true).empty_alternates(true).build();
    built.map_err(|error| Error::Options(format!("`{pattern}` is not a glob: {}", error.kind())))
}

impl Options {
    /// Says of a kernel's name whether `kernels` selects it.
    pub(crate) fn kernel_filter(&self) -> Result<impl Fn(&str) -> bool + use<>> {
        let globs = self.kernels.iter().map(|pattern| glob(pattern)).collect::<Result<Vec<_>>>()?;
        let globs = GlobSet::new(globs).map_err(|error| Error::Options(error.to_string()))?;
        // A report's short name for a kernel selects it too.
        Ok(move |name: &str| {
            globs.is_empty() || matches_symbol(&globs, name) || globs.is_match(short_kernel_name(&demangled(name)))
        })
    }
}

/// For each function, whether a selected kernel reaches it. A host hands over modules without one; a user errs.
pub fn selected_functions(analysis: &Analysis<'_>, options: &Options, hosted: bool) -> Result<Vec<bool>> {
    let module = analysis.module;
    if options.kernels.is_empty() && !hosted {
        return Ok(vec![true; module.functions().len()]);
    }
    let selects = options.kernel_filter()?;
    let kernels = module.entry_points().iter().filter(|entry| selects(&entry.name));
    let kernels: Vec<_> = kernels.filter_map(|entry| Some(module.function(entry.function)?.index)).collect();
    if kernels.is_empty() && !hosted {
        let names: Vec<_> = module.entry_points().iter().take(8).map(|entry| demangled(&entry.name)).collect();
        let more = if module.entry_points().len() > names.len() { ", ..." } else { "" };
        let has = if names.is_empty() { "no kernels".into() } else { format!("{}{more}", names.join(", ")) };
        return Err(Error::Options(format!(
            "no kernel matches `{}`; the module has {has}",
            options.kernels.join("`, `")
        )));
    }
    Ok(analysis.calls.with_callees(kernels))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapped_kernel_is_selected_by_its_full_and_its_short_name() {
        let selects = |pattern: &str| {
            let options = Options { kernels: vec![pattern.to_owned()], ..Options::default() };
            options.kernel_filter().unwrap()("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIN3app4FillEEE")
        };
        assert!(selects("sycl::_V1::detail::*") && selects("app::Fill") && !selects("app::Scale"));
    }
}
