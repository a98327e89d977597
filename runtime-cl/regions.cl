// Gives pointers their bounds from what the host and the item know: offset, size, object and start, in that order.

#include "record.h"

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

// The host cannot know a buffer's address, so each item notes it before it may look one up. All write the same,
// and none depends on seeing what another wrote.
void publish_argument(global ulong *words, uint index, size_t address)
{
    global Region *region = ((global LaunchBlock *)words)->regions + index;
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

// How many of the allocations start at or below the address.
static uint count_up_to(global Region *allocations, uint count, size_t address)
{
    uint low = 0, high = count;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (allocations[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Whether a buffer or an allocation holds the address.
static bool find_region(global LaunchBlock *block, size_t address, private Bounds *bounds)
{
    global Region *arguments = block->regions;
    Region found = {0};
    bool inside = false;
    // The block's own allocations come after the shared ones, so that their shadows count.
    for (uint is_own = 0; is_own < 2; is_own++) {
        global Region *shared = (global Region *)(size_t)block->shared_allocations;
        global Region *allocations = is_own ? arguments + block->arguments : shared;
        uint end = count_up_to(allocations, is_own ? block->allocations : (uint)block->shared_count, address);
        // The last allocation that starts at or below the address, and the one before, which may end there.
        for (uint index = end > 2 ? end - 2 : 0; index < end; index++)
            widen(&found, &inside, allocations[index], address);
    }
    for (uint index = 0; index < block->arguments; index++)
        widen(&found, &inside, arguments[index], address);
    *bounds = bounds_in(found, address - found.address, found.address - found.offset);
    // Just past a region may lie memory that the host never heard of.
    return inside;
}

// A variable or a local argument in the item's own list.
typedef struct {
    size_t address, size, object, start;
    size_t has_loose_end; // Whether a pointer just past it may be looked up.
} Listed;

_Static_assert(sizeof(Listed) == LISTED_WORDS * sizeof(size_t), "the rewriter makes room for it");

// One of unknown size keeps its first byte, so that nobody takes its address for the end of its neighbour.
void list_object(global ulong *words, private size_t *list, uint place, uint space, size_t address, size_t size,
                 size_t object, size_t start, uint has_loose_end)
{
    if (!words)
        return;
    private Listed *listed = (private Listed *)list + place;
    listed->address = address;
    listed->size = object & CLASS ? size : 1;
    listed->object = object | space << SPACE_SHIFT;
    listed->start = start;
    listed->has_loose_end = has_loose_end;
}

// Stands in an object's word for its space and its shadow memory, if the bounds span two objects. `start` is then an
// address.
#define TWO_OBJECTS WRITES_FOLLOWED
#define SHADOWING (RACES_WATCHED | WRITES_FOLLOWED | SPACE_MASK << SPACE_SHIFT)

// The place of the object that holds the address, or else `count`. A generic address has the space `SPACE_UNKNOWN`.
static uint find_listed(private Listed *list, uint count, uint space, size_t address)
{
    for (uint place = count; place-- > 0;) {
        bool is_in_space = space == SPACE_UNKNOWN || SPACE(list[place].object) == space;
        if (is_in_space && address - list[place].address < list[place].size)
            return place;
    }
    return count;
}

// A stray is a pointer that got into memory while it was outside its object, as `tile - 1` may. Its address says
// nothing of its object, and may well lie in another. Returns its bits, and the word of the filter that they are in.
static uint stray_bits(size_t address, private uint *word)
{
    uint hash = ((uint)address ^ (uint)((ulong)address >> 32)) * 0x9e3779b1u;
    *word = (hash >> 25) % STRAY_WORDS;
    return 1u << (hash >> 20 & 31) | 1u << (hash >> 15 & 31);
}

static OUT_OF_LINE void add_stray(global LaunchBlock *block, size_t address)
{
    uint word, bits = stray_bits(address, &word);
    set_bits(block->strays + word, bits);
}

static bool is_stray(global LaunchBlock *block, size_t address)
{
    uint word, bits = stray_bits(address, &word);
    return (load_word(block->strays + word) & bits) == bits;
}

// Any access passes, and finds its shadow memory by its own address.
static Bounds bounds_of_stray(size_t address)
{
    Bounds bounds = unbounded();
    return (Bounds)(bounds.x, bounds.y, TWO_OBJECTS, address - bounds.x);
}

// A pointer with these bounds gets into memory. One that was made from a stray is a stray too.
void note_loosened(global ulong *words, size_t address, size_t offset, size_t size, size_t object)
{
    if (words && !(object & FREED) && (offset > size || (object & (SHADOWING | CLASS)) == TWO_OBJECTS))
        add_stray((global LaunchBlock *)words, address);
}

static OUT_OF_LINE Bounds look_up(global LaunchBlock *block, private Listed *list, uint count, uint space,
                                  size_t address)
{
    if (address >= FIRST_PAGE_END && is_stray(block, address)) {
        set_bits(&block->gaps, GAP_UNKNOWN_ADDRESS);
        return bounds_of_stray(address);
    }
    uint place = find_listed(list, count, space, address);
    bool is_listed = place < count;
    if (is_listed && !(list[place].object & CLASS))
        return unbounded();
    Bounds bounds = 0;
    if (is_listed)
        bounds = (Bounds)(address - list[place].address, list[place].size, list[place].object, list[place].start);
    if (is_listed ? bounds.x != 0 : space <= SPACE_GLOBAL && find_region(block, address, &bounds))
        return bounds;

    // The start of one object may be the end of another.
    place = find_listed(list, count, space, address - 1);
    if (place < count && list[place].has_loose_end && list[place].object & CLASS) {
        private Listed *before = list + place;
        if (!is_listed)
            return (Bounds)(before->size, before->size, before->object, before->start);
        return (Bounds)(before->size, before->size + bounds.y, (bounds.z & ~SHADOWING) | TWO_OBJECTS, before->address);
    }
    if (is_listed)
        return bounds;
    if (address >= FIRST_PAGE_END)
        set_bits(&block->gaps, GAP_UNKNOWN_ADDRESS);
    return unbounded();
}

// For a pointer that was loaded from memory or made from an integer, unless its bounds are known already.
Bounds address_bounds(global ulong *words, private size_t *list, uint count, uint space, size_t address, uint is_known)
{
    if (is_known || !words)
        return unbounded();
    return look_up((global LaunchBlock *)words, (private Listed *)list, count, space, address);
}

typedef size_t Position __attribute__((ext_vector_type(2)));

static OUT_OF_LINE Position position_of(global LaunchBlock *block, private Listed *list, uint count, uint space,
                                        size_t address, size_t length)
{
    uint place = find_listed(list, count, space, address);
    Bounds bounds = 0;
    if (place < count)
        bounds = (Bounds)(address - list[place].address, list[place].size, list[place].object, list[place].start);
    else if (space > SPACE_GLOBAL || !find_region(block, address, &bounds))
        return 0;
    if (bounds.x >= bounds.y || length > bounds.y - bounds.x)
        return 0;
    return (Position)(bounds.z, bounds.w + bounds.x);
}

// The object that an access is to, and its offset in the shadow memory. Only the access tells two objects apart.
Position shadow_position(global ulong *words, private size_t *list, uint count, uint space, size_t object,
                         size_t offset, size_t length)
{
    if ((object & SHADOWING) != TWO_OBJECTS)
        return (Position)(object, offset);
    return position_of((global LaunchBlock *)words, (private Listed *)list, count, space, offset, length);
}

// A call through a pointer is about to run code that has no launch block.
void note_unknown_callee(global ulong *words)
{
    if (words)
        set_bits(&((global LaunchBlock *)words)->gaps, GAP_UNKNOWN_CALLEE);
}
