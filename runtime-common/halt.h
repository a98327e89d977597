// Lets a work-group find out whether one of its work-items has halted. The includer says where the ballot is.

// Every work-item of the group must call this together, and count itself as halted once it has returned true. Local
// memory starts undefined, so each vote clears the ballot first. A fast work-item that clears it for the next vote
// disturbs nobody: it does so only if this one was 0.
uint any_halted(BALLOT_PARAMETER const uint halted)
{
    if (halted == 0u)
        WRITE_BALLOT(0u);
    group_barrier();
    if (halted != 0u)
        WRITE_BALLOT(1u);
    group_barrier();
    return READ_BALLOT;
}
