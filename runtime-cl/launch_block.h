// The buffer that the host gives each launch. Must agree with src/abi/launch_block.rs.

#pragma once

#define RECORD_SLOTS 64
#define STRAY_WORDS 128

// A record's key is its site, from 1, below this many bits. Those above keep apart the pairs that one site is part of.
#define SITE_BITS 25

typedef struct {
    uint key; // 0 while the slot is free.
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

#define UNKNOWN_SIZE (~0ul)

// The parts of an object's word.
#define CLASS 3
#define FREED 4
#define RACES_WATCHED 16
#define WRITES_FOLLOWED 32
#define SPACE(object) ((object) >> 6 & 3)
#define NUMBER_SHIFT 8

enum Space { UNKNOWN, GLOBAL, LOCAL, PRIVATE };

// Why a launch may have missed a fault.
#define NO_GROUP_SLOT 1
#define OUT_OF_TIME 2
#define TOO_MANY_ITEMS 4
#define UNKNOWN_ADDRESS 8
#define UNKNOWN_CALLEE 16

typedef struct {
    uint arguments, allocations;
    uint recorded, dropped, gaps;
    // A bit for each group, modulo 32, whose items have parted at a barrier. What they do afterwards is not reported.
    uint parted;
    // For the host to turn the numbers of a second item and its group into ids.
    uint group_size[3], groups[3];
    // Further slots, which make up for those that suppressed findings take. They start so many bytes into the block.
    uint extra_slots, extra_slots_at;
    Record records[RECORD_SLOTS];
    // A Bloom filter of the addresses that got into memory while they were outside their object.
    uint strays[STRAY_WORDS];
    // One for each argument, then the allocations in the order of their addresses. A `Setup` may follow.
    Region regions[1];
} LaunchBlock;
