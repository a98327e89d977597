// global: 64
// arg: buffer int 64 iota
// arg: buffer int 65 zero
// arg: int 0
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#include "twin.glsl"

// The shader may only load, store and convert these.
layout(binding = 0) buffer Halves { uint16_t halves[]; };

void main()
{
    int sum = int(uint(halves[127 + WHEN(1)])); // <- 1: buffer-overflow: at index 128 is outside its 128 elements
    sum += int(int8_t(G) / int8_t(1 - WHEN(2))); // <- 2: divrem-overflow: 21 / 0
    sum += int(int64_t(G) * 0x100000000l >> 63l + WHEN(3)); // <- 3: shift-out-of-bounds: 90194313216 >> 64
    sum += int(int8_t(-128.5 - WHEN(4))); // <- 4: float-cast-overflow: -129.5 does not fit in i8
    sum += int(double(G) * (1.0lf + 1e9lf * WHEN(5))); // <- 5: float-cast-overflow: 21000000021.0
    sum += int(int8_t(-128 + G - 21) % int8_t(1 - 2 * WHEN(6))); // <- 6: divrem-overflow: -128 % -1
    results[G] = sum;
}
