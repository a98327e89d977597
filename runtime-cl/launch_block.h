// The buffer that the host gives each launch. Must agree with src/abi/launch_block.rs.

#pragma once

#define RECORD_SLOTS 64

typedef struct {
    uint site; // From 1; 0 while the slot is free.
    uint count;
    uint group[3], item[3];
    ulong global_item[3];
    ulong values[4];
    ulong object;
} Record;

// Memory that a pointer may point into. A freed one has `size` bytes, none of them accessible.
typedef struct {
    ulong address, size, object;
    ulong offset; // Of a kernel argument within it.
} Region;

#define FREED 4
#define UNKNOWN_SIZE (~0ul)

typedef struct {
    uint arguments, allocations;
    uint dropped, unused;
    Record records[RECORD_SLOTS];
    // One for each argument, then the allocations in the order of their addresses.
    Region regions[1];
} LaunchBlock;
