// Each kernel must give the same bits as OpenCL C that it gives as SPIR-V.

// kernel: narrow_integers
// global: 8
// local: 4
// arg: buffer uint 64 0,1,65535,4294967295,2147483648,32768,128,255,12345,77,3221225473
// arg: buffer uint 512 zero
// expect: clean

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

#define START size_t i = get_global_id(0); out += 64 * i
#define KEEP(x) (*out++ = (x))
#define KEEP4(x) (vstore4(as_uint4(x), 0, out), out += 4)

kernel void narrow_integers(global uint *in, global uint *out)
{
    START;
    ushort a = in[i], b = in[i + 1];
    char c = in[i + 2], d = in[i + 3] | 2;
    KEEP((ushort)((uint)a * b));
    KEEP((char)(c / d) + (char)(c % d));
    KEEP((char)(c >> (b & 7)));
    KEEP(abs(c) + abs_diff(c, d) + hadd(c, d) + rhadd(a, b) + mul_hi(c, d) + mad_sat(c, d, d));
    KEEP(add_sat(c, d) + sub_sat(a, b) + clz(a) + popcount(c) + rotate(c, d) + min(c, d) + max(a, b));
    KEEP(upsample(c, (uchar)a) + clamp(c, (char)-3, (char)9) + mul24((int)c, (int)d) + mad24((uint)a, 3u, 1u));
    uint upper = in[i + 4], lower = in[i + 5], count = in[i] & 31;
    KEEP((uint)((((ulong)upper << 32 | lower) << count) >> 32));
    KEEP(upper << count | upper >> (-count & 31));
    KEEP(lower >> count | lower << (-count & 31));
    char16 v = as_char16(vload4(0, in + i)), w = v.sfedcba9876543210 | (char)2;
    KEEP4(v / w + (v >> w) + (v << w));
    KEEP4(v < w ? ~v : w % (char)5);
    KEEP4(as_uchar16(v) > as_uchar16(w));
    KEEP(any(v) + 2 * all(v.s01));
    KEEP4(shuffle2(v, w, as_uchar16(w)));
    KEEP4(bitselect(v, w, v.s0123012301230123));
    KEEP4(convert_int4(v.s0123) + convert_int4(convert_uchar4_sat(v.s4567)));
    KEEP(v[b % 16]);
    v[a % 16] = d;
    KEEP4(v);
}

// kernel: floats
// arg: buffer uint 64 0,2147483648,2143289344,2139095040,4286578688,1,1065353216,3225419776,1333788672,1069547520
// arg: buffer uint 512 zero

constant uint table_choice[2] = {1, 2};
constant float specials[6] = {-__builtin_nanf("5"), -INFINITY, -0.0f, 0x1p-149f, FLT_MAX, 0.1f};
constant double wide_specials[3] = {0.1, -0x1p-1074, -INFINITY};

kernel void floats(global uint *in, global uint *out)
{
    START;
    float a = as_float(in[i]), b = as_float(in[i + 3]);
    KEEP((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a > b) << 4 | !(a >= b) << 5);
    KEEP(islessgreater(a, b) | isordered(a, b) << 1 | isunordered(a, b) << 2 | !islessgreater(a, b) << 3);
    KEEP(isnan(a) | isinf(a) << 1 | isfinite(a) << 2 | isnormal(a) << 3 | signbit(a) << 4);
    float4 v = as_float4(vload4(0, in + i)), w = v.wzyx;
    KEEP4((v < w) + 2 * !(v >= w) + 4 * isnan(v) + 8 * (v != w));
    KEEP4(v > w ? v : (float4)(-0.0f, INFINITY, 1e-40f, 16777216.0f));
    KEEP4(convert_int4(convert_double4(v) < convert_double4(w)));
    float x = 1.5f * i - 4.25f;
    KEEP4((int4)(convert_int_rte(x), convert_int_rtn(x), convert_uchar_sat_rtp(x), (int)x));
    KEEP4((float4)(convert_float_rtz(in[i]), (float)(int)in[i], convert_float_rtp(0.1 * x), -x));
    KEEP4((double2)(0.1 * x, wide_specials[i % 3]));
    KEEP(as_uint(specials[i % 6]) + table_choice[i % 2]);
    int exponent;
    float whole;
    KEEP4((float4)(frexp(x, &exponent), modf(x, &whole), ldexp(x, -2), fmod(x, 0.75f)));
    KEEP4((float4)(exponent + ilogb(x), whole, fma(x, x, 0.5f), dot((float3)(x), (float3)(1, 2, 4))));
    KEEP4(clamp((float4)(x), -1.0f, 2.0f) + max((float4)(x), 0.5f) + copysign((float4)(2), (float4)(x)));
    vstore_half4_rtz((float4)(x, 0.1f, 65519.0f, -x), 0, (global half *)out);
    float4 halves = vload_half4(0, (global half *)out);
    out += 2;
    KEEP4(halves);
}
