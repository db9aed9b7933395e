//! Git commands whose failure is an error, since they work on a repository that the user names.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use retake_testkit::Repo;

/// A repository or a checkout. The machine's git configuration does not apply to it.
pub struct Git(pub PathBuf);

impl Git {
    /// A copy of `source` that has all of its refs and shares no file with it.
    pub fn mirror(source: &OsStr, path: &Path) -> Result<Self> {
        let mut clone = Command::new("git");
        clone.args(["clone", "--quiet", "--mirror", "--no-hardlinks", "--"]).arg(source).arg(path);
        output(&mut clone)?;
        Ok(Self(path.to_owned()))
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        Repo::isolate(&mut command).env("GIT_LITERAL_PATHSPECS", "1");
        command.current_dir(&self.0).args(args);
        command
    }

    pub fn bytes(&self, args: &[&str]) -> Result<Vec<u8>> {
        output(&mut self.command(args))
    }

    /// What a command prints, without the white space at its end.
    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?).trim_end().to_owned())
    }

    /// Stores a file's content, and gives its id.
    pub fn store(&self, content: &[u8]) -> Result<String> {
        let mut file = tempfile::tempfile()?;
        file.write_all(content)?;
        file.rewind()?;
        let id = output(self.command(&["hash-object", "-w", "--stdin"]).stdin(file))?;
        Ok(String::from_utf8(id)?.trim_end().to_owned())
    }
}

/// Runs a command to its success, and gives what it printed.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    let line = words.join(OsStr::new(" "));
    let output = command.output().with_context(|| format!("cannot start `{}`", line.display()))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{}` failed: {}", line.display(), said.trim_end());
    Ok(output.stdout)
}
