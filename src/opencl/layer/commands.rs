//! Tells the monitor what the order of commands needs beside launches, transfers and waits: the lives of queues and
//! events, and the commands that touch no memory but pass an order on.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::{hook, slice};
use super::loaders;
use super::start::monitor;
use crate::monitor::commands::{Clock, CommandMemory, CommandRole, QueuePosition};
use crate::opencl::calls::Queue;

type Handle = *mut c_void;

/// The parameters that every command's call has.
#[derive(Clone, Copy)]
pub struct CommandCall {
    /// The name of the program's call.
    pub call: &'static str,
    pub queue: cl_command_queue,
    pub waits: WaitList,
    /// The program's place for the command's event, which may be null.
    pub event: *mut cl_event,
}

/// A wait list as the program gave it, which may be malformed.
#[derive(Clone, Copy)]
pub struct WaitList {
    pub count: cl_uint,
    pub events: *const cl_event,
}

impl WaitList {
    const EMPTY: Self = WaitList { count: 0, events: null() };

    /// # Safety
    /// The list must be that of a call which has not returned.
    pub unsafe fn events<'a>(self) -> &'a [cl_event] {
        // SAFETY: the program passes `count` events.
        unsafe { slice(self.events, self.count) }
    }
}

impl CommandCall {
    /// Notes a command that touches no memory if `status` is a success, and gives that back.
    ///
    /// # Safety
    /// The parameters must be those of the call that has given the status.
    pub unsafe fn note_bare(self, role: CommandRole, status: cl_int) -> cl_int {
        if status == CL_SUCCESS {
            // SAFETY: the driver has accepted the call.
            unsafe { self.note(role, None, CommandMemory::default()) };
        }
        status
    }

    /// # Safety
    /// The driver must have accepted the call, which has yet to return to the program.
    pub unsafe fn note(self, role: CommandRole, kernel: Option<String>, memory: CommandMemory<'_>) {
        loaders::load_layer_everywhere();
        if monitor().commands.are_followed() {
            // SAFETY: the call has not returned, and the driver has filled any place for the event.
            let position = unsafe {
                QueuePosition { event: self.event.as_ref().map(|&event| event as usize), ..self.position(role) }
            };
            monitor().note_command(self.call, kernel, position, memory);
        }
    }

    /// The commands that this one will follow.
    ///
    /// # Safety
    /// The parameters must be those of a call that has not returned.
    pub unsafe fn predecessors(self) -> Clock {
        // SAFETY: the caller promises that the call has not returned.
        let position = unsafe { self.position(CommandRole::Work) };
        monitor().commands.order().followed_by(position)
    }

    /// # Safety
    /// The parameters must be those of a call that has not returned.
    unsafe fn position<'a>(self, role: CommandRole) -> QueuePosition<'a> {
        // SAFETY: the program keeps its queue alive.
        let is_in_order = unsafe { Queue::borrow(&self.queue) }.is_in_order();
        // SAFETY: the program passes `count` handles.
        let waits_for = unsafe { slice(self.waits.events.cast(), self.waits.count) };
        QueuePosition { queue: self.queue as usize, is_in_order, waits_for, event: None, role }
    }
}

pub fn install(table: &mut cl_icd_dispatch) {
    if !monitor().commands.may_race() && !monitor().holds_frees() {
        return;
    }
    table.clCreateCommandQueue = Some(create_queue);
    table.clCreateCommandQueueWithProperties = Some(create_queue_with_properties);
    table.clEnqueueMarker = Some(marker);
    table.clEnqueueBarrier = Some(barrier);
    table.clEnqueueWaitForEvents = Some(barrier_for_events);

    /// A release is noted before the driver's, after which another thread may get the same handle.
    macro_rules! counts {
        ($($name:ident: $method:ident,)*) => {$({
            unsafe extern "C" fn count(handle: Handle) -> cl_int {
                hook!($name(handle), |call| {
                    monitor().commands.order().$method(handle as usize);
                    call.forward()
                })
            }
            table.$name = Some(count);
        })*};
    }
    counts! {
        clRetainCommandQueue: retain_queue,
        clReleaseCommandQueue: release_queue,
        clRetainEvent: retain_event,
        clReleaseEvent: release_event,
    }

    /// The parameters leave out the queue, the wait list and the event.
    macro_rules! bare_commands {
        ($($name:ident($($parameter:ident: $type:ty),*) is $role:ident $(, and $unseen_waits:literal)?;)*) => {$({
            unsafe extern "C" fn command(
                queue: Handle, $($parameter: $type,)* count: cl_uint, events: *const cl_event, event: *mut cl_event,
            ) -> cl_int {
                let enqueue = CommandCall { call: stringify!($name), queue, waits: WaitList { count, events }, event };
                // SAFETY: these are the parameters of the call that is forwarded.
                hook!($name(queue, $($parameter,)* count, events, event), |call| unsafe {
                    $(monitor().commands.note_unseen_waits($unseen_waits);)?
                    enqueue.note_bare(CommandRole::$role, call.forward())
                })
            }
            if table.$name.is_some() {
                table.$name = Some(command);
            }
        })*};
    }
    bare_commands! {
        clEnqueueMarkerWithWaitList() is Marker;
        clEnqueueBarrierWithWaitList() is Barrier;
        clEnqueueMigrateMemObjects(length: cl_uint, list: *const cl_mem, flags: cl_mem_migration_flags) is Work;
        clEnqueueSVMMigrateMem(
            length: cl_uint, list: *mut *const c_void, sizes: *const usize, flags: cl_mem_migration_flags
        ) is Work;
        clEnqueueAcquireGLObjects(length: cl_uint, list: *const cl_mem) is Work;
        clEnqueueReleaseGLObjects(length: cl_uint, list: *const cl_mem) is Work, and "the program may wait in OpenGL";
        clEnqueueAcquireEGLObjectsKHR(length: cl_uint, list: *const cl_mem) is Work;
        clEnqueueReleaseEGLObjectsKHR(length: cl_uint, list: *const cl_mem) is Work, and "the program may wait in EGL";
    }
}

/// # Safety
/// `queue` must be null, or what the driver has just made.
unsafe fn created(queue: cl_command_queue) -> cl_command_queue {
    if !queue.is_null() {
        // SAFETY: the queue is alive.
        let is_in_order = unsafe { Queue::borrow(&queue) }.is_in_order();
        monitor().commands.order().add_queue(queue as usize, is_in_order);
    }
    queue
}

unsafe extern "C" fn create_queue(
    context: cl_context,
    device: cl_device_id,
    properties: cl_command_queue_properties,
    status: *mut cl_int,
) -> cl_command_queue {
    // SAFETY: the driver has just made the queue.
    hook!(clCreateCommandQueue(context, device, properties, status), |call| unsafe { created(call.forward()) })
}

unsafe extern "C" fn create_queue_with_properties(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_queue_properties,
    status: *mut cl_int,
) -> cl_command_queue {
    hook!(clCreateCommandQueueWithProperties(context, device, properties, status), |call| {
        // SAFETY: the driver has just made the queue.
        unsafe { created(call.forward()) }
    })
}

unsafe extern "C" fn marker(queue: cl_command_queue, event: *mut cl_event) -> cl_int {
    let enqueue = CommandCall { call: "clEnqueueMarker", queue, waits: WaitList::EMPTY, event };
    // SAFETY: these are the parameters of the call that is forwarded.
    hook!(clEnqueueMarker(queue, event), |call| unsafe { enqueue.note_bare(CommandRole::Marker, call.forward()) })
}

unsafe extern "C" fn barrier(queue: cl_command_queue) -> cl_int {
    let enqueue = CommandCall { call: "clEnqueueBarrier", queue, waits: WaitList::EMPTY, event: null_mut() };
    // SAFETY: these are the parameters of the call that is forwarded.
    hook!(clEnqueueBarrier(queue), |call| unsafe { enqueue.note_bare(CommandRole::Barrier, call.forward()) })
}

unsafe extern "C" fn barrier_for_events(queue: cl_command_queue, count: cl_uint, events: *const cl_event) -> cl_int {
    let enqueue =
        CommandCall { call: "clEnqueueWaitForEvents", queue, waits: WaitList { count, events }, event: null_mut() };
    hook!(clEnqueueWaitForEvents(queue, count, events), |call| {
        // SAFETY: these are the parameters of the call that is forwarded.
        unsafe { enqueue.note_bare(CommandRole::Barrier, call.forward()) }
    })
}
