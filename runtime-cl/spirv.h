// What the runtime takes from SPIR-V and from the rewriter.

#pragma once

#define OUT_OF_LINE __attribute__((noinline))
#define OVERLOADED __attribute__((overloadable))

// The rewriter defines these. A module may have only one variable for each built-in, and producers disagree on
// its type and storage class.
typedef size_t size3 __attribute__((ext_vector_type(3)));
size3 group_id(void);
size3 local_id(void);
size3 global_id(void);
size3 group_size(void);
size3 group_count(void);

enum Scope { SCOPE_CROSS_DEVICE, SCOPE_DEVICE, SCOPE_GROUP, SCOPE_SUBGROUP, SCOPE_ITEM };

// Memory semantics.
#define RELAXED 0
#define IN_ORDER 0x210
#define ACQUIRES 0x1a
#define RELEASES 0x1c
#define FENCES_LOCAL 0x100
#define FENCES_GLOBAL 0x200

OVERLOADED uint __spirv_AtomicCompareExchange(global uint *, int, int, int, uint, uint);
OVERLOADED ulong __spirv_AtomicCompareExchange(global ulong *, int, int, int, ulong, ulong);
OVERLOADED ulong __spirv_AtomicExchange(global ulong *, int, int, ulong);
OVERLOADED uint __spirv_AtomicIAdd(global uint *, int, int, uint);
OVERLOADED uint __spirv_AtomicOr(global uint *, int, int, uint);
OVERLOADED uint __spirv_AtomicUMax(global uint *, int, int, uint);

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

static inline void set_bits(global uint *word, uint bits)
{
    if ((*(volatile global uint *)word & bits) != bits)
        __spirv_AtomicOr(word, SCOPE_DEVICE, RELAXED, bits);
}

static inline bool replace(volatile global ulong *word, ulong expected, ulong desired)
{
    return __spirv_AtomicCompareExchange((global ulong *)word, SCOPE_DEVICE, IN_ORDER, RELAXED, desired, expected) == expected;
}

static inline ulong exchange(volatile global ulong *word, ulong value)
{
    return __spirv_AtomicExchange((global ulong *)word, SCOPE_DEVICE, IN_ORDER, value);
}

static inline uint flatten(size3 id, size3 size)
{
    return (id.z * size.y + id.y) * size.x + id.x;
}
