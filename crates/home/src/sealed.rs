//! Records that cost money to make again: written twice, with a format number and a checksum.

use std::io;
use std::path::{Path, PathBuf};

use fail::fail_point;
use retake_proto::JOB_FORMAT;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::files;

/// What was found of a record.
pub enum Sealed<T> {
    /// A copy matches its checksum.
    Intact(T),
    /// It was never written.
    Absent,
    /// No copy matches its checksum.
    Damaged,
    /// It has this format, which only a newer Retake knows.
    Newer(u32),
}

/// The one field that every format keeps.
#[derive(Deserialize)]
pub(crate) struct Format {
    #[serde(default)]
    pub format: u32,
}

/// Writes the spare copy, and then `file`, as a record of that `format`.
pub fn write(file: &Path, format: u32, value: &impl Serialize) -> io::Result<()> {
    let content = seal(format, &serde_json::to_string(value)?);
    files::replace(&spare(file), content.as_bytes())?;
    fail_point!("supervisor.between-copies");
    files::replace(file, content.as_bytes())
}

/// Removes both copies.
pub fn remove(file: &Path) -> io::Result<()> {
    files::remove(&spare(file))?;
    files::remove(file)
}

/// Reads whichever copy is intact.
pub fn read<T: DeserializeOwned>(file: &Path) -> io::Result<Sealed<T>> {
    let first = match read_copy(file) {
        Ok(intact @ Sealed::Intact(_)) => return Ok(intact),
        first => first,
    };
    match (first, read_copy(&spare(file))?) {
        (_, intact @ Sealed::Intact(_)) => Ok(intact),
        (Ok(Sealed::Absent), second) => Ok(second),
        (first, _) => first,
    }
}

fn read_copy<T: DeserializeOwned>(file: &Path) -> io::Result<Sealed<T>> {
    let Some(bytes) = files::read(file)? else { return Ok(Sealed::Absent) };
    Ok(match serde_json::from_slice(&bytes) {
        Ok(Format { format }) if format > JOB_FORMAT => Sealed::Newer(format),
        Ok(Format { format }) => unseal(format, &bytes).map_or(Sealed::Damaged, Sealed::Intact),
        Err(_) => Sealed::Damaged,
    })
}

fn seal(format: u32, body: &str) -> String {
    let checksum: String = Sha256::digest(body).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{{\"format\":{format},\"sha256\":\"{checksum}\",\"result\":{body}}}\n")
}

fn unseal<T: DeserializeOwned>(format: u32, bytes: &[u8]) -> Option<T> {
    let text = str::from_utf8(bytes).ok()?;
    let body = text.split_once("\"result\":")?.1.strip_suffix("}\n")?;
    (seal(format, body) == text).then(|| serde_json::from_str(body).ok())?
}

fn spare(file: &Path) -> PathBuf {
    file.with_added_extension("spare")
}
