#pragma once

int weight_of(int level);
int share(int total, int parts);

inline int product(int a, int b)
{
    return convert_int_sat((long)a * b);
}
