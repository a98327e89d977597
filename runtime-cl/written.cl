// Remembers which bytes have been written, for `uninit`.
//
// Private and local memory have a `Mark` for each byte, so a copy of unwritten bytes stays unwritten. Global memory has
// a bit for each, which outlives the launch and is never cleared.
//
// A value's unwritten tag is 0 if it is defined. Otherwise it names an object, above a bit for each byte that is
// defined.

#include "item.h"

static Mark origin_of(size_t object)
{
    size_t origin = object >> NUMBER_SHIFT << CLASS_BITS | (object & CLASS);
    return origin < WRITTEN ? origin : NAMELESS_ORIGIN;
}

static bool host_wrote(private Item *item, global Shadow *shadow, ulong position)
{
    global ulong *ranges = (global ulong *)(item->setup->shadows + item->setup->shadow_count) + 2 * shadow->first_range;
    uint low = 0, high = shadow->ranges;
    while (low < high) {
        uint middle = (low + high) / 2;
        if (ranges[2 * middle + 1] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < shadow->ranges && ranges[2 * low] <= position;
}

// Where the state of some bytes is. At most one of the pointers is set.
typedef struct {
    private Mark *own;
    global Mark *shared; // Only one group uses these, and its barriers order them.
    global uint *bits;
    global Shadow *shadow;
    ulong position;
} Bytes;

static inline Bytes find(private Item *item, size_t object, size_t offset, size_t length)
{
    Bytes found = {0};
    if (!(object & WRITES_FOLLOWED) || length == 0)
        return found;
    if (SPACE(object) == SPACE_PRIVATE) {
        found.own = item->marks + offset;
        return found;
    }
    found.shadow = shadow_of(item, object);
    if (!locate(found.shadow, offset, length, &found.position))
        return found;
    if (SPACE(object) == SPACE_GLOBAL)
        found.bits = item->arena + (size_t)found.shadow->marks / 4;
    else if (item->slot)
        found.shared = (global Mark *)(item->slot + (size_t)found.shadow->marks) + (size_t)found.position;
    return found;
}

static inline Mark mark_at(private Item *item, private Bytes *bytes, size_t object, size_t byte)
{
    Mark mark = bytes->own ? bytes->own[byte] : bytes->shared ? bytes->shared[byte] : WRITTEN;
    ulong position = bytes->position + byte;
    if (bytes->bits && !(load_word(bytes->bits + position / 32) >> position % 32 & 1))
        mark = host_wrote(item, bytes->shadow, position) ? WRITTEN : 0;
    return mark ? mark : origin_of(object);
}

static inline void set_mark(private Bytes *bytes, size_t byte, Mark mark)
{
    if (bytes->own)
        bytes->own[byte] = mark;
    else if (bytes->shared)
        bytes->shared[byte] = mark;
}

static void set_written(private Bytes *bytes, size_t length)
{
    for (ulong position = bytes->position, end = position + length; position < end; position = (position | 31) + 1) {
        uint count = min(end - position, 32 - position % 32);
        set_bits(bytes->bits + position / 32, ~0u >> (32 - count) << position % 32);
    }
}

static OUT_OF_LINE uint load_marks(private Item *item, size_t object, size_t offset, size_t length)
{
    STAY_SCALAR(item);
    Bytes bytes = find(item, object, offset, length);
    uint origin = 0, defined = 0;
    for (uint byte = 0; byte < length; byte++) {
        Mark mark = mark_at(item, &bytes, object, byte);
        if (mark == WRITTEN)
            defined |= 1u << byte;
        else
            origin = mark;
    }
    return origin ? origin << ORIGIN_SHIFT | defined : 0;
}

// The unwritten tag of a scalar of at most 8 bytes.
uint loaded_tag(private Item *item, uint roles, size_t object, size_t offset, size_t length)
{
    return roles & MARKS && object & WRITES_FOLLOWED ? load_marks(item, object, offset, length) : 0;
}

static OUT_OF_LINE void store_marks(private Item *item, size_t object, size_t offset, size_t length, uint tag)
{
    STAY_SCALAR(item);
    Bytes bytes = find(item, object, offset, length);
    if (bytes.bits)
        return set_written(&bytes, length);
    for (size_t byte = 0; (bytes.own || bytes.shared) && byte < length; byte++)
        set_mark(&bytes, byte, tag == 0 || (tag & DEFINED_BYTES) >> byte % 8 & 1 ? WRITTEN : tag >> ORIGIN_SHIFT);
}

void store_tag(private Item *item, uint roles, size_t object, size_t offset, size_t length, uint tag)
{
    if (roles & MARKS && object & WRITES_FOLLOWED)
        store_marks(item, object, offset, length, tag);
}

// What is copied to global memory counts as written: it may be padding. The strides are in bytes.
OUT_OF_LINE void copy_marks(private Item *item, uint roles, size_t target, size_t target_offset, size_t target_stride,
                            size_t source, size_t source_offset, size_t source_stride, size_t size, size_t count,
                            uint is_async)
{
    if (!(roles & MARKS) || !(target & WRITES_FOLLOWED) || (is_async && item->local_number != 0))
        return;
    for (size_t element = 0; element < count; element++) {
        Bytes to = find(item, target, target_offset + element * target_stride, size);
        Bytes from = find(item, source, source_offset + element * source_stride, size);
        if (to.bits)
            set_written(&to, size);
        for (size_t byte = 0; (to.own || to.shared) && byte < size; byte++)
            set_mark(&to, byte, mark_at(item, &from, source, byte));
    }
}

// A private variable begins its life.
OUT_OF_LINE void forget_marks(private Item *item, uint roles, size_t start, size_t length)
{
    for (size_t byte = 0; roles & MARKS && byte < length; byte++)
        ((volatile private Mark *)item->marks)[start + byte] = 0;
}

// The unwritten tag of a scalar of `length` bytes that is shifted up by `shift` bytes, of which only those in `kept`
// come from it.
uint moved_tag(uint tag, uint length, int shift, uint kept)
{
    uint undefined = tag ? ~tag & ((1u << length) - 1) : 0;
    undefined = (shift < 0 ? undefined >> -shift : undefined << shift) & kept;
    return undefined ? (tag | DEFINED_BYTES) ^ undefined : 0;
}

uint joined_tag(uint one, uint other)
{
    return one && other ? one & (other | ~DEFINED_BYTES) : one | other;
}

// Unwritten tags cross calls beside the arguments and the result, in the item.
void pass_tag(private Item *item, uint roles, uint place, uint tag)
{
    if (roles & MARKS)
        item->passed[place] = tag;
}

uint passed_tag(private Item *item, uint roles, uint place)
{
    return roles & MARKS ? item->passed[place] : 0;
}
