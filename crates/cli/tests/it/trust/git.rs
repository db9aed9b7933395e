//! Git credentials from a namespace's secrets, against a repository that asks for a password.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};

use retake_testkit::Repo;

use super::site::{Node, act_as, site};
use crate::harness::RunExt;

/// `bot:p@ss-word-123`.
const AUTHORIZATION: &str = "Basic Ym90OnBAc3Mtd29yZC0xMjM=";

/// Serves the repositories under `root` by `git http-backend`, and gives the host and port.
fn serve(root: &Path) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, root) = (listener.local_addr().unwrap(), root.to_owned());
    std::thread::spawn(move || listener.incoming().for_each(|it| answer(&it.unwrap(), &root)));
    address.to_string()
}

fn answer(mut stream: &TcpStream, root: &Path) {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = vec![0; header("Content-Length: ").parse().unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    if header("Authorization: ") != AUTHORIZATION {
        let refusal = b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=\"git\"\r\n\r\n";
        return stream.write_all(refusal).unwrap();
    }
    let request: Vec<_> = head[0].split([' ', '?']).collect();
    let mut backend = Command::new("git");
    Repo::isolate(&mut backend).arg("http-backend").env("GIT_PROJECT_ROOT", root).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "bot"),
        ("REQUEST_METHOD", request[0]),
        ("PATH_INFO", request[1]),
        ("QUERY_STRING", request[2]),
        ("CONTENT_TYPE", header("Content-Type: ")),
        ("HTTP_CONTENT_ENCODING", header("Content-Encoding: ")),
        ("GIT_PROTOCOL", header("Git-Protocol: ")),
    ]);
    let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    backend.stdin.take().unwrap().write_all(&body).unwrap();
    let reply = backend.wait_with_output().unwrap().stdout;
    stream.write_all(&[b"HTTP/1.0 200 OK\r\n", &*reply].concat()).unwrap();
}

#[test]
fn a_namespaces_git_credentials_fetch_and_push_for_it_alone_and_are_masked() {
    let sandbox = site();
    let (repo, host) = (sandbox.repo(), serve(sandbox.root()));
    let credentials = format!("http://bot:p%40ss-word-123@{host}\n");
    sandbox.write("vault/search/git-credentials", &credentials);
    let _node = Node::front(&sandbox, "--secrets-dir=vault");
    sandbox.agent("builder", &format!("echo url=http://{host} | git credential fill; touch made"));
    let plan = format!("{{repo: 'http://{host}/repo', agent: builder, prompt: Work., retries: 0}}");

    let run = sandbox.run(&plan).completed();
    assert_eq!(repo.files(&run.branch), ["README.md", "made"]);
    sandbox.retake(&["logs", "--raw", &run.id]).ok().says(&["password=***\n"]);
    assert_eq!(sandbox.read("vault/search/git-credentials"), credentials);

    act_as(&sandbox, "bob");
    sandbox.run(&plan).failed();
    assert_eq!(sandbox.starts().len(), 1);
}
