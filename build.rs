//! Builds this same package once more as a shared library, for the executable to carry:
//! `cargo install` installs executables only, and `run` needs the loader layer as a file.
//!
//! Debug builds of a checkout skip that, and load the library that cargo leaves beside them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const NESTED: &str = "SPIRV_SAN_BUILDING_LAYER";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(embedded_layer, hosted)");
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    // `hosted` stands for `run`, `launch` and all else that needs a device.
    if env::var_os("CARGO_FEATURE_CLI").is_none() || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    println!("cargo::rustc-cfg=hosted");

    let profile = variable("PROFILE");
    let is_packaged = Path::new("Cargo.toml.orig").exists();
    if (profile == "debug" && !is_packaged) || env::var_os(NESTED).is_some() {
        return;
    }
    for input in ["src", "runtime-cl", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }

    let (target, folder) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")).join("layer"));
    let status = Command::new(variable("CARGO"))
        .args(["rustc", "--lib", "--locked", "--crate-type", "cdylib", "--target", &target])
        .args((profile == "release").then_some("--release"))
        .env(NESTED, "1")
        // The outer cargo holds the locks on its own folders.
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cannot start cargo");
    assert!(status.success(), "cannot build the loader layer");

    let library = folder.join(target).join(profile).join("libspirv_san.so");
    println!("cargo::rustc-env=SPIRV_SAN_LAYER={}", library.display());
    println!("cargo::rustc-cfg=embedded_layer");
}
