//! Turns a rewrite's output into OpenCL C, with the site table in comments at its end.

use std::collections::BTreeMap;

use super::Rewritten;
use crate::abi::SiteTable;
use crate::error::{Error, Result};
use crate::ir::Module;
use crate::options::Options;
use crate::passes::opencl_c::{LeftOut, print_printable};
use crate::target::Quirks;
use crate::text::printable;

/// `input` is the module that `output` was rewritten from.
///
/// A kernel that cannot be printed is an error, unless the options select only others.
pub fn as_opencl_c(input: &[u8], mut output: Rewritten, options: &Options) -> Result<Rewritten> {
    let module = Module::parse(&output.bytes)?;
    if module.entry_points().is_empty() {
        return Err(Error::Unsupported("the module has no kernel to print as OpenCL C; link it first".into()));
    }
    let quirks = Quirks::of(options.driver);
    let (printed, mut left_out) = print_printable(&module, quirks, &BTreeMap::new())?;
    if !left_out.is_empty() {
        name_places_in_input(&mut left_out, input, quirks)?;
    }
    let selects = options.kernel_filter()?;
    for LeftOut { kernel, cause } in left_out {
        if selects(&kernel) {
            return Err(cause);
        }
        output.warnings.push(format!("kernel `{}` is left out: {cause}", printable(&kernel)));
    }
    let comments = output.sites.as_ref().map(SiteTable::to_comments).unwrap_or_default();
    output.bytes = (printed.source + &comments).into_bytes();
    output.language = Some(printed.language);
    Ok(output)
}

/// The user has only the input, so an instruction that came from there is named by its offset there.
fn name_places_in_input(left_out: &mut [LeftOut], input: &[u8], quirks: Quirks) -> Result<()> {
    let (_, in_input) = print_printable(&Module::parse(input)?, quirks, &BTreeMap::new())?;
    let mut causes: BTreeMap<_, _> = in_input.into_iter().map(|it| (it.kernel, it.cause)).collect();
    for LeftOut { kernel, cause } in left_out {
        if let Some(original) = causes.remove(kernel)
            && reason(&original) == reason(cause)
        {
            *cause = original;
        }
    }
    Ok(())
}

fn reason(error: &Error) -> Option<&str> {
    match error {
        Error::Unprintable { reason, .. } => Some(reason),
        _ => None,
    }
}
