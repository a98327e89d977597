//! Why source could not be compiled. Under `run`, this is the reason for which its kernels run unchecked.

use std::io;
use std::path::{Path, PathBuf};

use crate::monitor::Error;
use crate::system::compilers::CompilerError;

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error(
        "checking OpenCL C source needs clang and llvm-spirv of one LLVM release, 14 or later, on PATH, \
         such as clang-19 and llvm-spirv-19"
    )]
    NoClang,
    #[error("`{} --version` names no LLVM version", translator.display())]
    UnknownRelease { translator: PathBuf },
    #[error(transparent)]
    Compiler(#[from] CompilerError),
    #[error("clang's output is not LLVM assembly")]
    NotAssembly,
    #[error("{} gives no SPIR-V: {cause}", translator.display())]
    NotSpirv { translator: PathBuf, cause: crate::error::Error },
    #[error(transparent)]
    Module(#[from] crate::error::Error),
    #[error("{device} takes no SPIR-V; leave out `--emit spirv`")]
    DeviceWithoutSpirv { device: String },
    #[error("cannot ask the driver for its macros: {0}")]
    Probe(Error),
    #[error("it was built in a callback, where the driver cannot be asked for its macros")]
    ProbeInCallback,
    #[error("{0}; its program has variables that the kernels share, so none can be checked alone")]
    RefusedWithState(String),
    #[error("there is nothing to link")]
    NothingToLink,
    #[error("the embedded header `{}` has an absolute name or one with `..`", .0.display())]
    HeaderOutsideFolder(PathBuf),
    #[error("two different embedded headers are called `{}`", .0.display())]
    AmbiguousHeader(PathBuf),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}

impl CompileError {
    /// Gives a function for `map_err` that adds the path to an error.
    pub fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

pub(super) type Result<T> = std::result::Result<T, CompileError>;

impl From<CompileError> for Error {
    fn from(error: CompileError) -> Self {
        Error::Driver(error.into())
    }
}
