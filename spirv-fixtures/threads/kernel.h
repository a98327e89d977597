// What tests/run/hosts/kernels.c passes to each kernel: 256 ints that count up, 256 that nobody wrote, room for as many
// in local memory, and the number 4.
#define KERNEL(name) kernel void name(global int *a, global int *unwritten, local int *tile, int four)

#define G ((int)get_global_id(0))
#define L ((int)get_local_id(0))
#define GROUP ((int)get_group_id(0))
#define LOCAL CLK_LOCAL_MEM_FENCE
#define GLOBAL CLK_GLOBAL_MEM_FENCE
