// Compares where a group's items are about to go, while they are still together.

#include "record.h"

OVERLOADED uint __spirv_AtomicUMax(local uint *, int, int, uint);
OVERLOADED uint __spirv_AtomicIAdd(local uint *, int, int, uint);

// Must agree with `BALLOT_WORDS` in src/runtime/shadows.rs.
typedef struct {
    // Each has a choice above an item. The first is inverted, so that both are maxima, with their first item.
    uint lowest, highest;
    uint arrived, other_site;
} Ballot;

#define ITEM_BITS 16
#define ITEMS ((1u << ITEM_BITS) - 1)

// All items of the group must call this together. `site` is that of the barrier that `choice` leads to, or 0; such
// choices come after all others. Returns the way to take, which after a split is the lowest that anyone chose.
uint vote(global ulong *block, volatile local Ballot *ballot, uint choice, uint site, uint first_barrier)
{
    size3 size = group_size();
    uint own = flatten(local_id(), size);
    if (own == 0)
        ballot->lowest = ballot->highest = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own == 0)
        ballot->arrived = 0;
    __spirv_AtomicUMax((local uint *)&ballot->lowest, SCOPE_GROUP, RELAXED, ~(choice << ITEM_BITS | own));
    __spirv_AtomicUMax((local uint *)&ballot->highest, SCOPE_GROUP, RELAXED, choice << ITEM_BITS | (ITEMS - own));
    barrier(CLK_LOCAL_MEM_FENCE);
    uint lowest = ~ballot->lowest, highest = ballot->highest ^ ITEMS;
    bool is_split = lowest >> ITEM_BITS != highest >> ITEM_BITS && highest >> ITEM_BITS >= first_barrier;
    if (is_split && choice == highest >> ITEM_BITS)
        __spirv_AtomicIAdd((local uint *)&ballot->arrived, SCOPE_GROUP, RELAXED, 1u);
    if (is_split && own == (lowest & ITEMS))
        ballot->other_site = site;
    barrier(CLK_LOCAL_MEM_FENCE);
    // Must agree with `Parting` in src/abi/conflict.rs.
    if (is_split && own == (highest & ITEMS) && block) {
        note_sizes((global LaunchBlock *)block, size, group_count());
        record(block, site, ballot->arrived, size.x * size.y * size.z, ballot->other_site, lowest & ITEMS, 0);
    }
    // The others must not report what comes of the forced way, nor silence this record.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    size3 group = group_id();
    if (is_split && block)
        set_bits(&((global LaunchBlock *)block)->parted, group_bit(group.x, group.y, group.z));
    return is_split ? lowest >> ITEM_BITS : choice;
}

OVERLOADED uint __spirv_GroupUMin(int, int, uint);
OVERLOADED uint __spirv_GroupUMax(int, int, uint);
OVERLOADED uint __spirv_GroupIAdd(int, int, uint);

#define REDUCE 0

// The same among the items of a subgroup.
uint subgroup_vote(global ulong *block, uint choice, uint site, uint first_barrier)
{
    size3 size = group_size(), group = group_id();
    uint own = flatten(local_id(), size);
    uint lowest = __spirv_GroupUMin(SCOPE_SUBGROUP, REDUCE, choice << ITEM_BITS | own);
    uint highest = __spirv_GroupUMax(SCOPE_SUBGROUP, REDUCE, choice << ITEM_BITS | (ITEMS - own)) ^ ITEMS;
    bool is_split = lowest >> ITEM_BITS != highest >> ITEM_BITS && highest >> ITEM_BITS >= first_barrier;
    uint counts = __spirv_GroupIAdd(SCOPE_SUBGROUP, REDUCE, (choice == highest >> ITEM_BITS) << ITEM_BITS | 1);
    uint other_site = __spirv_GroupUMax(SCOPE_SUBGROUP, REDUCE, own == (lowest & ITEMS) ? site : 0);
    if (is_split && own == (highest & ITEMS) && block) {
        note_sizes((global LaunchBlock *)block, size, group_count());
        record(block, site, counts >> ITEM_BITS, counts & ITEMS, other_site, lowest & ITEMS, 0);
        set_bits(&((global LaunchBlock *)block)->parted, group_bit(group.x, group.y, group.z));
    }
    return is_split ? lowest >> ITEM_BITS : choice;
}
