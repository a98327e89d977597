//! Files that are slow to make again, named by a digest of what they were made from.
//!
//! Many processes share the folder, and it may be missing, read-only or deleted at any time. So an entry may be gone as
//! soon as it is stored. Only [lasting](store_lasting) ones give notice of that.

mod limit;
mod store;
mod trim;

use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, process};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub use limit::limit;
pub use store::Miss;
use store::Store;
pub use trim::BLOCK;

/// A digest of the source that this was built from, which `build.rs` makes. The executable and its layer have the same.
const BUILD: &str = env!("SPIRV_SAN_BUILD");

fn open() -> Option<Store> {
    let path = |variable| env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let all_caches = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    let root = path("SPIRV_SAN_CACHE").or_else(|| Some(all_caches()?.join("spirv-san")))?;
    Some(Store::new(&root, limit().unwrap_or(limit::DEFAULT)))
}

pub fn folder() -> Option<PathBuf> {
    Some(open()?.folder)
}

/// The folder for the source that reports name, which lies beside the entries, and the bytes that it may take.
pub fn room_for_sources() -> Option<(PathBuf, u64)> {
    let Store { folder, limit } = open()?;
    Some((folder.with_file_name("sources"), limit / 8))
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// No two builds of spirv-san have a key in common, so an entry's type and the way that it is made may change freely.
pub fn key(kind: &str, inputs: &impl Serialize) -> String {
    format!("{kind}-{}", digest(&postcard::to_stdvec(&(BUILD, inputs)).expect("keys are plain data")))
}

/// A damaged entry counts as missing.
///
/// Serde reads a `Vec<u8>` byte by byte. Make a large one a `serde_bytes::ByteBuf`, or mark it `with = "serde_bytes"`.
pub fn load<T: DeserializeOwned>(key: &str) -> Option<T> {
    open()?.load(key).ok()
}

pub fn store(key: &str, value: &impl Serialize) {
    if let Some(store) = open() {
        // Failing to remember only costs time.
        let _ = store.store(key, value);
    }
}

/// Keeps what cannot be made again. Such an entry outlasts the others, and the `identity` changes if it is lost.
pub fn store_lasting(key: &str, value: &impl Serialize) {
    if let Some(store) = open() {
        store.store_lasting(key, value);
    }
}

pub fn load_lasting<T: DeserializeOwned>(key: &str) -> Result<T, Miss> {
    open().ok_or(Miss::Absent)?.load_lasting(key)
}

/// A word that stays the same only for as long as all lasting entries can still be loaded.
///
/// Without a cache that works, each call gives another.
pub fn identity() -> String {
    let fresh = format!("{:?} {}", SystemTime::now(), process::id());
    key("identity", &open().and_then(|store| store.identity(&fresh)).unwrap_or(fresh))
}

/// Whether what is stored can be loaded again.
pub fn works() -> bool {
    identity() == identity()
}
