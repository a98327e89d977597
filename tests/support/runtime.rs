//! The two OpenCL runtimes that tests run kernels on.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::tools_folder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// Builds kernels several times faster than PoCL, so it takes the broad tests.
    Intel,
    Pocl,
}

impl Runtime {
    pub const ALL: [Self; 2] = [Self::Intel, Self::Pocl];

    /// The OpenCL loader installed beside this runtime.
    pub fn loader(self) -> PathBuf {
        self.prefix().join("lib/libOpenCL.so.1")
    }

    /// Makes this runtime the only one that `command` sees.
    pub fn select(self, command: &mut Command) -> &mut Command {
        command.env("OCL_ICD_VENDORS", self.prefix().join("etc/OpenCL/vendors"));
        command.env("LD_LIBRARY_PATH", self.prefix().join("lib"));
        command.env("POCL_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pocl-cache"));
        command.env_remove("OCL_ICD_FILENAMES").env_remove("OPENCL_LAYERS")
    }

    fn prefix(self) -> PathBuf {
        let prefix = tools_folder().join(self.to_string());
        assert!(prefix.exists(), "{} is missing: run tools/setup", prefix.display());
        prefix
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Intel => "intel",
            Self::Pocl => "pocl",
        })
    }
}
