//! Runs a program with the layer loaded, and gathers what all its processes found.

use std::env;
use std::ffi::{OsString, c_int};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

use super::layer_folder::{LayerFolder, is_library};
use super::{Error, Settings};
use crate::report::{Note, Report};

pub struct Finished {
    /// As a shell would give it.
    pub status: u8,
    /// `None` if no process loaded the layer.
    pub report: Option<Report>,
}

pub fn run(command: &mut Command, settings: &Settings) -> Result<Finished, Error> {
    let temporary = tempfile::Builder::new().prefix("spirv-san-").tempdir().map_err(Error::file(&env::temp_dir()))?;
    let folder = LayerFolder(temporary.path().to_owned());
    folder.expect_journals()?;
    command.env("OPENCL_LAYERS", layers(&folder.fill(settings)?)?);
    if env::var_os("ONEAPI_DEVICE_SELECTOR").is_none() {
        command.env("ONEAPI_DEVICE_SELECTOR", "opencl:*");
    }

    let program = Path::new(command.get_program()).to_owned();
    let status = wait_for(command).map_err(|cause| match program.display() {
        name if cause.kind() == ErrorKind::NotFound && program.parent() == Some("".as_ref()) && program.is_file() => {
            Error::Unsuitable(format!("{name} is not on PATH; for the one in this folder, write ./{name}"))
        }
        _ => Error::file(&program)(cause),
    })?;
    let mut report = folder.read_journals()?;
    if let (Some(signal), Some(report)) = (status.signal(), &mut report) {
        let text =
            format!("the program was ended by signal {signal}; a kernel that was still running has not reported");
        report.note(Note::Warning(text));
    }
    let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;
    Ok(Finished { status, report })
}

/// The user's other layers stay, but not the one of an outer `run`, which would check ours.
fn layers(ours: &Path) -> Result<OsString, Error> {
    let listed = env::var_os("OPENCL_LAYERS").unwrap_or_default();
    let others = env::split_paths(&listed).filter(|path| !is_library(path) && *path != Path::new(""));
    env::join_paths([ours.to_owned()].into_iter().chain(others))
        .map_err(|_| Error::Unsuitable(format!("{} has a colon in it; set TMPDIR to another folder", ours.display())))
}

/// Outlives the signals that end the program, so that a hung or cancelled run still has a report.
fn wait_for(command: &mut Command) -> std::io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn pass_on(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        let child = CHILD.load(Ordering::Relaxed);
        // SAFETY: the system passes a valid `info`, and `kill` may be called in a handler.
        unsafe {
            // What the terminal sends has gone to the child as well.
            if child > 0 && (*info).si_code != libc::SI_KERNEL {
                libc::kill(child, signal);
            }
        }
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: zeros are an empty mask, and the handler has the form that `SA_SIGINFO` asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = pass_on as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    let status = child.wait();
    CHILD.store(0, Ordering::Relaxed);
    status
}
