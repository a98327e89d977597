// Lets a work-group find out whether one of its items has halted, as runtime-cl/halt.cl does.

shared uint ballot;

void group_barrier()
{
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

uint any_halted(const uint halted)
{
    if (halted == 0u)
        atomicExchange(ballot, 0u, gl_ScopeWorkgroup, 0, 0);
    group_barrier();
    if (halted != 0u)
        atomicExchange(ballot, 1u, gl_ScopeWorkgroup, 0, 0);
    group_barrier();
    return atomicOr(ballot, 0u, gl_ScopeWorkgroup, 0, 0);
}
