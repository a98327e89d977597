// kernel: flat_walk
// global: 8
// local: 8
// arg: buffer int 64 iota
// arg: int 4
// expect: clean

// A pointer into one row may walk through the others, and an optimiser folds its offset into the row's index.
kernel void flat_walk(global int *a, int four)
{
    local int tile[2][4];
    int me = get_local_id(0);
    local int *flat = &tile[0][0];
    flat[me] = a[me];
    barrier(CLK_LOCAL_MEM_FENCE);
    local int *above = &tile[0][me % 4];
    a[me] = tile[0][0] + above[four] + (&tile[me / 4][0])[me % 4 - (me & 4)] + vload4(0, &tile[0][four - 1]).w;
}

// kernel: end_of_a_row

kernel void end_of_a_row(global int *a, int four)
{
    int own[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    int me = get_local_id(0);
    int sum = 0;
    for (int *end = &own[me % 2][four]; end != own[me % 2]; end--)
        sum += end[-1];
    a[me] = sum;
}

// kernel: tail_in_private_storage

typedef struct { int count; int entry[2]; } Message;

kernel void tail_in_private_storage(global int *a, int four)
{
    int storage[8] = {0};
    Message *message = (Message *)storage;
    message->entry[four] = a[get_local_id(0)];
    a[get_local_id(0)] = storage[5];
}

// kernel: tail_in_a_union

kernel void tail_in_a_union(global int *a, int four)
{
    union { Message message; char room[32]; } both;
    both.message.entry[four] = a[get_local_id(0)];
    a[get_local_id(0)] = both.message.entry[four] + 1;
}

// kernel: tail_in_the_next_member

typedef struct { int count; int entry[1]; } Header;

kernel void tail_in_the_next_member(global int *a, int four)
{
    struct { Header header; int more[7]; } packet;
    packet.header.entry[four] = a[get_local_id(0)];
    a[get_local_id(0)] = packet.header.entry[four] + 1;
}

// kernel: tail_behind_a_parameter

__attribute__((noinline)) int entry_of(global const Message *message, int index)
{
    return message->entry[index];
}

kernel void tail_behind_a_parameter(global int *a, int four)
{
    a[get_local_id(0)] = entry_of((global Message *)(a + 16), four + get_local_id(0));
}
