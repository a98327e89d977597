// Carries out an async copy whose elements are misaligned, which a driver's own copy may fault on.

#include "spirv.h"

// The group's first item copies for all, who then wait for the group as they would for the copy.
// `stride` counts elements in global memory.
OUT_OF_LINE void copy_unaligned(local uchar *near, global uchar *far, size_t count, size_t size, size_t stride,
                                uint to_local)
{
    size3 id = local_id();
    if (id.x | id.y | id.z)
        return;
    for (size_t byte = 0; byte < count * size; byte++) {
        volatile global uchar *outside = far + byte / size * stride * size + byte % size;
        if (to_local)
            near[byte] = *outside;
        else
            *outside = near[byte];
    }
}
