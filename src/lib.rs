//! Rewrites compiled SPIR-V so that GPU kernels report their own undefined behaviour.
