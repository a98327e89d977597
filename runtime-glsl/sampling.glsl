// The sampling race detector, as in runtime-cl/sampling.cl. A shader has no addresses, so a place is an object's number
// and an offset, and it has no 64-bit atomics, so a watchpoint is a ticket that vouches for the words after it.

const uint EAGER_SAMPLES = 512u, EAGER_RATE = 16u;
const uint FIRST_CHOSEN = 2u, CHOSEN_RATE = 64u;

// Tickets are larger than these.
const uint RESERVED = 1u, HIT = 2u;

const uint GRANULE = 16u;

// Every probe goes to global memory, so a long-running group would hold the whole dispatch up. After its first accesses to
// shared memory, it shows only one stretch in so many.
const uint STRETCH = 128u, STRETCH_RATE = 64u;

uint random = 0u, threshold = 0u, accesses = 0u;

uint mix_bits(const uint value)
{
    uint mixed = (value ^ value >> 16u) * 0x7feb352du;
    mixed = (mixed ^ mixed >> 15u) * 0x846ca68bu;
    return mixed ^ mixed >> 16u;
}

uint group_number()
{
    uvec3 id = group_id(), size = group_count();
    return (id.z * size.y + id.y) * size.x + id.x;
}

bool is_chosen()
{
    return group_number() < FIRST_CHOSEN || group_number() * 0x9e3779b1u < ~0u / CHOSEN_RATE;
}

bool is_in_stretch()
{
    uint stretch = accesses++ / STRETCH;
    return stretch == 0u || stretch % STRETCH_RATE == mix_bits(group_number()) % STRETCH_RATE;
}

void choose_rate()
{
    uint rate = load_word(BUFFER_SAMPLE_RATE_AT);
    threshold = ~0u / (load_word(BUFFER_SAMPLES_AT) < EAGER_SAMPLES && rate > EAGER_RATE ? EAGER_RATE : rate);
}

void record_conflict(const uint site, const uint access, const uint offset, const uint missing, const uint other_access,
                     const uint other_group, const uint other_item)
{
    uint pair = (other_access >> ACCESS_NUMBER_SHIFT) % RACE_PARTNERS * RACE_CLASSES + missing % RACE_CLASSES;
    record(pair << SITE_BITS | site, 1u, 1u, uvec4(offset, 0u, missing << CAUSE_SHIFT | access & KIND, 0u),
           uvec4(other_access, 0u, other_item, other_group));
}

uint reach_of(const uint access)
{
    return access >> REACH_SHIFT & REACH_MASK;
}

void probe(const uint point, const uvec3 place, const uint flags, const uint offset, const uint site, const uint access)
{
    uint ticket = load_word(point);
    if (ticket <= HIT)
        return;
    fence();
    if (load_word(point + 1u) != place.x || load_word(point + 2u) != place.y || (load_word(point + 3u) & place.z) == 0u)
        return;
    uint other = load_word(point + 4u), group = load_word(point + 5u), item = load_word(point + 6u);
    uint reach = reach_of(other) < reach_of(access) ? reach_of(other) : reach_of(access);
    bool is_near = group == group_number();
    bool races = ((other | access) & WRITES) != 0u && (is_near ? reach == 0u && item != local_number() : reach != REACH_DEVICE);
    fence();
    if (races && (is_near || (flags & IS_SHARED) == 0u) && compare_exchange(point, ticket, HIT) == ticket) {
        bool in_wave = is_near && item / subgroup_size() == local_number() / subgroup_size();
        record_conflict(site, access, offset, reach != 0u ? CAUSE_SCOPE : in_wave ? CAUSE_LANES : CAUSE_OVERLAP, other, group, item);
    }
}

// Lanes that are active together run the store together. Each makes the same number of rounds, so none parts from the rest.
void compare_lanes(const uint offset, const uint site, const uint access)
{
    uvec4 lanes = subgroupBallot(true);
    uint other = NOBODY;
    for (uint lane = 0u; lane < subgroup_size(); lane++) {
        if (subgroupBallotBitExtract(lanes, lane)) {
            uvec2 theirs = subgroupShuffle(uvec2(offset, local_number()), lane);
            other = theirs.x == offset && theirs.y < local_number() ? theirs.y : other;
        }
    }
    if (other != NOBODY)
        record_conflict(site, access, offset, CAUSE_LANES, access, group_number(), other);
}

// Returns the watchpoint that the item now stands at, or 0.
uint begin_watch(const uint object, const uint flags, const uint offset, const uint length, const uint site, const uint access)
{
    bool is_shown = is_chosen() && is_in_stretch();
    if (length == 0u || !(flags == IS_WRITTEN || is_shown))
        return 0u;
    if ((access & KIND) == WRITES && is_shown)
        compare_lanes(offset, site, access);
    if (threshold == 0u) {
        random = mix_bits(mix_bits(group_number()) + local_number());
        choose_rate();
    }
    // A longer access is watched in its first granule.
    uint start = offset % GRANULE, bytes = (length < GRANULE ? (1u << length) - 1u : ~0u) << start & 0xffffu;
    uvec3 place = uvec3(object, offset / GRANULE, bytes);
    uint salt = object + ((flags & IS_SHARED) != 0u ? group_number() * 7u : 0u);
    uint point = BUFFER_WATCHPOINTS_AT + (place.y + salt * 389u) % WATCHPOINTS * WATCHPOINT_WORDS;
    if ((flags & IS_WRITTEN) != 0u)
        probe(point, place, flags, offset, site, access);
    random = random * 1664525u + 1013904223u;
    if (random > threshold)
        return 0u;
    choose_rate();
    if (compare_exchange(point, 0u, RESERVED) != 0u)
        return 0u;
    store_three(point + 1u, place), store_three(point + 4u, uvec3(access, group_number(), local_number()));
    fence();
    store_word(point, mix_bits(random) | 4u);
    fence();
    count(BUFFER_SAMPLES_AT, 1u);
    return point;
}

void stand_watch(const uint point)
{
    for (uint left = load_word(BUFFER_SAMPLE_DELAY_AT); left != 0u && load_word(point) != HIT; left--)
        continue;
}

void end_watch(const uint point, const uint has_changed, const uint offset, const uint site, const uint access)
{
    fence();
    uint ticket = load_word(point);
    bool was_hit = ticket == HIT || compare_exchange(point, ticket, 0u) != ticket;
    if (was_hit)
        store_word(point, 0u);
    else if (has_changed != 0u)
        record_conflict(site, access, offset, CAUSE_CHANGE, 0u, NOBODY, NOBODY);
}
