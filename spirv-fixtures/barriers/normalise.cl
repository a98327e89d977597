// kernel: normalise
// global: 32
// local: 16
// arg: buffer float 32 1,5,2,8,3
// expect: clean

static float over_group(local float *room, float value, bool takes_max)
{
    size_t me = get_local_id(0);
    room[me] = value;
    for (size_t reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach)
            room[me] = takes_max ? fmax(room[me], room[me + reach]) : room[me] + room[me + reach];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float result = room[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}

kernel void normalise(global float *data)
{
    local float room[16];
    float value = data[get_global_id(0)];
    value = over_group(room, value, true) - value;
    data[get_global_id(0)] = value * over_group(room, value, false);
}
