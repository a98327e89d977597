// Shows a shader's accesses to the watchpoints. A shader has no addresses, so the rewriter numbers its objects, and
// reads the watched value itself between `begin_watch`, `stand_watch` and `end_watch`.

#include "watchpoints.h"

#define TABLE BUFFER_WATCHPOINTS_AT
#define GRANULE 16u

// Every probe goes to global memory, so a long-running group would hold the whole dispatch up. After its first accesses
// to shared memory, it shows only one stretch of them in so many.
#define STRETCH 128u
#define STRETCH_RATE 64u

// Each invocation has its own. The threshold is 0 until its first access.
uint random = 0u;
uint threshold = 0u;
uint accesses = 0u;

uint group_number()
{
    uvec3 id = group_id();
    uvec3 size = group_count();
    return (id.z * size.y + id.y) * size.x + id.x;
}

bool is_in_stretch()
{
    uint stretch = accesses++ / STRETCH;
    return stretch == 0u || stretch % STRETCH_RATE == mix_word(group_number()) % STRETCH_RATE;
}

void choose_rate()
{
    threshold = sampling_threshold(TABLE, load_word(BUFFER_SAMPLE_RATE_AT));
}

// Lanes of one subgroup may never overlap in time, so those that run a store together compare their offsets. Each makes
// the same number of rounds, so none diverges from the rest.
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
        record_race(site, access, offset, CAUSE_LANES, uvec3(access, group_number(), other));
}

// Returns the watchpoint that the invocation has set, numbered from 1, or 0.
uint begin_watch(const uint object, const uint flags, const uint offset, const uint length, const uint site,
                 const uint access)
{
    bool is_shown = is_chosen_group(group_number(), 0u) && is_in_stretch();
    if (length == 0u || !(flags == IS_WRITTEN || is_shown))
        return 0u;
    if ((access & KIND) == WRITES && is_shown)
        compare_lanes(offset, site, access);
    if (threshold == 0u) {
        random = mix_word(mix_word(group_number()) + local_number());
        choose_rate();
    }

    // A longer access is watched in its first granule.
    uint bytes = (length < GRANULE ? (1u << length) - 1u : ~0u) << offset % GRANULE & (1u << GRANULE) - 1u;
    uvec3 place = uvec3(object, offset / GRANULE, bytes);
    uvec3 own = uvec3(access, group_number(), local_number());
    bool is_shared = (flags & IS_SHARED) != 0u;
    uint point = watchpoint_for(place.y, object + (is_shared ? group_number() * 7u : 0u));
    if ((flags & IS_WRITTEN) != 0u) {
        uvec4 found = probe(TABLE, point, place, own, is_shared, subgroup_size());
        if (found.w != NO_RACE)
            record_race(site, access, offset, found.w, found.xyz);
    }

    random = next_random(random);
    if (random > threshold)
        return 0u;
    choose_rate();
    return set_watchpoint(TABLE, point, place, own, random) ? point + 1u : 0u;
}

void stand_watch(const uint number)
{
    wait_at_watchpoint(TABLE, number - 1u, load_word(BUFFER_SAMPLE_DELAY_AT));
}

void end_watch(const uint number, const uint has_changed, const uint offset, const uint site, const uint access)
{
    if (!clear_watchpoint(TABLE, number - 1u) && has_changed != 0u)
        record_race(site, access, offset, CAUSE_CHANGE, uvec3(0u, NOBODY, NOBODY));
}
