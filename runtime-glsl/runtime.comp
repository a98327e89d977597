#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require

// The runtime for compute shaders. The rewriter copies the functions that it calls, so they use nothing but 32-bit
// unsigned integers, and take their parameters as `const`, which makes them values.

// The rewriter puts its own in the place of these stubs, since the buffer's binding, its storage class and the scope of
// atomics depend on the module. All accesses are atomic. Must agree with `STUBS` in src/runtime/shader_library.rs.
uint word_count() { return 0u; }
uint load_word(const uint index) { return 0u; }
void store_word(const uint index, const uint value) {}
uint add_to_word(const uint index, const uint value) { return 0u; }
uint compare_exchange(const uint index, const uint expected, const uint desired) { return 0u; }
void fence() {}
uvec3 group_id() { return uvec3(0u); }
uvec3 local_id() { return uvec3(0u); }
uvec3 global_id() { return uvec3(0u); }
uvec3 group_count() { return uvec3(0u); }
uint local_number() { return 0u; }
uint subgroup_size() { return 0u; }

#include "halt.glsl"
#include "record.glsl"
#include "sampling.glsl"
