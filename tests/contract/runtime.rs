//! The device runtime: its headers and modules are what their sources give.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn the_embedded_runtime_is_not_stale() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let fresh = tempfile::tempdir().unwrap();
    let built = Command::new(root.join("tools/build-runtime")).arg(fresh.path()).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    for name in ["layout.h", "layout.glsl", "runtime32.spv", "runtime64.spv", "shader.spv"] {
        let embedded = fs::read(root.join("runtime-cl/compiled").join(name)).unwrap();
        assert!(embedded == fs::read(fresh.path().join(name)).unwrap(), "{name} is stale: run tools/build-runtime");
    }
}
