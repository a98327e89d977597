"""Build a SPIR-V module on the first OpenCL device. A process of its own, since a driver may crash."""

import sys
from ctypes import (
    CDLL,
    byref,
    c_int,
    c_size_t,
    c_uint64,
    c_void_p,
    create_string_buffer,
)
from pathlib import Path

DEVICE_TYPE_ALL, PROGRAM_BUILD_LOG = 0xFFFFFFFF, 0x1183


def main() -> None:
    code = Path(sys.argv[1]).read_bytes()
    opencl = CDLL("libOpenCL.so.1")
    opencl.clCreateContext.restype = opencl.clCreateProgramWithIL.restype = c_void_p
    platform, device, error = c_void_p(), c_void_p(), c_int()
    if opencl.clGetPlatformIDs(1, byref(platform), None):
        sys.exit("no OpenCL platform")
    if opencl.clGetDeviceIDs(platform, c_uint64(DEVICE_TYPE_ALL), 1, byref(device), None):
        sys.exit("no OpenCL device")
    context = c_void_p(opencl.clCreateContext(None, 1, byref(device), None, None, byref(error)))
    program = c_void_p(opencl.clCreateProgramWithIL(context, code, c_size_t(len(code)), byref(error)))
    if error.value:
        sys.exit(f"clCreateProgramWithIL gave {error.value}")
    if opencl.clBuildProgram(program, 1, byref(device), b"", None, None):
        log = create_string_buffer(1 << 24)
        opencl.clGetProgramBuildInfo(program, device, PROGRAM_BUILD_LOG, c_size_t(len(log)), log, None)
        lines = log.value.decode(errors="replace").splitlines()
        sys.exit("\n".join([line for line in lines if not line.startswith("remark")][-3:]))


if __name__ == "__main__":
    main()
