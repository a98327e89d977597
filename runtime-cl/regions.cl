// Gives pointers their bounds from what the host knows: offset, size, object and start, in that order.

#include "launch_block.h"
#include "spirv.h"

typedef size_t Bounds __attribute__((ext_vector_type(4)));

// Any access passes: the offset is in the middle of the largest size.
static Bounds unbounded(void)
{
    return (Bounds)(~(size_t)0 / 2 + 1, ~(size_t)0, 0, 0);
}

static Bounds bounds_in(Region region, ulong offset, ulong start)
{
    return (Bounds)(offset, region.object & FREED ? 0 : region.size, region.object, start);
}

Bounds argument_bounds(global ulong *words, uint index)
{
    Region region = ((global LaunchBlock *)words)->regions[index];
    return region.size == UNKNOWN_SIZE ? unbounded() : bounds_in(region, region.offset, 0);
}

// The host cannot know a buffer's address, so each item notes it before it may look one up. All write the same.
void publish_argument(global ulong *words, uint index, size_t address)
{
    volatile global Region *region = ((global LaunchBlock *)words)->regions + index;
    ulong start = address - region->offset;
    if (region->size != UNKNOWN_SIZE && region->address != start)
        region->address = start;
}

// An address at the end of a region, or in two that overlap, may belong to either, so `found` grows to hold all.
// Its `offset` keeps the address of the region that it is named after.
static void widen(private Region *found, private bool *inside, Region region, ulong address)
{
    if (region.address == 0 || address - region.address > region.size)
        return;
    bool within = address - region.address < region.size;
    if (found->object == 0 || (found->object & FREED && !(region.object & FREED))) {
        *found = region;
        found->offset = region.address;
    } else if (!(region.object & FREED)) {
        ulong end = max(found->address + found->size, region.address + region.size);
        found->address = min(found->address, region.address);
        found->size = end - found->address;
        found->object = within ? region.object : found->object;
        found->offset = within ? region.address : found->offset;
    }
    *inside |= within;
}

// For a pointer that was loaded from memory or made from an integer.
OUT_OF_LINE Bounds address_bounds(global ulong *words, size_t address)
{
    global LaunchBlock *block = (global LaunchBlock *)words;
    if (!block)
        return unbounded();
    global Region *arguments = block->regions, *allocations = arguments + block->arguments;
    uint low = 0, high = block->allocations;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (allocations[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    Region found = {0};
    bool inside = false;
    // The last allocation that starts at or below the address, and the one before, which may end there.
    for (uint index = low > 2 ? low - 2 : 0; index < low; index++)
        widen(&found, &inside, allocations[index], address);
    for (uint index = 0; index < block->arguments; index++)
        widen(&found, &inside, arguments[index], address);
    // Just past a region may lie memory that the host never heard of.
    return inside ? bounds_in(found, address - found.address, found.address - found.offset) : unbounded();
}
