cmake_minimum_required(VERSION 3.20)
project(scale C)

find_package(OpenCL REQUIRED)
include(SpirvSan.cmake)

add_executable(host host.c)
target_link_libraries(host OpenCL::OpenCL)
embed_checked_kernel(host scale.cl OPTIONS --abort emulate)
