// kernel: onto_the_next_member
// global: 2
// local: 2
// arg: buffer int 10 0,0,0,0,3,0,0,0,0,4
// expect: out-of-bounds group=0,0,0 local=1,0,0
// twin: arg0 0,0,0,0,3
// after-print: arg0 0,0,0,7,3,0,0,0,0,4
// after-halt: arg0 0,0,0,7,3,0,0,0,0,4
// skip: O2 backend

// The store stays inside the struct. Optimised code, and the backend's, no longer name the member.
typedef struct { int item[4]; int count; } Bucket;

kernel void onto_the_next_member(global Bucket *buckets)
{
    Bucket own = buckets[get_global_id(0)];
    own.item[own.count] = 7; // <- here
    buckets[get_global_id(0)] = own;
}

// kernel: member_in_a_buffer
// skip: O2 backend

kernel void member_in_a_buffer(global Bucket *buckets)
{
    global Bucket *own = buckets + get_global_id(0);
    own->item[own->count] = 7; // <- here
}

// kernel: onto_the_previous_member
// arg: buffer int 10 0,0,0,0,0,-1,0,0,0,0
// expect: out-of-bounds group=0,0,0 local=1,0,0
// twin: arg0 3,0,0,0,0
// after-print: arg0 0,7,0,0,0,-1,0,0,0,0
// skip: O2 backend

typedef struct { int top; int slot[3]; int flags; } Stack;

kernel void onto_the_previous_member(global Stack *stacks)
{
    global Stack *own = stacks + get_global_id(0);
    own->slot[own->top % 3] = 7; // <- here
}

// kernel: one_element_tail
// arg: buffer int 32 iota
// expect: clean

// The array stands for a longer tail, and padding follows it in the module's struct.
typedef struct { int4 head; int count; int entry[1]; } Record;

kernel void one_element_tail(global Record *record)
{
    record->entry[record->count + get_global_id(0)] = 7;
}

// kernel: last_member_as_tail
// arg: buffer int 32 iota
// expect: clean

typedef struct { int count; int entry[2]; } Message;

kernel void last_member_as_tail(global Message *message)
{
    message->entry[message->count + 5 + get_global_id(0)] = 7;
}

// kernel: bytes_of_the_whole_struct
// expect: clean

// A pointer to the struct is no pointer to its first member, though the address is the same.
kernel void bytes_of_the_whole_struct(global Bucket *buckets)
{
    Bucket own = buckets[get_global_id(0)];
    int sum = 0;
    for (int k = 0; k <= own.count; k++)
        sum += ((int *)&own)[k];
    buckets[get_global_id(0)].item[0] = sum;
}

// kernel: union_view
// expect: clean

typedef union { struct { int low[2]; int high[3]; } halves; int all[5]; } Words;

kernel void union_view(global Words *words)
{
    global Words *own = words + get_global_id(0);
    own->all[own->halves.high[2]] = 7;
}
