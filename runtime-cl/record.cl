// Records a failure's raw values for the host to word: the first at each site, and a count.

#include "record.h"

// Stop counting well before the count could wrap.
#define MOST_COUNTED 0xf0000000u

static void count_up(global uint *total)
{
    if (*(volatile global uint *)total < MOST_COUNTED)
        __spirv_AtomicIAdd(total, SCOPE_DEVICE, RELAXED, 1u);
}

static inline global Record *slot_at(global LaunchBlock *block, uint index)
{
    if (index < RECORD_SLOTS)
        return &block->records[index];
    return (global Record *)((global uchar *)block + block->extra_slots_at) + (index - RECORD_SLOTS);
}

// The slot that this item is the first to fill, if any.
static OUT_OF_LINE global Record *count_failure(global LaunchBlock *block, uint key)
{
    // A function that is reached through a pointer, or from another module, has no block.
    if (!block)
        return 0;
    set_bits(&block->recorded, 1);
    uint slots = RECORD_SLOTS + block->extra_slots;
    for (uint probe = 0; probe < slots; probe++) {
        volatile global Record *slot = slot_at(block, (key + probe) % slots);
        uint owner = slot->key;
        if (owner == 0)
            owner = compare_exchange((global uint *)&slot->key, 0, key);
        if (owner != 0 && owner != key)
            continue;
        count_up((global uint *)&slot->count);
        return owner == 0 ? (global Record *)slot : 0;
    }
    count_up(&block->dropped);
    return 0;
}

// The ids are arguments because CPU drivers inline every function that asks for them.
static OUT_OF_LINE void fill(global Record *slot, uint gx, uint gy, uint gz, uint lx, uint ly, uint lz, size_t x,
                             size_t y, size_t z, ulong a, ulong b, ulong c, ulong d, ulong object)
{
    slot->group[0] = gx, slot->group[1] = gy, slot->group[2] = gz;
    slot->item[0] = lx, slot->item[1] = ly, slot->item[2] = lz;
    slot->global_item[0] = x, slot->global_item[1] = y, slot->global_item[2] = z;
    slot->values[0] = a, slot->values[1] = b, slot->values[2] = c, slot->values[3] = d;
    slot->object = object;
}

void record(global ulong *block, uint key, ulong a, ulong b, ulong c, ulong d, ulong object)
{
    size3 group = group_id(), item = local_id(), global_item = global_id();
    if (block && ((volatile global LaunchBlock *)block)->parted & group_bit(group.x, group.y, group.z))
        return;
    global Record *slot = count_failure((global LaunchBlock *)block, key);
    if (!slot)
        return;
    fill(slot, group.x, group.y, group.z, item.x, item.y, item.z, global_item.x, global_item.y, global_item.z, a, b, c, d,
         object);
}
