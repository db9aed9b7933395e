//! The only code that opens the log.

use serde_json::Value;

use super::line::Line;
use super::{Log, json};
use crate::error::{Error, Result};
use crate::files;
use crate::resolve::StatusDir;

const NAME: &str = "status.events.jsonl";
const MAX_BYTES: u64 = 1 << 30;

impl StatusDir {
    /// Every event. A missing file has none, and a line that cannot be read is an error.
    pub(crate) fn read_log(&self) -> Result<Log> {
        let mut log = Log::new();
        for (line, bytes) in (1..).zip(self.bytes()?.split(|&byte| byte == b'\n')) {
            let damaged = |cause| Error::DamagedLog { file: self.path().join(NAME), line, cause };
            let text = str::from_utf8(files::without_bom(bytes));
            let text = text.map_err(|_| damaged("this is not UTF-8".into()))?.trim();
            if text.is_empty() {
                continue;
            }
            match Line::parse(text, line).map_err(damaged)? {
                Line::Transition(it) => {
                    log.entry(it.wp_id.clone()).or_default().transitions.push(it)
                }
                Line::Annotation(it) => {
                    log.entry(it.wp_id.clone()).or_default().annotations.push(it)
                }
                Line::Other => {}
            }
        }
        Ok(log)
    }

    /// Adds all these events or none, even if the disk fills. Needs the mission's lock.
    pub(crate) fn append(&self, events: Vec<Value>) -> Result<()> {
        let old = self.bytes()?;
        let is_open = files::without_bom(&old).last().is_some_and(|&byte| byte != b'\n');
        let new: String = events.into_iter().map(|event| json::to_line(event) + "\n").collect();
        files::replace(
            self.path(),
            NAME,
            &[&old, if is_open { b"\n" } else { b"" }, new.as_bytes()],
        )
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        Ok(files::read(&self.path().join(NAME), MAX_BYTES)?.unwrap_or_default())
    }
}
