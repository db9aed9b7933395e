//! The log of a build's change.

use std::io::{self, Write};

use retake_git::{Cache, Commit, DiffOptions};
use retake_proto::v1::LogStream;

use crate::job::Supervisor;
use crate::log::Log;
use crate::mask::Masking;

const MAX_DIFF: usize = 8 << 20;

impl Supervisor<'_> {
    /// The commit is the result, so a diff that is cut short fails nothing.
    pub(super) fn log_diff(
        &mut self,
        stream: LogStream,
        cache: &Cache,
        base: &Commit,
        candidate: &Commit,
    ) {
        let log = match Log::open(&self.dir.log(stream)) {
            Ok(log) => log,
            Err(error) => return self.note(error),
        };
        let mut patch = Patch { log, masking: self.mask.stream(), size: 0 };
        match self.git_saving(|| cache.diff(base, candidate, DiffOptions::default(), &mut patch)) {
            Ok(()) => patch.log.write(&patch.masking.finish()),
            Err(failure) => {
                let why = if patch.size > MAX_DIFF { "it is too long" } else { &failure.message };
                let rest = format!("For all of it: git diff {base} {candidate}");
                patch.log.note(&self.mask.text(&format!("the diff is cut here: {why}. {rest}")));
            }
        }
        if let Err(error) = patch.log.close() {
            self.note(format_args!("could not write the diff: {error}"));
        }
    }
}

struct Patch<'a> {
    log: Log,
    masking: Masking<'a>,
    size: usize,
}

impl Write for Patch<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.size += bytes.len();
        if self.size > MAX_DIFF {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.log.write(&self.masking.push(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
