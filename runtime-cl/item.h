// What a work-item keeps for `race`, `uninit` and `concurrency`, and what the host sets up for them.
// Must agree with src/abi/shadows.rs.

#pragma once

#include "record.h"

// What a kernel may do to order its accesses.
#define HAS_BARRIERS 1
#define HAS_SUBGROUP_BARRIERS 2
#define HAS_RELEASES 4
// Its atomics and fences are OpenCL C 1.x's, which reach the whole device though they are marked for the group.
#define IS_LEGACY 8

// What a group's items do for the checks. Those with no role have no `Item`, and each entry point tests its role first:
// the test is the same for the whole group, so the rest of a kernel stays vectorised.
#define SYNCHRONISES 1
#define WATCHES(space) (1u << (space))
#define MARKS 8
#define SAMPLES 16
// It samples all its accesses, not only those to global memory that the launch writes.
#define IS_CHOSEN 32
#define KEEPS_TIME (WATCHES(GLOBAL) | WATCHES(LOCAL))

// Where an object's shadows lie. A position is an offset into the memory that the object is a part of.
typedef struct {
    ulong origin;      // The position of the object's start.
    ulong first, end;  // The positions that it covers.
    ulong cells;       // For `race`: in the scratch buffer, or for local memory in the group's slot.
    ulong grain;       // Each cell stands for `1 << grain` bytes. No access fits that of an object without cells.
    ulong marks;       // For `uninit`: bits in the arena, or for local memory `Mark`s in the group's slot.
    ulong first_range, ranges; // What the host has written.
} Shadow;

// The places are offsets into the scratch buffer, which starts as zeros.
typedef struct {
    ulong roles[2]; // Of the first group, and of the others.
    ulong slot_owners, slots, slot_count, slot_bytes;
    ulong witnesses, clocks, watchpoints;
    ulong features, number_bits, item_bits, ignores_equal_values;
    ulong sample_rate, sample_delay, subgroup_size, seed;
    ulong shadow_count;
    // Those of the arguments, allocations and variables. Pairs of positions follow, for the ranges.
    Shadow shadows[1];
} Setup;

// An access's kind: whether it writes, and for an atomic who its scope includes.
#define WRITES 1
#define REACH(kind) ((uint)(kind) >> 1 & 3)
#define KIND 7
#define ACCESS_NUMBER_SHIFT 5

// How far apart two items are.
enum Distance { SAME_ITEM, SAME_SUBGROUP, SAME_GROUP, SAME_DEVICE };

// Why two accesses race. Must agree with `RaceCause` in src/abi/conflict.rs.
enum RaceCause { NOTHING, BARRIER, FENCE_FLAG, WAIT, RELEASE, ACQUIRE, SCOPE, OVERLAP, CHANGE, LANES };

#define EQUAL_VALUES 16
#define NOBODY (~0u)
#define WHOLE_GROUP (~1u)

// For each of 16 classes of items, then of groups, the time before which their accesses are known to have happened.
#define CLOCK_LANES 32
typedef uint Clock[CLOCK_LANES];

// What a release covers: the item's own accesses before one time, and its group's before another.
typedef struct {
    uint own, group;
} Moment;

// One byte of private or local memory: never written, written, or else a copy of the unwritten object that it names.
typedef ushort Mark;

#define PASSED_TAGS 32

typedef struct {
    global LaunchBlock *block;
    global Setup *setup;
    global uchar *scratch, *slot;
    global uint *slot_owner, *arena;
    private Mark *marks;
    // By an object's class, where its shadows start.
    uint first_shadow[4];

    size_t global_id[3];
    uint group_id[3], local_id[3], group_size[3], groups[3];
    uint group, local_number, group_items;
    uint subgroup_start, subgroup_items;

    // An access is stamped, from the top: group, time, item, digest of the value, number, spread and kind.
    ulong stamp, group_stamp, item_mask;
    uint time_shift, local_shift, digest_shift, digest_bits;
    // A time is, from the top: barriers passed, subgroup barriers since, and releases since.
    uint time, time_bits, subgroup_bits, release_bits;
    // By space: accesses before these times are ordered before this item's.
    uint fenced[3], subgroup_fenced[3], copies_done;
    uint features, is_deaf, zero;

    // By whether the scope is wider than the group.
    Moment release_fence[2];
    Clock known, seen[2];
    uint barriers, unshared;

    uint random, threshold, stamps_lanes;
    uint passed[PASSED_TAGS];
} Item;

// Must agree with `ITEM_WORDS` in src/runtime/shadows.rs.
_Static_assert(sizeof(Item) <= 104 * sizeof(ulong), "the rewriter makes room for it");

// Intel's CPU runtime vectorises the functions that a kernel calls, with a gather for each field of the item, and they
// get five times slower. It leaves those alone that have a loop with two ways in. This one never runs.
#define STAY_SCALAR(item)                                                                                              \
    do {                                                                                                               \
        volatile private uint *zero = &(item)->zero;                                                                   \
        if (*zero)                                                                                                     \
            goto second_way;                                                                                           \
        while (*zero) {                                                                                                \
            *zero = 0;                                                                                                 \
        second_way:                                                                                                    \
            if (!*zero)                                                                                                \
                break;                                                                                                 \
        }                                                                                                              \
    } while (0)

static inline global Setup *setup_of(global LaunchBlock *block)
{
    return (global Setup *)(block->regions + block->arguments + block->allocations);
}

static inline uint reach_of(private Item *item, uint scope)
{
    if (scope == SCOPE_GROUP)
        return item->features & IS_LEGACY ? SAME_DEVICE : SAME_GROUP;
    return scope == SCOPE_SUBGROUP || scope == SCOPE_ITEM ? SAME_SUBGROUP : SAME_DEVICE;
}

static inline global Shadow *shadow_of(private Item *item, size_t object)
{
    return item->setup->shadows + item->first_shadow[object & CLASS] + (object >> NUMBER_SHIFT);
}

// Whether the shadow has these bytes. `position` counts from the object's start, and then as the shadow does.
static inline bool locate(global Shadow *shadow, size_t offset, ulong length, private ulong *position)
{
    *position = shadow->origin + (long)(ptrdiff_t)offset;
    return length != 0 && *position >= shadow->first && *position < shadow->end && length <= shadow->end - *position;
}

static uint advance(private Item *item, uint shift, uint bits);
static void share_clock(private Item *item);
static void fence_at(private Item *item, uint reach, uint semantics);
static uint missing_synchronisation(private Item *item, uint group, uint local_number, uint time);
static bool has_acquired(private Item *item);
static bool is_chosen(global Setup *setup, uint group);
static void begin_sampling(private Item *item);
static void record_conflict(private Item *item, uint site, uint kind, size_t object, ulong offset, uint missing,
                            ulong other_access, uint other_group, uint other_local);
