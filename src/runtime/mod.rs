//! What happens on the device once a check fails: the embedded build of `runtime-cl/` and `runtime-glsl/`, and the calls into it.

mod library;
mod lookup;
mod pending;
mod report;
mod shader_library;
mod shader_report;
mod item;

pub use library::Library;
pub use lookup::{Listed, ObjectList};
pub use pending::Pending;
pub use report::{Reporter, Values};
pub use shader_library::ShaderLibrary;
pub use item::{AtomicVariable, Hidden, ItemCalls, Span, Strided, Watched};
