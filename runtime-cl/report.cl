// Prints a failure as one `ubsan:` line, once per site and for at most 20 sites.
//
// The rewriter links a copy of a function that names `kind_name` for each kind of fault that a module can
// report, because OpenCL allows only literal strings behind %s.

#include "layout.h"
#include "spirv.h"

#define SITE_LIMIT 20

extern constant char kind_name[1];

// The keys of the sites that have printed, then one slot for the site that found no room. No key is 0.
static global uint printed[SITE_LIMIT + 1] = {0};

uint caller_of(uint key)
{
    return (key >> KIND_BITS) * 4;
}

// True for exactly one caller with each key, until the limit is reached.
static OUT_OF_LINE bool claim(uint key)
{
    for (uint slot = 0; slot <= SITE_LIMIT; slot++) {
        // A slot never changes once it is set, so a site that keeps failing needs no atomic. A stale 0 only leads on
        // to the compare-exchange.
        uint owner = ((volatile global uint *)printed)[slot];
        if (owner == 0)
            owner = compare_exchange(&printed[slot], 0, key);
        if (owner == 0 && slot == SITE_LIMIT)
            printf("ubsan: too many errors\n");
        if (owner == 0 || owner == key)
            return owner == 0 && slot < SITE_LIMIT;
    }
    return false;
}

// The ids are arguments because CPU drivers inline every function that asks for them.
static OUT_OF_LINE void print_line(uint key, uint gx, uint gy, uint gz, uint lx, uint ly, uint lz)
{
    // Not %v3u, which cuts the line short on PoCL.
    printf("ubsan: %s by 0x%x at gid=[%u,%u,%u] lid=[%u,%u,%u]\n", kind_name, caller_of(key), gx, gy, gz, lx, ly, lz);
}

// For devices without program-scope variables, where nothing can remember a site.
void report_always(uint key)
{
    uint3 group = convert_uint3(group_id()), item = convert_uint3(local_id());
    print_line(key, group.x, group.y, group.z, item.x, item.y, item.z);
}

void report_once(uint key)
{
    if (claim(key))
        report_always(key);
}

void report_once_for(uint key, uint gx, uint gy, uint gz, uint lx, uint ly, uint lz)
{
    if (claim(key))
        print_line(key, gx, gy, gz, lx, ly, lz);
}
