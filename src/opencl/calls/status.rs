//! A failed OpenCL call, with its status by name.

use opencl_sys::cl_int;

use crate::monitor::Error;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{call} failed with {}", name(*status))]
pub struct CallError {
    pub call: &'static str,
    pub status: cl_int,
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        Error::Driver(error.into())
    }
}

fn name(status: cl_int) -> String {
    macro_rules! names {
        ($($name:ident)*) => {
            match status {
                $(opencl_sys::$name => stringify!($name).to_owned(),)*
                _ => format!("status {status}"),
            }
        };
    }
    names! {
        CL_BUILD_PROGRAM_FAILURE CL_COMPILE_PROGRAM_FAILURE CL_COMPILER_NOT_AVAILABLE
        CL_DEVICE_NOT_AVAILABLE CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST CL_INVALID_ARG_INDEX
        CL_INVALID_ARG_SIZE CL_INVALID_ARG_VALUE CL_INVALID_BINARY CL_INVALID_BUFFER_SIZE
        CL_INVALID_BUILD_OPTIONS CL_INVALID_DEVICE CL_INVALID_GLOBAL_WORK_SIZE
        CL_INVALID_KERNEL_ARGS CL_INVALID_KERNEL_NAME CL_INVALID_MEM_OBJECT CL_INVALID_OPERATION
        CL_INVALID_PROGRAM_EXECUTABLE CL_INVALID_VALUE CL_INVALID_WORK_GROUP_SIZE
        CL_INVALID_WORK_ITEM_SIZE CL_LINK_PROGRAM_FAILURE CL_MEM_OBJECT_ALLOCATION_FAILURE
        CL_OUT_OF_HOST_MEMORY CL_OUT_OF_RESOURCES
    }
}
