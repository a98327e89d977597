// The built-ins of cl_khr_work_group_uniform_arithmetic, which clang does not declare.

#define SPIRV_SAN_GROUP_OPERATION(name, type)                                                                          \
    type __attribute__((overloadable, convergent)) work_group_reduce_##name(type);                                     \
    type __attribute__((overloadable, convergent)) work_group_scan_inclusive_##name(type);                             \
    type __attribute__((overloadable, convergent)) work_group_scan_exclusive_##name(type);

#define SPIRV_SAN_INTEGER_OPERATIONS(type)                                                                             \
    SPIRV_SAN_GROUP_OPERATION(mul, type)                                                                               \
    SPIRV_SAN_GROUP_OPERATION(and, type)                                                                               \
    SPIRV_SAN_GROUP_OPERATION(or, type)                                                                                \
    SPIRV_SAN_GROUP_OPERATION(xor, type)

SPIRV_SAN_INTEGER_OPERATIONS(int)
SPIRV_SAN_INTEGER_OPERATIONS(uint)
SPIRV_SAN_INTEGER_OPERATIONS(long)
SPIRV_SAN_INTEGER_OPERATIONS(ulong)
SPIRV_SAN_GROUP_OPERATION(logical_and, int)
SPIRV_SAN_GROUP_OPERATION(logical_or, int)
SPIRV_SAN_GROUP_OPERATION(logical_xor, int)
SPIRV_SAN_GROUP_OPERATION(mul, float)
#ifdef cl_khr_fp64
SPIRV_SAN_GROUP_OPERATION(mul, double)
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
SPIRV_SAN_GROUP_OPERATION(mul, half)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif
