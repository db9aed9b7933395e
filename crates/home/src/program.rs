//! Keeps the `retake` binary that jobs run from, whatever becomes of the installed one.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Home, files, processes};

/// A binary called `retake`, alone in a directory that agents get on their `PATH`.
#[derive(Clone, Debug)]
pub struct Program(PathBuf);

impl Program {
    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Home {
    /// Pins the binary that this process runs from, even if it has since been replaced.
    pub fn pin_running_program(&self) -> io::Result<Program> {
        self.pin_program(&processes::own_image()?)
    }

    /// Pins `binary`, and removes the pinned programs that no task directory uses.
    pub fn pin_program(&self, binary: &Path) -> io::Result<Program> {
        let identity = identity(&binary.metadata().map_err(files::on("read", binary))?);
        let dir = self.programs().join(&identity);
        let program = dir.join("retake");
        if !program.exists() {
            let draft = self.scratch()?;
            link_or_copy(binary, &draft, &identity).map_err(files::on("keep a copy of", binary))?;
            files::create_dir(&dir)?;
            fs::rename(&draft, &program).map_err(files::on("write", &program))?;
        }
        let used: Vec<_> = self.task_dirs()?.iter().filter_map(|dir| dir.program()).collect();
        for other in files::children(&self.programs())? {
            if other != dir && !used.iter().any(|program| program.starts_with(&other)) {
                files::remove(&other)?;
            }
        }
        Ok(Program(program))
    }
}

fn link_or_copy(binary: &Path, draft: &Path, wanted: &str) -> io::Result<()> {
    let linked = fs::canonicalize(binary).and_then(|path| fs::hard_link(path, draft));
    // The name may by now belong to a newer binary.
    if linked.is_ok() && identity(&draft.metadata()?) == wanted {
        return Ok(());
    }
    files::remove(draft)?;
    fs::copy(binary, draft)?;
    files::sync(draft)
}

fn identity(file: &Metadata) -> String {
    format!("{:x}-{:x}-{:x}-{:x}", file.ino(), file.size(), file.mtime(), file.mtime_nsec())
}
