//! `launch` for compute shaders. Vulkan is loaded at run time.

mod arguments;
mod device;
mod dispatch;
mod session;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

pub use device::device_names;

use super::case::Case;
use super::checked::{KernelFacts, LaunchFacts, Monitor, Sink, Sites};
use super::signature::Signature;
use super::{Error, Launched, Settings};
use crate::abi::record_buffer::{Descriptor, RecordBuffer};
use crate::abi::{OnError, SiteTable};
use crate::ir::Module;
use crate::pipeline::{AbortMode, Options, rewrite_hosted};
use crate::report::{Note, Report};
use device::Device;
use dispatch::{Buffer, Dispatch};

/// The lanes of a subgroup are compared by instructions of this version.
const SUBGROUP_VERSION: (u8, u8) = (1, 3);

const CPU_SAMPLE_DELAY: u32 = 200;
/// Each read goes to global memory, and holds up a whole group.
const GPU_SAMPLE_DELAY: u32 = 16;

pub struct ShaderLaunch<'a> {
    pub module: Module,
    pub case: &'a Case,
    pub device: Option<&'a str>,
    pub timed_runs: u32,
}

/// GLSL to SPIR-V, unoptimised and with lines. `options` go to glslang.
pub fn compile(file: &Path, options: &str) -> Result<Vec<u8>, Error> {
    let program = std::env::var_os("SPIRV_SAN_GLSLANG")
        .map(PathBuf::from)
        .or_else(|| ["glslang", "glslangValidator"].into_iter().find_map(|name| which::which(name).ok()));
    let program = program.ok_or_else(|| Error::Unsuitable("compiling GLSL needs glslang on PATH".into()))?;
    let output = tempfile::NamedTempFile::new().map_err(Error::Output)?;
    let mut glslang = Command::new(&program);
    glslang.args(["-V", "-g", "--quiet", "--target-env", "vulkan1.3", "-o"]).arg(output.path());
    // A name must not pass for an option.
    glslang
        .args(options.split_whitespace())
        .arg(Path::new(if file.to_string_lossy().starts_with('-') { "." } else { "" }).join(file));
    let ran = glslang.stdin(Stdio::null()).output().map_err(Error::file(&program))?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
        let complaint = said.lines().find(|line| line.contains("ERROR")).or(said.lines().next()).unwrap_or_default();
        return Err(Error::Unsuitable(format!("glslang failed: {complaint}")));
    }
    std::fs::read(output.path()).map_err(Error::file(output.path()))
}

impl ShaderLaunch<'_> {
    pub fn run(&self, settings: Settings) -> Result<Launched, Error> {
        let Self { module, case, .. } = self;
        let (name, function) = arguments::entry_point(module, case.kernel.as_deref())?;
        let (local, groups) = arguments::sizes(module, function, case)?;
        let device = Device::open(self.device)?;
        let (mut buffers, push_constants) = arguments::bind(module, &case.arguments, &device.properties.limits)?;
        arguments::check_sizes(local, groups, &device.properties.limits)?;

        let (records_at, words, table, warnings) = self.rewrite(&settings)?;
        let delay =
            settings.threads.sample_delay.unwrap_or(if device.is_cpu() { CPU_SAMPLE_DELAY } else { GPU_SAMPLE_DELAY });
        buffers.push(Buffer {
            at: records_at,
            is_storage: true,
            starts_anew: true,
            contents: RecordBuffer::empty(settings.threads.sample_rate.get(), delay),
        });
        let dispatch =
            Dispatch { words: &words, entry: name, groups, buffers, push_constants, constants: &case.constants };
        let mut done = dispatch.run(&device, self.timed_runs)?;

        let monitor = Monitor::new(settings, Sink::Memory(Report::default()));
        warnings.into_iter().for_each(|warning| monitor.warn(warning));
        monitor.note_gaps(&table, &module.bytes());
        monitor.note(Note::Checked(name.to_owned()));
        let (mut records, lost) = RecordBuffer::decode(&done.buffers.pop().unwrap_or_default(), &table)?;
        records.iter_mut().for_each(|record| (record.group_size, record.groups) = (local, groups));
        let signature = Signature { name: name.to_owned(), parameters: Vec::new(), parameter_names: Vec::new() };
        let kernel = Arc::new(KernelFacts::new(signature, Sites::new(table, None).into()));
        LaunchFacts::new(kernel, 1, &[]).report(&monitor, &records, lost);
        let buffers = arguments::buffer_positions(&case.arguments).zip(done.buffers).collect();
        Ok(Launched { report: monitor.take_report(), buffers, best_time: done.times.into_iter().min() })
    }

    /// A shader that has its checks keeps them, and the binding of its record buffer.
    fn rewrite(&self, settings: &Settings) -> Result<(Descriptor, Vec<u32>, SiteTable, Vec<String>), Error> {
        let module = &self.module;
        let own = SiteTable::of(module)?;
        let records_at = match &own {
            Some(table) => table.record_buffer.ok_or_else(|| {
                Error::Unsuitable("the shader has checks, but no record buffer; give the original, or rewrite it with --record-buffer".into())
            })?,
            None => {
                let taken: Vec<_> = module.descriptors().map(|(_, at)| at).collect();
                (0..).map(|binding| Descriptor { set: 0, binding }).find(|at| !taken.contains(at)).unwrap_or(Descriptor { set: 0, binding: 0 })
            }
        };
        let mut options =
            Options { abort: AbortMode::Emulate, record_buffer: Some(records_at), ..settings.options.clone() };
        if options.on_error == OnError::Trap {
            options.on_error = OnError::Abort;
        }
        if own.is_some() {
            options.checks = crate::checks::CheckSet::NONE;
        }
        let version =
            if options.checks.shadows().samples { module.version().max(SUBGROUP_VERSION) } else { module.version() };
        let rewritten = rewrite_hosted(&module.bytes_in_version(version), &options, None)?;
        let words = Module::parse(&rewritten.bytes)?.words().to_vec();
        Ok((records_at, words, rewritten.sites.unwrap_or_default(), rewritten.warnings))
    }
}
