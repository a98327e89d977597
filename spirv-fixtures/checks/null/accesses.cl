// kernel: load
// global: 4
// local: 2
// arg: buffer int 4 1,3,4,7
// arg: buffer int 4 1,3,5,7
// expect: type-mismatch group=1,0,0 local=0,0,0
// twin: arg0 1,3,5,7
// after-print: arg0 1,3,0,7
// after-halt: arg0 1,3,4,7

// Key 4 is absent, and no caller tests the result.
__attribute__((noinline)) global int *find(global int *table, int key)
{
    return key & 1 ? table + key / 2 : 0;
}

kernel void load(global int *key, global int *table)
{
    size_t i = get_global_id(0);
    key[i] = *find(table, key[i]); // <- here
}

// kernel: store
// after-print: arg1 0,0,5,0
// after-halt: arg1 0,0,5,0

kernel void store(global int *key, global int *table)
{
    *find(table, key[get_global_id(0)]) = 0; // <- here
}

// kernel: atomic

kernel void atomic(global int *key, global int *table)
{
    size_t i = get_global_id(0);
    key[i] = atomic_add(find(table, key[i]), 1); // <- here
}

// kernel: member_of_null
// after-print: arg0 3,5,0,0
// after-halt: arg0 3,5,4,0
// arg: buffer int 4 1,3,4,7
// arg: buffer int 5 1,3,5,7,0

// The address is 4, not 0.
typedef struct { int key, next; } Pair;

kernel void member_of_null(global int *key, global int *table)
{
    size_t i = get_global_id(0);
    key[i] = ((global Pair *)find(table, key[i]))->next; // <- here
}

// kernel: tested_first
// expect: clean

kernel void tested_first(global int *key, global int *table)
{
    size_t i = get_global_id(0);
    global int *found = find(table, key[i]);
    key[i] = found ? *found : -1;
}
