// The sampling race detector: now and then an access sets a watchpoint and waits, and every access looks for one.
//
// Two accesses that are under way at once are not ordered, whatever the program does to synchronise, so this needs no
// shadow memory and no clock. It uses only atomics of 32 bits: a watchpoint is a ticket that vouches for a `Watcher`.
//
// `table` is a `Watchpoints`. A `place` is an object, the number of a small granule in it, and a mask of bytes in that.
// An `accessor` is an access word, a group's number, and a work-item's number in that group.

// A short launch would end before any two work-items met, so it begins with this many samples, close together.
#define EAGER_SAMPLES 512u
#define EAGER_RATE 16u

// Only a group's own work-items can touch its local memory, and none of the launch writes what it only reads. So it is
// enough if some groups watch those, and compare their lanes: the first few, and one in this many.
#define FIRST_CHOSEN 2u
#define CHOSEN_RATE 64u

// The states of a watchpoint that has no ticket. Every ticket has the bit `TICKET`, so it is larger than these.
#define FREE 0u
#define RESERVED 1u
#define HIT 2u
#define TICKET 4u

INTERNAL uint mix_word(const uint value)
{
    uint mixed = (value ^ value >> 16u) * 0x7feb352du;
    mixed = (mixed ^ mixed >> 15u) * 0x846ca68bu;
    return mixed ^ mixed >> 16u;
}

INTERNAL uint next_random(const uint random)
{
    return random * 1664525u + 1013904223u;
}

INTERNAL bool is_chosen_group(const uint group, const uint seed)
{
    return group < FIRST_CHOSEN || (group + seed * 7919u) * 0x9e3779b1u < ~0u / CHOSEN_RATE;
}

// An access is sampled if its random number is at most this.
INTERNAL uint sampling_threshold(const Words table, const uint rate)
{
    bool is_eager = load_word(table + WATCHPOINTS_SAMPLES_AT) < EAGER_SAMPLES && rate > EAGER_RATE;
    return ~0u / (is_eager ? EAGER_RATE : rate);
}

// The salt spreads the granules of different objects, and of different groups' local memory, over the table.
INTERNAL uint watchpoint_for(const uint granule, const uint salt)
{
    return (granule + salt * 389u) % WATCHPOINT_COUNT;
}

INTERNAL Words ticket_of(const Words table, const uint point)
{
    return table + WATCHPOINTS_TICKETS_AT + point;
}

INTERNAL Words watcher_of(const Words table, const uint point)
{
    return table + WATCHPOINTS_WATCHERS_AT + point * WATCHER_WORDS;
}

INTERNAL bool is_watching(const Words table, const uint point)
{
    return load_word(ticket_of(table, point)) > HIT;
}

// Why two accessors of the same bytes race if they are under way at once, or `NO_RACE`.
INTERNAL uint cause_of_overlap(const uvec3 own, const uvec3 other, const bool is_local, const uint subgroup_items)
{
    uint own_reach = own.x >> REACH_SHIFT & REACH_MASK;
    uint other_reach = other.x >> REACH_SHIFT & REACH_MASK;
    bool are_atomic = own_reach != 0u && other_reach != 0u;
    if (((own.x | other.x) & WRITES) == 0u)
        return NO_RACE;
    if (own.y != other.y) {
        // Groups may have their local memory at one address, but never meet there.
        if (is_local || (own_reach == REACH_DEVICE && other_reach == REACH_DEVICE))
            return NO_RACE;
        return are_atomic ? CAUSE_SCOPE : CAUSE_OVERLAP;
    }
    // A scope of a subgroup is taken for the group's, since the lanes are only known by their number.
    if (are_atomic || own.z == other.z)
        return NO_RACE;
    return own.z / subgroup_items == other.z / subgroup_items ? CAUSE_LANES : CAUSE_OVERLAP;
}

// Looks for a watcher that races with this access, and releases it. Returns its accessor and then the cause, which is
// `NO_RACE` if there is none.
INTERNAL uvec4 probe(const Words table, const uint point, const uvec3 place, const uvec3 own, const bool is_local,
                     const uint subgroup_items)
{
    uint ticket = load_word(ticket_of(table, point));
    if (ticket <= HIT)
        return uvec4(NO_RACE);
    fence();
    Words watcher = watcher_of(table, point);
    if (load_word(watcher + WATCHER_OBJECT_AT) != place.x || load_word(watcher + WATCHER_GRANULE_AT) != place.y ||
        (load_word(watcher + WATCHER_BYTES_AT) & place.z) == 0u)
        return uvec4(NO_RACE);
    uvec3 other = uvec3(load_word(watcher + WATCHER_ACCESS_AT), load_word(watcher + WATCHER_GROUP_AT),
                        load_word(watcher + WATCHER_ITEM_AT));
    uint cause = cause_of_overlap(own, other, is_local, subgroup_items);
    if (cause == NO_RACE)
        return uvec4(NO_RACE);
    // If the ticket is still there, the words were all its watcher's, and that watcher is still waiting.
    fence();
    if (compare_exchange(ticket_of(table, point), ticket, HIT) != ticket)
        return uvec4(NO_RACE);
    return uvec4(other.x, other.y, other.z, cause);
}

// Returns false if somebody else holds the watchpoint.
INTERNAL bool set_watchpoint(const Words table, const uint point, const uvec3 place, const uvec3 own, const uint random)
{
    if (compare_exchange(ticket_of(table, point), FREE, RESERVED) != FREE)
        return false;
    // Whoever reads one of the new words must also see that the last ticket is gone.
    fence();
    Words watcher = watcher_of(table, point);
    store_word(watcher + WATCHER_OBJECT_AT, place.x);
    store_word(watcher + WATCHER_GRANULE_AT, place.y);
    store_word(watcher + WATCHER_BYTES_AT, place.z);
    store_word(watcher + WATCHER_ACCESS_AT, own.x);
    store_word(watcher + WATCHER_GROUP_AT, own.y);
    store_word(watcher + WATCHER_ITEM_AT, own.z);
    fence();
    store_word(ticket_of(table, point), mix_word(mix_word(random + own.y) + own.z) | TICKET);
    fence();
    if (load_word(table + WATCHPOINTS_SAMPLES_AT) < EAGER_SAMPLES)
        add_to_word(table + WATCHPOINTS_SAMPLES_AT, 1u);
    return true;
}

// Waits for so many reads of the watchpoint, or until an access hits it.
INTERNAL void wait_at_watchpoint(const Words table, const uint point, const uint delay)
{
    Words ticket = ticket_of(table, point);
    for (uint left = delay; left != 0u && load_word(ticket) != HIT; left--)
        continue;
    fence();
}

// Frees the watchpoint. Returns whether an access hit it, and so has reported the race.
INTERNAL bool clear_watchpoint(const Words table, const uint point)
{
    fence();
    uint ticket = load_word(ticket_of(table, point));
    bool was_hit = ticket == HIT || compare_exchange(ticket_of(table, point), ticket, FREE) != ticket;
    if (was_hit)
        store_word(ticket_of(table, point), FREE);
    return was_hit;
}
