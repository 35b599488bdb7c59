//! Reading that cannot run away.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// At most `length` bytes, which also bounds `/dev/zero`.
pub fn head(path: &Path, length: usize) -> io::Result<Vec<u8>> {
    head_of(&File::open(path)?, length)
}

pub fn head_of(file: &File, length: usize) -> io::Result<Vec<u8>> {
    // Most files fit, and are then read in one call.
    let mut bytes = Vec::with_capacity(length.min(16 << 10));
    file.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The system's words for an error, without Rust's "(os error 2)".
pub fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).into()
}
