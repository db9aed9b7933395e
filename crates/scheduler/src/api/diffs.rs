//! A run's changes. A scheduler has no git, so it asks an executor. If none can answer, the patch that a
//! build stored stands in, but only if it is of the very same commits.

use std::time::Duration;

use retake_core::outcome::Outcome;
use retake_core::run::{Job, Run, Task};
use retake_core::{Commit, TaskId};
use retake_proto::patch::Reader;
use retake_proto::v1::{
    DiffName, DiffQuery, GetPatchRequest, GetPatchResponse, JobKey, ListChangedFilesRequest,
    ListChangedFilesResponse, LogStream, PatchExcerpt, PatchPart, ReadLogRequest,
};
use retake_proto::view;
use tokio::time::timeout;
use tonic::Status;

use super::Api;
use super::errors::{bad_field, missing};
use super::logs::length_of;

/// How many executors are asked in turn, and how long each may take.
const TRIES: usize = 2;
const PATIENCE: Duration = Duration::from_secs(20);

/// The change between two commits.
struct Diff<'a> {
    run: &'a Run,
    task: &'a Task,
    base_commit: String,
    commit: String,
    /// The build that stored a patch of it, and in which of its logs.
    stored: Option<(&'a Job, LogStream)>,
}

impl Api {
    pub(super) async fn changed_files(
        &self,
        request: ListChangedFilesRequest,
    ) -> Result<ListChangedFilesResponse, Status> {
        let run = self.find(&request.run_id).await?;
        let diff = self.diff(&run, request.diff.unwrap_or_default())?;
        let first_file = match request.page_token.as_str() {
            "" => 0,
            token => {
                let parsed =
                    token.split_once('.').and_then(|(at, it)| Some((at.parse().ok()?, it)));
                let (first_file, commit) =
                    parsed.ok_or_else(|| bad_field("page_token", "it is not from this call"))?;
                diff.check_commit(commit)?;
                first_file
            }
        };
        let part = PatchPart { list: true, first_file, ..PatchPart::default() };
        let (PatchExcerpt { files, has_more, .. }, shortfall) = self.read_diff(&diff, part).await?;
        let Diff { base_commit, commit, .. } = diff;
        let next = has_more.then(|| format!("{}.{commit}", first_file as usize + files.len()));
        let next_page_token = next.unwrap_or_default();
        Ok(ListChangedFilesResponse { files, next_page_token, base_commit, commit, shortfall })
    }

    pub(super) async fn patch(&self, request: GetPatchRequest) -> Result<GetPatchResponse, Status> {
        let GetPatchRequest { run_id, diff, commit, first_file, file_count, offset, page_size } =
            request;
        let run = self.find(&run_id).await?;
        let diff = self.diff(&run, diff.unwrap_or_default())?;
        diff.check_commit(&commit)?;
        let part = PatchPart { list: false, first_file, file_count, offset, size: page_size };
        let (PatchExcerpt { data, has_more, .. }, shortfall) = self.read_diff(&diff, part).await?;
        Ok(GetPatchResponse { data, has_more, commit: diff.commit, shortfall })
    }

    fn diff<'a>(&self, run: &'a Run, name: DiffName) -> Result<Diff<'a>, Status> {
        if !run.has_repo() {
            return Err(Status::failed_precondition(
                "the run has no repository, so it has no diff",
            ));
        }
        let task = match name.task_id {
            0 => run.root().ok(),
            id => run.task(TaskId(id)),
        };
        let task = task.ok_or_else(|| missing("task", "the run has no such task"))?;
        let (shown, summary) = (self.view(run, task), view::run(run));
        let (base_commit, commit) = if name.since_attempt_before {
            let before = task.supersedes.map(|id| &run[id]);
            let before =
                before.ok_or_else(|| bad_field("diff", "there is no attempt before it"))?;
            let start = before.rejected.as_ref().map_or(&before.draft, |it| &it.restart);
            (start.commit.as_ref().map_or("", Commit::as_str), &*shown.commit)
        } else if name.task_id == 0 {
            summary.whole_change(&shown)
        } else {
            (&*shown.base_commit, &*shown.commit)
        };
        let made_it = |job: &&Job| {
            let outcome = job.end.as_ref().map(|end| &end.result.outcome);
            let Some(Outcome::Built(built)) = outcome else { return false };
            built.commit.as_ref().is_some_and(|made| made.as_str() == commit)
        };
        let mut builds = task.jobs.iter().map(|&job| &run[job]).filter(made_it);
        let stored = builds.next().and_then(|job| match name.since_attempt_before {
            // A later turn's patch starts from the turn before.
            true => (task.jobs.first() == Some(&job.id)).then_some((job, LogStream::FixDiff)),
            false => (base_commit == shown.base_commit).then_some((job, LogStream::Diff)),
        });
        Ok(Diff { run, task, base_commit: base_commit.into(), commit: commit.into(), stored })
    }

    /// An excerpt, and why it may not be all that there is.
    async fn read_diff(
        &self,
        diff: &Diff<'_>,
        part: PatchPart,
    ) -> Result<(PatchExcerpt, String), Status> {
        if diff.base_commit.is_empty() || diff.commit.is_empty() || diff.commit == diff.base_commit
        {
            return Ok(Default::default());
        }
        let why = match self.ask_executors(diff, part).await {
            Ok(excerpt) => return Ok((excerpt, String::new())),
            Err(why) => why,
        };
        let Some((job, stream)) = diff.stored else {
            return Err(Status::failed_precondition(format!("the change cannot be read: {why}")));
        };
        let key = JobKey::new(diff.run.id().as_str(), job.id.0);
        let mut read = ReadLogRequest { job: Some(key), stream: stream.into(), offset: 0 };
        let mut reader = Reader::new(part);
        while !reader.is_done() {
            let data = self.runs.store().read_log(read.clone()).await?.into_inner().data;
            if data.is_empty() {
                break;
            }
            read.offset += data.len() as u64;
            reader.push(&data);
        }
        let written = job.end.as_ref().map_or(0, |end| length_of(stream, &end.result));
        let lack = match written.saturating_sub(read.offset) {
            _ if reader.is_cut() => "it was cut short".to_owned(),
            missing @ 1.. if !reader.is_done() => {
                format!("its last {missing} bytes have not arrived")
            }
            _ => return Ok((reader.finish(), String::new())),
        };
        let id = job.id;
        Ok((reader.finish(), format!("this is the patch that job {id} stored, and {lack}: {why}")))
    }

    async fn ask_executors(
        &self,
        diff: &Diff<'_>,
        part: PatchPart,
    ) -> Result<PatchExcerpt, String> {
        let Diff { run, task, .. } = *diff;
        let query = DiffQuery {
            id: 0,
            run_id: run.id().to_string(),
            namespace: run.namespace().to_owned(),
            repository: retake_proto::repository(run.plan()),
            base_commit: diff.base_commit.clone(),
            commit: diff.commit.clone(),
            part: Some(part),
        };
        let mut links = self.runs.fleet.links_for(run.namespace(), &run.settings(task.id).runs_on);
        // The one that last worked on it has the least to fetch.
        let last = task.jobs.last().map(|&job| &run[job].executor);
        links.sort_by_key(|link| Some(&link.executor) != last);
        let mut why = "no executor that fits the run is connected to this scheduler".to_owned();
        for link in links.iter().take(TRIES) {
            let answer = timeout(PATIENCE, link.read_diff(query.clone())).await;
            match answer.unwrap_or_else(|_| Err("it is still at work: try again".into())) {
                Ok(excerpt) => return Ok(excerpt),
                Err(error) => why = format!("executor {} gave no patch: {error}", link.executor),
            }
        }
        Err(why)
    }
}

impl Diff<'_> {
    /// Refuses to go on with a change that is no longer the one that the caller began to read.
    fn check_commit(&self, seen: &str) -> Result<(), Status> {
        if seen.is_empty() || seen == self.commit {
            return Ok(());
        }
        Err(Status::failed_precondition("the change has moved on: read it again from its start"))
    }
}
