// Records a failure's raw values for the host to word: the first at each site, and a count.

#include "record.h"

// Counts a failure. Returns its slot if this work-item is the first with the key, and so must fill it.
static OUT_OF_LINE global Record *count_failure(global LaunchBlock *block, uint key)
{
    // A function that is reached through a pointer, or from another module, has no block.
    if (!block)
        return 0;
    set_bits(&block->recorded, 1);
    Words extra = (Words)((global uchar *)block + block->extra_slots_at);
    Words slot = count_in_slot((Words)block->records, RECORD_SLOTS, extra, block->extra_slots, &block->dropped, key, 1);
    return (global Record *)slot;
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
    if (block && load_word(&((global LaunchBlock *)block)->diverged) & group_bit(group.x, group.y, group.z))
        return;
    global Record *slot = count_failure((global LaunchBlock *)block, key);
    if (!slot)
        return;
    fill(slot, group.x, group.y, group.z, item.x, item.y, item.z, global_item.x, global_item.y, global_item.z, a, b, c,
         d, object);
}
