//! Reads and writes the cache's entries. Each is a file with a checksum, which appears in one step and never changes.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use twox_hash::XxHash64;

use super::trim::{IDENTITY, LASTING, count_in, folder_in};

/// A load marks its entry as used, unless that was done so recently.
const RECENTLY: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub enum Miss {
    Absent,
    /// The entry was there, and has now been removed.
    Damaged,
}

pub struct Store {
    pub folder: PathBuf,
    /// The most bytes that the entries may take.
    pub limit: u64,
}

impl Store {
    pub fn new(root: &Path, limit: u64) -> Self {
        Store { folder: folder_in(root), limit }
    }

    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<T, Miss> {
        let path = self.folder.join(name);
        let entry = read_own(&path).map_err(|_| Miss::Absent)?;
        decode(&entry).ok_or_else(|| {
            let _ = fs::remove_file(&path);
            Miss::Damaged
        })
    }

    pub fn store(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        let file = self.stage(name, value)?.persist(self.folder.join(name))?;
        count_in(&self.folder, file.metadata()?.len(), self.limit)
    }

    pub fn load_lasting<T: DeserializeOwned>(&self, name: &str) -> Result<T, Miss> {
        self.load(&format!("{LASTING}{name}")).inspect_err(|miss| {
            if *miss == Miss::Damaged {
                self.drop_identity();
            }
        })
    }

    pub fn store_lasting(&self, name: &str, value: &impl Serialize) {
        if self.store(&format!("{LASTING}{name}"), value).is_err() {
            self.drop_identity();
        }
    }

    /// The cache's identity, which becomes `fresh` if it has none.
    pub fn identity(&self, fresh: &str) -> Option<String> {
        self.load(IDENTITY).ok().or_else(|| {
            // Another process may have been first, and then its word holds.
            let _ = self.stage(IDENTITY, &fresh).ok()?.persist_noclobber(self.folder.join(IDENTITY));
            self.load(IDENTITY).ok()
        })
    }

    fn drop_identity(&self) {
        let _ = fs::remove_file(self.folder.join(IDENTITY));
    }

    /// Entries hold the user's source, so both the folder and the file are private.
    fn stage(&self, name: &str, value: &impl Serialize) -> io::Result<NamedTempFile> {
        let bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // With this name, what a killed process leaves behind is trimmed like any entry.
        let mut file = tempfile::Builder::new().prefix(&format!("{name}.")).tempfile_in(&self.folder)?;
        file.write_all(&checksum(&bytes))?;
        file.write_all(&bytes)?;
        Ok(file)
    }
}

/// Entries hold code that will run, so those of another user are refused.
fn read_own(path: &Path) -> io::Result<Vec<u8>> {
    // To open a pipe would otherwise wait for its writer.
    let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path)?;
    let found = file.metadata()?;
    // SAFETY: `geteuid` takes nothing, and cannot fail.
    if !found.is_file() || found.uid() != unsafe { libc::geteuid() } {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    if !found.modified()?.elapsed().is_ok_and(|age| age < RECENTLY) {
        // A read-only cache is never trimmed either.
        let _ = file.set_modified(SystemTime::now());
    }
    let mut entry = Vec::new();
    file.read_to_end(&mut entry)?;
    Ok(entry)
}

fn decode<T: DeserializeOwned>(entry: &[u8]) -> Option<T> {
    let (sum, bytes) = entry.split_first_chunk()?;
    (*sum == checksum(bytes)).then(|| postcard::from_bytes(bytes).ok())?
}

/// This only has to notice accidents, and is many times as fast as SHA-256.
fn checksum(bytes: &[u8]) -> [u8; 8] {
    XxHash64::oneshot(0, bytes).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use std::thread;

    use pretty_assertions::assert_eq;
    use tempfile::{TempDir, tempdir};

    use super::super::trim::BLOCK;
    use super::*;

    /// A cache with room for 16 small entries.
    fn small_store() -> (TempDir, Store) {
        let root = tempdir().unwrap();
        let store = Store::new(root.path(), 16 * BLOCK);
        (root, store)
    }

    fn name(number: u64) -> String {
        format!("test-{number:064x}")
    }

    /// Makes the entry look as if it had last been used long ago, and the longer the smaller its number.
    fn age(store: &Store, prefix: &str, number: u64) {
        let file = File::open(store.folder.join(format!("{prefix}{}", name(number)))).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(number)).unwrap();
    }

    #[test]
    fn the_least_recently_used_entries_go_first() {
        let (_root, store) = small_store();
        for number in 0..16 {
            store.store(&name(number), &number).unwrap();
            age(&store, "", number);
        }
        assert_eq!(store.load(&name(1)), Ok(1u64));
        store.store(&name(16), &16u64).unwrap();
        let kept: Vec<u64> = (0..=16).filter_map(|number| store.load(&name(number)).ok()).collect();
        assert_eq!(kept, [1, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]);
    }

    #[test]
    fn lasting_entries_outlast_the_others_and_take_the_identity_with_them() {
        let (_root, store) = small_store();
        assert_eq!(store.identity("first").unwrap(), "first");
        store.store_lasting(&name(0), &0u64);
        age(&store, LASTING, 0);
        for number in 1..40 {
            store.store(&name(number), &number).unwrap();
        }
        assert_eq!(store.load_lasting(&name(0)), Ok(0u64));
        assert_eq!(store.identity("second").unwrap(), "first");

        age(&store, LASTING, 0);
        for number in 1..40 {
            store.store_lasting(&name(number), &number);
        }
        assert_eq!(store.load_lasting::<u64>(&name(0)), Err(Miss::Absent));
        assert_eq!(store.identity("third").unwrap(), "third");
    }

    #[test]
    fn any_damage_is_a_miss() {
        let (_root, store) = small_store();
        let path = store.folder.join(name(0));
        store.store(&name(0), &"some text").unwrap();
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &whole[..at]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(store.load::<String>(&name(0)), Err(Miss::Damaged));
            }
        }
        fs::write(store.folder.join(IDENTITY), "damaged").unwrap();
        assert_eq!(store.identity("fresh").unwrap(), "fresh");
    }

    #[test]
    fn writers_and_trimmers_never_show_a_reader_a_part_of_an_entry() {
        let (_root, store) = small_store();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for number in (0..200).map(|turn| turn % 24) {
                        let text = number.to_string().repeat(1000);
                        store.store(&name(number), &text).ok();
                        let loaded = store.load(&name(number));
                        assert!(loaded == Ok(text) || loaded == Err(Miss::Absent));
                    }
                });
            }
        });
    }

    #[test]
    fn the_cache_is_private() {
        let (_root, store) = small_store();
        store.store(&name(0), &0).unwrap();
        for path in [store.folder.clone(), store.folder.join(name(0))] {
            assert_eq!(path.metadata().unwrap().mode() & 0o077, 0);
        }
    }

    #[test]
    fn older_versions_go_but_nothing_of_the_users() {
        let (root, store) = small_store();
        let old = [format!("v7/{}", name(0)), "v7/identity".into(), format!("v1/{}", name(0))];
        let users = ["v1/notes".into(), "v2/identity".into(), format!("v99/{}", name(0)), format!("v3/{:064x}", 0)];
        for file in old.iter().chain(&users) {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        store.store(&name(0), &0).unwrap();
        assert!(!root.path().join("v7").exists());
        assert!(old.iter().all(|file| !root.path().join(file).exists()));
        assert!(users.iter().all(|file| root.path().join(file).exists()));
    }
}
