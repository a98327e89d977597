// The exact race detector: each grain of memory has a cell with the stamps of two earlier accesses.
//
// `written` is the last plain write. `shared` stands for a set of accesses of one kind that do not race with each
// other, such as reads: it is the first one's stamp, and its spread says how far from that the others' items are.
// Whoever comes later is at least that far from one of them. A second one's stamp goes into a lossy table, only to be
// named.
//
// An access updates one word and then, after a fence, reads the other. So of two at the same moment at least one sees
// the other. No item ever waits for another, which might be a lane of its own subgroup.

#include "item.h"

typedef struct {
    ulong written, shared;
} Cell;

_Static_assert(sizeof(Cell) == CELL_BYTES, "the host makes room for it");

typedef struct {
    ulong cell, stamp;
} Witness;

// The launch has a table of so many witnesses. Each group slot has one too, with no more entries than it has cells.
#define WITNESSES (uint)(WITNESSES_BYTES / sizeof(Witness))

#define SPREAD_SHIFT 3
#define SPREAD(stamp) ((uint)(stamp) >> SPREAD_SHIFT & 3)
#define PLAIN_WRITE WRITES
_Static_assert(KIND < 1 << SPREAD_SHIFT && SPREAD_SHIFT + 2 <= ACCESS_NUMBER_SHIFT,
               "an access word has room for the spread");

static uint time_of(private Item *item, ulong stamp)
{
    return (uint)(stamp >> item->time_shift) & ((1u << item->time_bits) - 1);
}

static uint group_of(private Item *item, ulong stamp)
{
    return stamp >> item->time_shift >> item->time_bits;
}

static uint local_of(private Item *item, ulong stamp)
{
    uint all = (1u << (item->time_shift - item->local_shift)) - 1, number = (uint)(stamp >> item->local_shift) & all;
    return number == all ? WHOLE_GROUP : number;
}

static uint barriers_before(private Item *item, ulong stamp)
{
    return time_of(item, stamp) >> item->subgroup_bits >> item->release_bits;
}

static uint distance_to(private Item *item, ulong own, ulong other)
{
    if (((own ^ other) & item->item_mask) == 0)
        return SAME_ITEM;
    if (group_of(item, other) != item->group)
        return SAME_DEVICE;
    bool is_near =
        local_of(item, other) - item->subgroup_start < item->subgroup_items && local_of(item, own) != WHOLE_GROUP;
    return is_near ? SAME_SUBGROUP : SAME_GROUP;
}

// What is missing for barriers to order an access by an item that far away before this one.
static uint missing_barrier(private Item *item, uint space, ulong own, ulong other, uint distance)
{
    uint time = time_of(item, other);
    if (distance == SAME_DEVICE)
        return CAUSE_RELEASE;
    // One item stamps a copy for all, and the others may be past the wait by then.
    if (distance == SAME_ITEM || barriers_before(item, other) > barriers_before(item, own))
        return NO_RACE;
    if (local_of(item, other) == WHOLE_GROUP)
        return time < item->copies_done ? NO_RACE : CAUSE_WAIT;
    if (time < (distance == SAME_SUBGROUP ? item->subgroup_fenced : item->fenced)[space])
        return NO_RACE;
    if (barriers_before(item, other) < barriers_before(item, own) && time >= item->copies_done)
        return CAUSE_FENCE_FLAG;
    return CAUSE_BARRIER;
}

static uint missing_order(private Item *item, uint space, ulong own, ulong other)
{
    uint cause = missing_barrier(item, space, own, other, distance_to(item, own, other));
    if (cause == NO_RACE || cause == CAUSE_WAIT || !(item->features & HAS_RELEASES))
        return cause;
    // An atomic of OpenCL C 1.x comes after the fence by which it releases, yet whoever draws the last ticket may reset
    // the counter with a plain store. So any release by its item covers it.
    uint time = item->features & IS_LEGACY && REACH(other) ? 0 : time_of(item, other);
    uint unsynchronised = missing_synchronisation(item, group_of(item, other), local_of(item, other), time);
    return unsynchronised == CAUSE_RELEASE ? cause : unsynchronised;
}

static bool may_race(ulong own, ulong other, uint distance)
{
    return (own | other) & WRITES && distance > min(REACH(own), REACH(other));
}

static uint race_with(private Item *item, uint space, ulong own, ulong other)
{
    return may_race(own, other, distance_to(item, own, other)) ? missing_order(item, space, own, other) : NO_RACE;
}

static global Witness *witness_of(private Item *item, uint space, global Cell *cell)
{
    global Setup *setup = item->setup;
    global uchar *base = space == SPACE_LOCAL ? item->slot : item->scratch;
    global Witness *table = (global Witness *)(base + (space == SPACE_LOCAL ? setup->slot_witnesses : setup->witnesses));
    return table + ((size_t)cell - (size_t)base) / sizeof(Cell) % WITNESSES;
}

// The race, if any, with those whom `other` stands for besides itself. It becomes the one to name.
static uint race_with_set(private Item *item, uint space, global Cell *cell, ulong own, private ulong *other,
                          private bool *is_named)
{
    uint spread = SPREAD(*other), distance = max(spread, distance_to(item, own, *other));
    uint cause =
        spread && may_race(own, *other, distance) ? missing_barrier(item, space, own, *other, distance) : NO_RACE;
    if (cause == NO_RACE)
        return NO_RACE;
    global Witness *witness = witness_of(item, space, cell);
    order_stamps(space == SPACE_LOCAL);
    ulong second = load_long(&witness->stamp);
    bool is_current = load_long(&witness->cell) == (size_t)cell;
    uint named = is_current && second ? race_with(item, space, own, second) : NO_RACE;
    *is_named = named != NO_RACE;
    *other = *is_named ? second : *other;
    // An acquire may have ordered all the unnamed ones.
    return *is_named ? named : has_acquired(item) ? NO_RACE : cause;
}

static OUT_OF_LINE void judge(private Item *item, size_t object, size_t offset, global Cell *cell, uint site,
                              ulong own, ulong other)
{
    uint space = SPACE(object), cause = race_with(item, space, own, other);
    bool is_named = true;
    if (cause == NO_RACE)
        cause = race_with_set(item, space, cell, own, &other, &is_named);
    if (cause == NO_RACE || item->reports_disabled)
        return;
    ulong digests = ((1ul << item->digest_bits) - 1) << item->digest_shift;
    if (REACH(own) && REACH(other)) {
        cause = CAUSE_SCOPE;
    } else if ((own & KIND) == PLAIN_WRITE && (other & KIND) == PLAIN_WRITE && own & digests &&
               !((own ^ other) & digests)) {
        if (item->setup->ignores_equal_values)
            return;
        cause |= EQUAL_VALUES;
    }
    // Without a witness, only the kind of the other access is known.
    ulong access = other & (is_named ? (1ul << item->digest_shift) - 1 : KIND);
    uint group = is_named ? group_of(item, other) : SPREAD(other) == SAME_DEVICE ? NOBODY : item->group;
    record_race(item, site, own & KIND, object, offset, cause, access, group,
                is_named ? local_of(item, other) : NOBODY);
}

// Whether an earlier stamp is plainly harmless: empty, this item's own, or of its group before a barrier.
static inline bool is_past(private Item *item, uint space, ulong own, ulong other)
{
    ulong fence = (ulong)item->fenced[space] << item->time_shift;
    bool is_fenced =
        other - item->group_stamp < fence && SPREAD(other) != SAME_DEVICE && local_of(item, other) != WHOLE_GROUP;
    return other == 0 || is_fenced || (((own ^ other) & item->item_mask) == 0 && SPREAD(other) == 0);
}

// Of two kinds, the one that more can race with: writes first, then the narrower reach.
static uint weight(ulong stamp)
{
    return (stamp & WRITES) * 4 + 3 - REACH(stamp);
}

// What `shared` becomes with one more access. A stamp of another kind that loses its place goes to `displaced`.
static OUT_OF_LINE ulong joined(private Item *item, uint space, ulong own, ulong shared, private ulong *displaced)
{
    uint distance = distance_to(item, own, shared), spread = max(SPREAD(shared), distance);
    if ((own ^ shared) & KIND) {
        bool is_over = space == SPACE_LOCAL && distance != SAME_ITEM &&
                       missing_barrier(item, space, own, shared, spread) == NO_RACE;
        bool replaces = is_over || weight(own) > weight(shared) || is_past(item, space, ~own, shared);
        *displaced = is_over ? 0 : replaces ? shared : own;
        return replaces ? own : shared;
    }
    if (missing_barrier(item, space, own, shared, spread) == NO_RACE)
        return own;
    if (item->features & HAS_RELEASES && !SPREAD(shared) && missing_order(item, space, own, shared) == NO_RACE)
        return own;
    return (shared & ~(3ul << SPREAD_SHIFT)) | spread << SPREAD_SHIFT;
}

// Returns what the cell had before.
static inline ulong share(private Item *item, uint space, global Cell *cell, ulong own)
{
    for (;;) {
        ulong shared = load_long(&cell->shared), next = own, displaced = 0;
        bool is_alike = ((own ^ shared) & KIND) == 0;
        bool is_past_set = is_past(item, space, own, shared);
        // The usual case of data that many read: nothing new to note.
        if (is_alike && !is_past_set && SPREAD(shared) >= (space == SPACE_LOCAL ? SAME_GROUP : SAME_DEVICE))
            return shared;
        if (is_alike && shared && (own ^ shared) >> item->local_shift == 0)
            next = SPREAD(shared) ? joined(item, space, own, shared, &displaced) : shared;
        else if (shared && !(is_alike && is_past_set))
            next = joined(item, space, own, shared, &displaced);
        if (is_alike && SPREAD(next) > SPREAD(shared)) {
            global Witness *witness = witness_of(item, space, cell);
            store_long(&witness->cell, (size_t)cell);
            store_long(&witness->stamp, own);
            order_stamps(space == SPACE_LOCAL);
        }
        if (next != shared && !replace_stamp(&cell->shared, shared, next))
            continue;
        if (displaced) {
            order_stamps(space == SPACE_LOCAL);
            if (!load_long(&cell->written))
                replace_stamp(&cell->written, 0, displaced);
        }
        return shared;
    }
}

// The cells of some bytes, if the object has them all.
static inline global Cell *cells_of(private Item *item, size_t object, size_t offset, size_t length,
                                            private uint *grain)
{
    global Shadow *shadow = shadow_of(item, object);
    global uchar *base = SPACE(object) == SPACE_LOCAL ? item->slot : item->scratch;
    ulong position;
    *grain = shadow->grain;
    // Only a misaligned access has a part of a grain, and it must not be blamed for the rest.
    if (!base || !locate(shadow, offset, length, &position) || (position | length) & ((1u << *grain) - 1))
        return 0;
    return (global Cell *)(base + (size_t)(shadow->cells + (position >> *grain) * sizeof(Cell)));
}

static OUT_OF_LINE void watch_bytes(private Item *item, size_t object, size_t offset, size_t length, uint site,
                                    ulong access)
{
    STAY_SCALAR(item);
    ulong own = item->stamp | access;
    uint grain, space = SPACE(object);
    global Cell *cell = cells_of(item, object, offset, length, &grain);
    for (size_t done = 0; cell && done < length; done += 1u << grain, cell++) {
        ulong written, shared;
        if ((own & KIND) == PLAIN_WRITE) {
            written = load_long(&cell->written);
            written = written == own ? 0 : exchange_stamp(&cell->written, own);
            order_stamps(space == SPACE_LOCAL);
            shared = load_long(&cell->shared);
        } else {
            shared = share(item, space, cell, own);
            order_stamps(space == SPACE_LOCAL);
            written = load_long(&cell->written);
        }
        if (!is_past(item, space, own, written))
            judge(item, object, offset + done, cell, site, own, written);
        if (may_race(own, shared, space == SPACE_LOCAL ? SAME_GROUP : SAME_DEVICE) &&
            !is_past(item, space, own, shared))
            judge(item, object, offset + done, cell, site, own, shared);
    }
}

static inline bool is_watched(uint roles, size_t object)
{
    return object & RACES_WATCHED && roles & WATCHES(SPACE(object));
}

// `access` is the access's number, from 1, above its kind.
void watch(private Item *item, uint roles, size_t object, size_t offset, size_t length, uint site, uint access)
{
    if (is_watched(roles, object))
        watch_bytes(item, object, offset, length, site, access);
}

// Stamps the value too, so that a race between equal ones can be told.
void watch_store(private Item *item, uint roles, size_t object, size_t offset, size_t length, uint site, uint access,
                 ulong value)
{
    if (is_watched(roles, object)) {
        ulong mixed = (value + 1) * 0x9e3779b97f4a7c15ul;
        ulong digest = item->digest_bits ? max(mixed >> (64 - item->digest_bits), 1ul) : 0;
        watch_bytes(item, object, offset, length, site, digest << item->digest_shift | access);
    }
}

// An async copy is the work of no item, and lasts until the group waits for it. `stride` is in bytes.
OUT_OF_LINE void watch_copy(private Item *item, uint roles, size_t object, size_t offset, size_t size, uint site,
                            uint access, size_t count, size_t stride)
{
    if (!is_watched(roles, object) || item->local_number != 0)
        return;
    ulong all = ((1ul << (item->time_shift - item->local_shift)) - 1) << item->local_shift;
    for (size_t element = 0; element < count; element++)
        watch_bytes(item, object, offset + element * stride, size, site, all | access);
}

// A load that an optimiser may have moved ahead of its guard carries this time, and is watched when its value is used.
uint load_time(private Item *item, uint roles)
{
    return roles ? item->time + 1 : 0;
}

OUT_OF_LINE void watch_late(private Item *item, uint roles, size_t object, size_t offset, size_t length, uint site,
                            uint access, uint loaded_at)
{
    if (!is_watched(roles, object))
        return;
    if (loaded_at == load_time(item, roles))
        return watch_bytes(item, object, offset, length, site, access);
    // Barriers have passed since, so all that can be told is a write between the same two as the load.
    ulong own = item->stamp - ((ulong)(item->time - (loaded_at - 1)) << item->time_shift);
    uint grain;
    global Cell *cell = cells_of(item, object, offset, length, &grain);
    ulong other = cell ? load_long(&cell->written) : 0;
    bool is_beside = other & WRITES && distance_to(item, own, other) == SAME_GROUP &&
                     barriers_before(item, other) == barriers_before(item, own);
    if (is_beside && !item->reports_disabled && !(item->features & HAS_RELEASES) &&
        time_of(item, other) >= item->copies_done)
        record_race(item, site, access & KIND, object, offset, CAUSE_BARRIER, other & ((1ul << item->digest_shift) - 1),
                        item->group, local_of(item, other));
}
