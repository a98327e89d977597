// Shows a kernel's accesses to the watchpoints, by their addresses.

#include "item.h"
#include "watchpoints.h"

#define GRANULE 8
// Longer accesses are probed only this far.
#define MOST_PROBED 128

#define LANE_STAMPS 1024
#define LANE_BITS 12

typedef struct {
    ulong lane_stamps[LANE_STAMPS];
    Watchpoints watchpoints;
} Sampling;

_Static_assert(sizeof(Sampling) <= WATCHPOINTS_BYTES, "the host makes room for it");

// What a report needs of an access.
typedef struct {
    size_t object, offset;
    uint site, access;
} Sampled;

static global Sampling *sampling_of(private Item *item)
{
    return (global Sampling *)(item->scratch + item->setup->watchpoints);
}

static Words table_of(private Item *item)
{
    return (Words)&sampling_of(item)->watchpoints;
}

static ulong mix_long(ulong value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15ul;
    return (value ^ value >> 29) * 0xbf58476d1ce4e5b9ul;
}

static void choose_rate(private Item *item)
{
    item->threshold = sampling_threshold(table_of(item), item->setup->sample_rate);
}

static bool is_chosen(global Setup *setup, uint group)
{
    return is_chosen_group(group, setup->seed);
}

static void begin_sampling(private Item *item)
{
    item->threshold = item->stamps_lanes = 0;
    if (!item->setup->sample_rate)
        return;
    item->random = mix_long(((ulong)item->group << 32 | item->local_number) + mix_long(item->setup->seed)) >> 32;
    item->stamps_lanes = is_chosen(item->setup, item->group);
    choose_rate(item);
}

static uint watchpoint_at(private Item *item, size_t address, bool is_local)
{
    return watchpoint_for(address / GRANULE, is_local ? 1 + item->group : 0);
}

static void record_sampled(private Item *item, private Sampled *own, uint cause, uint other_access, uint other_group,
                           uint other_local)
{
    record_race(item, own->site, own->access & KIND, own->object, own->offset, cause, other_access, other_group,
                other_local);
}

// Reads the program's own memory. The fences at a watchpoint make the second reading a fresh one.
static ulong peek(size_t address, uint bytes, bool is_local)
{
    ulong value = 0;
    for (uint byte = 0; byte < GRANULE; byte++) {
        if (bytes >> byte & 1) {
            size_t at = address + byte;
            value = value << 8 | (is_local ? *(volatile local uchar *)at : *(global uchar *)at);
        }
    }
    return value;
}

// Waits at a watchpoint that the work-item has set, and reports a change that no checked access made.
static void stand_watch(private Item *item, private Sampled *own, uint point, size_t address, uint bytes, bool is_local)
{
    // Others may change what an atomic is about to access.
    uint compared = REACH(own->access) ? 0 : bytes;
    ulong before = peek(address, compared, is_local);
    wait_at_watchpoint(table_of(item), point, item->setup->sample_delay);
    ulong after = peek(address, compared, is_local);
    if (!clear_watchpoint(table_of(item), point) && before != after)
        record_sampled(item, own, CAUSE_CHANGE, 0, NOBODY, NOBODY);
    choose_rate(item);
}

// Lanes of one subgroup may never overlap in time. But two that write one place at one site, with no barrier or atomic
// between, leave stamps that differ only in the lane.
static void compare_lanes(private Item *item, private Sampled *own, uvec3 place)
{
    uint lanes = item->setup->subgroup_size;
    uint subgroup = item->local_number / lanes;
    ulong hash = mix_long(((ulong)place.x << 32 | place.y) << GRANULE | place.z);
    hash = mix_long(hash + ((ulong)item->group << 32 | subgroup));
    hash = mix_long(hash + ((ulong)own->site << 32 | item->barriers));
    ulong stamp = hash >> LANE_BITS << LANE_BITS | item->local_number % lanes;
    ulong other = exchange_stamp(&sampling_of(item)->lane_stamps[(stamp >> 32) % LANE_STAMPS], stamp);
    if (other != stamp && (other ^ stamp) >> LANE_BITS == 0)
        record_sampled(item, own, CAUSE_LANES, own->access, item->group, subgroup * lanes + other % (1 << LANE_BITS));
}

static OUT_OF_LINE void sample_bytes(private Item *item, size_t address, size_t length, uint space, size_t object,
                                     size_t offset, uint site, uint access)
{
    Sampled own = {object, offset, site, access};
    uvec3 accessor = uvec3(access, item->group, item->local_number);
    bool is_local = space == SPACE_LOCAL;
    size_t end = address + min(length, (size_t)MOST_PROBED);
    bool is_sampled = item->random <= item->threshold;
    size_t watched = is_sampled ? address + mix_word(item->random) % (uint)(end - address) : 0;
    for (size_t from = address; from < end; from = (from | (GRANULE - 1)) + 1) {
        size_t base = from - from % GRANULE;
        uint bytes = ~0u << (from - base) & (1u << min(end - base, (size_t)GRANULE)) - 1;
        // The address's high half and its space stand in for the object.
        ulong granule = base / GRANULE;
        uvec3 place = uvec3((uint)(granule >> 32) << 1 | is_local, (uint)granule, bytes);
        uint point = watchpoint_at(item, base, is_local);

        uvec4 found = probe(table_of(item), point, place, accessor, is_local, item->setup->subgroup_size);
        if (found.w != NO_RACE)
            record_sampled(item, &own, found.w, found.x, found.y, found.z);
        if (item->stamps_lanes && (access & KIND) == WRITES && from == address)
            compare_lanes(item, &own, place);
        if (is_sampled && watched - base < GRANULE &&
            set_watchpoint(table_of(item), point, place, accessor, item->random))
            stand_watch(item, &own, point, base, bytes, is_local);
    }
}

// The usual access lies in one granule, is not sampled and finds no watchpoint, which costs it one load.
static OUT_OF_LINE void sample_access(private Item *item, size_t address, size_t length, uint space, size_t object,
                                      size_t offset, uint site, uint access)
{
    STAY_SCALAR(item);
    item->random = next_random(item->random);
    bool only_probes = length <= GRANULE - address % GRANULE && item->random > item->threshold &&
                       !(item->stamps_lanes && access & WRITES);
    if (length && (!only_probes || is_watching(table_of(item), watchpoint_at(item, address, space == SPACE_LOCAL))))
        sample_bytes(item, address, length, space, object, offset, site, access);
}

// `address` is the pointer's in its own space. Memory that the host does not know may be written.
void sample(private Item *item, uint roles, size_t object, size_t offset, size_t length, uint site, uint access,
            size_t address, uint space)
{
    bool may_be_written = space == SPACE_GLOBAL && (object & RACES_WATCHED || SPACE(object) == SPACE_UNKNOWN);
    if (roles & IS_CHOSEN ? space == SPACE_GLOBAL || space == SPACE_LOCAL : roles & SAMPLES && may_be_written)
        sample_access(item, address, length, space, object, offset, site, access);
}

// An atomic may order two lanes' writes.
void stop_comparing_lanes(private Item *item, uint roles)
{
    if (roles & IS_CHOSEN)
        item->stamps_lanes = false;
}
