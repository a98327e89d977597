// kernel: butterflies
// global: 16
// local: 8
// arg: buffer float 64 iota
// expect: clean

kernel void butterflies(global float2 *data)
{
    local float2 line[16];
    uint me = get_local_id(0);
    global float2 *own = data + 16 * get_group_id(0);
    line[me] = own[me];
    line[me + 8] = own[me + 8];
    for (uint span = 1; span < 16; span *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint low = me / span * 2 * span + me % span;
        float2 a = line[low], b = line[low + span];
        line[low] = a + b;
        line[low + span] = a - b;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    own[2 * me] = line[2 * me];
    own[2 * me + 1] = line[2 * me + 1];
}
