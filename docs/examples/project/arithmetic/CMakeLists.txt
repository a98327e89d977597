add_kernel_library(arithmetic share.cl INCLUDE_DIRECTORIES ../include)
