// kernel: private_struct
// global: 1
// local: 1
// arg: int 2
// arg: buffer short 32 zero
// expect: out-of-bounds group=0,0,0 local=0,0,0
// twin: arg0 1
// skip: O2 backend

// Each store lands in the padding behind the last array, or in the next struct, which cannot be a longer tail.
typedef struct { long stamp; short levels[2]; } Sample;

kernel void private_struct(int level, global short *out)
{
    Sample sample = {1, {2, 3}};
    sample.levels[level] = 9; // <- here
    out[0] = sample.levels[0];
}

// kernel: local_struct
// skip: O2 backend

kernel void local_struct(int level, global short *out)
{
    local Sample sample;
    sample.levels[level] = 9; // <- here
    out[0] = sample.levels[1];
}

// kernel: by_value
// skip: O2 backend

__attribute__((noinline)) short level_of(Sample sample, int level)
{
    return sample.levels[level]; // <- here
}

kernel void by_value(int level, global short *out)
{
    out[0] = level_of(*(global Sample *)out, level);
}

// kernel: behind_a_parameter
// skip: O2 backend

__attribute__((noinline)) void set_level(Sample *sample, int level)
{
    sample->levels[level] = 9; // <- here
}

kernel void behind_a_parameter(int level, global short *out)
{
    Sample sample = {1, {2, 3}};
    set_level(&sample, level);
    out[0] = sample.levels[1];
}

// kernel: element_of_a_buffer
// skip: O2 backend

kernel void element_of_a_buffer(int level, global Sample *samples)
{
    samples[get_global_id(0) + 1].levels[level] = 9; // <- here
}

// kernel: ahead_of_another_member
// skip: O2 backend

typedef struct { Sample first; int count; } Series;

kernel void ahead_of_another_member(int level, global Series *series)
{
    series->first.levels[level] = 9; // <- here
}
