//! Reading part of a change for a person, outside any job.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use prost::Message;
use retake_git::{Cache, DiffOptions, Repository};
use retake_proto::patch::Reader;
use retake_proto::v1::{DiffAnswer, DiffQuery, Job, PatchExcerpt};

use super::git::{commit, failure};
use super::sandbox::Confinement;
use super::secrets::Secrets;
use super::{Step, crashed, given, permanent};
use crate::mask::Masking;

/// `retake read-diff <caches>`, as [`retake_home::Home::diff_reader`] starts it: an encoded query on
/// standard input, and its encoded answer on standard output.
pub fn read_diff(caches: &Path) -> ExitCode {
    let answer = match query().and_then(|query| read(caches, query)) {
        Ok(excerpt) => DiffAnswer { excerpt: Some(excerpt), ..DiffAnswer::default() },
        Err(failure) => DiffAnswer { error: failure.message, ..DiffAnswer::default() },
    };
    let mut output = io::stdout();
    let written = output.write_all(&answer.encode_to_vec()).and_then(|()| output.flush());
    if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn query() -> Step<DiffQuery> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(crashed)?;
    DiffQuery::decode(&*bytes).map_err(crashed)
}

fn read(caches: &Path, query: DiffQuery) -> Step<PatchExcerpt> {
    let (from, to) = (commit(&query.base_commit)?, commit(&query.commit)?);
    let named = query.repository.clone().ok_or_else(|| permanent("the run has no repository"))?;
    let exchange = given(&named.exchange).map(str::to_owned);
    let repository = Repository { url: named.url, exchange, identity: None };
    // What the run's jobs hide in their logs is hidden here too.
    let job = Job { namespace: query.namespace, repository: query.repository, ..Job::default() };
    let mask = Secrets::of(&job)?.mask(&job)?;
    let reader = Reader::new(query.part.unwrap_or_default());
    let mut sink = Sink { masking: mask.stream(), reader };
    let caches = Confinement::of(&job)?.git_caches(caches, &job)?;
    let written = Cache::open(&caches, &repository).and_then(|cache| {
        cache.ensure(&query.run_id, &[&from, &to])?;
        cache.diff(&from, &to, DiffOptions::default(), &mut sink)
    });
    if !sink.reader.is_done() {
        written.map_err(|error| crashed(mask.text(&failure(error).message)))?;
        sink.reader.push(&sink.masking.finish());
    }
    Ok(sink.reader.finish())
}

struct Sink<'a> {
    masking: Masking<'a>,
    reader: Reader,
}

impl Write for Sink<'_> {
    /// Fails once the reader has enough, which ends git.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.reader.push(&self.masking.push(bytes));
        if self.reader.is_done() { Err(io::ErrorKind::WriteZero.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
