// The hash table of records: one slot for each key, which counts its failures.
//
// The includer defines `SLOT_WORDS`, `SLOT_KEY_AT` and `SLOT_COUNT_AT` for its format, and `MOST_COUNTED`, at which
// counting stops so that the count cannot wrap.

INTERNAL void count_up(const Words total, const uint times)
{
    if (load_word(total) < MOST_COUNTED)
        add_to_word(total, times);
}

// Counts failures in the slot for `key`, or in `dropped` if the table is full. The table is in two pieces.
// Returns the slot if the caller is the first with this key and so must fill it, and otherwise `NO_WORDS`.
INTERNAL Words count_in_slot(const Words usual, const uint usual_slots, const Words extra, const uint extra_slots,
                             const Words dropped, const uint key, const uint times)
{
    uint slots = usual_slots + extra_slots;
    Words claimed = NO_WORDS;
    Words counter = dropped;
    for (uint attempt = 0u; attempt < slots && counter == dropped; attempt++) {
        uint index = (key + attempt) % slots;
        Words slot = index < usual_slots ? usual + index * SLOT_WORDS : extra + (index - usual_slots) * SLOT_WORDS;
        uint owner = load_word(slot + SLOT_KEY_AT);
        if (owner == 0u)
            owner = compare_exchange(slot + SLOT_KEY_AT, 0u, key);
        if (owner == 0u)
            claimed = slot;
        if (owner == 0u || owner == key)
            counter = slot + SLOT_COUNT_AT;
    }
    count_up(counter, times);
    return claimed;
}

// A site's races get a record for each other access and each kind of finding.
INTERNAL uint race_key(const uint site, const uint other_access, const uint cause)
{
    uint race_class = 0u;
    if (cause == CAUSE_SCOPE)
        race_class = 1u;
    else if (cause == CAUSE_CHANGE || (cause & EQUAL_VALUES) != 0u)
        race_class = 2u;
    else if (cause == CAUSE_LANES)
        race_class = 3u;
    uint partner = (other_access >> ACCESS_NUMBER_SHIFT) % RACE_PARTNERS;
    return (partner * RACE_CLASSES + race_class) << SITE_BITS | site;
}
