#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require

// The runtime for compute shaders. The rewriter copies the functions that it calls, so they use nothing but 32-bit
// unsigned integers, and take their parameters as `const`, which makes them values.

// The rewriter defines these, since the buffer's binding, its storage class and the scope of atomics depend on the
// module. All accesses are atomic.
uint word_count();
uint load_word(const uint index);
void store_word(const uint index, const uint value);
uint add_to_word(const uint index, const uint value);
uint compare_exchange(const uint index, const uint expected, const uint desired);
void fence();
uvec3 group_id();
uvec3 local_id();
uvec3 global_id();
uvec3 group_count();
uint local_number();
uint subgroup_size();

#include "halt.glsl"
#include "record.glsl"
#include "sampling.glsl"
