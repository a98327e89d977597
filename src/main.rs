//! The `spirv-san` program.

fn main() -> std::process::ExitCode {
    spirv_san::cli::main()
}
