//! Commands that run while the host goes on.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};

use opencl_sys::*;

use super::{Buffer, CallError, Event, Queue, call, check, query_one, raw};
use crate::monitor::guard::guard;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Pending,
    Complete,
    Failed,
}

impl Event {
    /// Runs `enqueue` with room for its event.
    ///
    /// # Safety
    /// On success `enqueue` must have put a new reference to an event there.
    pub unsafe fn of(enqueue: impl FnOnce(*mut cl_event) -> Result<(), CallError>) -> Result<Event, CallError> {
        let mut event = null_mut();
        enqueue(&mut event).map(|()| Event(event))
    }

    pub fn progress(&self) -> Progress {
        // SAFETY: `self` keeps the event alive, and its status is an integer.
        let status = unsafe { query_one!(clGetEventInfo(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS)) };
        Progress::of(status.unwrap_or(CL_INVALID_EVENT))
    }

    /// Returns once the command has ended, whether well or not.
    pub fn wait(&self) {
        // SAFETY: `self` keeps the event alive.
        unsafe { raw!(clWaitForEvents(1, &self.0)) };
    }

    /// Calls `then` with the final status, on a thread of the driver's choice.
    pub fn when_done(&self, then: impl FnOnce(cl_int) + Send + 'static) -> Result<(), CallError> {
        self.when(CL_COMPLETE, then)
    }

    /// As `when_done`, but once the command has reached or passed `status`.
    pub fn when<F: FnOnce(cl_int) + Send + 'static>(&self, status: cl_int, then: F) -> Result<(), CallError> {
        unsafe extern "C" fn notify<F: FnOnce(cl_int)>(_: cl_event, status: cl_int, then: *mut c_void) {
            // SAFETY: this is the box from below, and the driver calls once.
            let then = Cell::new(Some(unsafe { Box::from_raw(then.cast::<F>()) }));
            let call_once = || {
                if let Some(then) = then.take() {
                    then(status);
                }
            };
            guard("an event's callback", call_once, |call| call.forward());
        }
        let then = Box::into_raw(Box::new(then));
        // SAFETY: `notify` takes the box, unless the driver refuses it.
        unsafe {
            call!(clSetEventCallback(self.0, status, Some(notify::<F>), then.cast()))
                .inspect_err(|_| drop(Box::from_raw(then)))
        }
    }
}

impl Progress {
    pub fn of(status: cl_int) -> Self {
        match status {
            CL_COMPLETE => Progress::Complete,
            ..CL_COMPLETE => Progress::Failed,
            _ => Progress::Pending,
        }
    }
}

/// Keeps the event of a command that we enqueue for the program. When it is dropped, even by a panic, the program gets
/// the event if it asked for one.
pub struct NewEvent {
    /// The program's `event` parameter, which may be null.
    destination: *mut cl_event,
    event: Cell<cl_event>,
}

impl NewEvent {
    /// # Safety
    /// `destination` must be null, or writable until this is dropped.
    pub unsafe fn new(destination: *mut cl_event) -> Self {
        NewEvent { destination, event: Cell::new(null_mut()) }
    }

    /// Runs `enqueue` with room for its event. `command` names it in the error.
    ///
    /// # Safety
    /// On success `enqueue` must have put a new reference to an event there. This must not be called again after that.
    pub unsafe fn receive(
        &self,
        command: &'static str,
        enqueue: impl FnOnce(*mut cl_event) -> cl_int,
    ) -> Result<&Event, CallError> {
        check(command, enqueue(self.event.as_ptr())).inspect_err(|_| self.event.set(null_mut()))?;
        // SAFETY: `self` holds a reference to the event, and nothing writes to the cell any more.
        Ok(unsafe { Event::borrow(&*self.event.as_ptr()) })
    }
}

impl Drop for NewEvent {
    fn drop(&mut self) {
        match self.event.get() {
            event if event.is_null() => {}
            event if self.destination.is_null() => drop(Event(event)),
            // SAFETY: the caller of `new` promised that the place is writable.
            event => unsafe { self.destination.write(event) },
        }
    }
}

/// The start of a buffer on its way to the host.
pub struct Download {
    bytes: NonNull<[u8]>,
}

// SAFETY: only the driver writes the bytes, and only until its event.
unsafe impl Send for Download {}
// SAFETY: the host only ever reads the bytes.
unsafe impl Sync for Download {}

impl Download {
    /// Reads the buffer's start over what `into` holds. Also gives the event at which it ends.
    pub fn start(queue: &Queue, buffer: &Buffer, into: Vec<u8>, after: &Event) -> Result<(Self, Event), CallError> {
        let size = into.len();
        let bytes = NonNull::from(Box::leak(into.into_boxed_slice()));
        let to = bytes.as_ptr().cast();
        // SAFETY: the bytes stay where they are until the command has ended.
        let done = unsafe {
            Event::of(|done| call!(clEnqueueReadBuffer(queue.0, buffer.0, CL_FALSE, 0, size, to, 1, &after.0, done)))
                .inspect_err(|_| drop(Box::from_raw(bytes.as_ptr())))
        }?;
        Ok((Download { bytes }, done))
    }

    /// # Safety
    /// Its event must be complete.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the box lives until `drop`, and the caller promises that the driver is done with it.
        unsafe { self.bytes.as_ref() }
    }
}

impl Drop for Download {
    /// Whoever starts a download keeps it until it has ended.
    fn drop(&mut self) {
        // A panic may have cut that short, and then the driver would write to freed memory.
        if std::thread::panicking() {
            return;
        }
        // SAFETY: this is the box from `start`.
        drop(unsafe { Box::from_raw(self.bytes.as_ptr()) });
    }
}
