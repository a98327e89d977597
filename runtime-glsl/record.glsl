// Records the first failure at each site, and a count.

const uint VERSION_AT = BUFFER_HEADER_AT + HEADER_VERSION_AT;
const uint DROPPED_AT = BUFFER_HEADER_AT + HEADER_DROPPED_AT;
const uint EXTRA_SLOTS_AT = BUFFER_HEADER_AT + HEADER_EXTRA_SLOTS_AT;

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
    if (word_count() < BUFFER_SLOTS_AT)
        return;
    uint slots = (word_count() - BUFFER_SLOTS_AT) / SLOT_WORDS, claimed = 0u;
    if (slots > MOST_SLOTS)
        slots = MOST_SLOTS;
    if (word_count() > BUFFER_WORDS && load_word(EXTRA_SLOTS_AT) <= (word_count() - BUFFER_WORDS) / SLOT_WORDS)
        slots += load_word(EXTRA_SLOTS_AT);
    uint counter = DROPPED_AT;
    for (uint probe = 0u; probe < slots && counter == DROPPED_AT; probe++) {
        uint index = (key + probe) % slots, slot = BUFFER_SLOTS_AT + index * SLOT_WORDS;
        if (index >= MOST_SLOTS)
            slot = BUFFER_WORDS + (index - MOST_SLOTS) * SLOT_WORDS;
        uint owner = load_word(slot);
        if (owner == 0u)
            owner = compare_exchange(slot, 0u, key);
        if (owner == 0u)
            claimed = slot;
        if (owner == 0u || owner == key)
            counter = slot + SLOT_COUNT_AT;
    }
    count(counter, times);
    if (claimed != 0u || counter == DROPPED_AT)
        store_word(VERSION_AT, RECORD_BUFFER_MAGIC + RECORD_BUFFER_VERSION);
    if (claimed != 0u) {
        store_three(claimed + SLOT_GROUP_AT, group_id());
        store_three(claimed + SLOT_ITEM_AT, local_id());
        store_three(claimed + SLOT_GLOBAL_ITEM_AT, global_id());
        store_four(claimed + SLOT_VALUES_AT, first);
        store_four(claimed + (SLOT_VALUES_AT + 4u), second);
        store_word(claimed + SLOT_HAS_VALUES_AT, has_values);
    }
}
