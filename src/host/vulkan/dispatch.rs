//! Builds one compute pipeline and runs it on buffers of its own.
//!
//! Each `unsafe` block passes objects that a `Session` keeps alive, and descriptions that outlive the call.

use std::ffi::CString;
use std::time::Duration;

use ash::vk;

use super::device::Device;
use crate::abi::record_buffer::Descriptor;
use crate::host::Error;
use crate::host::case::Constant;

pub struct Dispatch<'a> {
    pub words: &'a [u32],
    pub entry: &'a str,
    pub groups: [u32; 3],
    pub buffers: Vec<Buffer>,
    pub push_constants: Vec<u8>,
    pub constants: &'a [Constant],
}

pub struct Buffer {
    pub at: Descriptor,
    pub is_storage: bool,
    pub contents: Vec<u8>,
}

pub struct Dispatched {
    /// After the first run.
    pub buffers: Vec<Vec<u8>>,
    /// Of each further one.
    pub times: Vec<Duration>,
}

/// Destroys what was made through it, in the reverse order.
struct Session<'d> {
    device: &'d Device,
    made: Vec<Box<dyn FnOnce(&ash::Device)>>,
}

/// A buffer in the device's own memory, and one through which the host fills and reads it.
struct Staged {
    own: vk::Buffer,
    staging: vk::Buffer,
    mapped: *mut u8,
    size: usize,
}

/// `$make` may fail, and `$destroy` undoes it.
macro_rules! kept {
    ($session:expr, $make:ident($description:expr), $destroy:ident) => {{
        let made = unsafe { $session.device.raw.$make(&$description, None) }?;
        $session.made.push(Box::new(move |device| unsafe { device.$destroy(made, None) }));
        made
    }};
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let _ = unsafe { self.device.raw.device_wait_idle() };
        self.made.drain(..).rev().for_each(|destroy| destroy(&self.device.raw));
    }
}

impl Buffer {
    fn kind(&self) -> vk::DescriptorType {
        if self.is_storage { vk::DescriptorType::STORAGE_BUFFER } else { vk::DescriptorType::UNIFORM_BUFFER }
    }
}

impl Dispatch<'_> {
    /// Every run starts from the same contents.
    pub fn run(&self, device: &Device, timed_runs: u32) -> Result<Dispatched, Error> {
        let mut session = Session { device, made: Vec::new() };
        let staged =
            self.buffers.iter().map(|buffer| session.stage(buffer.contents.len())).collect::<Result<Vec<_>, _>>()?;
        let (layouts, sets) = session.bind(&self.buffers, &staged)?;
        let (pipeline, layout) = session.build(self, &layouts)?;
        let clock = kept!(
            session,
            create_query_pool(vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2)),
            destroy_query_pool
        );
        let pool = kept!(
            session,
            create_command_pool(vk::CommandPoolCreateInfo::default().queue_family_index(device.family)),
            destroy_command_pool
        );
        let raw = &device.raw;
        let commands = unsafe {
            raw.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1),
            )
        }?;
        let list = commands[0];
        unsafe {
            let await_all = || {
                let visible = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE | vk::AccessFlags::HOST_READ;
                let barrier = vk::MemoryBarrier::default()
                    .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
                    .dst_access_mask(visible);
                let all = vk::PipelineStageFlags::ALL_COMMANDS;
                raw.cmd_pipeline_barrier(
                    list,
                    all,
                    all | vk::PipelineStageFlags::HOST,
                    vk::DependencyFlags::empty(),
                    &[barrier],
                    &[],
                    &[],
                );
            };
            let copy = |from, to, size: usize| {
                raw.cmd_copy_buffer(list, from, to, &[vk::BufferCopy::default().size(size as u64)])
            };
            raw.begin_command_buffer(list, &vk::CommandBufferBeginInfo::default())?;
            raw.cmd_reset_query_pool(list, clock, 0, 2);
            staged.iter().for_each(|one| copy(one.staging, one.own, one.size));
            await_all();
            raw.cmd_bind_pipeline(list, vk::PipelineBindPoint::COMPUTE, pipeline);
            raw.cmd_bind_descriptor_sets(list, vk::PipelineBindPoint::COMPUTE, layout, 0, &sets, &[]);
            if !self.push_constants.is_empty() {
                raw.cmd_push_constants(list, layout, vk::ShaderStageFlags::COMPUTE, 0, &self.push_constants);
            }
            raw.cmd_write_timestamp(list, vk::PipelineStageFlags::BOTTOM_OF_PIPE, clock, 0);
            raw.cmd_dispatch(list, self.groups[0], self.groups[1], self.groups[2]);
            raw.cmd_write_timestamp(list, vk::PipelineStageFlags::BOTTOM_OF_PIPE, clock, 1);
            await_all();
            staged.iter().for_each(|one| copy(one.own, one.staging, one.size));
            await_all();
            raw.end_command_buffer(list)?;
        }
        let run_once = || -> Result<Duration, Error> {
            let mut ticks = [0u64; 2];
            unsafe {
                for (one, buffer) in staged.iter().zip(&self.buffers) {
                    one.mapped.copy_from_nonoverlapping(buffer.contents.as_ptr(), one.size);
                }
                raw.queue_submit(
                    device.queue,
                    &[vk::SubmitInfo::default().command_buffers(&commands)],
                    vk::Fence::null(),
                )?;
                raw.queue_wait_idle(device.queue)?;
                raw.get_query_pool_results(
                    clock,
                    0,
                    &mut ticks,
                    vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT,
                )?;
            }
            let nanoseconds =
                ticks[1].saturating_sub(ticks[0]) as f64 * f64::from(device.properties.limits.timestamp_period);
            Ok(Duration::from_nanos(nanoseconds as u64))
        };
        run_once()?;
        let buffers =
            staged.iter().map(|one| unsafe { std::slice::from_raw_parts(one.mapped, one.size) }.to_vec()).collect();
        Ok(Dispatched { buffers, times: (0..timed_runs).map(|_| run_once()).collect::<Result<_, _>>()? })
    }
}

impl Session<'_> {
    fn stage(&mut self, size: usize) -> Result<Staged, Error> {
        use vk::MemoryPropertyFlags as Memory;
        let (own, _) = self.buffer(size, &[Memory::DEVICE_LOCAL])?;
        let shared = Memory::HOST_VISIBLE | Memory::HOST_COHERENT;
        let (staging, memory) = self.buffer(size, &[shared | Memory::HOST_CACHED, shared])?;
        let mapped = unsafe { self.device.raw.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()) }?;
        Ok(Staged { own, staging, mapped: mapped.cast(), size })
    }

    /// In the first of the `wanted` kinds of memory that the device has.
    fn buffer(
        &mut self,
        size: usize,
        wanted: &[vk::MemoryPropertyFlags],
    ) -> Result<(vk::Buffer, vk::DeviceMemory), Error> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let buffer =
            kept!(self, create_buffer(vk::BufferCreateInfo::default().size(size as u64).usage(usage)), destroy_buffer);
        let (needs, types) = (
            unsafe { self.device.raw.get_buffer_memory_requirements(buffer) },
            self.device.memory.memory_types_as_slice(),
        );
        let suits = |index: usize, flags| {
            needs.memory_type_bits >> index & 1 == 1 && types[index].property_flags.contains(flags)
        };
        let index = wanted.iter().find_map(|&flags| (0..types.len()).find(|&index| suits(index, flags)));
        let index = index.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)? as u32;
        let memory = kept!(
            self,
            allocate_memory(vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index)),
            free_memory
        );
        unsafe { self.device.raw.bind_buffer_memory(buffer, memory, 0) }?;
        Ok((buffer, memory))
    }

    fn bind(
        &mut self,
        buffers: &[Buffer],
        staged: &[Staged],
    ) -> Result<(Vec<vk::DescriptorSetLayout>, Vec<vk::DescriptorSet>), Error> {
        let mut layouts = Vec::new();
        for set in 0..=buffers.iter().map(|buffer| buffer.at.set).max().unwrap_or(0) {
            let binding = |buffer: &Buffer| {
                let binding =
                    vk::DescriptorSetLayoutBinding::default().binding(buffer.at.binding).descriptor_type(buffer.kind());
                binding.descriptor_count(1).stage_flags(vk::ShaderStageFlags::COMPUTE)
            };
            let bindings: Vec<_> = buffers.iter().filter(|buffer| buffer.at.set == set).map(binding).collect();
            layouts.push(kept!(
                self,
                create_descriptor_set_layout(vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings)),
                destroy_descriptor_set_layout
            ));
        }
        let sizes: Vec<_> = buffers
            .iter()
            .map(|buffer| vk::DescriptorPoolSize::default().ty(buffer.kind()).descriptor_count(1))
            .collect();
        let pool = kept!(
            self,
            create_descriptor_pool(
                vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes)
            ),
            destroy_descriptor_pool
        );
        let sets = unsafe {
            self.device.raw.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts),
            )
        }?;
        for (buffer, staged) in buffers.iter().zip(staged) {
            let whole = [vk::DescriptorBufferInfo::default().buffer(staged.own).range(staged.size as u64)];
            let write =
                vk::WriteDescriptorSet::default().dst_set(sets[buffer.at.set as usize]).dst_binding(buffer.at.binding);
            unsafe {
                self.device.raw.update_descriptor_sets(&[write.descriptor_type(buffer.kind()).buffer_info(&whole)], &[])
            };
        }
        Ok((layouts, sets))
    }

    fn build(
        &mut self,
        dispatch: &Dispatch<'_>,
        sets: &[vk::DescriptorSetLayout],
    ) -> Result<(vk::Pipeline, vk::PipelineLayout), Error> {
        let pushed = vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE);
        let pushed = [pushed.size(self.device.properties.limits.max_push_constants_size)];
        let layout = kept!(
            self,
            create_pipeline_layout(
                vk::PipelineLayoutCreateInfo::default().set_layouts(sets).push_constant_ranges(&pushed)
            ),
            destroy_pipeline_layout
        );
        let module = kept!(
            self,
            create_shader_module(vk::ShaderModuleCreateInfo::default().code(dispatch.words)),
            destroy_shader_module
        );
        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for Constant { id, bytes: value } in dispatch.constants {
            entries.push(vk::SpecializationMapEntry { constant_id: *id, offset: data.len() as u32, size: value.len() });
            data.extend_from_slice(value);
        }
        let (constants, entry) = (
            vk::SpecializationInfo::default().map_entries(&entries).data(&data),
            CString::new(dispatch.entry).unwrap_or_default(),
        );
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&entry);
        let description =
            vk::ComputePipelineCreateInfo::default().stage(stage.specialization_info(&constants)).layout(layout);
        let built =
            unsafe { self.device.raw.create_compute_pipelines(vk::PipelineCache::null(), &[description], None) };
        let pipeline = built.map_err(|(_, cause)| {
            Error::Unsuitable(format!("{} cannot build the checked shader: {cause}", self.device.name()))
        })?[0];
        self.made.push(Box::new(move |device| unsafe { device.destroy_pipeline(pipeline, None) }));
        Ok((pipeline, layout))
    }
}
