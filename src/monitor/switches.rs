//! The switches in `SPIRV_SAN_VARIANTS`, which show and steer the choice of builds.

use std::io::Write;
use std::sync::LazyLock;

static SWITCHES: LazyLock<String> = LazyLock::new(|| std::env::var("SPIRV_SAN_VARIANTS").unwrap_or_default());

fn is_on(switch: &str) -> bool {
    SWITCHES.split(',').any(|given| given == switch)
}

/// Whether thorough builds are free, so that small launches test them too.
pub fn is_eager() -> bool {
    is_on("eager")
}

/// Tells of an analysis or a build, if the user has asked for that.
pub fn log(line: impl FnOnce() -> String) {
    if is_on("log") {
        let _ = writeln!(std::io::stderr(), "spirv-san: {}", line());
    }
}
