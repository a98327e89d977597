//! Tells a waiting user what is being built.
//!
//! The line is drawn to the right of the cursor, which stays where it was, and is erased before the build returns.
//! So whatever the program prints next lands where it would have without us.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::state::Monitor;
use crate::text::{printable, with_short_names};

const PATIENCE: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

/// Erases the line from the cursor on.
pub const ERASE_PROGRESS: &str = "\x1b[K";
/// Saves the cursor, and keeps a long line from wrapping.
const BEFORE_LINE: &str = "\x1b7\x1b[?7l";
const AFTER_LINE: &str = "\x1b[?7h\x1b8";

impl Monitor {
    /// Runs `build`, which may take long. `what` completes the words "building ...".
    pub fn building<T>(&self, what: &str, build: impl FnOnce() -> T) -> T {
        let Some(terminal) = &self.settings.terminal else { return build() };
        thread::scope(|scope| {
            let (_still_building, ended) = mpsc::channel();
            // Without a thread, the build goes on in silence.
            let _ = thread::Builder::new().spawn_scoped(scope, move || show_until(&ended, what, terminal));
            build()
        })
    }
}

fn show_until(ended: &Receiver<()>, what: &str, terminal: &Path) {
    let start = Instant::now();
    let goes_on_for = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !goes_on_for(PATIENCE) {
        return;
    }
    let Ok(mut terminal) = File::options().append(true).open(terminal) else { return };
    let what = with_short_names(what);
    loop {
        let line = format!("spirv-san: building {} ({:.0} s)", printable(&what), start.elapsed().as_secs_f32());
        let _ = terminal.write_all(format!("{ERASE_PROGRESS}{BEFORE_LINE}{line}{AFTER_LINE}").as_bytes());
        if !goes_on_for(REDRAW_INTERVAL) {
            break;
        }
    }
    let _ = terminal.write_all(ERASE_PROGRESS.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::Settings;
    use pretty_assertions::assert_eq;

    #[test]
    fn only_a_long_build_shows_and_its_line_is_erased() {
        let terminal = tempfile::NamedTempFile::new().unwrap();
        let monitor = Monitor::in_memory(Settings { terminal: Some(terminal.path().into()), ..Settings::default() });
        let shown = || std::fs::read_to_string(terminal.path()).unwrap();
        assert_eq!(monitor.building("`quick`", || 7), 7);
        assert_eq!(shown(), "");

        monitor.building("`slow\n`", || {
            for _ in (0..6_000).take_while(|_| shown().is_empty()) {
                thread::sleep(Duration::from_millis(10));
            }
        });
        let shown = shown();
        assert!(shown.contains("spirv-san: building `slow\\n` (") && shown.ends_with(ERASE_PROGRESS), "{shown:?}");
    }
}
