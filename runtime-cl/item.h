// What a work-item keeps for `race`, `uninit` and `concurrency`, and what the host sets up for them.

#pragma once

#include "record.h"

// A work-item without a role has no `Item`, so each entry point tests its roles first. The test is the same for the
// whole group, so the rest of a kernel stays vectorised.
#define WATCHES(space) (1u << (space))
#define KEEPS_TIME (WATCHES_GLOBAL | WATCHES_LOCAL)
_Static_assert(WATCHES(SPACE_GLOBAL) == WATCHES_GLOBAL && WATCHES(SPACE_LOCAL) == WATCHES_LOCAL,
               "a space selects its role");

#define REACH(kind) ((uint)(kind) >> REACH_SHIFT & REACH_MASK)

// How far apart two work-items are. An atomic includes those that are no further away than its reach.
enum Distance { SAME_ITEM, SAME_SUBGROUP = REACH_SUBGROUP, SAME_GROUP = REACH_GROUP, SAME_DEVICE = REACH_DEVICE };

// In place of a work-item's number: the access is an async copy.
#define WHOLE_GROUP (NOBODY - 1)

// For each of 16 classes of items, then of groups, the time before which their accesses are known to have happened.
#define CLOCK_LANES 32
typedef uint Clock[CLOCK_LANES];

// What a release covers: the item's own accesses before one time, and its group's before another.
typedef struct {
    uint own, group;
} Moment;

// One byte of private or local memory: never written, written, or else a copy of the unwritten object that it names.
typedef ushort Mark;

_Static_assert(sizeof(Mark) == MARK_BYTES, "the host and the rewriter make room for it");

typedef struct {
    global LaunchBlock *block;
    global Setup *setup;
    global uchar *scratch, *slot;
    global uint *slot_owner, *arena;
    private Mark *marks;
    // By an object's class, where its entries in `Setup.shadows` start.
    uint first_shadow[CLASS + 1];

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
    uint features, reports_disabled, zero;

    // By whether the scope is wider than the group.
    Moment release_fence[2];
    Clock known, seen[2];
    uint barriers, unshared;

    uint random, threshold, stamps_lanes;
    uint passed[PASSED_TAGS];
} Item;

_Static_assert(sizeof(Item) <= ITEM_WORDS * sizeof(ulong), "the rewriter makes room for it");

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
static void record_race(private Item *item, uint site, uint kind, size_t object, ulong offset, uint cause,
                            ulong other_access, uint other_group, uint other_local);
