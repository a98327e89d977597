//! Builds this same package once more as a shared library, for the executable to carry:
//! `cargo install` installs executables only, and `run` needs the loader layer as a file.
//!
//! Each build leaves out what only the other needs: the nested one the command line, and the outer one the layer's hooks.
//! Debug builds of a checkout compile everything once, and load the library that cargo leaves beside them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// All that the layer is built from.
const INPUTS: [&str; 4] = ["src", "runtime-cl", "Cargo.toml", "Cargo.lock"];

fn main() {
    println!("cargo::rustc-check-cfg=cfg(embedded_layer, hosted)");
    println!("cargo::rerun-if-changed=build.rs");
    if !has_feature("LAYER") || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    // `hosted` stands for `run`, `launch` and all else that needs a device.
    println!("cargo::rustc-cfg=hosted");

    // The cache's keys have this, since the release number does not tell builds apart.
    let mut build = DefaultHasher::new();
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
        hash_files(input.as_ref(), &mut build);
    }
    println!("cargo::rustc-env=SPIRV_SAN_BUILD={:016x}", build.finish());

    let is_packaged = Path::new("Cargo.toml.orig").exists();
    if has_feature("CLI") && (variable("PROFILE") == "release" || is_packaged) {
        println!("cargo::rustc-env=SPIRV_SAN_LAYER={}", build_layer().display());
        println!("cargo::rustc-cfg=embedded_layer");
    }
}

/// Hashes the name and contents of a file, or of each file below a folder.
fn hash_files(path: &Path, hasher: &mut impl Hasher) {
    let Ok(entries) = fs::read_dir(path) else { return (path, fs::read(path).ok()).hash(hasher) };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    for path in paths {
        hash_files(&path, hasher);
    }
}

/// Gives the path of the shared library.
fn build_layer() -> PathBuf {
    let target = variable("TARGET");
    let profile = variable("PROFILE");
    let folder = PathBuf::from(variable("OUT_DIR")).join("layer");

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", "--lib", "--locked", "--crate-type", "cdylib", "--target", &target]);
    cargo.args(["--no-default-features", "--features", "layer"]);
    if profile == "release" {
        // Optimising for size would save a quarter of this build, but doubles what the layer adds to a launch.
        cargo.arg("--release");
    }
    // The outer cargo holds the locks on its own folders.
    cargo.env("CARGO_TARGET_DIR", &folder).env("CARGO_BUILD_BUILD_DIR", &folder);
    // The nested run of this script would inherit the feature, and start yet another build.
    cargo.env_remove("CARGO_FEATURE_CLI");
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    assert!(cargo.status().expect("cannot start cargo").success(), "cannot build the loader layer");
    folder.join(target).join(profile).join("libspirv_san.so")
}

fn has_feature(name: &str) -> bool {
    env::var_os(format!("CARGO_FEATURE_{name}")).is_some()
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
