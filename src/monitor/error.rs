//! Why a kernel could not be run.

use std::io;
use std::path::{Path, PathBuf};

use crate::system::compilers::CompilerError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The launch does not suit the module or the device. The text says how.
    #[error("{0}")]
    Unsuitable(String),
    #[error("{} is mounted noexec, so no program can load the layer from it; {advice}", folder.display())]
    NoExec { folder: PathBuf, advice: &'static str },
    #[error("it was launched from a callback, during which the driver did not build its checks")]
    InCallback,
    #[error("spirv-san failed on its module; please report that")]
    Panicked,
    #[error("cannot start or follow a process: {0}")]
    Process(io::Error),
    #[error("cannot catch the device's output: {0}")]
    Output(io::Error),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// A loader, a driver or its compiler is missing, or has refused. Each API has its own type for the cause.
    #[error(transparent)]
    Driver(Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Compiler(#[from] CompilerError),
    #[error(transparent)]
    Module(#[from] crate::error::Error),
}

impl Error {
    /// For `map_err`.
    pub fn file(path: &Path) -> impl Fn(io::Error) -> Error {
        move |cause| Error::File { path: path.to_owned(), cause }
    }
}
