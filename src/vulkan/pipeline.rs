//! Describes a compute pipeline and its inputs.

use crate::abi::Descriptor;
use crate::case::Constant;
use crate::ir::Module;

pub struct ComputeJob<'a> {
    pub module: &'a Module,
    pub entry: &'a str,
    pub groups: [u32; 3],
    pub buffers: Vec<BoundBuffer>,
    pub push_constants: Vec<u8>,
    pub constants: &'a [Constant],
}

pub struct BoundBuffer {
    pub at: Descriptor,
    pub is_storage: bool,
    /// Whether each timed run gets the contents again.
    pub starts_anew: bool,
    pub contents: Vec<u8>,
}
