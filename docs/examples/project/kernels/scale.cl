#include "scale.h"

kernel void scale(global int *data, int factor)
{
    int level = data[get_global_id(0)];
    data[get_global_id(0)] = share(product(weight_of(level), factor), level);
}
