// clblast gemm|gemv   Times one CLBlast routine by the clock, since it may launch several kernels.
#include "timed.h"

enum { ROW_MAJOR = 101, AS_IT_IS = 111, GEMM_SIZE = 512, GEMV_SIZE = 4096 };

// Debian's library package has no header.
int CLBlastSgemm(int layout, int a_form, int b_form, size_t m, size_t n, size_t k, float alpha, cl_mem a,
                 size_t a_offset, size_t a_stride, cl_mem b, size_t b_offset, size_t b_stride, float beta, cl_mem c,
                 size_t c_offset, size_t c_stride, cl_command_queue *queue, cl_event *event);
int CLBlastSgemv(int layout, int a_form, size_t m, size_t n, float alpha, cl_mem a, size_t a_offset, size_t a_stride,
                 cl_mem x, size_t x_offset, size_t x_step, float beta, cl_mem y, size_t y_offset, size_t y_step,
                 cl_command_queue *queue, cl_event *event);

static cl_mem a, b, c;
static size_t n;

static double multiply(void)
{
    double start = milliseconds();
    if (n == GEMM_SIZE)
        CALL(CLBlastSgemm(ROW_MAJOR, AS_IT_IS, AS_IT_IS, n, n, n, 1, a, 0, n, b, 0, n, 0, c, 0, n, &queue, NULL));
    else
        CALL(CLBlastSgemv(ROW_MAJOR, AS_IT_IS, n, n, 1, a, 0, n, b, 0, 1, 0, c, 0, 1, &queue, NULL));
    CALL(clFinish(queue));
    return milliseconds() - start;
}

int main(int count, char **words)
{
    n = count > 1 && !strcmp(words[1], "gemm") ? GEMM_SIZE : GEMV_SIZE;
    size_t columns = n == GEMM_SIZE ? n : 1;
    open_device();
    a = filled(1, n * n, "1,2,-1,0.5,3,-2,0");
    b = filled(1, n * columns, "2,-1,0.25,1,-3");
    c = filled(1, n * columns, "zero");
    multiply();
    serve(checksum(c), multiply);
}
