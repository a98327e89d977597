// Halting for kernels. The rewriter passes the ballot, because only a kernel may declare local memory.

#include "spirv.h"

#define BALLOT_PARAMETER volatile local uint *ballot,
#define WRITE_BALLOT(value) (*ballot = (value))
#define READ_BALLOT (*ballot)

static inline void group_barrier(void)
{
    barrier(CLK_LOCAL_MEM_FENCE);
}

#include "halt.h"
