// kernel: arg_min
// global: 64
// local: 32
// arg: buffer float 64 8,3,9,4,1,7,6
// arg: buffer int 2 zero
// expect: clean

typedef struct {
    float value;
    int index;
} Candidate;

kernel void arg_min(global const float *in, global int *winners)
{
    local Candidate field[32];
    int me = get_local_id(0), index = get_global_id(0);
    field[me] = (Candidate){in[index], index};
    for (int step = 1; step < 32; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me % (2 * step) == 0 && field[me + step].value < field[me].value)
            field[me] = field[me + step];
    }
    if (me == 0)
        winners[get_group_id(0)] = field[0].index;
}
