//! The one guard around every function of ours that C calls. No panic gets past it.
//!
//! Such a function stands in for a plain call: a hook for the driver's function, and our callback for the program's.
//! After a panic the guard makes that call, unless it has been made, and the run no longer counts as checked.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use super::sink::OWN_FAILURE;
use super::state::Monitor;
use crate::report::{Cause, Note};
use crate::system::panics::{contain, inject};
use crate::system::process::leave;

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// The call that a guarded function stands in for.
pub struct PlainCall<'a, R> {
    name: &'a str,
    plain: &'a dyn Fn() -> R,
    outcome: Cell<Option<R>>,
}

impl<R: Copy> PlainCall<'_, R> {
    /// Makes the call just as it came.
    pub fn forward(&self) -> R {
        self.made((self.plain)())
    }

    /// Notes that the call was made in another form. This must follow that at once, or a panic would repeat it.
    pub fn made(&self, outcome: R) -> R {
        self.outcome.set(Some(outcome));
        inject("after", self.name);
        outcome
    }
}

/// Runs `hook`, which makes the plain call through its parameter. `name` is for the user.
pub fn guard<R: Copy>(name: &str, plain: impl Fn() -> R, hook: impl FnOnce(&PlainCall<'_, R>) -> R) -> R {
    guard_with(note_failure, name, plain, hook)
}

/// The guard for work that stands in for no call, such as a callback of our own.
pub fn guard_own(name: &str, work: impl FnOnce()) {
    guard(name, || (), |_| work());
}

/// After a panic our copies of the program's state may be stale, so no further launch may rely on them.
pub fn has_failed() -> bool {
    HAS_FAILED.load(Ordering::Relaxed)
}

fn guard_with<R: Copy>(
    on_panic: impl FnOnce(&str),
    name: &str,
    plain: impl Fn() -> R,
    hook: impl FnOnce(&PlainCall<'_, R>) -> R,
) -> R {
    let call = PlainCall { name, plain: &plain, outcome: Cell::new(None) };
    let hooked = contain(|| {
        inject("before", name);
        hook(&call)
    });
    hooked.unwrap_or_else(|_| {
        on_panic(name);
        call.outcome.get().unwrap_or_else(&plain)
    })
}

#[cold]
fn note_failure(name: &str) {
    HAS_FAILED.store(true, Ordering::Relaxed);
    let message = format!("spirv-san failed in {name}, and checked nothing from then on; please report that");
    match Monitor::installed() {
        Some(monitor) if contain(|| monitor.note(Note::lapse(Cause::UncheckedKernel, message))).is_ok() => {}
        // Nobody else would learn of the failure, so the run would look clean.
        _ => leave(OWN_FAILURE),
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    /// Gives the guard's result, the number of plain calls, and whether a failure was noted.
    fn guarded(hook: impl FnOnce(&PlainCall<'_, u32>) -> u32) -> (u32, u32, bool) {
        let calls = Cell::new(0);
        let mut has_failed = false;
        let plain = || {
            calls.set(calls.get() + 1);
            7
        };
        let result = guard_with(|_| has_failed = true, "a test", plain, hook);
        (result, calls.get(), has_failed)
    }

    #[test]
    fn the_plain_call_is_made_once_wherever_a_hook_panics() {
        assert_eq!(guarded(|call| call.forward() + 1), (8, 1, false));
        assert_eq!(guarded(|_| panic!("before the call")), (7, 1, true));
        assert_eq!(guarded(|call| panic!("after the call gave {}", call.forward())), (7, 1, true));
        assert_eq!(guarded(|call| panic!("after another form gave {}", call.made(9))), (9, 0, true));
    }
}
