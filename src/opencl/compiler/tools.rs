//! Finds clang and llvm-spirv of one LLVM release.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use super::error::{CompileError, Result};
use crate::system::cache;
use crate::system::compilers::output_of;

/// The release that is tested most comes first; `""` is a name without a version.
const SUFFIXES: [&str; 11] = ["-19", "-20", "-21", "-22", "-23", "-18", "-17", "-16", "", "-15", "-14"];
const CLANG_VARIABLE: &str = "SPIRV_SAN_CLANG";
const TRANSLATOR_VARIABLE: &str = "SPIRV_SAN_LLVM_SPIRV";

pub struct Tools {
    pub clang: PathBuf,
    /// llvm-spirv.
    pub translator: PathBuf,
    release: OnceLock<u32>,
}

impl Tools {
    pub fn find() -> Result<&'static Tools> {
        static FOUND: LazyLock<Option<Tools>> = LazyLock::new(Tools::search);
        FOUND.as_ref().ok_or(CompileError::NoClang)
    }

    fn search() -> Option<Tools> {
        // If the user has named one program with its release, the other should be of that release.
        let named = [CLANG_VARIABLE, TRANSLATOR_VARIABLE].map(|variable| env::var(variable).unwrap_or_default());
        let mut suffixes = SUFFIXES;
        suffixes.sort_by_cached_key(|suffix| {
            usize::from(suffix.is_empty() || !named.iter().any(|name| name.ends_with(suffix)))
        });
        suffixes.into_iter().find_map(Tools::with_suffix)
    }

    fn with_suffix(suffix: &str) -> Option<Tools> {
        let find = |variable, name: &str| {
            which::which(env::var_os(variable).unwrap_or_else(|| format!("{name}{suffix}").into())).ok()
        };
        Some(Tools {
            clang: find(CLANG_VARIABLE, "clang")?,
            translator: find(TRANSLATOR_VARIABLE, "llvm-spirv")?,
            release: OnceLock::new(),
        })
    }

    /// A text for cache keys, which changes when either program is replaced.
    pub fn stamp(&self) -> String {
        let stamp = |path: &Path| path.metadata().map(|file| (file.len(), file.modified().ok())).ok();
        format!("{:?}", [&self.clang, &self.translator].map(|path| (path, stamp(path))))
    }

    /// The translator's release of LLVM, such as 19.
    pub fn release(&self) -> Result<u32> {
        if let Some(&known) = self.release.get() {
            return Ok(known);
        }
        let release = self.find_release()?;
        Ok(*self.release.get_or_init(|| release))
    }

    fn find_release(&self) -> Result<u32> {
        let key = cache::key("release", &self.stamp());
        if let Some(known) = cache::load(&key) {
            return Ok(known);
        }
        let version_text = output_of(Command::new(&self.translator).arg("--version"), &[])?;
        let release = release_in(&String::from_utf8_lossy(&version_text));
        let release = release.ok_or_else(|| CompileError::UnknownRelease { translator: self.translator.clone() })?;
        cache::store(&key, &release);
        Ok(release)
    }
}

fn release_in(version_text: &str) -> Option<u32> {
    let (_, version) = version_text.split_once("LLVM version ")?;
    version.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_read_from_either_form() {
        assert_eq!(release_in("Debian LLVM version 14.0.6\n  Optimized build."), Some(14));
        assert_eq!(release_in("LLVM (http://llvm.org/):\n  LLVM version 19.1.7\n"), Some(19));
    }
}
