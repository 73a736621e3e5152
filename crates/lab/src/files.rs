//! Reading a whole file through the handle that confines it.

use std::io::{self, ErrorKind, Read};

use boardhand_api::{Code, Error};
use boardhand_config::ConfinedPath;
use encoding_rs::{Encoding, UTF_8};

use crate::limits;

pub fn read(place: &ConfinedPath) -> Result<Vec<u8>, Error> {
    let failed = |error| failure("read", place, error);
    let metadata = place.root.metadata(&place.rest).map_err(failed)?;
    // Opening a FIFO or a device could block for good.
    if !metadata.is_file() {
        return Err(failed(not_a_file()));
    }
    limits::check(
        &format!("the size of {} in bytes", place.path.display()),
        metadata.len(),
        limits::FILE_BYTES as u64,
    )?;
    let mut bytes = Vec::new();
    place.root.open(&place.rest).and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes)).map_err(failed)?;
    Ok(bytes)
}

pub fn not_a_file() -> io::Error {
    io::Error::other("it is not a regular file")
}

pub fn failure(verb: &str, place: &ConfinedPath, error: io::Error) -> Error {
    let code = match error.kind() {
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::PermissionDenied => Code::PermissionDenied,
        _ => Code::Io,
    };
    Error::new(code, format!("cannot {verb} {}: {error}", place.path.display())).with_hint("Check the path.")
}

/// A file that is only shown, in UTF-8 or in the encoding that its byte order mark names.
pub(crate) fn text(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}

/// A text file's content, and the encoding that its byte order mark names.
pub fn decode(bytes: &[u8]) -> Result<(String, Option<&'static Encoding>), Error> {
    let mark = Encoding::for_bom(bytes);
    let (encoding, start) = mark.unwrap_or((UTF_8, 0));
    let content = encoding.decode_without_bom_handling_and_without_replacement(&bytes[start..]);
    let content = content.filter(|content| !content.contains('\0')).ok_or_else(|| {
        Error::new(Code::Unsupported, "the file is not text in UTF-8, nor in UTF-16 with a byte order mark")
            .with_hint("Save it as UTF-8.")
    })?;
    Ok((content.into_owned(), mark.map(|(encoding, _)| encoding)))
}
