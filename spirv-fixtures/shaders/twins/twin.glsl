// Each twin is clean when `fault` is 0. A line that ends in `// <- N: KIND: WORDS` fails when it is N.

layout(local_size_x = 16) in;
layout(binding = 0) buffer Data { int data[]; };
layout(binding = 1) buffer Results { int header; int results[]; };
layout(push_constant) uniform Arguments { int fault; };

#define G int(gl_GlobalInvocationID.x)
#define L int(gl_LocalInvocationID.x)
// 1 for one item alone, if the launch asks for that fault.
#define WHEN(number) int(fault == number && G == 21)
