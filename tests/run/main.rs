//! `spirv-san run`, on ordinary C programs from `hosts/` and real runtimes.

mod arrival;
mod bench;
mod compilers;
mod control;
mod edges;
mod extensions;
mod lists;
mod memory;
mod reports;
#[path = "../support/mod.rs"]
mod support;
mod transparency;
mod writes;
