// kernel: wavefront
// global: 16
// local: 8
// arg: buffer char 16 1,2,3,1,3
// arg: buffer int 2 zero
// expect: clean

kernel void wavefront(global const char *text, global int *distances)
{
    local int cost[9][9];
    int me = get_local_id(0);
    global const char *word = text + 8 * get_group_id(0);
    cost[0][me + 1] = cost[me + 1][0] = me + 1;
    if (me == 0)
        cost[0][0] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int diagonal = 0; diagonal < 15; diagonal++) {
        int column = diagonal - me;
        if (column >= 0 && column < 8) {
            int changed = cost[me][column] + (word[me] != word[7 - column]);
            cost[me + 1][column + 1] = min(changed, min(cost[me][column + 1], cost[me + 1][column]) + 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 7)
        distances[get_group_id(0)] = cost[8][8];
}
