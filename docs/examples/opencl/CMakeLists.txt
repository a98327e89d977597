cmake_minimum_required(VERSION 3.20)
project(scale C)

set(SPIRV_SAN_DRIVER pocl CACHE STRING "The driver that will build the kernels")
find_package(OpenCL REQUIRED)
include(SpirvSan.cmake)

add_executable(host host.c)
target_link_libraries(host OpenCL::OpenCL)
embed_checked_kernel(host scale.cl)
