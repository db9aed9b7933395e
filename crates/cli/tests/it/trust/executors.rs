//! An executor's token speaks only for its own executors and jobs.

use futures::{StreamExt, stream};
use retake_proto::v1::work_request::Message as Sent;
use retake_proto::v1::work_response::Message as Received;
use retake_proto::v1::*;
use retake_rpc::Channel;
use tonic::Code;

use super::site::{Node, site};
use crate::harness::{RunExt, block_on};

/// Registers under `id`, and sends `result` both as evidence and on the stream.
async fn report(channel: &Channel, id: &str, result: JobResult) {
    let executor = Some(Executor { id: id.into(), slots: 1, ..Executor::default() });
    let registered =
        channel.recovery().register(RegisterRequest { executor, restarted: true }).await;
    let connection = registered.unwrap().into_inner().connection;
    assert_eq!(connection, 1, "it took over {id}");

    let evidence =
        vec![Evidence { job: Some(result.key()), alive: false, result: Some(result.clone()) }];
    let request = ReconcileRequest { executor_id: id.into(), connection, evidence };
    channel.recovery().reconcile(request).await.unwrap();

    let hello = Hello { executor_id: id.into(), connection, ..Hello::default() };
    let sent =
        [Sent::Hello(hello), Sent::Result(result)].map(|it| WorkRequest { message: Some(it) });
    let work = channel.work().work(stream::iter(sent).chain(stream::pending())).await;
    let mut received = work.unwrap().into_inner();
    while !matches!(
        received.message().await.unwrap().unwrap().message,
        Some(Received::Acknowledged(_))
    ) {}
}

#[test]
fn another_token_can_neither_take_an_executors_place_nor_speak_for_its_job() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let _executor = node.executor("search-pool", "");
    sandbox.agent("builder", "hold build; echo genuine");
    let id = sandbox.submit("{agent: builder, prompt: Work.}");
    sandbox.gate("build").reached(1);
    let version = sandbox.status(&id).version;
    let fleet: ListExecutorsResponse = sandbox.retake(&["executors", "--json"]).ok().json();
    let executor = &fleet.executors[0];
    assert_eq!(executor.namespaces, ["search"]);

    // Even a token that has the namespace.
    let (other, job) = (node.channel("pool"), Some(JobKey::new(&id, 1)));
    let outcome = Some(job_result::Outcome::Built(Built::default()));
    let forged = JobResult { run_id: id.clone(), job_id: 1, outcome, ..JobResult::default() };
    for claimed in [&executor.id, executor.id.strip_prefix("search-pool/").unwrap()] {
        block_on(report(&other, claimed, forged.clone()));
    }
    let output =
        AppendOutputRequest { job: job.clone(), data: b"forged".into(), ..Default::default() };
    assert_eq!(block_on(other.work().append_output(output)).unwrap_err().code(), Code::NotFound);
    let frames = RecordSubagentFramesRequest { job, ..Default::default() };
    let refused = block_on(other.work().record_subagent_frames(frames.clone()));
    assert_eq!(refused.unwrap_err().code(), Code::NotFound);
    block_on(node.channel("search-pool").work().record_subagent_frames(frames)).unwrap();
    let pending =
        block_on(node.channel("control").store().query_results(QueryResultsRequest::default()));
    assert_eq!(pending.unwrap().into_inner().results, []);
    assert_eq!(sandbox.status(&id).version, version);

    sandbox.gate("build").open();
    sandbox.wait(&id).completed();
    assert_eq!(sandbox.retake(&["logs", "--raw", &id]).ok().stdout, "genuine\n");
    assert_eq!(sandbox.starts().len(), 1);
}

#[test]
fn a_named_executor_hands_in_the_result_that_was_written_while_it_was_down() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let executor = node.executor("search-pool", "");
    sandbox.agent("builder", "hold build");
    let id = sandbox.submit("{agent: builder, prompt: Work.}");
    sandbox.gate("build").reached(1);
    drop(executor);
    sandbox.gate("build").open();
    sandbox.executor_dir("data-search-pool").await_end(&id, 1);

    let _executor = node.executor("search-pool", "");
    sandbox.wait(&id).completed();
    assert_eq!(sandbox.starts().len(), 1);
    node.reports(r#"recovery_jobs_total{outcome="result"}"#, Some(1));
    node.reports(r#"recovery_deliveries_total{outcome="delivered"}"#, Some(1));
}
