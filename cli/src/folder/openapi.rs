//! An API's OpenAPI document: a file here, and a compressed upload on the server.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use oa_domain::limits::{FILE_BYTES, MIB};
use serde_json::Value;

use crate::error::{About, Error, Result};
use crate::input;

const UNPACKED_BYTES: usize = 32 * MIB;
const GZIP_START: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug, Clone)]
pub struct Document {
    /// What is uploaded.
    pub packed: Vec<u8>,
    /// Absent when the document is written out in the API's own file.
    pub file: Option<File>,
}

#[derive(Debug, Clone)]
pub struct File {
    /// As the API's file names it.
    pub written: String,
    pub path: PathBuf,
    /// With every link followed.
    pub real_path: PathBuf,
}

pub fn is_url(text: &str) -> bool {
    text.contains("://")
}

/// Whether a file is an OpenAPI document, and not the definition of an API.
pub fn is_document(file: &Value) -> bool {
    file.get("name").is_none() && ["info", "paths"].iter().any(|field| file.get(field).is_some())
}

/// The document that the definition `body`, from `file`, names or holds. None if the server has or fetches it.
pub fn of_definition(body: &Value, file: &Path, root: &Path) -> Result<Option<Document>> {
    match &body["openapi"] {
        Value::String(written) if !is_url(written) => beside(file, written, root).map(Some).about("openapi"),
        inline @ Value::Object(fields) if !fields.contains_key("sha256") => {
            Ok(Some(Document { packed: pack(&format!("{inline:#}\n"))?, file: None }))
        }
        _ => Ok(None),
    }
}

fn beside(file: &Path, written: &str, root: &Path) -> Result<Document> {
    let path = file.parent().unwrap_or(root).join(written);
    let real_path = path.canonicalize().map_err(Error::io(&path))?;
    // A folder that someone else wrote must not be able to upload this machine's files.
    if !real_path.starts_with(root.canonicalize().map_err(Error::io(root))?) {
        return Err(Error::invalid(format!("{written} is outside {}; copy it in", root.display())));
    }
    if !real_path.is_file() {
        return Err(Error::invalid(format!("{written} is not a file")));
    }
    let packed = read(&real_path)?;
    Ok(Document { packed, file: Some(File { written: written.into(), path, real_path }) })
}

/// The folder that a definition which is read alone may name files in: its team's, or else its own.
pub fn root_of(file: &Path) -> PathBuf {
    let folder = file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    folder.parent().filter(|_| folder.ends_with("apis")).unwrap_or(&folder).to_path_buf()
}

/// A file, which may be gzipped already, as it is uploaded.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let text = unpack(&input::bytes(path, UNPACKED_BYTES)?).about(input::label(path))?;
    if !text.contains("openapi") && !text.contains("swagger") {
        return Err(Error::invalid("this is not an OpenAPI document").about(input::label(path)));
    }
    pack(&text).about(input::label(path))
}

/// The header has no time or name, so the same text always gives the same bytes.
pub fn pack(text: &str) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).map_err(Error::invalid)?;
    let packed = encoder.finish().map_err(Error::invalid)?;
    if packed.len() > FILE_BYTES {
        let limit = FILE_BYTES / MIB;
        return Err(Error::invalid(format!("even gzipped it is larger than {limit} MiB; give it by URL")));
    }
    Ok(packed)
}

/// The text of a document, whether or not it is gzipped.
pub fn unpack(bytes: &[u8]) -> Result<String> {
    if !bytes.starts_with(&GZIP_START) {
        return input::decode(bytes);
    }
    let mut text = Vec::new();
    MultiGzDecoder::new(bytes)
        .take(UNPACKED_BYTES as u64 + 1)
        .read_to_end(&mut text)
        .map_err(|cause| Error::invalid(format!("it cannot be unpacked: {cause}")))?;
    if text.len() > UNPACKED_BYTES {
        let limit = UNPACKED_BYTES / MIB;
        return Err(Error::invalid(format!("unpacked, it is larger than the limit of {limit} MiB")));
    }
    input::decode(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_the_same_upload_however_it_was_saved() {
        let packed = pack("openapi: 3.1.0\n").unwrap();
        for saved in ["\u{feff}openapi: 3.1.0\r\n".as_bytes(), packed.as_slice()] {
            assert_eq!(pack(&unpack(saved).unwrap()).unwrap(), packed);
        }
        assert!(unpack(&packed[..packed.len() / 2]).is_err());
    }
}
