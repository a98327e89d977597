// kernel: reciprocal
// global: 4
// local: 2
// arg: buffer float 4 2,-4,0,0.5
// expect: divrem-overflow group=1,0,0 local=0,0,0
// twin: arg0 2,-4,1e-30,0.5
// after-print: arg0 0.5,-0.25,_,2
// after-halt: arg0 0.5,-0.25,0,2
// options: --sanitize undefined,float-divide-by-zero

kernel void reciprocal(global float *a)
{
    size_t i = get_global_id(0);
    a[i] = 1.0f / a[i]; // <- here
}

// kernel: negative_zero_in_one_lane
// arg: buffer double 8 1,2,nan,inf,4,-0.0,1,2
// expect: divrem-overflow group=1,0,0 local=0,0,0
// twin: arg0 1,2,nan,inf,4,1e-300,1,2

kernel void negative_zero_in_one_lane(global double2 *a)
{
    size_t i = get_global_id(0);
    a[i] = (double2)(3.0) / a[i]; // <- here
}
