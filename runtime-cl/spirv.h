// What the runtime takes from SPIR-V and from the rewriter.

#pragma once

#define OUT_OF_LINE __attribute__((noinline))

// The rewriter defines these. A module may have only one variable for each built-in, and producers disagree on
// its type and storage class.
typedef size_t size3 __attribute__((ext_vector_type(3)));
size3 group_id(void);
size3 local_id(void);
size3 global_id(void);

#define SCOPE_DEVICE 1
#define RELAXED 0

__attribute__((overloadable)) uint __spirv_AtomicCompareExchange(global uint *, int, int, int, uint, uint);
__attribute__((overloadable)) uint __spirv_AtomicIAdd(global uint *, int, int, uint);

// OpenCL C 1.2's atomic_cmpxchg compiles to work-group scope, and 2.0's atomics to generic pointers, which
// Intel's CPU runtime links only under -cl-std=CL2.0.
static inline uint compare_exchange(global uint *word, uint expected, uint desired)
{
    return __spirv_AtomicCompareExchange(word, SCOPE_DEVICE, RELAXED, RELAXED, desired, expected);
}

static inline void increment(global uint *word)
{
    __spirv_AtomicIAdd(word, SCOPE_DEVICE, RELAXED, 1u);
}
