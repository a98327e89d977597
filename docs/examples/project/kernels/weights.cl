#include "scale.h"

constant int WEIGHTS[LEVELS] = {1, 2, 6, 12};

int weight_of(int level)
{
    return WEIGHTS[clamp(level, 0, LEVELS - 1)];
}
