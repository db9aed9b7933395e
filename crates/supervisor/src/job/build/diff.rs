//! The log of a build's change.

use std::io::{self, Write};

use retake_git::{Cache, Commit, DiffOptions};
use retake_proto::patch::CUT_MARK;
use retake_proto::v1::LogStream;

use crate::job::Supervisor;
use crate::log::Log;
use crate::mask::Masking;

const MAX_DIFF: u64 = 8 << 20;

impl Supervisor<'_> {
    /// Gives the length of the whole log. The commit is the result, so a patch that is cut short
    /// fails nothing, but its readers can tell.
    pub(super) fn log_diff(
        &mut self,
        stream: LogStream,
        cache: &Cache,
        base: &Commit,
        candidate: &Commit,
    ) -> u64 {
        let log = Log::open(&self.dir.log(stream)).inspect_err(|error| self.note(error)).ok();
        let mut patch = Patch { log, masking: self.mask.stream(), size: 0 };
        let made =
            self.git_saving(|| cache.diff(base, candidate, DiffOptions::default(), &mut patch));
        let rest = match made {
            Ok(()) => patch.masking.finish(),
            Err(failure) => {
                let why = if patch.is_full() { "it is too long" } else { &failure.message };
                let rest = format!("For all of it: git diff {base} {candidate}");
                self.mask.text(&format!("\n{CUT_MARK}: {why}. {rest}\n")).into()
            }
        };
        patch.keep(&rest);
        if let Some(Err(error)) = patch.log.as_mut().map(Log::close) {
            self.note(format_args!("could not write the diff: {error}"));
        }
        patch.size
    }
}

struct Patch<'a> {
    log: Option<Log>,
    masking: Masking<'a>,
    size: u64,
}

impl Patch<'_> {
    fn is_full(&self) -> bool {
        self.size > MAX_DIFF
    }

    fn keep(&mut self, masked: &[u8]) {
        self.size += masked.len() as u64;
        self.log.iter_mut().for_each(|log| log.write(masked));
    }
}

impl Write for Patch<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_full() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let masked = self.masking.push(bytes);
        self.keep(&masked);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
