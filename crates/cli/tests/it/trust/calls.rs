//! Every call in the descriptors, made by everyone. A new call is tried here without being named.

use prost::Message;
use prost::bytes::{Buf, BufMut};
use prost::encoding::string;
use prost_types::{DescriptorProto, FileDescriptorSet};
use retake_rpc::{Channel, Credentials};
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::{Code, Request, Status};

use super::site::{Node, act_as, site, token};
use crate::harness::{RunExt, Sandbox, block_on};

/// How the calls that change nothing are named.
const READS: [&str; 6] = ["Get", "List", "Watch", "Wait", "Stream", "Verify"];

struct Call {
    service: String,
    method: String,
    request: DescriptorProto,
}

fn calls() -> Vec<Call> {
    let files = FileDescriptorSet::decode(retake_proto::DESCRIPTORS).unwrap().file;
    let message = |name: &str| {
        let mut all = files.iter().flat_map(|file| &file.message_type);
        all.find(|it| name == format!(".retake.v1.{}", it.name())).unwrap().clone()
    };
    let services = files.iter().flat_map(|file| &file.service);
    let calls: Vec<_> = (services
        .flat_map(|service| service.method.iter().map(move |it| (service, it))))
    .map(|(service, method)| Call {
        service: service.name().into(),
        method: method.name().into(),
        request: message(method.input_type()),
    })
    .collect();
    assert!(calls.len() > 40);
    calls
}

impl Call {
    /// The rule as the manual gives it, stated apart from the server's table.
    fn is_for(&self, role: &str) -> bool {
        let reads = READS.iter().any(|verb| self.method.starts_with(verb));
        match self.service.as_str() {
            "RunService" => role == "operator" || (role == "viewer" && reads),
            "WorkService" | "RecoveryService" => role == "executor",
            "StoreService" | "DeliveryService" => role == "service",
            other => panic!("say who may call {other}"),
        }
    }

    /// A request with only this field set, if it has one.
    fn with(&self, field: &str, value: &str) -> Option<Vec<u8>> {
        let field = self.request.field.iter().find(|it| it.name() == field)?;
        let mut bytes = Vec::new();
        string::encode(field.number() as u32, &value.to_owned(), &mut bytes);
        Some(bytes)
    }

    /// Its first reply.
    fn make(&self, channel: &Channel, request: Vec<u8>) -> Result<Vec<u8>, Status> {
        let path = format!("/retake.v1.{}/{}", self.service, self.method).parse().unwrap();
        block_on(async {
            let mut client = Grpc::new(channel.clone());
            let replies = client.server_streaming(Request::new(request), path, Raw).await?;
            Ok(replies.into_inner().message().await?.unwrap_or_default())
        })
    }

    fn code(&self, channel: &Channel, request: Vec<u8>) -> Code {
        self.make(channel, request).map_or_else(|status| status.code(), |_| Code::Ok)
    }
}

/// Messages as bytes.
struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, item: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&item);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Vec<u8>>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining()).into()))
    }
}

fn connect(node: &Node<'_>, token: Option<&str>, namespace: Option<&str>) -> Channel {
    let credentials = Credentials {
        token: token.map(|token| token.parse().unwrap()),
        namespace: namespace.map(|namespace| namespace.parse().unwrap()),
        ..Credentials::default()
    };
    let address = node.address();
    block_on(async { Channel::connect_with(&address, credentials) })
}

#[test]
fn every_call_needs_a_token_with_its_role() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let almost = format!("{}0", token("root"));
    let strangers = [None, Some("wrong"), Some(&*almost)].map(|it| connect(&node, it, None));
    let holders =
        [("viewer", "vera"), ("operator", "ada"), ("executor", "pool"), ("service", "control")];
    let holders = holders.map(|(role, name)| (role, node.channel(name)));
    let probes = node.said("health checks are at ").parse().unwrap();
    let probes = block_on(async { Channel::connect(&probes, token("control").parse().ok()) });

    for call in calls() {
        let name = &call.method;
        for stranger in &strangers {
            assert_eq!(call.code(stranger, Vec::new()), Code::Unauthenticated, "{name}");
        }
        for (role, channel) in &holders {
            let code = call.code(channel, Vec::new());
            assert_eq!(
                code != Code::PermissionDenied,
                call.is_for(role),
                "{name} as {role}: {code:?}"
            );
            assert!(
                !matches!(code, Code::Unauthenticated | Code::Unimplemented),
                "{name}: {code:?}"
            );
        }
        assert_eq!(call.code(&probes, Vec::new()), Code::Unimplemented, "{name}");
    }
}

#[test]
fn no_call_can_be_narrowed_to_a_foreign_namespace() {
    let sandbox = site();
    let node = Node::front(&sandbox, "store scheduler recovery");
    let intruders = ["bob", "ads-pool"].map(|it| connect(&node, Some(&token(it)), Some("search")));
    for call in calls() {
        for intruder in &intruders {
            assert_eq!(call.code(intruder, Vec::new()), Code::PermissionDenied, "{}", call.method);
        }
        if let Some(request) = call.with("namespace", "search") {
            let code = call.code(&node.channel("bob"), request);
            assert_eq!(code, Code::PermissionDenied, "{}", call.method);
        }
    }
}

/// What `bob` is told by every public call that can name `id`, and by those that name nothing.
fn answers(node: &Node<'_>, id: &str) -> Vec<String> {
    let session = format!("{id}.1");
    let namings = [
        ("run_id", id),
        ("run_id", &id[..4]),
        ("run_id", "last"),
        ("task_session_id", &session),
        ("turn_id", &session),
    ];
    let (bob, mut answers) = (node.channel("bob"), Vec::new());
    for call in calls().iter().filter(|call| call.service == "RunService") {
        let requests = namings.iter().filter_map(|(field, value)| call.with(field, value));
        for request in requests.chain([Vec::new()]) {
            let answer = call.make(&bob, request);
            let answer =
                answer.map_err(|it| (it.code(), it.message().to_owned(), it.details().to_vec()));
            answers.push(format!("{}: {answer:?}", call.method));
        }
    }
    answers
}

fn run_of_ada(sandbox: &Sandbox) -> String {
    act_as(sandbox, "ada");
    sandbox.agent("builder", "echo private");
    sandbox.run("{agent: builder, prompt: Work.}").completed().id
}

#[test]
fn every_call_answers_about_a_foreign_run_exactly_as_a_server_that_never_had_it() {
    let (sandbox, elsewhere) = (site(), site());
    let node = Node::front(&sandbox, "store scheduler recovery");
    let empty = Node::front(&elsewhere, "store scheduler recovery");
    let _executor = node.executor("search-pool", "");
    let id = run_of_ada(&sandbox);
    let version = sandbox.status(&id).version;

    let told = answers(&node, &id);
    assert_eq!(told, answers(&empty, &id));
    assert!(
        told.iter().filter(|answer| answer.contains("Err((NotFound")).count() > 40,
        "{told:#?}"
    );
    assert_eq!(sandbox.status(&id).version, version);
}
