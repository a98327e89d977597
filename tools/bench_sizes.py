"""Launches of the benchmark kernels that fill a large GPU: for each, its global size and its arguments."""

GPU_LAUNCHES = {
    "histogram": ["1048576", "buffer uint 67108864 iota", "buffer uint 256 zero", "int 64"],
    "mandelbrot": ["4096 4096", "buffer int 16777216 zero", "int 4096", "int 128"],
    "nbody": ["65536", "buffer float 262144 iota", "buffer float 262144 zero", "local 1024", "int 65536"],
    "reduction": ["67108864", "buffer int 67108864 3,-1,4,1,-5,9,2", "buffer int 262144 zero", "local 1024"],
    "scan": ["33554432", "buffer int 33554432 3,-1,4,1,-5,9,2", "buffer int 33554432 zero"],
    "sgemm": [
        "2048 2048",
        "buffer float 4194304 1,2,-1,0.5,3,-2,0",
        "buffer float 4194304 2,-1,0.25,1,-3",
        "buffer float 4194304 zero",
        "int 2048",
    ],
    "spmv": [
        "4194304",
        "buffer int 4194304 16,9,12,3,16,14,7",
        "buffer int 67108864 0,1,5,64,977,4099,30011,65537,262147,524309,777781",
        "buffer float 67108864 1,-2,0.5,3,-1",
        "buffer float 4194304 1,2,3,4,5,6,7",
        "buffer float 4194304 zero",
        "int 4194304",
    ],
    "stencil": ["8192 4096", "buffer int 33554432 3,1,4,1,5,9,2", "buffer int 33554432 zero", "int 8192", "int 4096"],
}
