// kernel: brighten
// global: 64
// local: 16
// arg: buffer int 64 iota
// arg: int 2147483585

// Only the last pixel passes INT_MAX.
kernel void brighten(global int *pixels, int amount)
{
    size_t i = get_global_id(0);
    pixels[i] = pixels[i] + amount;
}
