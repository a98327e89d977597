//! What an API adds to `Builds`: a driver that builds the module.

use std::sync::{Mutex, MutexGuard};

use super::error::Error;
use crate::report::SourceFiles;

pub trait Toolchain {
    /// What the driver makes of a module.
    type Binary;

    /// What we compiled the module from, if we did.
    fn sources(&self) -> Option<&SourceFiles>;

    /// Whether we compiled all of the module, which we do without optimising.
    fn is_unoptimised(&self) -> bool;

    /// Whether the program's options leave the driver's optimiser on, and let it change no result.
    fn optimises_exactly(&self) -> bool;

    /// A digest of all but the module that goes into a binary, the driver included. With `None` nothing is cached.
    fn identity(&self) -> Option<&str>;

    /// Takes a lock that is held during builds. A thread on which the driver depends may have to give up.
    fn lock<'a, T>(&self, mutex: &'a Mutex<T>) -> Result<MutexGuard<'a, T>, Error>;

    fn build(&self, checked: &[u8], optimiser: Optimiser) -> Result<Self::Binary, Error>;

    /// The bytes from which `restore` makes the binary again. `None` if the driver gives none.
    fn save(&self, binary: &Self::Binary) -> Option<Vec<u8>>;

    fn restore(&self, saved: &[u8]) -> Result<Self::Binary, Error>;

    /// Fails if the driver has built a kernel, and yet will not run it.
    fn try_kernel(&self, binary: &Self::Binary, name: &str) -> Result<(), Error>;

    /// The subgroup sizes that kernels have without checks and must keep with them, by the kernels' names.
    fn subgroup_sizes(&self) -> &[(String, u32)];

    /// Whether the driver leaves the kernel unvectorised when it has no checks.
    fn is_scalar_when_plain(&self, kernel: &str) -> bool;
}

/// Whether the driver optimises a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Optimiser {
    On,
    Off,
}
