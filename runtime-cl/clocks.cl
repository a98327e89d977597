// Follows release and acquire, through vector clocks of a fixed size.
//
// Items, groups and atomic variables share lanes and clocks by their numbers. Sharing only adds order, so it can hide a
// race but never invent one.

#include "item.h"

#define VARIABLES 1024
#define GROUPS 256
#define RELEASING_ITEMS 16384
#define RELEASING_GROUPS 4096

typedef struct {
    Clock variables[VARIABLES];
    // What a group's items knew at its last barrier. The other of the two fills up for the next one.
    Clock groups[GROUPS][2];
    // The latest time that each has released, to anyone and beyond its group.
    uint released_by_item[2][RELEASING_ITEMS], released_by_group[2][RELEASING_GROUPS];
} Clocks;

_Static_assert(sizeof(Clocks) <= CLOCKS_BYTES, "the host makes room for it");

static global Clocks *clocks_of(private Item *item)
{
    return (global Clocks *)(item->scratch + item->setup->clocks);
}

static uint item_lane(uint group, uint local_number)
{
    return (5 * group + local_number) % (CLOCK_LANES / 2);
}

static uint group_lane(uint group)
{
    return CLOCK_LANES / 2 + group % (CLOCK_LANES / 2);
}

static global uint *released_by_item(private Item *item, uint group, uint local_number, bool is_wide)
{
    return clocks_of(item)->released_by_item[is_wide] + (group * 1031 + local_number) % RELEASING_ITEMS;
}

static global uint *released_by_group(private Item *item, uint group, bool is_wide)
{
    return clocks_of(item)->released_by_group[is_wide] + group % RELEASING_GROUPS;
}

static global uint *group_clock(private Item *item, uint phase)
{
    return clocks_of(item)->groups[item->group % GROUPS][phase % 2];
}

// Only the low bits of an address count, which are the same in the generic address space.
static global uint *variable_clock(private Item *item, size_t address, bool is_wide)
{
    return clocks_of(item)->variables[((uint)address / 4 + (is_wide ? 0 : 1 + item->group) * 389) % VARIABLES];
}

static void raise(global uint *lane, uint time)
{
    if (load_word(lane) < time)
        __spirv_AtomicUMax(lane, SCOPE_DEVICE, IN_ORDER, time);
}

static uint known(private Item *item, uint lane)
{
    return max(item->known[lane], load_word(group_clock(item, item->barriers) + lane));
}

static bool has_acquired(private Item *item)
{
    uint any = 0;
    for (uint lane = 0; item->features & HAS_RELEASES && lane < CLOCK_LANES; lane++)
        any |= known(item, lane);
    return any != 0;
}

// Why another item's access at `time` is not known to have happened, if it is not.
static uint missing_synchronisation(private Item *item, uint group, uint local_number, uint time)
{
    bool is_wide = group != item->group;
    bool by_item = load_word(released_by_item(item, group, local_number, is_wide)) > time;
    bool by_group = load_word(released_by_group(item, group, is_wide)) > time;
    if ((by_item && known(item, item_lane(group, local_number)) > time) ||
        (by_group && known(item, group_lane(group)) > time))
        return NO_RACE;
    by_item = load_word(released_by_item(item, group, local_number, false)) > time;
    by_group = load_word(released_by_group(item, group, false)) > time;
    return by_item || by_group ? CAUSE_ACQUIRE : CAUSE_RELEASE;
}

// Passes what the work-item knows on to its group, on the way into a barrier that has been counted.
static void share_clock(private Item *item)
{
    if (!item->unshared)
        return;
    item->unshared--;
    // Subgroups count their barriers each on its own, so they share through both clocks.
    uint last = item->features & HAS_SUBGROUP_BARRIERS ? 1 : 0;
    for (uint which = 0; which <= last; which++)
        for (uint lane = 0; lane < CLOCK_LANES; lane++)
            raise(group_clock(item, item->barriers + which) + lane, item->known[lane]);
}

static Moment moment(private Item *item)
{
    uint group = max(item->subgroup_fenced[SPACE_GLOBAL], item->copies_done);
    if (item->features & HAS_SUBGROUP_BARRIERS)
        group = max(group, item->subgroup_fenced[SPACE_LOCAL]);
    return (Moment){advance(item, 0, item->release_bits), group};
}

static void learn(private Item *item, uint lane, uint time)
{
    if (time > item->known[lane]) {
        item->known[lane] = time;
        // Both of the group's clocks have yet to get it.
        item->unshared = 2;
    }
}

static void fence_at(private Item *item, uint reach, uint semantics)
{
    Moment now = {0, 0};
    if (semantics & RELEASES)
        now = moment(item);
    for (uint is_wide = 0; is_wide <= (reach == SAME_DEVICE); is_wide++) {
        if (semantics & RELEASES)
            item->release_fence[is_wide] = now;
        for (uint lane = 0; semantics & ACQUIRES && lane < CLOCK_LANES; lane++)
            learn(item, lane, item->seen[is_wide][lane]);
    }
}

OUT_OF_LINE void pass_fence(private Item *item, uint roles, uint scope, uint semantics)
{
    if (roles & SYNCHRONISES)
        fence_at(item, reach_of(item, scope), semantics);
}

// Groups may have their local memory at one address, but never meet there.
static bool reaches_device(private Item *item, uint is_local, uint scope)
{
    return !is_local && reach_of(item, scope) == SAME_DEVICE;
}

// This runs ahead of an atomic that writes. A relaxed one passes on what the last release fence covered.
static OUT_OF_LINE void release(private Item *item, size_t address, uint is_local, uint scope, uint semantics)
{
    STAY_SCALAR(item);
    Moment now = {0, 0};
    if (semantics & RELEASES)
        now = moment(item);
    for (uint is_wide = 0; is_wide <= reaches_device(item, is_local, scope); is_wide++) {
        Moment covered = semantics & RELEASES ? now : item->release_fence[is_wide];
        if (!covered.own)
            continue;
        raise(released_by_item(item, item->group, item->local_number, is_wide), covered.own);
        raise(released_by_group(item, item->group, is_wide), covered.group);
        global uint *clock = variable_clock(item, address, is_wide);
        for (uint lane = 0; lane < CLOCK_LANES; lane++)
            raise(clock + lane, known(item, lane));
        raise(clock + item_lane(item->group, item->local_number), covered.own);
        raise(clock + group_lane(item->group), covered.group);
    }
    fence();
}

// This runs after an atomic that reads. What a relaxed one saw counts from the next acquire fence on.
static OUT_OF_LINE void acquire(private Item *item, size_t address, uint is_local, uint scope, uint semantics)
{
    STAY_SCALAR(item);
    fence();
    for (uint is_wide = 0; is_wide <= reaches_device(item, is_local, scope); is_wide++) {
        global uint *clock = variable_clock(item, address, is_wide);
        for (uint lane = 0; lane < CLOCK_LANES; lane++) {
            uint time = load_word(clock + lane);
            item->seen[is_wide][lane] = max(item->seen[is_wide][lane], time);
            if (semantics & ACQUIRES)
                learn(item, lane, time);
        }
    }
}

void before_atomic(private Item *item, uint roles, size_t address, uint is_local, uint scope, uint semantics)
{
    if (roles & SYNCHRONISES)
        release(item, address, is_local, scope, semantics);
}

// OpenCL C 1.x has no way to ask for an acquire, so the use of the result decides: see src/analysis/handovers.rs.
void after_atomic(private Item *item, uint roles, size_t address, uint is_local, uint is_handover, uint scope,
                  uint semantics)
{
    if (!(roles & SYNCHRONISES))
        return;
    bool is_legacy = item->features & IS_LEGACY && !(semantics & ACQUIRES);
    if (!is_legacy || is_handover)
        acquire(item, address, is_local, scope, is_legacy ? ACQUIRES : semantics);
}
