// Records a failure's raw values for the host to word: the first at each site, and a count.

#include "record.h"

// Counts failures. Returns its slot if this work-item is the first with the key, and so must fill it.
static OUT_OF_LINE global Record *count_failures(global LaunchBlock *block, uint key, uint times)
{
    // A function that is reached through a pointer, or from another module, has no block.
    if (!block)
        return 0;
    set_bits(&block->recorded, 1);
    Words extra = (Words)((global uchar *)block + block->extra_slots_at);
    Words usual = (Words)block->records;
    return (global Record *)count_in_slot(usual, RECORD_SLOTS, extra, block->extra_slots, &block->dropped, key, times);
}

// Copies a new record to the host's memory, where it outlives a launch that the GPU ends. The key goes last, so that
// the host finds a whole record or none.
static void mirror_record(global LaunchBlock *block, global Record *slot)
{
    global LaunchBlock *mirror = (global LaunchBlock *)(size_t)block->mirror;
    global Record *copy = (global Record *)((global uchar *)mirror + ((size_t)slot - (size_t)block));
    for (uint axis = 0; axis < 3; axis++) {
        copy->group[axis] = slot->group[axis];
        copy->item[axis] = slot->item[axis];
        copy->global_item[axis] = slot->global_item[axis];
        // Only the item that has noted the sizes is sure to see them.
        if (block->groups[axis] && block->group_size[axis]) {
            mirror->group_size[axis] = block->group_size[axis];
            mirror->groups[axis] = block->groups[axis];
        }
    }
    for (uint value = 0; value < 4; value++)
        copy->values[value] = slot->values[value];
    copy->object = slot->object;
    mirror->recorded = 1;
    fence();
    copy->key = load_word(&slot->key);
    fence();
}

// The ids are arguments because CPU drivers inline every function that asks for them.
static OUT_OF_LINE void fill(global LaunchBlock *block, global Record *slot, uint gx, uint gy, uint gz, uint lx, uint ly,
                             uint lz, size_t x, size_t y, size_t z, ulong a, ulong b, ulong c, ulong d, ulong object)
{
    slot->group[0] = gx, slot->group[1] = gy, slot->group[2] = gz;
    slot->item[0] = lx, slot->item[1] = ly, slot->item[2] = lz;
    slot->global_item[0] = x, slot->global_item[1] = y, slot->global_item[2] = z;
    slot->values[0] = a, slot->values[1] = b, slot->values[2] = c, slot->values[3] = d;
    slot->object = object;
    if (block->mirror)
        mirror_record(block, slot);
}

void record(global ulong *block, uint key, uint times, ulong a, ulong b, ulong c, ulong d, ulong object)
{
    size3 group = group_id(), item = local_id(), global_item = global_id();
    if (block && load_word(&((global LaunchBlock *)block)->diverged) & group_bit(group.x, group.y, group.z))
        return;
    global Record *slot = count_failures((global LaunchBlock *)block, key, times);
    if (!slot)
        return;
    fill((global LaunchBlock *)block, slot, group.x, group.y, group.z, item.x, item.y, item.z, global_item.x,
         global_item.y, global_item.z, a, b, c, d, object);
}

// A function with many tests builds faster if it reads the ids once, so that each report is one call.
void keep_ids(private size_t *ids)
{
    size3 group = group_id(), item = local_id(), global_item = global_id();
    ids[0] = group.x, ids[1] = group.y, ids[2] = group.z;
    ids[3] = item.x, ids[4] = item.y, ids[5] = item.z;
    ids[6] = global_item.x, ids[7] = global_item.y, ids[8] = global_item.z;
}

OUT_OF_LINE void record_for(global ulong *block, private size_t *ids, uint key, ulong a, ulong b, ulong c, ulong d,
                            ulong object)
{
    if (block && load_word(&((global LaunchBlock *)block)->diverged) & group_bit(ids[0], ids[1], ids[2]))
        return;
    global Record *slot = count_failures((global LaunchBlock *)block, key, 1);
    if (slot)
        fill((global LaunchBlock *)block, slot, ids[0], ids[1], ids[2], ids[3], ids[4], ids[5], ids[6], ids[7], ids[8], a,
             b, c, d, object);
}
