#include "scale.h"

int share(int total, int parts)
{
    return parts == 0 ? 0 : total / parts;
}
