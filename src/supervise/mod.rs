//! Runs checked processes from outside, and gathers what they found.
//!
//! `run` starts the user's program with the layer, and `launch` forks a process for one kernel. The `supervisor`
//! outlives either, and reads their journals. A program that has only the layer gets a `watcher` in its place.

pub mod doctor;
mod launch;
mod layer_folder;
mod run;
mod supervisor;
mod watcher;

pub use launch::{Code, Launch};
pub use run::run;
pub use supervisor::Finished;
pub use watcher::watch;
