// Records the first failure at each site, and a count. Must agree with src/abi/record_buffer.rs.

const uint VERSION = 0x53414e01u;
const uint VERSION_AT = 0u, DROPPED_AT = 1u, EXTRA_SLOTS_AT = 2u, HEADER_WORDS = 4u;
const uint SLOT_WORDS = 20u, MOST_SLOTS = 64u;

// `launch` may give further slots, behind the words of sampling.glsl.
const uint EXTRA_SLOTS_START = HEADER_WORDS + MOST_SLOTS * SLOT_WORDS + 28u + 1024u * 8u;

// Stop counting well before the count could wrap.
const uint MOST_COUNTED = 0x70000000u;

void count(const uint index, const uint times)
{
    if (load_word(index) < MOST_COUNTED)
        add_to_word(index, times);
}

void store_three(const uint index, const uvec3 words)
{
    store_word(index, words.x), store_word(index + 1u, words.y), store_word(index + 2u, words.z);
}

void store_four(const uint index, const uvec4 words)
{
    store_three(index, words.xyz), store_word(index + 3u, words.w);
}

// The values are four numbers of 64 bits, each with its low word first.
void record(const uint key, const uint times, const uint has_values, const uvec4 first, const uvec4 second)
{
    if (word_count() < HEADER_WORDS)
        return;
    uint slots = (word_count() - HEADER_WORDS) / SLOT_WORDS, claimed = 0u;
    if (slots > MOST_SLOTS)
        slots = MOST_SLOTS;
    if (word_count() > EXTRA_SLOTS_START && load_word(EXTRA_SLOTS_AT) <= (word_count() - EXTRA_SLOTS_START) / SLOT_WORDS)
        slots += load_word(EXTRA_SLOTS_AT);
    uint counter = DROPPED_AT;
    for (uint probe = 0u; probe < slots && counter == DROPPED_AT; probe++) {
        uint index = (key + probe) % slots, slot = HEADER_WORDS + index * SLOT_WORDS;
        if (index >= MOST_SLOTS)
            slot = EXTRA_SLOTS_START + (index - MOST_SLOTS) * SLOT_WORDS;
        uint owner = load_word(slot);
        if (owner == 0u)
            owner = compare_exchange(slot, 0u, key);
        if (owner == 0u)
            claimed = slot;
        if (owner == 0u || owner == key)
            counter = slot + 1u;
    }
    count(counter, times);
    if (claimed != 0u || counter == DROPPED_AT)
        store_word(VERSION_AT, VERSION);
    if (claimed != 0u) {
        store_three(claimed + 2u, group_id()), store_three(claimed + 5u, local_id()), store_three(claimed + 8u, global_id());
        store_four(claimed + 11u, first), store_four(claimed + 15u, second), store_word(claimed + 19u, has_values);
    }
}
