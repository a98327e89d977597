// kernel: digits
// global: 8
// local: 4
// arg: buffer int 8 3,-1,0,5,-2,8,1,-9
// arg: buffer int 8 zero
// expect: clean

// Only the part that was written is read.
kernel void digits(global const int *in, global int *out)
{
    size_t i = get_global_id(0);
    int v = in[i], stack[8], top = 0, first;
    bool found = v > 0;
    if (found)
        first = v * 2;
    for (; v > 0; v /= 2)
        stack[top++] = v & 1;
    int ones = 0;
    while (top)
        ones += stack[--top];
    out[i] = found ? first + ones : -1;
}

// kernel: transpose_tiles
// global: 8 4
// local: 4 4
// arg: buffer int 32 iota
// expect: clean

// The tile is filled through a flat pointer and read by row and column.
kernel void transpose_tiles(global int *a)
{
    local int tile[4][4];
    int x = get_local_id(0), y = get_local_id(1);
    size_t p = get_global_id(1) * 8 + get_global_id(0);
    ((local int *)tile)[y * 4 + x] = a[p];
    barrier(CLK_LOCAL_MEM_FENCE);
    a[p] = tile[x][y];
}

// kernel: forward_difference
// global: 64
// local: 16
// arg: buffer int 50 iota
// arg: buffer int 50 zero
// arg: int 50
// expect: clean

// Addresses past the end are computed above the guard once optimised.
kernel void forward_difference(global const int *in, global int *out, int n)
{
    int i = get_global_id(0);
    int here = i < n ? in[i] : 0;
    int next = i + 1 < n ? in[i + 1] : 0;
    if (i < n)
        out[i] = next - here;
}

// kernel: row_sum
// global: 8
// local: 4
// arg: buffer int 64 iota
// arg: buffer int 8 zero
// arg: int 8
// expect: clean

kernel void row_sum(global const int *m, global int *out, int n)
{
    size_t i = get_global_id(0);
    int copy[8], *w = copy, sum = 0;
    for (global const int *p = m + i * n, *end = p + n; p != end; p++)
        *w++ = *p;
    while (w != copy)
        sum += *--w;
    out[i] = sum;
}

// kernel: pass_entries
// global: 16
// local: 8
// arg: buffer int 16 iota
// arg: buffer long 16 zero
// expect: clean

// Whole-struct copies move padding bytes that nobody wrote.
typedef struct { char tag; long value; short weight; } Entry;

kernel void pass_entries(global const int *in, global long *out)
{
    local Entry shared[8];
    size_t i = get_global_id(0), l = get_local_id(0);
    Entry e;
    e.tag = l;
    e.value = in[i];
    e.weight = 3;
    shared[l] = e;
    barrier(CLK_LOCAL_MEM_FENCE);
    Entry other = shared[7 - l];
    out[i] = other.value * other.weight + other.tag;
}

// kernel: two_sources
// global: 8
// local: 4
// arg: buffer int 8 iota
// arg: buffer int 2 10,20
// arg: buffer int 8 zero
// expect: clean

// Each index is valid only for the object that was selected with it.
kernel void two_sources(global const int *big, global const int *small, global int *out)
{
    size_t i = get_global_id(0);
    int wide[8], slim[2];
    for (int k = 0; k < 8; k++)
        wide[k] = slim[k & 1] = big[k];
    global const int *g = (i & 1) ? small : big;
    const int *p = (i & 1) ? slim : wide;
    size_t at = (i & 1) ? i / 4 : i;
    out[i] = g[at] + p[at];
}

// kernel: aligned_quad
// global: 8
// local: 4
// arg: buffer int 64 iota
// arg: buffer int 8 zero
// expect: clean

// The pointer passes through a struct member and through an integer.
typedef struct { global const int *data; int stride; } View;

kernel void aligned_quad(global const int *in, global int *out)
{
    size_t i = get_global_id(0);
    View view = {in, 8};
    uintptr_t address = (uintptr_t)(view.data + i * view.stride + 1);
    int4 quad = *(global const int4 *)((address + 15) & ~(uintptr_t)15);
    out[i] = quad.x + quad.w;
}

// kernel: windows
// global: 8
// local: 4
// arg: buffer uchar 23 iota
// arg: buffer half 9 iota
// arg: buffer float 8 zero
// expect: clean

// vloadn and vload_half need only the alignment of one element.
kernel void windows(global const uchar *bytes, global const half *h, global float *out)
{
    size_t i = get_global_id(0);
    uchar16 w = vload16(0, bytes + i);
    out[i] = (float)(w.s0 + w.sf) + vload_half2(0, h + i).y;
}

// kernel: pointer_changed_by_callee
// global: 4
// local: 2
// arg: buffer int 4 iota
// expect: clean

// The variable no longer points to the small array, though this function never says so.
__attribute__((noinline)) void redirect(int **pointer, int *to)
{
    *pointer = to;
}

kernel void pointer_changed_by_callee(global int *a)
{
    size_t i = get_global_id(0);
    int small[1] = {1}, large[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    int *p = small;
    redirect(&p, large);
    a[i] = p[a[i] + 4];
}

// kernel: table_of_pointers
// global: 4
// local: 2
// arg: buffer int 4 iota
// expect: clean

kernel void table_of_pointers(global int *a)
{
    size_t i = get_global_id(0);
    int small[1] = {1}, large[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    int *rows[2] = {small, small};
    rows[a[i] & 1] = large;
    a[i] = rows[0][a[i] & 1 ? 0 : 7] + rows[1][a[i] & 1 ? 7 : 0];
}

// kernel: empty_copy_at_the_end
// global: 1
// local: 1
// arg: buffer int 4 iota
// expect: clean

kernel void empty_copy_at_the_end(global int *a)
{
    int own[4] = {1, 2, 3, 4};
    __builtin_memcpy(own + 4 - a[0], a, 4 * a[0]);
    a[1] = own[a[3]];
}
