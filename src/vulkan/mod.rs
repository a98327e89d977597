//! Vulkan's side of a checked dispatch: the loader `layer`, inside the user's program, and the `launch` command.

mod facts;
#[cfg(feature = "cli")]
mod launch;
#[cfg(not(embedded_layer))]
mod layer;
mod shared_memory;
#[cfg(feature = "cli")]
mod survey;

#[cfg(feature = "cli")]
pub use launch::{ShaderLaunch, compile_shader};
#[cfg(feature = "cli")]
pub use survey::{Survey, has_loader, survey};
