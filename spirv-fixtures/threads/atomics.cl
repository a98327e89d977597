// Races that atomics and fences decide. No kernel waits for another group, which need not be running.
#include "kernel.h"

#define FLAG ((global atomic_int *)a)
#define RELAXED memory_order_relaxed
#define DEVICE memory_scope_device
#define OWN_GROUP memory_scope_work_group

// a[0] starts as 0, so the last to count finds the number of the others.
#define LAST_SUMS(count)                                                                                               \
    if (L == 0) {                                                                                                      \
        a[8 + GROUP] = GROUP;                                                                                          \
        if ((count) == 3)                                                                                              \
            a[1] = a[8] + a[9] + a[10] + a[11];                                                                        \
    }

KERNEL(ticket_clean)
{
    LAST_SUMS(atomic_fetch_add_explicit(FLAG, 1, memory_order_acq_rel, DEVICE))
}

KERNEL(ticket_without_release)
{
    LAST_SUMS(atomic_fetch_add_explicit(FLAG, 1, memory_order_acquire, DEVICE)) // <- data-race: no release
}

KERNEL(ticket_without_acquire)
{
    LAST_SUMS(atomic_fetch_add_explicit(FLAG, 1, memory_order_release, DEVICE)) // <- data-race: not acquired
}

#define FENCED(before, after)                                                                                          \
    ({                                                                                                                 \
        atomic_work_item_fence(GLOBAL, memory_order_release, before);                                                  \
        int ticket = atomic_fetch_add_explicit(FLAG, 1, RELAXED, DEVICE);                                              \
        atomic_work_item_fence(GLOBAL, memory_order_acquire, after);                                                   \
        ticket;                                                                                                        \
    })

KERNEL(fences_clean)
{
    LAST_SUMS(FENCED(DEVICE, DEVICE))
}

KERNEL(release_fence_too_narrow)
{
    LAST_SUMS(FENCED(OWN_GROUP, DEVICE)) // <- data-race
}

KERNEL(acquire_fence_too_narrow)
{
    LAST_SUMS(FENCED(DEVICE, OWN_GROUP)) // <- data-race
}

KERNEL(written_after_the_release)
{
    if (L == 0) {
        int ticket = atomic_fetch_add_explicit(FLAG, 1, memory_order_acq_rel, DEVICE);
        a[8 + GROUP] = GROUP;
        if (ticket == 3)
            a[1] = a[8] + a[9] + a[10] + a[11]; // <- data-race
    }
}

#define GROUP_TICKET(first_fence)                                                                                      \
    a[64 + G] = G;                                                                                                     \
    barrier(first_fence);                                                                                              \
    if (L == 0)                                                                                                        \
        tile[0] = atomic_fetch_add_explicit(FLAG, 1, memory_order_acq_rel, DEVICE);                                    \
    barrier(LOCAL | GLOBAL);                                                                                           \
    if (tile[0] == 3)                                                                                                  \
        a[16 + L] = a[64 + L] + a[80 + L] + a[96 + L] + a[112 + L];

KERNEL(one_releases_for_all_clean)
{
    GROUP_TICKET(GLOBAL)
}

KERNEL(one_releases_too_early)
{
    GROUP_TICKET(LOCAL) // <- data-race
}

#define LOCKED(lock, unlocking, work)                                                                                  \
    if (L == 0) {                                                                                                      \
        while (atomic_exchange_explicit(lock, 1, memory_order_acquire, DEVICE))                                        \
            continue;                                                                                                  \
        work;                                                                                                          \
        atomic_exchange_explicit(lock, 0, unlocking, DEVICE);                                                          \
    }

KERNEL(lock_clean)
{
    for (int round = 0; round < four; round++)
        LOCKED(FLAG, memory_order_release, a[1] += GROUP)
}

KERNEL(relaxed_unlock)
{
    LOCKED(FLAG, RELAXED, a[1] += GROUP) // <- data-race
}

KERNEL(a_lock_each)
{
    if (L == 0)
        atomic_store_explicit(FLAG + 8 + GROUP, 0, RELAXED, DEVICE);
    LOCKED(FLAG + 8 + GROUP, memory_order_release, a[1] += GROUP) // <- data-race: not acquired
}

KERNEL(mixed_scopes)
{
    if (GROUP == 2)
        atomic_fetch_add_explicit(FLAG, 1, RELAXED, OWN_GROUP); // <- scope-race: both need device scope
    else
        atomic_fetch_add_explicit(FLAG, 1, RELAXED, DEVICE);
}

KERNEL(local_counter_clean)
{
    local atomic_int count;
    if (L == 0)
        atomic_init(&count, 0);
    barrier(LOCAL);
    tile[L] = L;
    if (atomic_fetch_add_explicit(&count, 1, memory_order_acq_rel, OWN_GROUP) == 15)
        a[GROUP] = tile[0] + tile[7] + tile[15];
}

KERNEL(read_beside_atomics)
{
    int seen = G == 0 ? a[0] : 0; // <- data-race
    atomic_fetch_add_explicit(FLAG, seen + 1, RELAXED, DEVICE);
}

global int total;

KERNEL(program_scope)
{
    if (L == 0)
        total += GROUP; // <- data-race: `total`
}

void bump(int *anywhere)
{
    *anywhere += 1; // <- data-race (in generic_pointer)
}

KERNEL(generic_pointer)
{
    int own = 0;
    bump(L < four ? (int *)(a + GROUP) : &own);
}

KERNEL(generic_pointer_clean)
{
    int own = 0;
    tile[L] = 0;
    bump(L < four ? (int *)(a + G) : L < 8 ? (int *)(tile + L) : &own);
    a[64 + G] = own + tile[L];
}
