//! Why a kernel could not be run.

use std::io;
use std::path::{Path, PathBuf};

use super::cl::CallError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot load libOpenCL.so.1; install an OpenCL runtime and its loader, \
         or add the folder that has them to LD_LIBRARY_PATH"
    )]
    NoLoader,
    #[error("libOpenCL.so.1 lacks {0}; install a loader for OpenCL 2.1 or later")]
    OldLoader(&'static str),
    #[error("found no OpenCL device; install a runtime, or point OCL_ICD_VENDORS at its `vendors` folder")]
    NoDevice,
    #[error("found no device for Vulkan 1.3; install libvulkan.so.1 and a driver, or point VK_DRIVER_FILES at one")]
    NoVulkan,
    #[error("Vulkan: {0}")]
    Vulkan(#[from] ash::vk::Result),
    /// The launch does not suit the module or the device. The text says how.
    #[error("{0}")]
    Unsuitable(String),
    #[error("{device} cannot build the checked module: {cause}: {log}")]
    Build { device: String, cause: CallError, log: String },
    #[error("`uninit` can follow {} MB of partly written memory at a time; use less, or fill it when it is made", limit >> 20)]
    ArenaFull { limit: u64 },
    #[error("{} is mounted noexec, so no program can load the layer from it; {advice}", folder.display())]
    NoExec { folder: PathBuf, advice: &'static str },
    #[error("it was launched from a callback, where its checks cannot be built")]
    InCallback,
    #[error("spirv-san failed on its module; please report that")]
    Panicked,
    #[error("cannot start or follow a process: {0}")]
    Process(io::Error),
    #[error("cannot catch the device's output: {0}")]
    Output(io::Error),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Module(#[from] crate::error::Error),
}

impl Error {
    /// For `map_err`.
    pub fn file(path: &Path) -> impl Fn(io::Error) -> Error {
        move |cause| Error::File { path: path.to_owned(), cause }
    }
}
