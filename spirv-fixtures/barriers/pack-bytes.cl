// kernel: pack_bytes
// global: 32
// local: 16
// arg: buffer uchar 32 iota
// arg: buffer uint 8 zero
// expect: clean

kernel void pack_bytes(global const uchar *in, global uint *out)
{
    local uint words[4];
    size_t me = get_local_id(0);
    ((local uchar *)words)[15 - me] = in[get_global_id(0)] + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < 4)
        out[4 * get_group_id(0) + me] = words[me];
}
