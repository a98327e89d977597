//! Builds a module as OpenCL C, for a driver that takes no SPIR-V.

use std::collections::BTreeMap;

use super::refusal::built;
use crate::ir::Module;
use crate::monitor::Error;
use crate::opencl::calls::{Context, Device, Program};
use crate::passes::opencl_c::{Printed, print};
use crate::system::panics;

/// How the options start that steer a driver's code, such as `-cl-mad-enable` and `-cl-nv-maxrregcount=32`.
const FOR_CODE: [&str; 5] = ["-cl-", "-nv-", "-qcom-", "-ze-", "-O"];

/// Of those, the options that say how to read the program's own source. They would misread ours: its constants have
/// their types already, and it accesses memory through any type.
const FOR_PROGRAMS_SOURCE: [&str; 6] =
    ["-cl-std=", "-cl-nv-cstd", "-cl-single-precision-constant", "-cl-strict-aliasing", "-cl-ext=", UNIFORM_GROUPS];

const UNIFORM_GROUPS: &str = "-cl-uniform-work-group-size";

/// `options` are those of the program's build, and `constants` its values for specialisation constants.
pub fn build_printed(
    context: &Context,
    device: Device,
    module: &[u8],
    options: &str,
    constants: &BTreeMap<u32, Vec<u8>>,
) -> Result<Program, Error> {
    let module = Module::parse(module)?;
    let quirks = device.quirks();
    let printed = panics::contain(|| print(&module, quirks, constants)).map_err(|_| Error::Panicked)?;
    let Printed { source, language, has_device_scope } = printed?;

    let mut passed_on = options_for_own_source(options);
    let mut standards = if !device.has_non_uniform_groups() {
        standards(language, false)
    } else if options.split_whitespace().any(|option| option == UNIFORM_GROUPS) {
        passed_on += &format!(" {UNIFORM_GROUPS}");
        standards(language, false)
    } else {
        standards(language, true)
    };
    // The caches of a CPU are coherent, so any version will do there.
    if has_device_scope && !device.is_cpu() && standards == ["CL1.2"] {
        standards = vec!["CL2.0", "CL3.0", "CL1.2"];
    }
    let build = |standard: &str| {
        let options = format!("{passed_on} -cl-std={standard}");
        built(context.program_of_source(&source)?, device, &options, "the checked module as OpenCL C")
    };
    build(standards[0]).or_else(|first| standards[1..].iter().find_map(|other| build(other).ok()).ok_or(first))
}

/// The values of `-cl-std=` to try, in their order. A device's claims do not tell which will work: NVIDIA's takes 2.0
/// without announcing it, and PoCL has what we use of 2.0 only under the name 3.0.
fn standards(needed: &'static str, has_uneven_groups: bool) -> Vec<&'static str> {
    match needed {
        "CL2.0" => vec!["CL2.0", "CL3.0"],
        "CL3.0" => vec!["CL3.0", "CL2.0"],
        // In OpenCL C 1.x all work-groups have one size.
        _ if has_uneven_groups => vec!["CL2.0", "CL3.0", needed],
        _ => vec![needed],
    }
}

/// Those of a program's options that hold for source that we write, too. Its macros, include paths and `-Werror` do not.
pub fn options_for_own_source(options: &str) -> String {
    let mut passed_on = vec!["-w"];
    let mut is_passed_on = false;
    for word in options.split_whitespace() {
        // Any other word is a value of the option before it.
        if word.starts_with('-') {
            let starts_with_any = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
            is_passed_on = starts_with_any(&FOR_CODE) && !starts_with_any(&FOR_PROGRAMS_SOURCE);
        }
        if is_passed_on {
            passed_on.push(word);
        }
    }
    passed_on.join(" ")
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn only_the_options_for_code_are_passed_on() {
        let given = "-D N=4 -cl-mad-enable -I a -Werror -cl-std=CL2.0 -cl-nv-arch sm_80 -cl-single-precision-constant";
        assert_eq!(options_for_own_source(given), "-w -cl-mad-enable -cl-nv-arch sm_80");
    }
}
