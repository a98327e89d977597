//! Finds the OpenCL loader and fills the dispatch table from it.

use std::env;
use std::path::{Path, PathBuf};

use libloading::Library;
use opencl_sys::cl_icd::cl_icd_dispatch;

use super::{TABLE, use_table};
use crate::monitor::Error;

const LOADER: &str = "libOpenCL.so.1";

#[derive(Debug, thiserror::Error)]
pub enum LoaderError {
    #[error(
        "cannot load libOpenCL.so.1; install an OpenCL runtime and its loader, \
         or add the folder that has them to LD_LIBRARY_PATH"
    )]
    Missing,
    #[error("libOpenCL.so.1 lacks {0}; install a loader for OpenCL 2.1 or later")]
    TooOld(&'static str),
    #[error("found no OpenCL device; install a runtime, or point OCL_ICD_VENDORS at its `vendors` folder")]
    NoDevice,
}

impl From<LoaderError> for Error {
    fn from(error: LoaderError) -> Self {
        Error::Driver(error.into())
    }
}

pub fn load() -> Result<(), LoaderError> {
    if TABLE.get().is_none() {
        // SAFETY: loading the ICD loader runs only its own initialisers.
        let mut opened = candidates().filter_map(|path| unsafe { Library::new(&path) }.ok());
        let table = read_table(Box::leak(Box::new(opened.next().ok_or(LoaderError::Missing)?)))?;
        use_table(table);
    }
    Ok(())
}

/// The system's loader comes first. A conda prefix has its own, three folders above its vendors.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let in_prefix = |variable, path| Some(Path::new(&env::var_os(variable)?).join(path).join(LOADER));
    let in_prefixes = [in_prefix("OCL_ICD_VENDORS", "../../../lib"), in_prefix("CONDA_PREFIX", "lib")];
    [PathBuf::from(LOADER)].into_iter().chain(in_prefixes.into_iter().flatten())
}

fn read_table(library: &'static Library) -> Result<cl_icd_dispatch, LoaderError> {
    // SAFETY: every field is an optional function or an integer.
    let mut table: cl_icd_dispatch = unsafe { std::mem::zeroed() };
    macro_rules! read {
        ($($name:ident)*) => {$(
            // SAFETY: the field has the type of the function with its name.
            let symbol = unsafe { library.get(stringify!($name)) };
            table.$name = Some(*symbol.map_err(|_| LoaderError::TooOld(stringify!($name)))?);
        )*};
    }
    read! {
        clGetPlatformIDs clGetPlatformInfo clGetExtensionFunctionAddressForPlatform clGetDeviceIDs clGetDeviceInfo
        clCreateContext clRetainContext clReleaseContext clGetContextInfo
        clCreateCommandQueue clRetainCommandQueue clReleaseCommandQueue clFlush clFinish
        clCreateBuffer clRetainMemObject clReleaseMemObject clEnqueueReadBuffer clEnqueueFillBuffer
        clEnqueueWriteBuffer clEnqueueMapBuffer clEnqueueUnmapMemObject
        clCreateProgramWithSource clCreateProgramWithIL clCreateProgramWithBinary
        clRetainProgram clReleaseProgram clBuildProgram clGetProgramInfo clGetProgramBuildInfo
        clCreateKernel clRetainKernel clReleaseKernel clSetKernelArg clGetKernelWorkGroupInfo
        clEnqueueNDRangeKernel clGetCommandQueueInfo
        clRetainEvent clReleaseEvent clGetEventInfo clSetEventCallback
        clSVMAlloc clSVMFree clSetKernelArgSVMPointer clGetKernelSubGroupInfo
    }
    Ok(table)
}
