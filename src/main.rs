//! The `spirv-san` program.

// The library leaves this file out, so that the layer allocates as its program does.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[path = "system/allocator.rs"]
mod allocator;

fn main() -> std::process::ExitCode {
    spirv_san::cli::main()
}
