//! Tells why a kernel cannot have a set of checks, so that it can fall back to a smaller one.

use super::device::DeviceFacts;
use super::error::Error;
use super::signature::Signature;
use crate::checks::{CheckSet, Need};
use crate::text::demangled;

/// The launch block is a kernel's first hidden argument.
const HIDDEN: usize = 1;
/// With shadows, the scratch buffer and the device's bits follow.
const HIDDEN_WITH_SHADOWS: usize = 3;

/// Why a kernel cannot have a set of checks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error(
        "{} need cl_khr_int64_base_atomics, which the device lacks",
        quoted(CheckSet::needing(Need::WideAtomics), " and ")
    )]
    NoWideAtomics,
    #[error("another kernel calls `{0}`, so it can keep no shadows")]
    IsCalled(String),
    #[error("the arguments of `{0}` leave no room for those of the shadows")]
    NoRoom(String),
    #[error("the arguments of `{0}` leave no room for the checks' own")]
    NoRoomForBlock(String),
    #[error("its module came with checks and without its original, and their code would mislead these")]
    CameChecked,
    /// Unlike the others, this one passes.
    #[error("{}", Error::InCallback)]
    InCallback,
    /// The driver did not build the checked module.
    #[error("{0}")]
    Refused(String),
    /// Our rewriter gave an error or panicked. Unlike the other obstacles, this one fails the run.
    #[error("{0}")]
    OurFailure(String),
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        match error {
            Error::Panicked | Error::Module(_) => Obstacle::OurFailure(error.to_string()),
            Error::InCallback => Obstacle::InCallback,
            _ => Obstacle::Refused(error.to_string()),
        }
    }
}

pub fn quoted(checks: CheckSet, separator: &str) -> String {
    checks.names().map(|check| format!("`{check}`")).collect::<Vec<_>>().join(separator)
}

/// A kernel without room for a launch block can have no check at all.
pub fn check_room_for_block(kernel: &Signature, device: &DeviceFacts) -> Result<(), Error> {
    if kernel.has_room(HIDDEN, device) {
        return Ok(());
    }
    let DeviceFacts { most_arguments, most_argument_bytes, .. } = device;
    Err(Error::Unsuitable(format!(
        "its arguments leave no room for the checks' own; \
         the device takes {most_arguments} arguments of {most_argument_bytes} bytes in all"
    )))
}

/// Why one of the kernels cannot have these checks, as far as that is known without a build.
pub fn obstacle(checks: CheckSet, kernels: &[Signature], device: &DeviceFacts) -> Option<Obstacle> {
    if checks.needs(Need::WideAtomics) && !device.has_wide_atomics() {
        return Some(Obstacle::NoWideAtomics);
    }
    if !checks.shadows().any() {
        return None;
    }
    // A kernel without room for a launch block runs plain whatever the others get.
    for kernel in kernels.iter().filter(|kernel| kernel.has_room(HIDDEN, device)) {
        if kernel.is_called {
            return Some(Obstacle::IsCalled(demangled(&kernel.name).into()));
        }
        if !kernel.has_room(HIDDEN_WITH_SHADOWS, device) {
            return Some(Obstacle::NoRoom(demangled(&kernel.name).into()));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;
    use crate::target::{Driver, Quirks};

    #[test]
    fn unannounced_wide_atomics_count_only_where_they_are_known_to_work() {
        let obstacle_on = |driver, is_cpu| {
            let quirks = Quirks::of(driver);
            let device = DeviceFacts { quirks, is_cpu, announces_wide_atomics: false, ..DeviceFacts::example() };
            obstacle(CheckSet::needing(Need::WideAtomics), &[], &device)
        };
        assert_eq!(obstacle_on(Driver::Rusticl, true), None);
        assert_eq!(obstacle_on(Driver::Rusticl, false), Some(Obstacle::NoWideAtomics));
        assert_eq!(obstacle_on(Driver::Pocl, true), Some(Obstacle::NoWideAtomics));
    }

    #[test]
    fn shadows_need_room_for_three_pointers_and_other_checks_for_one() {
        let device = DeviceFacts::example();
        let with_spare = |bytes| [Signature { bytes: device.most_argument_bytes - bytes, ..Signature::named("k") }];
        let shadows = CheckSet::needing(Need::WideAtomics);
        assert_eq!(obstacle(shadows, &with_spare(24), &device), None);
        assert_eq!(obstacle(shadows, &with_spare(23), &device), Some(Obstacle::NoRoom("k".into())));
        assert_eq!(obstacle(CheckSet::default(), &with_spare(8), &device), None);
        assert!(check_room_for_block(&with_spare(8)[0], &device).is_ok());
        assert!(check_room_for_block(&with_spare(7)[0], &device).is_err());
    }
}
