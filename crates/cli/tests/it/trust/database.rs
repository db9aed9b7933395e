//! The store's way to its database.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use retake_testkit::Postgres;

use super::certificates::Authority;
use super::site::{Node, site};
use crate::harness::{RunExt, own_loopback_address};

/// Restarts the server with TLS under this certificate, or with none, also on `host`.
fn listen(server: &Postgres, host: &str, identity: Option<(String, String)>) {
    let (data, url) = (server.directory().join("data"), server.url("postgres"));
    server.sql(&url, &format!("ALTER SYSTEM SET listen_addresses = '{host}'"));
    server.sql(&url, &format!("ALTER SYSTEM SET ssl = {}", identity.is_some()));
    for (name, content) in
        identity.into_iter().flat_map(|it| [("server.crt", it.0), ("server.key", it.1)])
    {
        fs::write(data.join(name), content).unwrap();
        fs::set_permissions(data.join(name), Permissions::from_mode(0o600)).unwrap();
        chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
    }
    server.restart();
}

#[test]
fn each_sslmode_encrypts_and_verifies_what_it_says() {
    let (sandbox, host) = (site(), own_loopback_address());
    let Some(server) = Postgres::start() else { return };
    if TcpListener::bind((&*host, 5432)).is_err() {
        return retake_testkit::skip("a free port for PostgreSQL");
    }
    let authority = Authority::new(&sandbox, "db ca");
    Authority::new(&sandbox, "other");
    let store = |options: &str| {
        format!("--database-url=postgres://retake@{host}/postgres?sslmode={options}")
    };
    let refuses = |options, why| {
        sandbox.retake(&["serve", "store", &store(options)]).exits(1).complains(&[why]);
    };
    let encrypts = |options| {
        let node = Node::control(&sandbox, "store", &format!("store {}", store(options)));
        node.turns_ready(true);
        let query = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                     WHERE application_name = 'retake-store'";
        server.sql(&server.url("postgres"), query) == "t"
    };

    listen(&server, &host, None);
    refuses("require", "does not support TLS");
    assert!(!encrypts("prefer"));

    listen(&server, &host, Some(authority.issue("another.example")));
    assert!(["prefer", "require", "verify-ca&sslrootcert=db%20ca.crt"].into_iter().all(encrypts));
    refuses("verify-full&sslrootcert=db%20ca.crt", "not valid for name");
    refuses("verify-ca&sslrootcert=other.crt", "UnknownIssuer");
    refuses("require&sslrootcert=other.crt", "UnknownIssuer");
    refuses("verify-ca&sslrootcert=absent.crt", "absent.crt");

    listen(&server, &host, Some(authority.issue(&host)));
    refuses("verify-full&sslrootcert=other.crt", "UnknownIssuer");
    let _node = Node::front(&sandbox, &store("verify-full&sslrootcert=db%20ca.crt"));
    sandbox.agent("builder", "true");
    sandbox.run("{agent: builder, prompt: Work.}").completed();
}

#[test]
fn a_second_store_is_refused_a_sqlite_file_by_any_name_until_the_first_is_gone() {
    let sandbox = site();
    let first = Node::control(&sandbox, "first", "store --database-url=sqlite:runs.db");
    first.turns_ready(true);
    symlink("runs.db", sandbox.path("alias.db")).unwrap();
    let second = sandbox.retake(&["serve", "store", "--database-url=sqlite:alias.db"]);
    second.exits(2).complains(&["another store is using", "PostgreSQL"]);
    drop(first);
    Node::control(&sandbox, "second", "store --database-url=sqlite:alias.db").turns_ready(true);
}
