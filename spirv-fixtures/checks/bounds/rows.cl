// kernel: local_tile
// global: 1
// local: 1
// arg: int 4
// arg: buffer int 32 iota
// expect: out-of-bounds group=0,0,0 local=0,0,0
// twin: arg0 3
// after-print: arg1 0,1,2,3,4,5,6,7,8,9
// skip: O2

// Each index leaves its row of four, but stays inside the whole array. Optimised code no longer names the row.
#define FILL(array) for (int k = 0; k < 16; k++) array[k / 4][k % 4] = a[k]

kernel void local_tile(int column, global int *a)
{
    local int tile[4][4];
    FILL(tile);
    a[0] = tile[1][column]; // <- here
}

// kernel: first_row
// skip: O2

kernel void first_row(int column, global int *a)
{
    local int tile[4][4];
    FILL(tile);
    a[0] = tile[0][column]; // <- here
}

// kernel: before_the_row
// skip: O2

kernel void before_the_row(int column, global int *a)
{
    int own[4][4];
    FILL(own);
    a[0] = own[a[2]][3 - column]; // <- here
}

// kernel: middle_of_three
// skip: O2

kernel void middle_of_three(int row, global int *a)
{
    int cube[2][4][2];
    for (int k = 0; k < 16; k++)
        cube[k / 8][k / 2 % 4][k % 2] = a[k];
    a[0] = cube[a[0]][row][a[1]]; // <- here
}

// kernel: constant_table
// skip: O2

constant int table[2][4] = {{5, 6, 7, 8}, {9, 10, 11, 12}};

kernel void constant_table(int column, global int *a)
{
    a[0] = table[a[0]][column]; // <- here
}

// kernel: rows_of_a_buffer
// skip: O2 backend

// The backend does not keep the type of the rows.
kernel void rows_of_a_buffer(int column, global int *a)
{
    global int (*rows)[4] = (global int (*)[4])a;
    rows[a[1]][column] = 77; // <- here
}

// kernel: through_a_call
// skip: O2

__attribute__((noinline)) int value_at(const int *element)
{
    return *element; // <- here
}

kernel void through_a_call(int column, global int *a)
{
    int own[4][4];
    FILL(own);
    a[0] = value_at(&own[1][column]);
}
