cmake_minimum_required(VERSION 3.20)
project(weighted_scale C)

set(SPIRV_SAN_DRIVER pocl CACHE STRING "The driver that will build the kernels")
find_package(OpenCL REQUIRED)
include(../opencl/SpirvSan.cmake)
add_subdirectory(arithmetic)

add_executable(host ../opencl/host.c)
target_link_libraries(host OpenCL::OpenCL)
embed_checked_kernel(host kernels/scale.cl kernels/weights.cl
    INCLUDE_DIRECTORIES include
    DEFINITIONS LEVELS=4
    LIBRARIES arithmetic
    OPTIONS --on-error print)

enable_testing()
add_checked_test(NAME large-factor COMMAND host 1000000000)
