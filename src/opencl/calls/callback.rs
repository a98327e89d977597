//! Knows whether this thread is inside a callback of the driver's, where nothing may build, wait or make a queue.

use std::cell::Cell;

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
