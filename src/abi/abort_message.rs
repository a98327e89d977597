//! The typed message of `OpAbortKHR`, as it lies in memory.

use super::ReportLine;
use crate::error::{Error, Result};

/// The format that every message points to.
pub const ABORT_FORMAT: &str = "ubsan: %s by 0x%lx at gid=[%v3u] lid=[%v3u]\n";

/// `struct { constant char *fmt; constant char *kind; uintptr_t caller; uint3 gid; uint3 lid; }`
///
/// The two strings stay on the device, so the host sees only their addresses.
/// [`SiteTable::at`](crate::SiteTable::at) gives the kind and the source line for `caller`.
///
/// ```
/// use spirv_san::AbortMessage;
///
/// // From a 32-bit device: each uint3 takes 16 bytes and starts at a multiple of 16.
/// let words: [u32; 12] = [0x1000, 0x1040, 0x5a4, 0, 1, 0, 0, 0, 7, 0, 0, 0];
/// let message = AbortMessage::decode(&words.map(u32::to_le_bytes).concat(), 32)?;
/// assert_eq!(
///     message.line("add-overflow").to_string(),
///     "ubsan: add-overflow by 0x5a4 at gid=[1,0,0] lid=[7,0,0]",
/// );
/// # Ok::<(), spirv_san::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AbortMessage {
    /// The device address of the format string.
    pub format: u64,
    /// The device address of the kind's name.
    pub kind: u64,
    /// The byte offset of the faulty instruction in the module before it was rewritten.
    pub caller: u64,
    /// The work-group's id.
    pub group: [u32; 3],
    /// The work-item's id within its group.
    pub local: [u32; 3],
}

impl AbortMessage {
    /// Reads a little-endian message in OpenCL C's layout, from a device whose pointers have 32 or 64 bits.
    pub fn decode(bytes: &[u8], pointer_bits: u32) -> Result<Self> {
        const UINT3: usize = 16;
        if !matches!(pointer_bits, 32 | 64) {
            return Err(Error::AbortMessage(format!("has pointers of 32 or 64 bits, not {pointer_bits}")));
        }
        let pointer = pointer_bits as usize / 8;
        let group = (3 * pointer).next_multiple_of(UINT3);
        // The padding after the last id may be missing.
        let needed = group + UINT3 + 12;
        if bytes.len() < needed {
            return Err(Error::AbortMessage(format!("needs {needed} bytes, found {}", bytes.len())));
        }
        let number =
            |at: usize, size: usize| bytes[at..at + size].iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
        let ids = |at: usize| [0, 4, 8].map(|lane| number(at + lane, 4) as u32);
        Ok(Self {
            format: number(0, pointer),
            kind: number(pointer, pointer),
            caller: number(2 * pointer, pointer),
            group: ids(group),
            local: ids(group + UINT3),
        })
    }

    /// The line that the device prints for this message, given the name that `self.kind` points to.
    pub fn line(&self, kind: &str) -> ReportLine {
        ReportLine { kind: kind.into(), caller: self.caller, group: self.group, local: self.local }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn wide_pointers_move_the_ids() {
        let words: [u32; 16] = [1, 2, 3, 4, 0x5a4, 0, 99, 99, 5, 6, 7, 99, 8, 9, 10, 99];
        let bytes = words.map(u32::to_le_bytes).concat();
        let expected =
            AbortMessage { format: 2 << 32 | 1, kind: 4 << 32 | 3, caller: 0x5a4, group: [5, 6, 7], local: [8, 9, 10] };
        assert_eq!(AbortMessage::decode(&bytes, 64), Ok(expected));
        assert_eq!(
            AbortMessage::decode(&bytes[..59], 64).unwrap_err().to_string(),
            "the abort message needs 60 bytes, found 59"
        );
    }
}
