//! Makes the buffers, descriptors and pipeline of a dispatch.

use std::ffi::CString;

use ash::vk;

use super::device::Device;
use super::pipeline::{BoundBuffer, ComputeJob};
use crate::case::Constant;
use crate::monitor::Error;

type Destroy = Box<dyn FnOnce(&ash::Device)>;

/// Destroys what was made through it, in the reverse order.
pub struct Session<'d> {
    device: &'d Device,
    made: Vec<Destroy>,
}

/// A buffer in the device's own memory, and one through which the host fills and reads it.
pub struct Staged {
    pub own: vk::Buffer,
    pub staging: vk::Buffer,
    pub mapped: *mut u8,
    /// The bytes of `own`, if the host was to see them and can.
    pub live: Option<*mut u8>,
    pub size: usize,
}

/// `$make` may fail, and `$destroy` undoes it.
macro_rules! kept {
    ($session:expr, $make:ident($description:expr), $destroy:ident) => {{
        // SAFETY: the device is alive, and the description outlives the call.
        let made = unsafe { $session.device.raw.$make(&$description, None) }?;
        // SAFETY: the session waits for the device first, and destroys the later objects before this one.
        $session.made.push(Box::new(move |device| unsafe { device.$destroy(made, None) }));
        made
    }};
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // SAFETY: the device is alive, and only this thread uses its queue.
        let _ = unsafe { self.device.raw.device_wait_idle() };
        while let Some(destroy) = self.made.pop() {
            destroy(&self.device.raw);
        }
    }
}

impl BoundBuffer {
    fn kind(&self) -> vk::DescriptorType {
        if self.is_storage { vk::DescriptorType::STORAGE_BUFFER } else { vk::DescriptorType::UNIFORM_BUFFER }
    }
}

impl<'d> Session<'d> {
    pub fn new(device: &'d Device) -> Self {
        Self { device, made: Vec::new() }
    }

    /// Room for two timestamps.
    pub fn clock(&mut self) -> Result<vk::QueryPool, Error> {
        let description = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        Ok(kept!(self, create_query_pool(description), destroy_query_pool))
    }

    pub fn command_lists(&mut self, count: u32) -> Result<Vec<vk::CommandBuffer>, Error> {
        let description = vk::CommandPoolCreateInfo::default().queue_family_index(self.device.family);
        let pool = kept!(self, create_command_pool(description), destroy_command_pool);
        let description = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(count);
        // SAFETY: the pool was just made on this device.
        Ok(unsafe { self.device.raw.allocate_command_buffers(&description) }?)
    }

    pub fn stage(&mut self, size: usize, is_watched: bool) -> Result<Staged, Error> {
        use vk::MemoryPropertyFlags as Memory;
        let shared = Memory::HOST_VISIBLE | Memory::HOST_COHERENT;
        let raw = &self.device.raw;
        // SAFETY: the host can see this memory, which is mapped only once.
        let map = |memory| unsafe { raw.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty()) };
        let (own, live) = match is_watched.then(|| self.buffer(size, &[Memory::DEVICE_LOCAL | shared])) {
            Some(Ok((own, memory))) => (own, Some(map(memory)?.cast())),
            _ => (self.buffer(size, &[Memory::DEVICE_LOCAL])?.0, None),
        };
        let (staging, memory) = self.buffer(size, &[shared | Memory::HOST_CACHED, shared])?;
        Ok(Staged { own, staging, mapped: map(memory)?.cast(), live, size })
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
        // SAFETY: the buffer was just made on this device.
        let needs = unsafe { self.device.raw.get_buffer_memory_requirements(buffer) };
        let types = self.device.memory.memory_types_as_slice();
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
        // SAFETY: the memory is fresh, and meets the requirements of the buffer.
        unsafe { self.device.raw.bind_buffer_memory(buffer, memory, 0) }?;
        Ok((buffer, memory))
    }

    pub fn bind(
        &mut self,
        buffers: &[BoundBuffer],
        staged: &[Staged],
    ) -> Result<(Vec<vk::DescriptorSetLayout>, Vec<vk::DescriptorSet>), Error> {
        let mut layouts = Vec::new();
        for set in 0..=buffers.iter().map(|buffer| buffer.at.set).max().unwrap_or(0) {
            let binding = |buffer: &BoundBuffer| {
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
        // SAFETY: the pool was made for just these layouts.
        let sets = unsafe {
            self.device.raw.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts),
            )
        }?;
        for (buffer, staged) in buffers.iter().zip(staged) {
            let whole = [vk::DescriptorBufferInfo::default().buffer(staged.own).range(staged.size as u64)];
            let write =
                vk::WriteDescriptorSet::default().dst_set(sets[buffer.at.set as usize]).dst_binding(buffer.at.binding);
            // SAFETY: the set has this binding, and no list uses the set yet.
            unsafe {
                self.device.raw.update_descriptor_sets(&[write.descriptor_type(buffer.kind()).buffer_info(&whole)], &[])
            };
        }
        Ok((layouts, sets))
    }

    pub fn build(
        &mut self,
        job: &ComputeJob<'_>,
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
            create_shader_module(vk::ShaderModuleCreateInfo::default().code(job.module.words())),
            destroy_shader_module
        );
        let mut entries = Vec::new();
        let mut data = Vec::new();
        for Constant { id, bytes: value } in job.constants {
            entries.push(vk::SpecializationMapEntry { constant_id: *id, offset: data.len() as u32, size: value.len() });
            data.extend_from_slice(value);
        }
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let entry = CString::new(job.entry).unwrap_or_default();
        // Cooperative matrices need whole subgroups, which from SPIR-V 1.6 on go without saying.
        let has_matrices = job.module.has_capability(spirv::Capability::CooperativeMatrixKHR as u32);
        let mut flags = vk::PipelineShaderStageCreateFlags::empty();
        if has_matrices && job.module.version() < (1, 6) {
            flags |= vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .flags(flags)
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(&entry);
        let description =
            vk::ComputePipelineCreateInfo::default().stage(stage.specialization_info(&constants)).layout(layout);
        // SAFETY: all that the description points to is alive, and `capabilities::check` has passed the module.
        let built =
            unsafe { self.device.raw.create_compute_pipelines(vk::PipelineCache::null(), &[description], None) };
        let pipeline = built.map_err(|(_, cause)| {
            Error::Unsuitable(format!("{} cannot build the checked shader: {cause}", self.device.name()))
        })?[0];
        // SAFETY: the session waits for the device before it destroys anything.
        self.made.push(Box::new(move |device| unsafe { device.destroy_pipeline(pipeline, None) }));
        Ok((pipeline, layout))
    }
}
