// The sampling race detector: now and then an access sets a watchpoint and waits, and every access looks for one.
//
// Two accesses that are under way at once are not ordered, whatever the kernel does to synchronise, so this needs no
// shadow and no clock. Lanes of one subgroup may never overlap like that; they compare the addresses that they write.

#include "item.h"

#define WATCHPOINTS 1024
#define LANE_STAMPS 1024

// A short launch would end before any two items met, so it begins with this many samples, close together.
#define EAGER_SAMPLES 512
#define EAGER_RATE 16

// Only a group's own items can touch its local memory, and none of the launch writes what it only reads. So it is enough
// if some groups watch those, and compare their lanes: the first few, and one in this many.
#define FIRST_CHOSEN 2
#define CHOSEN_RATE 64

typedef struct {
    // From the top: the address of eight bytes, which of them, whether they are local, and the access's kind.
    ulong keys[WATCHPOINTS];
    // The watcher's access, and its group above its item.
    ulong watchers[WATCHPOINTS][2];
    ulong lane_stamps[LANE_STAMPS];
    ulong samples;
} Watchpoints;

_Static_assert(sizeof(Watchpoints) <= WATCHPOINTS_BYTES, "the host makes room for it");

// Neither has any bytes, so no access matches them.
#define RESERVED 1
#define HIT 2

#define IS_LOCAL 8
#define BYTES_SHIFT 4
#define ADDRESS_SHIFT 12

// Longer accesses are probed only this far.
#define MOST_PROBED 128

static volatile global Watchpoints *watchpoints_of(private Item *item)
{
    return (global Watchpoints *)(item->scratch + item->setup->watchpoints);
}

static ulong mix_bits(ulong value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15ul;
    return (value ^ value >> 29) * 0xbf58476d1ce4e5b9ul;
}

static void choose_rate(private Item *item)
{
    uint rate = item->setup->sample_rate;
    item->threshold = ~0u / (watchpoints_of(item)->samples < EAGER_SAMPLES ? min(rate, (uint)EAGER_RATE) : rate);
}

static bool is_chosen(global Setup *setup, uint group)
{
    return group < FIRST_CHOSEN || (group + (uint)setup->seed * 7919) * 0x9e3779b1u < ~0u / CHOSEN_RATE;
}

static void begin_sampling(private Item *item)
{
    item->threshold = item->stamps_lanes = 0;
    if (!item->setup->sample_rate)
        return;
    item->random = mix_bits(((ulong)item->group << 32 | item->local_number) + mix_bits(item->setup->seed)) >> 32;
    item->stamps_lanes = is_chosen(item->setup, item->group);
    choose_rate(item);
}

static uint watchpoint_for(private Item *item, size_t address, bool is_local)
{
    return (address / 8 + (is_local ? 1 + item->group : 0) * 389) % WATCHPOINTS;
}

static uint distance_between(private Item *item, uint group, uint local_number)
{
    uint lanes = item->setup->subgroup_size;
    return group != item->group ? SAME_DEVICE : local_number / lanes != item->local_number / lanes ? SAME_GROUP : SAME_SUBGROUP;
}

// What the reports need of an access.
typedef struct {
    size_t object, offset;
    uint site, access;
} Sampled;

static void probe(private Item *item, private Sampled *own, uint place, ulong key)
{
    volatile global Watchpoints *table = watchpoints_of(item);
    ulong watched = table->keys[place];
    bool overlaps = (watched ^ key) >> ADDRESS_SHIFT == 0 && !((watched ^ key) & IS_LOCAL) && (watched & key) >> BYTES_SHIFT & 0xff;
    if (!overlaps || !((watched | key) & WRITES))
        return;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    ulong access = table->watchers[place][0], who = table->watchers[place][1];
    uint distance = distance_between(item, who >> 32, who);
    // A scope of a subgroup is taken for the group's, since the lanes are only known by their number.
    uint reach = min(REACH(watched), REACH(key));
    if ((key & IS_LOCAL && distance == SAME_DEVICE) || distance <= (reach ? max(reach, (uint)SAME_GROUP) : 0))
        return;
    if (replace(&table->keys[place], watched, HIT) && table->watchers[place][1] == who)
        record_conflict(item, own->site, key & KIND, own->object, own->offset,
                        reach ? CAUSE_SCOPE : distance == SAME_SUBGROUP ? CAUSE_LANES : CAUSE_OVERLAP, access, who >> 32, who);
}

static ulong peek(size_t address, uint bytes, bool is_local)
{
    ulong value = 0;
    for (uint byte = 0; byte < 8; byte++)
        if (bytes >> byte & 1)
            value = value << 8 | (is_local ? *(volatile local uchar *)(address + byte) : *(volatile global uchar *)(address + byte));
    return value;
}

static void stand_watch(private Item *item, private Sampled *own, uint place, ulong key, size_t address)
{
    volatile global Watchpoints *table = watchpoints_of(item);
    if (!replace(&table->keys[place], 0, RESERVED))
        return;
    table->watchers[place][0] = own->access;
    table->watchers[place][1] = (ulong)item->group << 32 | item->local_number;
    exchange(&table->keys[place], key);
    // Others may change what an atomic is about to access.
    uint bytes = REACH(key) ? 0 : key >> BYTES_SHIFT & 0xff;
    ulong before = peek(address, bytes, key & IS_LOCAL);
    for (uint left = item->setup->sample_delay; left && table->keys[place] == key; left--)
        continue;
    ulong after = peek(address, bytes, key & IS_LOCAL);
    if (exchange(&table->keys[place], 0) == key && before != after)
        record_conflict(item, own->site, key & KIND, own->object, own->offset, CAUSE_CHANGE, 0, NOBODY, NOBODY);
    if (table->samples < EAGER_SAMPLES)
        table->samples++;
    choose_rate(item);
}

// Two lanes that write one place at one site, with no barrier or atomic between, leave the same stamp.
static void compare_lanes(private Item *item, private Sampled *own, ulong key)
{
    const uint lane_bits = 12;
    uint lanes = item->setup->subgroup_size, subgroup = item->local_number / lanes, lane = item->local_number % lanes;
    ulong where = mix_bits(mix_bits(key) + ((ulong)item->group << 32 | subgroup));
    ulong stamp = mix_bits(where + ((ulong)own->site << 32 | item->barriers)) >> lane_bits << lane_bits | lane;
    ulong other = exchange(&watchpoints_of(item)->lane_stamps[(stamp >> 32) % LANE_STAMPS], stamp);
    if (other != stamp && (other ^ stamp) >> lane_bits == 0)
        record_conflict(item, own->site, key & KIND, own->object, own->offset, CAUSE_LANES, own->access, item->group,
                        subgroup * lanes + other % (1 << lane_bits));
}

static OUT_OF_LINE void sample_bytes(private Item *item, size_t address, size_t length, uint space, size_t object,
                                     size_t offset, uint site, uint access)
{
    Sampled own = {object, offset, site, access};
    bool is_local = space == SPACE_LOCAL;
    size_t end = address + min(length, (size_t)MOST_PROBED);
    size_t watched = item->random <= item->threshold ? address + (mix_bits(item->random) >> 32) % (uint)(end - address) : 0;
    for (size_t from = address; from < end; from = (from | 7) + 1) {
        size_t base = from & ~(size_t)7;
        uint bytes = 0xff << (from - base) & 0xff >> (8 - min(end - base, (size_t)8));
        ulong key = (ulong)(base / 8) << ADDRESS_SHIFT | bytes << BYTES_SHIFT | (is_local ? IS_LOCAL : 0) | (access & KIND);
        uint place = watchpoint_for(item, base, is_local);
        probe(item, &own, place, key);
        if (item->stamps_lanes && (access & KIND) == WRITES && from == address)
            compare_lanes(item, &own, key);
        if (item->random <= item->threshold && watched - base < 8)
            stand_watch(item, &own, place, key, base);
    }
}

static OUT_OF_LINE void sample_access(private Item *item, size_t address, size_t length, uint space, size_t object,
                                      size_t offset, uint site, uint access)
{
    STAY_SCALAR(item);
    item->random = item->random * 1664525 + 1013904223;
    bool is_plain = length <= 8 - address % 8 && item->random > item->threshold && !(item->stamps_lanes && access & WRITES);
    if (length && (!is_plain || watchpoints_of(item)->keys[watchpoint_for(item, address, space == SPACE_LOCAL)]))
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
