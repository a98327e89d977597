//! Knows whether this thread is inside a callback of the driver's, where nothing may build, wait or make a queue.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, TryLockError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::monitor::Error;
use crate::system::locked;

/// A driver might hold a lock during a callback that a build needs. The callback then gives up, rather than hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// Drivers' compilers recurse deeply.
const STACK_BYTES: usize = 64 << 20;

/// Once a callback has given up, no other waits.
static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub fn is_in_callback() -> bool {
    IN_CALLBACK.get()
}

pub fn as_callback(call: impl FnOnce()) {
    let was_in_callback = IN_CALLBACK.replace(true);
    call();
    IN_CALLBACK.set(was_in_callback);
}

/// Does work that a callback may not do. In one, a thread of ours does it, and the callback waits for that.
pub fn outside_callback<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    if !is_in_callback() {
        return Ok(work());
    }
    if HAS_GIVEN_UP.load(Ordering::Relaxed) {
        return Err(Error::InCallback);
    }
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || sender.send(work())).map_err(Error::Process)?;
    receiver.recv_timeout(PATIENCE).map_err(|error| match error {
        mpsc::RecvTimeoutError::Timeout => give_up(),
        mpsc::RecvTimeoutError::Disconnected => Error::Panicked,
    })
}

/// Takes a lock that another thread may hold while it builds. A callback waits only so long.
pub fn lock_patiently<T>(mutex: &Mutex<T>) -> Result<MutexGuard<'_, T>, Error> {
    if !is_in_callback() {
        return Ok(locked(mutex));
    }
    let start = Instant::now();
    loop {
        match mutex.try_lock() {
            Ok(guard) => return Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) if start.elapsed() > PATIENCE || HAS_GIVEN_UP.load(Ordering::Relaxed) => {
                return Err(give_up());
            }
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(1)),
        }
    }
}

fn give_up() -> Error {
    HAS_GIVEN_UP.store(true, Ordering::Relaxed);
    Error::InCallback
}
