//! `spirv-san run`, on ordinary C programs from `hosts/` and real runtimes.

mod arrival;
mod bench;
mod control;
mod edges;
mod memory;
mod reports;
#[path = "../support/mod.rs"]
mod support;
mod transparency;
mod writes;
