//! Runs one kernel once, on buffers of its own, by the same path as the layer.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::time::Duration;

use super::case::{Argument, Case};
use super::checked::{Arguments, Binding, CheckedKernel, CheckedProgram, Contents, Dispatch, Monitor, Part, Recipe};
use super::cl::{Context, Device, Value};
use super::compiler::{self, Compiler, Source, SourceFile};
use super::signature::{Interface, Parameter, Signature};
use super::stdout_tap::flush_c_stdout;
use super::supervisor::{Finished, die_with_parent, fork, supervise};
use super::vulkan::ShaderLaunch;
use super::{Error, LayerFolder, Settings};
use crate::ir::Environment;
use crate::ir::Module;
use crate::report::count;

pub struct Launch<'a> {
    pub code: Code,
    pub case: &'a Case,
    /// A device's number or a part of its name.
    pub device: Option<&'a str>,
    /// As for `clBuildProgram`.
    pub build_options: &'a OsStr,
    /// How many times to run a shader again, for its time.
    pub timed_runs: u32,
}

pub enum Code {
    Module(Vec<u8>),
    Source(SourceFile),
}

pub struct Launched {
    /// Each buffer's argument number and final contents.
    pub buffers: Vec<(usize, Vec<u8>)>,
    pub best_time: Option<Duration>,
}

impl Launch<'_> {
    /// Runs the kernel in a child process, so that its findings survive a crash or a signal. That process then calls
    /// `show`, and exits with what it gives. This process must have only one thread.
    pub fn run(
        &self,
        settings: &Settings,
        show: impl FnOnce(Result<Launched, Error>) -> u8,
    ) -> Result<Finished, Error> {
        let (_, journals, _removed_on_drop) = LayerFolder::temporary()?;
        let child = || {
            die_with_parent();
            // The driver's callbacks may come at any time, so the monitor lives for good.
            let monitor = journals.monitor(settings.clone());
            show(monitor.and_then(|monitor| self.run_here(Box::leak(Box::new(monitor)))))
        };
        supervise(&journals, settings, || fork(child))
    }

    fn run_here(&self, monitor: &'static Monitor) -> Result<Launched, Error> {
        let recipe = self.recipe()?;
        let module = Module::parse(&recipe.main.module)?;
        if module.environment() == Environment::Vulkan {
            return ShaderLaunch { module, case: self.case, device: self.device, timed_runs: self.timed_runs }
                .run(monitor);
        }
        if self.timed_runs > 0 || !self.case.constants.is_empty() {
            return Err(Error::Unsuitable("--time and specialisation constants are for shaders".into()));
        }
        let interface = Interface::of(&module);
        let signature = choose_kernel(&interface, self.case.kernel.as_deref())?;
        check_arguments(signature, &self.case.arguments)?;
        let (global, local) = sizes(self.case)?;

        let device = choose_device(self.device)?;
        let context = Context::new(device)?;
        let queue = context.queue(device)?;
        let mut arguments = Arguments::default();
        for (index, argument) in self.case.arguments.iter().enumerate() {
            arguments.set(index, bind(&context, device, argument)?);
        }
        let program = Arc::new(CheckedProgram::new(&context, device, recipe)?);
        let mut kernel = CheckedKernel::new(monitor, &program, &signature.name)?;
        check_local_memory(kernel.own_local_memory()?, device, &self.case.arguments)?;

        let dispatch = Dispatch { global, offset: &[], local: local.unwrap_or_default(), after: &[], plain: None };
        // SAFETY: `check_arguments` has compared the arguments with the parameters.
        unsafe {
            kernel.launch(&queue, &arguments, &dispatch, |kernel, after| queue.enqueue(kernel, global, local, after))
        }?;
        queue.finish()?;
        monitor.launches.settle();
        flush_c_stdout();

        let mut buffers = Vec::new();
        for (index, binding) in arguments.iter() {
            if let Binding { value: Value::Buffer(buffer), size: Some(size), .. } = binding {
                buffers.push((index, queue.read(buffer, *size as usize)?));
            }
        }
        Ok(Launched { buffers, best_time: None })
    }

    fn recipe(&self) -> Result<Recipe, Error> {
        match &self.code {
            Code::Module(module) => Ok(Recipe::of(Part {
                module: module.clone(),
                options: self.build_options.to_string_lossy().into_owned(),
                ..Part::default()
            })),
            Code::Source(file) => {
                let device = choose_device(self.device)?;
                let standard = self.case.standard.as_deref().unwrap_or("CL1.2");
                let folder = std::path::Path::new(&file.name).parent().filter(|folder| !folder.as_os_str().is_empty());
                let folder = compiler::quoted(folder.map_or(".".as_ref(), |folder| folder.as_os_str()));
                let options = [OsString::from(format!("-cl-std={standard} -I")), folder, self.build_options.into()];
                let source = Source { file: file.clone(), headers: Vec::new(), options: options.join(" ".as_ref()) };
                Compiler::new(device).and_then(|compiler| compiler.build(&source)).map_err(Error::Unsuitable)
            }
        }
    }
}

fn choose_kernel<'a>(interface: &'a Interface, name: Option<&str>) -> Result<&'a Signature, Error> {
    let names = || interface.kernels.iter().map(|kernel| format!("`{}`", kernel.name.escape_debug()));
    let problem = match (name, &interface.kernels[..]) {
        (_, []) => return Err(Error::Unsuitable("the module has no kernel".into())),
        (None, [only]) => return Ok(only),
        (None, _) => "choose a kernel with --kernel".to_owned(),
        (Some(name), _) => match interface.kernel(name) {
            Some(kernel) => return Ok(kernel),
            None => format!("there is no kernel `{name}`"),
        },
    };
    Err(Error::Unsuitable(format!("{problem}; the module has {}", names().collect::<Vec<_>>().join(", "))))
}

/// Drivers take a number for a buffer's handle, and crash.
fn check_arguments(kernel: &Signature, arguments: &[Argument]) -> Result<(), Error> {
    let Signature { name, parameters, .. } = kernel;
    let name = name.escape_debug();
    if parameters.len() != arguments.len() {
        let wanted: Vec<_> = parameters.iter().map(Parameter::to_string).collect();
        return Err(Error::Unsuitable(format!(
            "kernel `{name}` takes {} ({}), but was given {}; give each with --arg, or an `// arg:` line in the case",
            count(wanted.len(), "argument"),
            wanted.join(", "),
            arguments.len(),
        )));
    }
    match parameters.iter().zip(arguments).position(|(parameter, argument)| !parameter.takes(argument)) {
        None => Ok(()),
        Some(index) => Err(Error::Unsuitable(format!(
            "argument {index} of kernel `{name}` is {}, but was given {}",
            parameters[index], arguments[index],
        ))),
    }
}

fn sizes(case: &Case) -> Result<(&[usize], Option<&[usize]>), Error> {
    let refuse = |why: &str| Err(Error::Unsuitable(why.into()));
    let global = case.global_size()?;
    let local = case.local.as_ref().map(|sizes| &sizes.0[..]);
    match local {
        Some(local) if local.len() != global.len() => refuse("the global and local sizes differ in their dimensions"),
        Some(local) if global.iter().zip(local).any(|(global, local)| global % local != 0) => {
            refuse(&format!("the local size {local:?} does not divide the global size {global:?}"))
        }
        _ => Ok((global, local)),
    }
}

fn choose_device(wanted: Option<&str>) -> Result<Device, Error> {
    let devices = Device::all()?;
    let first = *devices.first().ok_or(Error::NoDevice)?;
    let Some(wanted) = wanted else {
        return Ok(devices.into_iter().find(|device| device.spirv_version().is_some()).unwrap_or(first));
    };
    let names: Vec<_> = devices.iter().map(|device| device.name()).collect();
    Ok(devices[device_number(&names, wanted)?])
}

/// `wanted` is a number, or a part of a name.
pub(super) fn device_number(names: &[String], wanted: &str) -> Result<usize, Error> {
    let found = match wanted.parse::<usize>() {
        Ok(number) => Some(number).filter(|&number| number < names.len()),
        Err(_) => names.iter().position(|name| name.to_lowercase().contains(&wanted.to_lowercase())),
    };
    found.ok_or_else(|| {
        let known: Vec<_> = names.iter().zip(0..).map(|(name, n)| format!("{n}: {name}")).collect();
        Error::Unsuitable(format!("there is no device `{wanted}`; the devices are {}", known.join(", ")))
    })
}

fn bind(context: &Context, device: Device, argument: &Argument) -> Result<Binding, Error> {
    Ok(match *argument {
        Argument::Value { ref bytes, .. } => Binding { value: Value::Bytes(bytes.clone()), size: None, memory: None },
        Argument::Local { size } => Binding { value: Value::Local(size), size: Some(size as u64), memory: None },
        Argument::Buffer { element, count, ref fill } => {
            let (size, limit) = (count.saturating_mul(element.size), device.largest_buffer());
            if size as u64 > limit {
                let why = format!("a buffer of {count} {element} is over the device's limit of {limit} bytes");
                return Err(Error::Unsuitable(why));
            }
            let data = fill.contents(element, count);
            let memory = Some((Contents::new(context, size as u64, data.is_some()), 0));
            let buffer = match data {
                Some(data) => context.buffer(&data)?,
                None => context.unwritten_buffer(size)?,
            };
            Binding { value: Value::Buffer(buffer), size: Some(size as u64), memory }
        }
    })
}

/// PoCL aborts the process instead of refusing.
fn check_local_memory(kernels_own: u64, device: Device, arguments: &[Argument]) -> Result<(), Error> {
    let size = |argument: &Argument| if let Argument::Local { size } = argument { *size as u64 } else { 0 };
    let (needed, limit) = (arguments.iter().map(size).fold(kernels_own, u64::saturating_add), device.local_memory());
    if needed > limit {
        return Err(Error::Unsuitable(format!(
            "the kernel needs {needed} bytes of local memory, and the device has {limit}"
        )));
    }
    Ok(())
}
