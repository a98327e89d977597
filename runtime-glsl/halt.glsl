// Halting for shaders.

shared uint ballot;

#define BALLOT_PARAMETER
#define WRITE_BALLOT(value) atomicExchange(ballot, value, gl_ScopeWorkgroup, 0, 0)
#define READ_BALLOT atomicOr(ballot, 0u, gl_ScopeWorkgroup, 0, 0)

void group_barrier()
{
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

#include "halt.h"
