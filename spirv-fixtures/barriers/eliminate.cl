// kernel: eliminate
// global: 8 8
// local: 8 8
// arg: buffer int 64 3,1,4,1,5,9,2,6,5,3,5
// expect: clean

kernel void eliminate(global int *matrix)
{
    local int pivot_row[8];
    int column = get_local_id(0), row = get_local_id(1);
    for (int k = 0; k < 7; k++) {
        int factor = matrix[row * 8 + k];
        if (row == k)
            pivot_row[column] = matrix[row * 8 + column];
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (row > k)
            matrix[row * 8 + column] = (matrix[row * 8 + column] * pivot_row[k] - factor * pivot_row[column]) % 101;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}
