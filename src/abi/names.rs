//! The names that a rewrite gives to functions. Drivers merge functions of one name, so each must be unique.

/// It starts the name of each function and variable of the device runtime.
pub const RUNTIME_PREFIX: &str = "__spirv_san.";

/// It takes the place of `RUNTIME_PREFIX` when a module that has checks gets more.
pub const EARLIER_RUNTIME_PREFIX: &str = "__spirv_san_earlier.";

/// It starts a module that is printed as OpenCL C.
pub const PRINTED_MARK: &str = "// Printed by spirv-san.";

/// It leaves room for a prefix below SPIR-V's limit on strings.
pub const LONGEST_NAME: usize = 65_000;

const RENAMED_PREFIX: &str = "checked.";

/// A name for one of the program's functions that `number` sets apart from others.
pub fn renamed(name: &str, number: u32) -> String {
    format!("{RENAMED_PREFIX}{number}.{name}")
}

/// The name that a function had before it was `renamed`.
pub fn before_renaming(mut name: &str) -> &str {
    while let Some((number, rest)) = name.strip_prefix(RENAMED_PREFIX).and_then(|rest| rest.split_once('.'))
        && number.parse::<u32>().is_ok()
    {
        name = rest;
    }
    name
}
