//! Looks at what `run` and `launch` need on this machine, and says how to get what is missing.

use super::audience::Nobody;
use crate::monitor::{EmitChoice, Settings};
use crate::opencl::compiler::{Compiler, Tools};
use crate::opencl::{Device, LoaderError};
use crate::system::cache;

const GET_RUNTIME: &str = "For a CPU device, install `pocl-cpu ocl-icd` or `intel-opencl-rt` from conda-forge, \
    then set OCL_ICD_VENDORS=PREFIX/etc/OpenCL/vendors. Intel's runtime also needs LD_LIBRARY_PATH=PREFIX/lib.";
const GET_COMPILERS: &str = "Install `clang-19 llvm-spirv-19` from conda-forge or your distribution, \
    or another pair of one release from 14 on, or name them in SPIRV_SAN_CLANG and SPIRV_SAN_LLVM_SPIRV.";
const GET_LAYERS: &str = "Layers need ocl-icd 2.3 or Khronos's loader of 2021 or later, \
    and a TMPDIR from which libraries may be loaded.";
const GET_CACHE: &str = "Without one, each run compiles and builds everything again. \
    Set SPIRV_SAN_CACHE to a folder of your own, and SPIRV_SAN_CACHE_SIZE to a size or not at all.";

pub struct Diagnosis {
    pub text: String,
    /// `None` if all is well.
    pub advice: Option<&'static str>,
}

fn good(text: String) -> Diagnosis {
    Diagnosis { text, advice: None }
}

fn bad(text: impl ToString, advice: &'static str) -> Diagnosis {
    Diagnosis { text: text.to_string(), advice: Some(advice) }
}

/// The observations, and whether `run` can check a program's source here.
pub fn examine() -> (Vec<Diagnosis>, bool) {
    let mut seen = Vec::new();
    let devices = Device::all().and_then(|all| if all.is_empty() { Err(LoaderError::NoDevice) } else { Ok(all) });
    let devices = devices.unwrap_or_else(|error| {
        seen.push(bad(error, GET_RUNTIME));
        Vec::new()
    });
    seen.extend(devices.iter().enumerate().map(|(number, device)| describe(number, *device)));
    let usable = devices.into_iter().find(|device| route(*device).is_some());
    let first_trial = seen.len();
    if usable.is_some() {
        seen.push(try_layer());
    }
    seen.push(try_compilers(usable));
    let is_ready = usable.is_some() && seen[first_trial..].iter().all(|trial| trial.advice.is_none());
    let for_shaders = crate::vulkan::device_names().unwrap_or_default();
    seen.extend(for_shaders.iter().zip(0..).map(|(name, number)| good(format!("Vulkan device {number}: {name}"))));
    seen.push(try_cache());
    (seen, is_ready)
}

/// How the device gets checked kernels, if it can.
fn route(device: Device) -> Option<String> {
    match device.spirv_version() {
        Some((major, minor)) => Some(format!("checked as SPIR-V up to {major}.{minor}")),
        None if device.has_compiler() => Some("checked as OpenCL C".into()),
        None => None,
    }
}

fn describe(number: usize, device: Device) -> Diagnosis {
    let name = format!("device {number}: {}", device.name());
    let Some(route) = route(device) else {
        return bad(format!("{name} takes neither SPIR-V nor source, so its kernels run unchecked"), GET_RUNTIME);
    };
    let has = |extension| device.has_extension(extension);
    let features = [
        (device.has_svm(), ", SVM"),
        (has("cl_intel_unified_shared_memory"), ", USM"),
        (device.has_subgroups(), ", subgroups"),
        (has("cl_khr_fp64"), ", double"),
        (has("cl_khr_fp16"), ", half"),
    ];
    let features: String = features.into_iter().filter_map(|(has, name)| has.then_some(name)).collect();
    good(format!("{name}: {route}, {}-bit{features}", device.address_bits()))
}

/// Runs this executable under the layer, just far enough to list the devices.
fn try_layer() -> Diagnosis {
    let mut probe = std::process::Command::new(std::env::current_exe().unwrap_or_default());
    probe.args(["doctor", "--probe"]);
    match super::run::run(&mut probe, &Settings::default(), &mut Nobody) {
        Ok(finished) if finished.was_monitored => good("layer: the OpenCL loader takes it".into()),
        Ok(_) => bad("layer: the OpenCL loader did not load it, so `run` would check nothing", GET_LAYERS),
        Err(error) => bad(format!("layer: {error}"), GET_LAYERS),
    }
}

pub fn probe() -> bool {
    Device::all().is_ok()
}

fn try_compilers(device: Option<Device>) -> Diagnosis {
    let tried = Tools::find().and_then(|tools| {
        if let Some(device) = device {
            Compiler::new(device, EmitChoice::Auto)?.past_the_cache().try_out()?;
        }
        Ok(format!("compilers: {} and {}", tools.clang.display(), tools.translator.display()))
    });
    tried.map_or_else(|why| bad(format!("compilers: {why}"), GET_COMPILERS), good)
}

fn try_cache() -> Diagnosis {
    match (cache::folder(), cache::limit()) {
        (_, Err(error)) => bad(format!("cache: {error}"), GET_CACHE),
        (None, _) => bad("cache: neither XDG_CACHE_HOME nor HOME is set", GET_CACHE),
        (Some(folder), Ok(limit)) if cache::works() => {
            good(format!("cache: {}, at most {} MB", folder.display(), limit >> 20))
        }
        (Some(folder), _) => bad(format!("cache: cannot keep files in {}", folder.display()), GET_CACHE),
    }
}
