//! The OpenCL runtimes that tests run kernels on.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::tools_folder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runtime {
    /// Builds kernels several times faster than PoCL, so it takes the broad tests.
    Intel,
    Pocl,
    /// Release 3.1, which takes no SPIR-V.
    DebianPocl,
    /// It starts only under `tools/with-driver`, so its tests are ignored until `tools/check-mesa` asks for them.
    Rusticl,
}

impl Runtime {
    /// Those that `tools/setup` installs and that take SPIR-V.
    pub const ALL: [Self; 2] = [Self::Intel, Self::Pocl];

    /// The OpenCL loader installed beside this runtime.
    pub fn loader(self) -> PathBuf {
        let folder = if self == Self::Rusticl { "usr/lib/x86_64-linux-gnu" } else { "lib" };
        self.prefix().join(folder).join("libOpenCL.so.1")
    }

    /// Its name for `--driver`.
    pub fn driver(self) -> &'static str {
        match self {
            Self::Intel => "intel-cpu",
            Self::Pocl | Self::DebianPocl => "pocl",
            Self::Rusticl => "rusticl",
        }
    }

    /// Makes this runtime the only one that `command` sees.
    pub fn select(self, command: &mut Command) -> &mut Command {
        let vendors = self.prefix().join("etc/OpenCL/vendors");
        command.env("OCL_ICD_VENDORS", if self == Self::Rusticl { vendors.join("rusticl.icd") } else { vendors });
        command.env("LD_LIBRARY_PATH", self.prefix().join("lib"));
        command.env("POCL_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pocl-cache"));
        command.env_remove("OCL_ICD_FILENAMES").env_remove("OPENCL_LAYERS")
    }

    fn prefix(self) -> PathBuf {
        let (folder, installer) = match self {
            Self::Intel | Self::Pocl | Self::DebianPocl => (self.to_string(), "tools/setup"),
            Self::Rusticl => ("sid".into(), "tools/check-mesa"),
        };
        let prefix = tools_folder().join(folder);
        assert!(prefix.exists(), "{} is missing: run {installer}", prefix.display());
        prefix
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Intel => "intel",
            Self::Pocl => "pocl",
            Self::DebianPocl => "pocl-debian",
            Self::Rusticl => "rusticl",
        })
    }
}
