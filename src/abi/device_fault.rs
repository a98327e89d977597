//! The messages of a shader's `OpAbortKHR`, as VK_KHR_device_fault hands them to the host.
//!
//! Each has a length of 64 bits ahead of it, and starts at a multiple of 8. VK_KHR_shader_abort proposes that it holds a
//! format string, then the arguments with scalar packing.

use super::Kind;
use crate::error::{Error, Result};

/// The format of a shader's report. Its arguments are the caller, the group's id and the local id, in words of 32 bits.
pub fn shader_format(kind: &Kind) -> String {
    format!("ubsan: {} by 0x%x at gid=[%u,%u,%u] lid=[%u,%u,%u]\n", kind.name())
}

/// Reads the abort messages of shaders from the data that VK_KHR_device_fault returns. Each becomes a line without
/// its end, in which [`ReportLine::find`](crate::ReportLine::find) finds those that are reports.
///
/// ```
/// // The length of a message, then a trap code, then padding.
/// let data = [4u32, 0, 20, 0].map(u32::to_le_bytes).concat();
/// assert_eq!(spirv_san::decode_device_fault(&data)?, ["ubsan: trap for shift-out-of-bounds"]);
/// # Ok::<(), spirv_san::Error>(())
/// ```
pub fn decode_device_fault(mut blob: &[u8]) -> Result<Vec<String>> {
    let size = blob.len();
    let mut messages = Vec::new();
    while !blob.is_empty() {
        let message = blob
            .split_first_chunk()
            .and_then(|(&length, rest)| rest.get(..usize::try_from(u64::from_le_bytes(length)).ok()?));
        let message = message.ok_or_else(|| {
            Error::AbortMessage(format!("at byte {} runs past the end of the data", size - blob.len()))
        })?;
        messages.push(text_of(message));
        blob = blob.get(8 + message.len().next_multiple_of(8)..).unwrap_or_default();
    }
    Ok(messages)
}

/// Fills in `%u`, `%d` and `%x`. The type of any other argument is not known, so the rest stays as it is.
fn text_of(message: &[u8]) -> String {
    // A trap code is one small word. No format string of ours is so short.
    if let &[code, 0, 0, 0] = message {
        return format!("ubsan: trap for {}", Kind::from_trap_code(code.into()).name());
    }
    let end = message.iter().position(|&byte| byte == 0).unwrap_or(message.len());
    let mut arguments = message.get((end + 1).next_multiple_of(4)..).unwrap_or_default().as_chunks().0.iter();
    let format = String::from_utf8_lossy(&message[..end]);
    let mut text = String::new();
    let mut rest = format.trim_end_matches('\n');
    while let Some((before, after)) = rest.split_once('%') {
        let mut argument = || arguments.next().map(|&word| u32::from_le_bytes(word));
        let filled = match after.chars().next() {
            Some('%') => Some("%".to_owned()),
            Some('u') => argument().map(|value| value.to_string()),
            Some('d' | 'i') => argument().map(|value| value.cast_signed().to_string()),
            Some('x') => argument().map(|value| format!("{value:x}")),
            _ => None,
        };
        let Some(filled) = filled else { break };
        text.push_str(before);
        text.push_str(&filled);
        rest = &after[1..];
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    fn framed(message: &[u8]) -> Vec<u8> {
        let mut bytes = [&(message.len() as u64).to_le_bytes(), message].concat();
        bytes.resize(bytes.len().next_multiple_of(8), 0xee);
        bytes
    }

    #[test]
    fn messages_of_any_maker_follow_each_other() {
        let blob =
            [framed(b"test: %u\0???\0\0\x01\0"), framed(b"%d%% %f\0\xff\xff\xff\xff"), framed(&[20, 0, 0, 0])].concat();
        assert_eq!(
            decode_device_fault(&blob).unwrap(),
            ["test: 65536", "-1% %f", "ubsan: trap for shift-out-of-bounds"]
        );
        assert_eq!(
            decode_device_fault(&blob[..30]).unwrap_err().to_string(),
            "the abort message at byte 24 runs past the end of the data"
        );
    }
}
