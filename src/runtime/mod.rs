//! What happens on the device once a check fails: the embedded build of `runtime-cl/` and `runtime-glsl/`, reporting, and halting.

mod halt;
mod library;
mod lookup;
mod pending;
mod report;
mod shader_halt;
mod shader_library;
mod shader_report;
mod shadows;

pub use halt::{emulate_halts, share_word};
pub use library::Library;
pub use lookup::{Listed, ObjectList};
pub use pending::Pending;
pub use report::{Channel, Reporter, Values};
pub use shader_halt::{emulate_shader_halts, may_return};
pub use shadows::{AtomicVariable, Hidden, ItemCalls, Span, Strided, Watched};
