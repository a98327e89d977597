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

// Memory semantics. `ACQUIRES` and `RELEASES` are masks of the orders that do so.
#define RELAXED 0
#define ACQUIRES 0x1a
#define RELEASES 0x1c
#define FENCES_LOCAL 0x100
#define FENCES_GLOBAL 0x200
#define ACQUIRE_RELEASE (0x8 | FENCES_GLOBAL)
#define IN_ORDER (0x10 | FENCES_GLOBAL)

// State that groups share is reached only through these, with device scope: on a GPU, a volatile access or a
// `mem_fence` may get no further than the cache of its own compute unit. OpenCL C's own atomics will not do. Those of
// 1.2 compile to work-group scope, and those of 2.0 to generic pointers, which Intel's CPU runtime links only under
// -cl-std=CL2.0.
OVERLOADED uint __spirv_AtomicLoad(global uint *, int, int);
OVERLOADED ulong __spirv_AtomicLoad(global ulong *, int, int);
OVERLOADED void __spirv_AtomicStore(global uint *, int, int, uint);
OVERLOADED void __spirv_AtomicStore(global ulong *, int, int, ulong);
OVERLOADED uint __spirv_AtomicCompareExchange(global uint *, int, int, int, uint, uint);
OVERLOADED ulong __spirv_AtomicCompareExchange(global ulong *, int, int, int, ulong, ulong);
OVERLOADED ulong __spirv_AtomicExchange(global ulong *, int, int, ulong);
OVERLOADED uint __spirv_AtomicIAdd(global uint *, int, int, uint);
OVERLOADED uint __spirv_AtomicOr(global uint *, int, int, uint);
OVERLOADED uint __spirv_AtomicUMax(global uint *, int, int, uint);
OVERLOADED void __spirv_MemoryBarrier(int, int);

// A second build of the runtime is for `Quirk::VolatileForAtomics`: there the hardware keeps the caches coherent and
// the accesses in order, and the exchange of a stamp stands in for the fence after it.
#ifdef VOLATILE_FOR_ATOMICS
#define STAMP_ORDER IN_ORDER
#define LOAD(type, pointer) (*(volatile global type *)(pointer))
#define STORE(type, pointer, value) (*(volatile global type *)(pointer) = (value))
#else
#define STAMP_ORDER RELAXED
#define LOAD(type, pointer) __spirv_AtomicLoad(pointer, SCOPE_DEVICE, RELAXED)
#define STORE(type, pointer, value) __spirv_AtomicStore(pointer, SCOPE_DEVICE, RELAXED, value)
#endif

// What runtime-common/ needs.
typedef global uint *Words;
#define NO_WORDS ((Words)0)
#define INTERNAL static inline
typedef uint3 uvec3;
typedef uint4 uvec4;
#define uvec3(...) ((uint3)(__VA_ARGS__))
#define uvec4(...) ((uint4)(__VA_ARGS__))

static inline uint load_word(Words word)
{
    return LOAD(uint, word);
}

static inline void store_word(Words word, uint value)
{
    STORE(uint, word, value);
}

static inline void add_to_word(Words word, uint value)
{
    __spirv_AtomicIAdd(word, SCOPE_DEVICE, RELAXED, value);
}

static inline uint compare_exchange(Words word, uint expected, uint desired)
{
    return __spirv_AtomicCompareExchange(word, SCOPE_DEVICE, RELAXED, RELAXED, desired, expected);
}

static inline void fence(void)
{
#ifdef VOLATILE_FOR_ATOMICS
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#else
    __spirv_MemoryBarrier(SCOPE_DEVICE, ACQUIRE_RELEASE);
#endif
}

static inline void set_bits(Words word, uint bits)
{
    if ((load_word(word) & bits) != bits)
        __spirv_AtomicOr(word, SCOPE_DEVICE, RELAXED, bits);
}

// Of two accesses that each write one stamp, pass this and read another, one sees the other. A GPU's fence for one group
// costs a fraction of that for the device.
static inline void order_stamps(bool is_within_group)
{
#ifndef VOLATILE_FOR_ATOMICS
    if (is_within_group)
        __spirv_MemoryBarrier(SCOPE_GROUP, IN_ORDER);
    else
        __spirv_MemoryBarrier(SCOPE_DEVICE, IN_ORDER);
#endif
}

static inline bool replace_stamp(global ulong *stamp, ulong expected, ulong desired)
{
    return __spirv_AtomicCompareExchange(stamp, SCOPE_DEVICE, STAMP_ORDER, RELAXED, desired, expected) == expected;
}

static inline ulong exchange_stamp(global ulong *stamp, ulong value)
{
    return __spirv_AtomicExchange(stamp, SCOPE_DEVICE, STAMP_ORDER, value);
}

static inline ulong load_long(global ulong *word)
{
    return LOAD(ulong, word);
}

static inline void store_long(global ulong *word, ulong value)
{
    STORE(ulong, word, value);
}

static inline uint flatten(size3 id, size3 size)
{
    return (id.z * size.y + id.y) * size.x + id.x;
}
