//! How a log is packed, by its first bytes.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

/// Read as text, these would seem to hold no failure.
const OTHER_FORMATS: &[(&[u8], &str, &str)] = &[
    (b"\x28\xb5\x2f\xfd", "zstd", "zstdcat"),
    (b"\xfd7zXZ", "xz", "xzcat"),
    (b"BZh91AY&", "bzip2", "bzcat"),
    (b"PK\x03\x04", "a zip archive", "funzip"),
    (b"LPKSHHRH", "a systemd journal", "journalctl --all --output json --file"),
];

/// Whether a log that starts with `head` is gzip. One in a format that cannot be read is an error.
pub fn is_gzip(head: &[u8]) -> io::Result<bool> {
    match OTHER_FORMATS.iter().find(|(magic, ..)| head.starts_with(magic)) {
        None => Ok(head.starts_with(&[0x1f, 0x8b])),
        Some((_, format, tool)) => {
            let why = format!("this is {format}, not text or gzip: pipe it through `{tool}`");
            Err(io::Error::new(io::ErrorKind::InvalidData, why))
        }
    }
}

/// A log's bytes, whether or not it is gzip.
pub fn unpacked<'a>(mut input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut head = Vec::new();
    input.by_ref().take(8).read_to_end(&mut head)?;
    let is_gzip = is_gzip(&head)?;
    let whole = io::Cursor::new(head).chain(input);
    Ok(if is_gzip { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) })
}
