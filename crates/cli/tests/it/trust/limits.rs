//! A client that asks too much is refused, and the others are served.

use std::io::Read;
use std::net::TcpStream;

use retake_proto::v1::submit_run_request::Source;
use retake_proto::v1::{ListRunsRequest, SubmitRunRequest, WatchRunRequest};
use retake_rpc::RunClient;
use tonic::Code;

use super::site::{Node, site};
use crate::harness::{PATIENCE, block_on, eventually};

fn list(client: &RunClient) -> Code {
    let listed = block_on(client.clone().list_runs(ListRunsRequest::default()));
    listed.map_or_else(|status| status.code(), |_| Code::Ok)
}

#[test]
fn a_token_has_only_so_many_streams_and_connections() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler --max-calls=4");
    sandbox.agent("builder", "true");
    let run_id = sandbox.submit("{agent: builder, prompt: Work.}");
    let (greedy, other) = (node.channel("vera").runs(), node.channel("bob").runs());
    let request = WatchRunRequest { run_id, ..Default::default() };
    let watch = |_| block_on(greedy.clone().watch_run(request.clone()));
    let (open, refused): (Vec<_>, Vec<_>) = (0..50).map(watch).partition(Result::is_ok);
    assert_eq!(open.len(), 4);
    assert!(refused.into_iter().all(|it| it.unwrap_err().code() == Code::ResourceExhausted));
    assert_eq!(list(&other), Code::Ok);
    drop(open);
    eventually("its calls are free again", || list(&greedy) == Code::Ok);

    let more: Vec<_> = (0..4).map(|_| node.channel("vera").runs()).collect();
    let codes: Vec<_> = more.iter().map(list).collect();
    assert_eq!(codes, [Code::Ok, Code::Ok, Code::Ok, Code::ResourceExhausted]);
    assert_eq!(list(&other), Code::Ok);
}

#[test]
fn an_oversized_message_is_refused_and_its_connection_goes_on() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler");
    let mut client = node.channel("ada").runs();
    let source = Some(Source::PlanText("#".repeat(34 << 20)));
    let refused = block_on(client.submit_run(SubmitRunRequest { source, ..Default::default() }));
    assert_eq!(refused.unwrap_err().code(), Code::OutOfRange);
    assert_eq!(list(&client), Code::Ok);
}

#[test]
fn idle_connections_displace_each_other_and_no_one_with_a_token() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler");
    sandbox.agent("builder", "true");
    let run_id = sandbox.submit("{agent: builder, prompt: Work.}");
    let request = WatchRunRequest { run_id: run_id.clone(), ..Default::default() };
    let mut watch = block_on(node.channel("vera").runs().watch_run(request)).unwrap().into_inner();

    let address = node.address().to_string().replace("http://", "");
    let mut idle: Vec<_> = (0..520).map(|_| TcpStream::connect(&address).unwrap()).collect();
    idle[0].set_read_timeout(Some(PATIENCE)).unwrap();
    idle[0].read_to_end(&mut Vec::new()).unwrap();

    sandbox.retake(&["cancel", &run_id]).ok();
    while block_on(watch.message()).unwrap().is_some() {}
}
