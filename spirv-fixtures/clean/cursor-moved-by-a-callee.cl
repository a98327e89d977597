// kernel: two_rows
// global: 4
// local: 2
// arg: buffer int 4 iota
// expect: clean

typedef struct { int first[4], second[4], count; } Rows;
typedef struct { int *at; } Cursor;

void point(Cursor *cursor, int *row)
{
    cursor->at = row;
}

// The cursor ends one row at the address where, out of sight, it starts the next.
kernel void two_rows(global int *a)
{
    Rows rows;
    Cursor cursor = {rows.first};
    for (int k = 0; k < 4; k++)
        *cursor.at++ = k;
    point(&cursor, rows.second);
    for (int k = 0; k < 4; k++)
        *cursor.at++ = a[get_global_id(0)];
    a[get_global_id(0)] = rows.first[1] + rows.second[2];
}
