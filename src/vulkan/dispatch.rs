//! Runs one compute pipeline on buffers of its own.
//!
//! Each `unsafe` block passes objects that a `Session` keeps alive, and descriptions that outlive the call.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use ash::vk;

use super::device::Device;
use super::session::{Session, Staged};
use crate::abi::record_buffer::Descriptor;
use crate::host::Error;
use crate::host::case::Constant;
use crate::ir::Module;

pub struct Dispatch<'a> {
    pub module: &'a Module,
    pub entry: &'a str,
    pub groups: [u32; 3],
    pub buffers: Vec<Buffer>,
    pub push_constants: Vec<u8>,
    pub constants: &'a [Constant],
}

pub struct Buffer {
    pub at: Descriptor,
    pub is_storage: bool,
    /// Whether each timed run gets the contents again.
    pub starts_anew: bool,
    pub contents: Vec<u8>,
}

pub struct Dispatched {
    /// After the first run.
    pub buffers: Vec<Vec<u8>>,
    /// Of each further one.
    pub times: Vec<Duration>,
}

/// An idle GPU lowers its clock to a fifth.
const WARM_UP: Duration = Duration::from_millis(700);

impl Dispatch<'_> {
    /// The timed runs go on from what the first has left in the buffers. While the first runs, `show_records` gets
    /// the contents of the last buffer again and again, where the device lets the host see them.
    pub fn run(
        &self,
        device: &Device,
        timed_runs: u32,
        show_records: &(dyn Fn(&[u8]) + Sync),
    ) -> Result<Dispatched, Error> {
        if timed_runs > 0 && device.timestamp_bits == 0 {
            return Err(Error::Unsuitable(format!("{} has no timestamps, which --time needs", device.name())));
        }
        let (mut session, raw) = (Session::new(device), &device.raw);
        let stage = |buffer: &Buffer| session.stage(buffer.contents.len(), buffer.starts_anew);
        let staged = self.buffers.iter().map(stage).collect::<Result<Vec<_>, _>>()?;
        let (layouts, sets) = session.bind(&self.buffers, &staged)?;
        let (pipeline, layout) = session.build(self, &layouts)?;
        let (clock, lists) = (session.clock()?, session.command_lists(2)?);
        let (first, again) = (lists[0], lists[1]);
        for list in lists {
            let copied =
                || staged.iter().zip(&self.buffers).filter(|(_, it)| list == first || it.starts_anew).map(|it| it.0);
            let copy = |from, to, size: usize| unsafe {
                raw.cmd_copy_buffer(list, from, to, &[vk::BufferCopy::default().size(size as u64)])
            };
            let stamp = |query| {
                if list == again && timed_runs > 0 {
                    unsafe { raw.cmd_write_timestamp(list, vk::PipelineStageFlags::BOTTOM_OF_PIPE, clock, query) }
                }
            };
            unsafe {
                raw.begin_command_buffer(list, &vk::CommandBufferBeginInfo::default())?;
                raw.cmd_reset_query_pool(list, clock, 0, 2);
                copied().for_each(|one| copy(one.staging, one.own, one.size));
                await_all(raw, list);
                raw.cmd_bind_pipeline(list, vk::PipelineBindPoint::COMPUTE, pipeline);
                raw.cmd_bind_descriptor_sets(list, vk::PipelineBindPoint::COMPUTE, layout, 0, &sets, &[]);
                if !self.push_constants.is_empty() {
                    raw.cmd_push_constants(list, layout, vk::ShaderStageFlags::COMPUTE, 0, &self.push_constants);
                }
                stamp(0);
                raw.cmd_dispatch(list, self.groups[0], self.groups[1], self.groups[2]);
                stamp(1);
                await_all(raw, list);
                copied().filter(|_| list == first).for_each(|one| copy(one.own, one.staging, one.size));
                await_all(raw, list);
                raw.end_command_buffer(list)?;
            }
        }
        let fill = |(one, buffer): (&Staged, &Buffer)| unsafe {
            one.mapped.copy_from_nonoverlapping(buffer.contents.as_ptr(), one.size)
        };
        staged.iter().zip(&self.buffers).for_each(fill);
        watching(staged.last(), show_records, || submit(device, first))?;
        let buffers =
            staged.iter().map(|one| unsafe { std::slice::from_raw_parts(one.mapped, one.size) }.to_vec()).collect();

        staged.iter().zip(&self.buffers).filter(|(_, buffer)| buffer.starts_anew).for_each(fill);
        let start = Instant::now();
        while timed_runs > 0 && start.elapsed() < WARM_UP {
            submit(device, again)?;
        }
        Ok(Dispatched {
            buffers,
            times: (0..timed_runs).map(|_| time(device, again, clock)).collect::<Result<_, _>>()?,
        })
    }
}

fn await_all(raw: &ash::Device, list: vk::CommandBuffer) {
    let visible = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE | vk::AccessFlags::HOST_READ;
    let barrier =
        [vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::MEMORY_WRITE).dst_access_mask(visible)];
    let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::DependencyFlags::empty());
    unsafe { raw.cmd_pipeline_barrier(list, all, all | vk::PipelineStageFlags::HOST, flags, &barrier, &[], &[]) }
}

/// Shows a buffer's contents from another thread for as long as `wait` takes, which may be for ever.
fn watching<T>(buffer: Option<&Staged>, show: &(dyn Fn(&[u8]) + Sync), wait: impl FnOnce() -> T) -> T {
    const INTERVAL: Duration = Duration::from_millis(10);
    let Some(&Staged { live: Some(live), size, .. }) = buffer else { return wait() };
    // Fresh memory may hold anything until the device has copied the buffer's first contents there.
    unsafe { live.write_bytes(0, size) };
    let words = unsafe { std::slice::from_raw_parts(live.cast::<AtomicU32>(), size / 4) };
    let look = || show(&words.iter().flat_map(|word| word.load(Ordering::Relaxed).to_ne_bytes()).collect::<Vec<_>>());
    let (waiting, has_ended) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        threads.spawn(move || {
            while has_ended.recv_timeout(INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                look();
            }
            look();
        });
        let ended = wait();
        drop(waiting);
        ended
    })
}

/// Waits for the list.
fn submit(device: &Device, list: vk::CommandBuffer) -> Result<(), vk::Result> {
    let (raw, lists) = (&device.raw, [list]);
    unsafe {
        raw.queue_submit(device.queue, &[vk::SubmitInfo::default().command_buffers(&lists)], vk::Fence::null())?;
        raw.queue_wait_idle(device.queue)
    }
}

/// Submits the list, and gives the time between its two timestamps.
fn time(device: &Device, list: vk::CommandBuffer, clock: vk::QueryPool) -> Result<Duration, Error> {
    submit(device, list)?;
    let (mut stamps, flags) = ([0u64; 2], vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
    unsafe { device.raw.get_query_pool_results(clock, 0, &mut stamps, flags) }?;
    // The counter may have wrapped.
    let ticks = stamps[1].wrapping_sub(stamps[0]) & u64::MAX >> u64::BITS.saturating_sub(device.timestamp_bits);
    Ok(Duration::from_nanos((ticks as f64 * f64::from(device.properties.limits.timestamp_period)) as u64))
}
