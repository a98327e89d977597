//! Files that are slow to make again, named by a digest of what they were made from.
//!
//! Many processes share the folder, and it may be missing, read-only or deleted at any time.

use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// Changes with the format of any entry, and with the way that any is made.
const VERSION: &str = "v7";

pub fn folder() -> Option<PathBuf> {
    let path = |variable| env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let all_caches = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    Some(path("SPIRV_SAN_CACHE").or_else(|| Some(all_caches()?.join("spirv-san")))?.join(VERSION))
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn key(kind: &str, inputs: &impl Serialize) -> String {
    format!("{kind}-{}", digest(&postcard::to_stdvec(inputs).expect("keys are plain data")))
}

/// An entry starts with the digest of the rest, so a damaged one counts as missing.
pub fn load<T: DeserializeOwned>(key: &str) -> Option<T> {
    let entry = fs::read(folder()?.join(key)).ok()?;
    let (sum, bytes) = entry.split_at_checked(Sha256::output_size())?;
    (*sum == *Sha256::digest(bytes)).then(|| postcard::from_bytes(bytes).ok())?
}

pub fn store(key: &str, value: &impl Serialize) {
    // Failing to remember only costs time.
    if let Some((folder, file)) = stage(value) {
        let _ = file.persist(folder.join(key));
    }
}

/// A word that changes when the cache is deleted.
pub fn identity() -> Option<String> {
    const KEY: &str = "identity";
    load(KEY).or_else(|| {
        let fresh = digest(format!("{:?}", std::time::SystemTime::now()).as_bytes())[..8].to_owned();
        let (folder, file) = stage(&fresh)?;
        // Another process may have been first, and then its word holds.
        let _ = file.persist_noclobber(folder.join(KEY));
        load(KEY)
    })
}

fn stage(value: &impl Serialize) -> Option<(PathBuf, NamedTempFile)> {
    let folder = folder()?;
    let bytes = postcard::to_stdvec(value).ok()?;
    fs::create_dir_all(&folder).ok()?;
    let mut file = NamedTempFile::new_in(&folder).ok()?;
    file.write_all(&[&Sha256::digest(&bytes)[..], &bytes].concat()).ok()?;
    Some((folder, file))
}
