// Starts and ends a work-item's state, and keeps its time.
//
// A function that another module calls has no item, and so no role.

#include "item.h"

// With fewer, different values would too often look equal.
#define LEAST_DIGEST_BITS 8
#define MOST_TIME_BITS 30
// How much longer a group looks for a slot once it has found them all taken.
#define PATIENT_PROBES 65536

static uint bits_for(ulong largest)
{
    return 64 - clz(largest);
}

static void disable_reports(private Item *item)
{
    item->reports_disabled = true;
}

// The fewer items and sites a launch has, the more barriers it can tell apart.
static void lay_out_stamp(private Item *item, ulong groups)
{
    uint local_bits = item->setup->item_bits;
    uint group_bits = bits_for(groups - 1);
    item->digest_shift = ACCESS_NUMBER_SHIFT + item->setup->number_bits;
    int spare = 64 - item->digest_shift - local_bits - group_bits;
    // The largest item number stands for the group's async copies.
    if (spare < 4 || group_bits > 31 || item->group_items >> local_bits) {
        set_bits(&item->block->gaps, GAP_TOO_MANY_ITEMS);
        disable_reports(item);
        spare = 4, group_bits = 0;
    }
    uint features = item->features & ~IS_LEGACY;
    uint time_bits = features ? min(MOST_TIME_BITS, spare < 20 ? spare : spare - LEAST_DIGEST_BITS) : 2;
    uint share = features & HAS_BARRIERS ? time_bits / 3 : (time_bits - 2) / 2;
    item->time_bits = time_bits;
    item->subgroup_bits = features & HAS_SUBGROUP_BARRIERS ? share : 0;
    item->release_bits = features & HAS_RELEASES ? share : 0;
    item->digest_bits = spare - time_bits < LEAST_DIGEST_BITS ? 0 : min(spare - time_bits, 32u);
    item->local_shift = item->digest_shift + item->digest_bits;
    item->time_shift = item->local_shift + local_bits;
    ulong times = ((1ul << time_bits) - 1) << item->time_shift;
    item->item_mask = ~0ul << item->local_shift & ~times;
    item->group_stamp = group_bits ? (ulong)item->group << (item->time_shift + time_bits) : 0;
    item->stamp = item->group_stamp | (ulong)item->local_number << item->local_shift;
}

static OUT_OF_LINE void prepare(private Item *item)
{
    STAY_SCALAR(item);
    global LaunchBlock *block = item->block;
    item->setup = setup_of(block);
    item->slot = 0, item->slot_owner = 0;
    item->first_shadow[CLASS_UNKNOWN] = item->first_shadow[CLASS_ARGUMENT] = 0;
    item->first_shadow[CLASS_ALLOCATION] = block->arguments;
    item->first_shadow[CLASS_VARIABLE] = block->arguments + block->allocations;
    item->features = item->setup->features;
    item->subgroup_start = item->local_number, item->subgroup_items = 1;
    item->time = item->copies_done = item->reports_disabled = item->barriers = item->unshared = 0;
    item->fenced[SPACE_GLOBAL] = item->fenced[SPACE_LOCAL] = 0;
    item->subgroup_fenced[SPACE_GLOBAL] = item->subgroup_fenced[SPACE_LOCAL] = 0;
    lay_out_stamp(item, (ulong)item->groups[0] * item->groups[1] * item->groups[2]);
    if (item->features & HAS_RELEASES) {
        item->release_fence[0].own = item->release_fence[1].own = 0;
        for (uint lane = 0; lane < CLOCK_LANES; lane++)
            item->known[lane] = item->seen[0][lane] = item->seen[1][lane] = 0;
    }
    begin_sampling(item);
}

uint roles_of(private Item *item, global LaunchBlock *block)
{
    if (!item)
        return 0;
    global Setup *setup = setup_of(block);
    uint group = flatten(group_id(), group_count()), roles = setup->roles[group != 0];
    return roles & SAMPLES && is_chosen(setup, group) ? roles | IS_CHOSEN : roles;
}

void begin_item(private Item *item, uint roles, global LaunchBlock *block, global uchar *scratch, global uint *arena,
                private Mark *marks)
{
    if (!roles)
        return;
    item->zero = 0;
    item->block = block, item->scratch = scratch, item->arena = arena, item->marks = marks;
    size3 global_item = global_id(), group = group_id(), own = local_id(), size = group_size(), groups = group_count();
    item->global_id[0] = global_item.x, item->global_id[1] = global_item.y, item->global_id[2] = global_item.z;
    item->group_id[0] = group.x, item->group_id[1] = group.y, item->group_id[2] = group.z;
    item->local_id[0] = own.x, item->local_id[1] = own.y, item->local_id[2] = own.z;
    item->group_size[0] = size.x, item->group_size[1] = size.y, item->group_size[2] = size.z;
    item->groups[0] = groups.x, item->groups[1] = groups.y, item->groups[2] = groups.z;
    item->group = flatten(group, groups), item->local_number = flatten(own, size);
    item->group_items = size.x * size.y * size.z;
    prepare(item);
}

// Every driver makes a subgroup of items that follow each other.
void join_subgroup(private Item *item, uint roles, uint lane, uint items)
{
    if (roles)
        item->subgroup_start = item->local_number - lane, item->subgroup_items = items;
}

// A slot's owner word counts the items of its group that still run. If more groups run than there are slots, this one
// waits for a slot, but not for ever: the program may make their owners wait for it.
static OUT_OF_LINE uint claim_slot(private Item *item)
{
    global Setup *setup = item->setup;
    uint count = setup->slot_count;
    for (uint probe = 0; count && probe < 2 * count + PATIENT_PROBES; probe++) {
        uint slot = (item->group + probe) % count;
        global uint *owner = (global uint *)(item->scratch + setup->slot_owners + (ulong)slot * SLOT_OWNER_BYTES);
        if (load_word(owner) == 0 &&
            __spirv_AtomicCompareExchange(owner, SCOPE_DEVICE, IN_ORDER, RELAXED, item->group_items, 0u) == 0)
            return slot;
    }
    if (count)
        set_bits(&item->block->gaps, GAP_NO_GROUP_SLOT);
    return NOBODY;
}

static OUT_OF_LINE void clear_slot(private Item *item, uint slot)
{
    global Setup *setup = item->setup;
    if (slot >= setup->slot_count)
        return;
    item->slot_owner = (global uint *)(item->scratch + setup->slot_owners + (ulong)slot * SLOT_OWNER_BYTES);
    item->slot = item->scratch + setup->slots + slot * setup->slot_bytes;
    // Neighbours clear neighbouring pieces, which a GPU joins into one store.
    global ulong2 *pieces = (global ulong2 *)item->slot;
    for (size_t piece = item->local_number, end = setup->slot_bytes / sizeof *pieces; piece < end;
         piece += item->group_items)
        pieces[piece] = 0;
}

// The shadow memory of local memory would not fit into it, so each running group borrows a slot of global memory.
void begin_group(private Item *item, uint roles, volatile local uint *shared)
{
    bool needs_slot = roles & (WATCHES_LOCAL | MARKS);
    if (needs_slot && item->local_number == 0)
        *shared = claim_slot(item);
    // The global fence orders the clearing after all that the slot's last group did to it.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (needs_slot)
        clear_slot(item, *shared);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

void end_item(private Item *item, uint roles)
{
    if (roles & (WATCHES_LOCAL | MARKS) && item->slot_owner)
        __spirv_AtomicIAdd(item->slot_owner, SCOPE_DEVICE, IN_ORDER, ~0u);
}

uint atomic_access(private Item *item, uint roles, uint access, uint scope)
{
    return roles ? access | reach_of(item, scope) << REACH_SHIFT : 0;
}

// Counts one up in a field of the time, and returns a time that all accesses so far are before. If the field is full,
// later accesses are before it too, and pass for ordered.
static uint advance(private Item *item, uint shift, uint bits)
{
    uint next = ((item->time >> shift) + 1) << shift, field = (1u << bits) - 1;
    if ((item->time >> shift & field) + 1 >= field) {
        set_bits(&item->block->gaps, GAP_OUT_OF_TIME);
        return next;
    }
    item->stamp += (ulong)(next - item->time) << item->time_shift;
    return item->time = next;
}

static uint next_phase(private Item *item)
{
    uint shift = item->subgroup_bits + item->release_bits;
    return advance(item, shift, item->time_bits - shift);
}

static OUT_OF_LINE void count_barrier(private Item *item, uint is_subgroup, uint scope, uint semantics)
{
    STAY_SCALAR(item);
    item->barriers++;
    if (!item->setup->number_bits)
        return;
    uint now = is_subgroup ? advance(item, item->release_bits, item->subgroup_bits) : next_phase(item);
    for (uint space = SPACE_GLOBAL; space <= SPACE_LOCAL; space++) {
        if (!(semantics & (space == SPACE_GLOBAL ? FENCES_GLOBAL : FENCES_LOCAL)))
            continue;
        item->subgroup_fenced[space] = max(item->subgroup_fenced[space], now);
        if (!is_subgroup)
            item->fenced[space] = now;
    }
    if (!(item->features & HAS_RELEASES))
        return;
    if (semantics & FENCES_GLOBAL && reach_of(item, scope) == SAME_DEVICE)
        fence_at(item, SAME_DEVICE, ACQUIRES | RELEASES);
    // A fence of the group's own scope adds nothing, except to what a subgroup's barrier orders.
    else if (is_subgroup && semantics & (FENCES_GLOBAL | FENCES_LOCAL))
        fence_at(item, SAME_GROUP, ACQUIRES | RELEASES);
    share_clock(item);
}

void pass_barrier(private Item *item, uint roles, uint is_subgroup, uint scope, uint semantics)
{
    if (roles & (KEEPS_TIME | IS_CHOSEN))
        count_barrier(item, is_subgroup, scope, semantics);
}

// Events are not told apart: any wait ends all copies so far.
OUT_OF_LINE void pass_wait(private Item *item, uint roles)
{
    if (!roles)
        return;
    item->barriers++;
    if (item->setup->number_bits) {
        item->copies_done = next_phase(item);
        share_clock(item);
    }
}

// Code that is out of sight may order anything.
void pass_unknown(private Item *item, uint roles)
{
    if (roles) {
        disable_reports(item);
        item->stamps_lanes = false;
    }
}

// All marks that others read lie in global memory, which the kernel's own barrier, fence or atomic may not order.
void flush_shadows(void)
{
    fence();
}

void await_shadows(void)
{
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

static OUT_OF_LINE void record_race(private Item *item, uint site, uint kind, size_t object, ulong offset,
                                        uint cause, ulong other_access, uint other_group, uint other_local)
{
    global LaunchBlock *block = item->block;
    private uint *group = item->group_id, *own = item->local_id, *size = item->group_size, *groups = item->groups;
    if (load_word(&block->diverged) & group_bit(group[0], group[1], group[2]))
        return;
    global Record *slot = count_failures(block, race_key(site, other_access, cause), 1);
    if (!slot)
        return;
    note_sizes(block, (size3)(size[0], size[1], size[2]), (size3)(groups[0], groups[1], groups[2]));
    RaceValues values = {
        .offset = offset,
        .cause_and_kind = cause << CAUSE_SHIFT | kind,
        .other_access = other_access,
        .other_item = (ulong)other_group << 32 | other_local,
    };
    fill(block, slot, group[0], group[1], group[2], own[0], own[1], own[2], item->global_id[0], item->global_id[1],
         item->global_id[2], FOUR_VALUES(values), object);
}
