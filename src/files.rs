//! Reads the files that people edit, and replaces files safely. The command line and the layer share these.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

/// A wrong path may name an endless file, such as `/dev/zero`.
const MOST_TEXT_BYTES: u64 = 16 << 20;

/// Reads UTF-8, or UTF-16 with a byte-order mark. The mark is dropped, and invalid bytes become U+FFFD.
pub fn read_text(input: impl Read) -> io::Result<String> {
    read_text_up_to(input, MOST_TEXT_BYTES)
}

pub fn read_text_up_to(input: impl Read, most_bytes: u64) -> io::Result<String> {
    let bytes = read_limited(input, most_bytes)?;
    let (text, ..) = UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

/// Reads source as it is, since the bytes of its strings are data. Only UTF-16, which no compiler takes, is converted.
pub fn read_source(input: impl Read) -> io::Result<Vec<u8>> {
    let bytes = read_limited(input, MOST_TEXT_BYTES)?;
    match Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != UTF_8 => {
            let (text, ..) = encoding.decode(&bytes);
            Ok(text.into_owned().into_bytes())
        }
        _ => Ok(bytes),
    }
}

fn read_limited(input: impl Read, most_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(most_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most_bytes {
        let problem = format!("the file is larger than the limit of {most_bytes} bytes");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
    }
    Ok(bytes)
}

/// Replaces a file in one step: a failure leaves the old one whole, and so it stays for whoever has it open.
///
/// Without `permissions`, the umask decides them. A link at `path` is replaced, not followed.
pub fn replace(path: &Path, contents: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // `tempfile` by itself would make the file private.
    let create = |name: &Path| File::options().write(true).create_new(true).open(name);
    let mut file = tempfile::Builder::new().prefix(".spirv-san").make_in(folder, create)?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions)?;
    }
    file.as_file_mut().write_all(contents)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn text_is_decoded_and_source_keeps_its_bytes() {
        let utf16 = &b"\xff\xfea\0\xe9\0"[..];
        assert_eq!(read_text(utf16).unwrap(), "aé");
        assert_eq!(read_source(utf16).unwrap(), "aé".as_bytes());
        let latin1 = &b"a\xe9"[..];
        assert_eq!(read_text(latin1).unwrap(), "a\u{fffd}");
        assert_eq!(read_source(latin1).unwrap(), latin1);
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert_eq!(read_text(io::repeat(0)).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
    }
}
