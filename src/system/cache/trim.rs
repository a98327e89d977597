//! Keeps the cache within its limit, without a lock, and without listing the folder for each new entry.
//!
//! A file called the *tally* has one byte for each block that the entries take. Whoever stores an entry appends to it,
//! and trims the cache if it has become too long. The user may have named any folder, so only entries are ever removed.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Changes with the layout of the folder. What is in an entry needs no version, since keys cover the build.
const VERSION: u32 = 8;

pub const IDENTITY: &str = "identity";
/// How the name of a lasting entry starts.
pub const LASTING: &str = "lasting-";
const TALLY: &str = "tally";

/// What the smallest file takes on most disks.
pub const BLOCK: u64 = 4096;
const DIGEST_LENGTH: usize = 64;

struct Entry {
    path: PathBuf,
    is_lasting: bool,
    blocks: u64,
    last_use: SystemTime,
}

pub fn folder_in(root: &Path) -> PathBuf {
    root.join(format!("v{VERSION}"))
}

/// Call this after storing an entry of so many bytes.
pub fn count_in(folder: &Path, bytes: u64, limit: u64) -> io::Result<()> {
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
    let mut tally =
        File::options().append(true).create(true).mode(0o600).custom_flags(flags).open(folder.join(TALLY))?;
    let added = bytes.div_ceil(BLOCK);
    tally.write_all(&vec![0; added as usize])?;
    let counted = tally.stream_position()?;
    // A tally that has only just been made knows nothing of what may be there.
    let is_new = counted == added;
    if is_new || counted > limit / BLOCK {
        remove_older_versions(folder);
        let kept = trim(folder, limit / BLOCK);
        let stored_meanwhile = tally.metadata()?.len().saturating_sub(counted);
        tally.set_len(kept + stored_meanwhile)?;
    }
    Ok(())
}

/// Leaves a quarter of the `room` free, so that this is rarely needed. Gives the number of blocks that remain.
fn trim(folder: &Path, room: u64) -> u64 {
    let (lasting, others): (Vec<_>, Vec<_>) = entries(folder).into_iter().partition(|entry| entry.is_lasting);
    let mut lasting_blocks = lasting.iter().map(|entry| entry.blocks).sum();
    if lasting_blocks > room / 2 {
        // An identity that another process makes meanwhile must not outlive these entries either.
        let _ = fs::remove_file(folder.join(IDENTITY));
        lasting_blocks = keep_latest(lasting, room / 4);
        let _ = fs::remove_file(folder.join(IDENTITY));
    }
    lasting_blocks + keep_latest(others, room - room / 4 - lasting_blocks)
}

/// Keeps the entries that were used last, as far as they fit. Gives the number of their blocks.
fn keep_latest(mut entries: Vec<Entry>, room: u64) -> u64 {
    entries.sort_by_cached_key(|entry| Reverse(entry.last_use));
    let mut kept = 0;
    for entry in entries {
        if kept + entry.blocks <= room {
            kept += entry.blocks;
        } else {
            let _ = fs::remove_file(entry.path);
        }
    }
    kept
}

fn remove_older_versions(folder: &Path) {
    for version in 1..VERSION {
        let older = folder.with_file_name(format!("v{version}"));
        let entries = entries(&older);
        if entries.is_empty() {
            continue;
        }
        for name in [IDENTITY, TALLY] {
            let _ = fs::remove_file(older.join(name));
        }
        for entry in entries {
            let _ = fs::remove_file(entry.path);
        }
        let _ = fs::remove_dir(older);
    }
}

fn entries(folder: &Path) -> Vec<Entry> {
    let as_entry = |file: fs::DirEntry| {
        let name = file.file_name().into_string().ok().filter(|name| is_name_of_entry(name))?;
        let found = file.metadata().ok()?;
        Some(Entry {
            path: file.path(),
            is_lasting: name.starts_with(LASTING),
            blocks: found.len().div_ceil(BLOCK),
            last_use: found.modified().ok()?,
        })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(as_entry).collect()
}

/// An entry is called `KIND-DIGEST`, with a suffix while it is being written.
fn is_name_of_entry(name: &str) -> bool {
    let is_digest = |word: &str| word.len() == DIGEST_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.split(['-', '.']).skip(1).any(is_digest)
}
