//! Outlives a checked process and its children, and gathers what they found however they ended.

use std::ffi::c_int;
use std::fs;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::{Duration, Instant};

use super::audience::{Audience, Deputy, follow};
use crate::monitor::{Error, Journals, Settings, TemporaryFolder};
use crate::report::{Cause, Note, Report};

/// How long a process with the layer may take to end after the program.
const TIME_TO_END: Duration = Duration::from_millis(500);
/// How long any other process that the program has left behind gets to load the layer.
const TIME_TO_LOAD: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Whether this process has been sent a signal that asks it to end.
static WAS_CANCELLED: AtomicBool = AtomicBool::new(false);

pub struct Finished {
    /// The exit status, as a shell would give it.
    pub status: u8,
    pub was_signalled: bool,
    /// Whether any process started a journal.
    pub was_monitored: bool,
    pub report: Report,
}

/// `start` starts the program as a child, and gives its id. This process must have only one thread.
pub fn supervise(
    temporary: &TemporaryFolder,
    settings: &Settings,
    audience: &mut impl Audience,
    start: impl FnOnce() -> Result<i32, Error>,
) -> Result<Finished, Error> {
    // The program's orphans then become our children, which is how we learn that there are any.
    // SAFETY: this option takes one number.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) };
    // If `SIGCHLD` is ignored, as a parent can arrange, children leave no status.
    // SAFETY: the default needs no handler.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    // A shell leaves us the command behind `> >(...)`, which ends only after us.
    let mut inherited = if has_children() { children() } else { Vec::new() };
    let TemporaryFolder { folder, journals, .. } = temporary;
    let bell = journals.install_bell().ok();
    let deputy = audience.keeps_a_file().then(|| Deputy::start(&folder.0, journals, settings, audience)).transpose()?;
    inherited.extend(deputy.as_ref().map(|deputy| deputy.process));
    let child = start()?;
    let (ended, notes) = follow(journals, bell.as_ref(), audience, || -> Result<_, Error> {
        let ended = wait_for(child).map_err(Error::Process)?;
        Ok((ended, wait_for_stragglers(journals, &inherited)?))
    })?;

    let read = journals.read(settings)?;
    let was_monitored = read.is_some();
    let mut report = read.unwrap_or_default();
    for note in notes.into_iter().chain(cut_short(ended)) {
        report.note(note);
    }
    report.note_unused(&settings.suppressions);
    let status = ended.code().or(ended.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;
    report.program_status = Some(status);
    Ok(Finished { status, was_signalled: ended.signal().is_some(), was_monitored, report })
}

/// A program that answers a signal with success, as a server may, has finished.
fn cut_short(ended: ExitStatus) -> Option<Note> {
    let message = match ended.signal() {
        Some(signal) => format!("the program was ended by signal {signal}"),
        None if WAS_CANCELLED.load(Ordering::Relaxed) && !ended.success() => "a signal cancelled the run".to_owned(),
        None => return None,
    };
    Some(Note::lapse(Cause::UnfinishedRun, message))
}

/// Call this before `supervise`, so that the program ignores `SIGCHLD` if it would have without us.
pub fn pass_on_ignored_children(command: &mut Command) {
    // SAFETY: `sigaction` only fills `current`, and `signal` may be called between `fork` and `exec`.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut current);
        if current.sa_sigaction == libc::SIG_IGN {
            command.pre_exec(|| {
                libc::signal(libc::SIGCHLD, libc::SIG_IGN);
                Ok(())
            });
        }
    }
}

/// Outlives the signals that end the program, so that a hung or cancelled run still has a report.
fn wait_for(child: i32) -> io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    // A signal handler may not call the guard. This one has nothing that could panic.
    extern "C" fn pass_on(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
        WAS_CANCELLED.store(true, Ordering::Relaxed);
        let child = CHILD.load(Ordering::Relaxed);
        // SAFETY: the system passes a valid `info`, and these calls may be made in a handler.
        unsafe {
            // What the terminal sends has gone to the child as well, but for its hangup, which only the leader gets.
            let is_ours_alone = signal == libc::SIGHUP && libc::getsid(0) == libc::getpid();
            if child > 0 && ((*info).si_code != libc::SI_KERNEL || is_ours_alone) {
                libc::kill(child, signal);
            }
        }
    }
    CHILD.store(child, Ordering::Relaxed);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: zeros are an empty mask, and the handler has the form that `SA_SIGINFO` asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = pass_on as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    let ended = loop {
        match reap(0) {
            Ok((process, status)) if process == child => break Ok(status),
            Ok(_orphan) => {}
            Err(error) => break Err(error),
        }
    };
    CHILD.store(0, Ordering::Relaxed);
    ended
}

/// Gives what the program has left running a moment to end, and tells of what has not.
fn wait_for_stragglers(journals: &Journals, inherited: &[i32]) -> Result<Vec<Note>, Error> {
    let start = Instant::now();
    loop {
        let has_orphans =
            has_children() && (inherited.is_empty() || children().iter().any(|child| !inherited.contains(child)));
        let writers = journals.writers()?;
        if writers.is_empty() && !has_orphans {
            return Ok(Vec::new());
        }
        if writers.is_empty() && start.elapsed() > TIME_TO_LOAD {
            let text =
                "the program left a process running that has not used OpenCL; if it does so later, that is not checked";
            return Ok(vec![Note::Warning(text.into())]);
        }
        if !writers.is_empty() && start.elapsed() > TIME_TO_END {
            let tell = |process| {
                let text =
                    format!("process {process} uses OpenCL and outlived the program; its later findings are lost");
                Note::lapse(Cause::LingeringProcess, text)
            };
            return Ok(writers.into_iter().map(tell).collect());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn has_children() -> bool {
    loop {
        match reap(libc::WNOHANG) {
            Ok((0, _)) => return true,
            Ok(_ended) => {}
            Err(_) => return false,
        }
    }
}

/// This reads all of `/proc`, since not every kernel lists a process's children.
fn children() -> Vec<i32> {
    let if_child = |entry: fs::DirEntry| {
        let process = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The state and the parent follow the name, which is in brackets and may hold anything.
        let parent: u32 = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        (parent == std::process::id()).then_some(process)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(if_child).collect()
}

/// The id and status of a child that has ended. With `WNOHANG` the id is 0 if all still run.
fn reap(options: c_int) -> io::Result<(i32, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `waitpid` only fills `status`.
    match unsafe { libc::waitpid(-1, &mut status, options) } {
        -1 => Err(io::Error::last_os_error()),
        process => Ok((process, ExitStatus::from_raw(status))),
    }
}
