//! Runs one kernel of a module once, on buffers of its own.

use super::Error;
use super::case::{Argument, Case};
use super::cl::{Context, Device, Kernel, Program, Value};
use super::signature::{Interface, Parameter, Signature};
use super::stdout_tap::StdoutTap;
use crate::abi::{OnError, ReportLine, SiteTable};
use crate::checks::CheckSet;
use crate::ir::Module;
use crate::pipeline::{AbortMode, Options, rewrite};
use crate::report::{Finding, Printed, Report, SourceFiles, count};
use crate::text::demangled;

pub struct Launch<'a> {
    pub module: &'a [u8],
    pub case: &'a Case,
    pub options: Options,
    /// A device's number or a part of its name.
    pub device: Option<&'a str>,
}

impl Launch<'_> {
    /// Adds the findings to `report`, and gives each buffer's argument number and final contents.
    pub fn run(self, report: &mut Report) -> Result<Vec<(usize, Vec<u8>)>, Error> {
        let interface = Interface::of(&Module::parse(self.module)?);
        let signature = choose_kernel(&interface, self.case.kernel.as_deref())?;
        check_arguments(signature, &self.case.arguments)?;
        let (global, local) = sizes(self.case)?;
        let checked = rewrite(self.module, &self.rewrite_options()?)?;
        let Some(sites) = checked.sites else { return Err(Error::Unsuitable("no check is enabled".into())) };
        report.warnings.extend(checked.warnings);
        let module = Module::parse(&checked.bytes)?.host_order_bytes();

        let device = choose_device(self.device)?;
        interface.check_device(device).map_err(Error::Unsuitable)?;
        let context = Context::new(device)?;
        let queue = context.queue(device)?;
        let values = self.case.arguments.iter().map(|argument| value(&context, device, argument));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        let mut kernel = self.build(&context, device, &module)?.kernel(&signature.name)?;
        set_arguments(&mut kernel, device, &values)?;

        let tap = StdoutTap::open().map_err(Error::Output)?;
        let ran = queue.run(&kernel, global, local);
        tap.close(|line| match Printed::take_from(line) {
            Some(Printed::Report(line)) => report.add(finding(&line, &sites, &signature.name, local)),
            Some(Printed::TooMany) => drop(report.warnings.insert(Printed::TOO_MANY.into())),
            None => {}
        })
        .map_err(Error::Output)?;
        ran?;
        report.checked.insert(signature.name.clone());

        let mut buffers = Vec::new();
        for (index, pair) in self.case.arguments.iter().zip(&values).enumerate() {
            if let (Argument::Buffer { element, count, .. }, Value::Buffer(buffer)) = pair {
                buffers.push((index, queue.read(buffer, count * element.size)?));
            }
        }
        Ok(buffers)
    }

    /// No OpenCL device announces `OpAbortKHR`, and a trap would tell us nothing.
    fn rewrite_options(&self) -> Result<Options, Error> {
        let mut options = self.options.clone();
        options.abort = AbortMode::Emulate;
        if options.on_error == OnError::Trap {
            options.on_error = OnError::Abort;
        }
        match SiteTable::read(self.module)? {
            Some(table) if table.on_error == OnError::Trap => {
                let why = "the module was rewritten with `--on-error trap`, which reports nothing; give the original";
                return Err(Error::Unsuitable(why.into()));
            }
            Some(_) => options.checks = CheckSet::NONE,
            None => {}
        }
        Ok(options)
    }

    fn build(&self, context: &Context, device: Device, module: &[u8]) -> Result<Program, Error> {
        let build = |options: &str| {
            let program = context.program(module)?;
            match program.build(device, options) {
                Ok(()) => Ok(program),
                Err(cause) => Err(Error::Build { device: device.name(), cause, log: program.build_log(device) }),
            }
        };
        // Intel's runtime links OpenCL 2.0 built-ins only when asked to, even for SPIR-V.
        build("").or_else(|first| build("-cl-std=CL2.0").map_err(|_| first))
    }
}

fn finding(line: &ReportLine, sites: &SiteTable, kernel: &str, local_size: Option<&[usize]>) -> Finding {
    let (group, local) = (line.group.map(u64::from), line.local.map(u64::from));
    let global =
        |size: &[usize], axis: usize| group[axis] * size.get(axis).map_or(1, |size| *size as u64) + local[axis];
    let site = sites.find(&line.kind, line.caller);
    Finding {
        kind: line.kind.clone(),
        message: site
            .map_or("a check failed".into(), |site| format!("`{}` failed the `{}` check", site.operation, site.check)),
        kernel: demangled(kernel).into(),
        count: 1,
        launch: 1,
        site: line.caller,
        group,
        local,
        global: local_size.map(|size| std::array::from_fn(|axis| global(size, axis))),
        ..site.map(|site| Finding::at(site, &SourceFiles::default())).unwrap_or_default()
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
    let Signature { name, parameters } = kernel;
    let name = name.escape_debug();
    if parameters.len() != arguments.len() {
        let wanted: Vec<_> = parameters.iter().map(Parameter::to_string).collect();
        return Err(Error::Unsuitable(format!(
            "kernel `{name}` takes {} ({}), but was given {}",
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
    let Some(global) = case.global.as_ref().map(|sizes| &sizes.0[..]) else {
        return refuse("the global size is missing; give --global, or a `// global:` line in the case");
    };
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
    let found = match wanted.parse::<usize>() {
        Ok(number) => devices.get(number),
        Err(_) => devices.iter().find(|device| device.name().to_lowercase().contains(&wanted.to_lowercase())),
    };
    found.copied().ok_or_else(|| {
        let known: Vec<_> = devices.iter().zip(0..).map(|(device, n)| format!("{n}: {}", device.name())).collect();
        Error::Unsuitable(format!("there is no device `{wanted}`; the devices are {}", known.join(", ")))
    })
}

fn value(context: &Context, device: Device, argument: &Argument) -> Result<Value, Error> {
    Ok(match *argument {
        Argument::Value { ref bytes, .. } => Value::Bytes(bytes.clone()),
        Argument::Local { size } => Value::Local(size),
        Argument::Buffer { element, count, ref fill } => {
            let (size, limit) = (count.saturating_mul(element.size), device.largest_buffer());
            if size as u64 > limit {
                let why = format!("a buffer of {count} {element} is over the device's limit of {limit} bytes");
                return Err(Error::Unsuitable(why));
            }
            Value::Buffer(match fill.contents(element, count) {
                Some(contents) => context.buffer(&contents)?,
                None => context.unwritten_buffer(size)?,
            })
        }
    })
}

fn set_arguments(kernel: &mut Kernel, device: Device, values: &[Value]) -> Result<(), Error> {
    let local_size = |value: &Value| if let Value::Local(size) = value { *size as u64 } else { 0 };
    let needed = values.iter().map(local_size).fold(kernel.local_memory(device)?, u64::saturating_add);
    let limit = device.local_memory();
    if needed > limit {
        let why = format!("the kernel needs {needed} bytes of local memory, and the device has {limit}");
        return Err(Error::Unsuitable(why));
    }
    for (index, value) in values.iter().enumerate() {
        // SAFETY: `check_arguments` has compared the values with the parameters.
        unsafe { kernel.set(index, value) }?;
    }
    Ok(())
}
