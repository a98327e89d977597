// kernel: halo_blur
// global: 64
// local: 16
// arg: buffer float 64 iota
// arg: buffer float 64 zero
// arg: local 80
// expect: clean

kernel void halo_blur(global const float *in, global float *out, local float *row)
{
    int me = get_local_id(0), at = get_global_id(0), size = get_local_size(0), last = get_global_size(0) - 1;
    row[me + 2] = in[at];
    if (me < 2) {
        row[me] = in[max(at - 2, 0)];
        row[me + size + 2] = in[min(at + size, last)];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at] = row[me] + row[me + 1] + row[me + 2] + row[me + 3] + row[me + 4];
}
