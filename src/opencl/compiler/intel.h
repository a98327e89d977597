// The built-ins of Intel's extensions that clang's own header lacks. llvm-spirv knows them by their names.

#define SPIRV_SAN_BUILT_IN __attribute__((overloadable, convergent))

// Each applies a macro to every number of lanes. OpenCL C has no variadic macros, so all such macros take four arguments.
#define SPIRV_SAN_UP_TO_8(each, a, b, c) each(, a, b, c) each(2, a, b, c) each(4, a, b, c) each(8, a, b, c)
#define SPIRV_SAN_UP_TO_16(each, a, b, c) SPIRV_SAN_UP_TO_8(each, a, b, c) each(16, a, b, c)

#define SPIRV_SAN_BLOCKS(lanes, suffix, type, space)                                                                   \
    type##lanes SPIRV_SAN_BUILT_IN intel_sub_group_block_read##suffix##lanes(const space type *);                      \
    void SPIRV_SAN_BUILT_IN intel_sub_group_block_write##suffix##lanes(space type *, type##lanes);

#define SPIRV_SAN_IMAGE_BLOCKS_OF(lanes, suffix, type, reading, writing)                                               \
    type##lanes SPIRV_SAN_BUILT_IN intel_sub_group_block_read##suffix##lanes(reading image2d_t, int2);                 \
    void SPIRV_SAN_BUILT_IN intel_sub_group_block_write##suffix##lanes(writing image2d_t, int2, type##lanes);

#ifdef __opencl_c_read_write_images
#define SPIRV_SAN_IMAGE_BLOCKS(lanes, suffix, type, unused)                                                            \
    SPIRV_SAN_IMAGE_BLOCKS_OF(lanes, suffix, type, __read_only, __write_only)                                          \
    SPIRV_SAN_IMAGE_BLOCKS_OF(lanes, suffix, type, __read_write, __read_write)
#elif defined(__IMAGE_SUPPORT__)
#define SPIRV_SAN_IMAGE_BLOCKS(lanes, suffix, type, unused) SPIRV_SAN_IMAGE_BLOCKS_OF(lanes, suffix, type, __read_only, __write_only)
#else
#define SPIRV_SAN_IMAGE_BLOCKS(lanes, suffix, type, unused)
#endif

#define SPIRV_SAN_SHUFFLES(lanes, type, unused, ignored)                                                               \
    type##lanes SPIRV_SAN_BUILT_IN intel_sub_group_broadcast(type##lanes, uint);                                       \
    type##lanes SPIRV_SAN_BUILT_IN intel_sub_group_shuffle(type##lanes, uint);                                         \
    type##lanes SPIRV_SAN_BUILT_IN intel_sub_group_shuffle_xor(type##lanes, uint);                                     \
    type##lanes SPIRV_SAN_BUILT_IN intel_sub_group_shuffle_up(type##lanes, type##lanes, uint);                         \
    type##lanes SPIRV_SAN_BUILT_IN intel_sub_group_shuffle_down(type##lanes, type##lanes, uint);

#define SPIRV_SAN_COLLECTIVES(name, type)                                                                              \
    type SPIRV_SAN_BUILT_IN name##_add(type);                                                                          \
    type SPIRV_SAN_BUILT_IN name##_min(type);                                                                          \
    type SPIRV_SAN_BUILT_IN name##_max(type);

#define SPIRV_SAN_BYTE_FUNCTIONS(type)                                                                                 \
    SPIRV_SAN_UP_TO_16(SPIRV_SAN_SHUFFLES, type, , )                                                                   \
    SPIRV_SAN_SHUFFLES(3, type, , )                                                                                    \
    SPIRV_SAN_COLLECTIVES(intel_sub_group_reduce, type)                                                                \
    SPIRV_SAN_COLLECTIVES(intel_sub_group_scan_exclusive, type)                                                        \
    SPIRV_SAN_COLLECTIVES(intel_sub_group_scan_inclusive, type)

#if defined(cl_intel_subgroups_char) || defined(cl_intel_subgroups_long)
SPIRV_SAN_UP_TO_8(SPIRV_SAN_BLOCKS, _ui, uint, __global)
#endif

#ifdef cl_intel_subgroups_char
SPIRV_SAN_BYTE_FUNCTIONS(char)
SPIRV_SAN_BYTE_FUNCTIONS(uchar)
SPIRV_SAN_UP_TO_16(SPIRV_SAN_BLOCKS, _uc, uchar, __global)
SPIRV_SAN_UP_TO_16(SPIRV_SAN_IMAGE_BLOCKS, _uc, uchar, )
#endif

#ifdef cl_intel_subgroups_short
SPIRV_SAN_BLOCKS(16, _us, ushort, __global)
SPIRV_SAN_IMAGE_BLOCKS(16, _us, ushort, )
#endif

#ifdef cl_intel_subgroups_long
SPIRV_SAN_UP_TO_8(SPIRV_SAN_BLOCKS, _ul, ulong, __global)
SPIRV_SAN_UP_TO_8(SPIRV_SAN_IMAGE_BLOCKS, _ul, ulong, )
#endif

#ifdef cl_intel_subgroup_local_block_io
SPIRV_SAN_UP_TO_8(SPIRV_SAN_BLOCKS, , uint, __local)
SPIRV_SAN_UP_TO_8(SPIRV_SAN_BLOCKS, _ui, uint, __local)
SPIRV_SAN_UP_TO_16(SPIRV_SAN_BLOCKS, _uc, uchar, __local)
SPIRV_SAN_UP_TO_16(SPIRV_SAN_BLOCKS, _us, ushort, __local)
SPIRV_SAN_UP_TO_8(SPIRV_SAN_BLOCKS, _ul, ulong, __local)
#endif

#ifdef cl_intel_bfloat16_conversions
#define SPIRV_SAN_BFLOAT_CONVERSIONS(lanes, unused, ignored, idle)                                                     \
    ushort##lanes __attribute__((overloadable)) intel_convert_bfloat16##lanes##_as_ushort##lanes(float##lanes);        \
    float##lanes __attribute__((overloadable)) intel_convert_as_bfloat16##lanes##_float##lanes(ushort##lanes);
SPIRV_SAN_UP_TO_16(SPIRV_SAN_BFLOAT_CONVERSIONS, , , )
SPIRV_SAN_BFLOAT_CONVERSIONS(3, , , )
#endif

#ifdef cl_intel_split_work_group_barrier
void SPIRV_SAN_BUILT_IN intel_work_group_barrier_arrive(cl_mem_fence_flags);
void SPIRV_SAN_BUILT_IN intel_work_group_barrier_wait(cl_mem_fence_flags);
#if __OPENCL_C_VERSION__ >= 200
void SPIRV_SAN_BUILT_IN intel_work_group_barrier_arrive(cl_mem_fence_flags, memory_scope);
void SPIRV_SAN_BUILT_IN intel_work_group_barrier_wait(cl_mem_fence_flags, memory_scope);
#endif
#endif

// For `Quirk::SpellOutByteBlocks`: the blocks of bytes, written out as the extension defines them.
#if defined(cl_intel_subgroups_char) && defined(SPIRV_SAN_SPELL_OUT_BYTE_BLOCKS)
#define SPIRV_SAN_COPY_BYTES(count, assignment)                                                                        \
    for (uint lane_ = 0, at_ = get_sub_group_local_id(); lane_ < count; lane_++, at_ += get_max_sub_group_size())      \
        assignment
#define SPIRV_SAN_READ_BYTES(type, pointer)                                                                            \
    ({                                                                                                                 \
        const __global uchar *block_ = pointer;                                                                        \
        type bytes_;                                                                                                   \
        SPIRV_SAN_COPY_BYTES(sizeof(type), ((__private uchar *)&bytes_)[lane_] = block_[at_]);                         \
        bytes_;                                                                                                        \
    })
#define SPIRV_SAN_WRITE_BYTES(type, pointer, value)                                                                    \
    ({                                                                                                                 \
        __global uchar *target_ = pointer;                                                                             \
        type given_ = value;                                                                                           \
        SPIRV_SAN_COPY_BYTES(sizeof(type), target_[at_] = ((__private uchar *)&given_)[lane_]);                        \
    })
#define intel_sub_group_block_read_uc(pointer) SPIRV_SAN_READ_BYTES(uchar, pointer)
#define intel_sub_group_block_read_uc2(pointer) SPIRV_SAN_READ_BYTES(uchar2, pointer)
#define intel_sub_group_block_read_uc4(pointer) SPIRV_SAN_READ_BYTES(uchar4, pointer)
#define intel_sub_group_block_read_uc8(pointer) SPIRV_SAN_READ_BYTES(uchar8, pointer)
#define intel_sub_group_block_read_uc16(pointer) SPIRV_SAN_READ_BYTES(uchar16, pointer)
#define intel_sub_group_block_write_uc(pointer, value) SPIRV_SAN_WRITE_BYTES(uchar, pointer, value)
#define intel_sub_group_block_write_uc2(pointer, value) SPIRV_SAN_WRITE_BYTES(uchar2, pointer, value)
#define intel_sub_group_block_write_uc4(pointer, value) SPIRV_SAN_WRITE_BYTES(uchar4, pointer, value)
#define intel_sub_group_block_write_uc8(pointer, value) SPIRV_SAN_WRITE_BYTES(uchar8, pointer, value)
#define intel_sub_group_block_write_uc16(pointer, value) SPIRV_SAN_WRITE_BYTES(uchar16, pointer, value)
#endif
