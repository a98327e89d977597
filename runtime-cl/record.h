// What record.cl offers to the rest of the runtime.

#pragma once

#include "layout.h"
#include "spirv.h"

#define SLOT_WORDS RECORD_WORDS
#define SLOT_KEY_AT RECORD_KEY_AT
#define SLOT_COUNT_AT RECORD_COUNT_AT
#define MOST_COUNTED 0xf0000000u

#include "slots.h"

#define SPACE(object) ((object) >> SPACE_SHIFT & SPACE_MASK)

// The fields of a struct of values, in their order, as the arguments `a` to `d`.
#define FOUR_VALUES(values) VALUE(values, 0), VALUE(values, 1), VALUE(values, 2), VALUE(values, 3)
#define VALUE(values, index) ((private ulong *)&(values))[index]

static global Record *count_failures(global LaunchBlock *block, uint key, uint times);
static void fill(global LaunchBlock *block, global Record *slot, uint gx, uint gy, uint gz, uint lx, uint ly, uint lz,
                 size_t x, size_t y, size_t z, ulong a, ulong b, ulong c, ulong d, ulong object);
void record(global ulong *block, uint key, uint times, ulong a, ulong b, ulong c, ulong d, ulong object);

static inline uint group_bit(uint x, uint y, uint z)
{
    return 1u << (x + 5 * y + 11 * z) % 32;
}

static inline void note_sizes(global LaunchBlock *block, size3 size, size3 groups)
{
    block->group_size[0] = size.x, block->group_size[1] = size.y, block->group_size[2] = size.z;
    block->groups[0] = groups.x, block->groups[1] = groups.y, block->groups[2] = groups.z;
}
