// kernel: bodies
// global: 32
// local: 16
// arg: buffer float 128 iota
// arg: buffer float 128 zero
// arg: local 256
// expect: clean

kernel void bodies(global const float4 *places, global float4 *pulls, local float4 *near)
{
    size_t me = get_local_id(0), size = get_local_size(0);
    float4 here = places[get_global_id(0)], pull = 0;
    for (size_t start = 0; start < get_global_size(0); start += size) {
        near[me] = places[start + me];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (size_t other = 0; other < size; other++)
            pull.xyz += (near[other].xyz - here.xyz) * near[other].w;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    pulls[get_global_id(0)] = pull;
}
