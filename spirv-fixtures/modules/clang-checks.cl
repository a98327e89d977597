// Faults that both clang's checks and ours can see, given v = {INT_MAX, 0, 4, INT_MIN, 0}.
kernel void faults(volatile global int *v, global int *finished, int fault)
{
    int table[4] = {1, 2, 3, 4};
    if (fault == 1)
        v[4] = v[0] + 1;
    if (fault == 2)
        v[4] = v[0] + v[2];
    if (fault == 3)
        v[4] = v[0] * v[2];
    if (fault == 4)
        v[4] = v[2] / v[1];
    if (fault == 5)
        v[4] = table[v[2]];
    if (fault == 6)
        v[4] = (int)(float)v[0];
    if (fault == 7)
        v[4] = -v[3];
    *finished = 1;
}
