// Lets a work-group find out whether one of its items has halted.

// Every item of the group must call this together, and count itself as halted once it has returned true. Local
// memory starts undefined, so each vote clears the ballot first. A fast item that clears it for the next vote
// disturbs nobody: it does so only if this one was 0.
uint any_halted(volatile local uint *ballot, uint halted)
{
    if (!halted)
        *ballot = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (halted)
        *ballot = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    return *ballot;
}
