//! A database that cannot be used, for now or at all.

use retake_proto::v1::store_service_server::StoreService;
use retake_proto::v1::*;
use retake_store::{Database, Error, Location, Store};
use retake_testkit::Postgres;
use tempfile::TempDir;
use tonic::{Code, Request};

use crate::support::*;

suite! {
    a_database_of_a_newer_version_is_refused_and_left_alone,
}

fn refusal(location: impl Into<Location>) -> String {
    Database::open(location).err().unwrap().to_string()
}

fn a_database_of_a_newer_version_is_refused_and_left_alone(place: &Place) {
    place.open().apply(step("run", 1));
    place.run("INSERT INTO __diesel_schema_migrations (version) VALUES ('9999')");
    let Err(Error::Incompatible(message)) = Database::open(place.location()) else { panic!() };
    assert!(message.contains("migration 9999") && message.contains("upgrade Retake"), "{message}");
    assert_eq!(place.count("runs"), 1);
}

#[test]
fn a_file_that_cannot_be_used_is_named_with_the_cause() {
    let directory = TempDir::new().unwrap();
    let message = refusal(directory.path().join("missing/retake.db"));
    assert!(message.contains("missing/retake.db") && message.contains("must exist"), "{message}");

    let (file, text) = (directory.path().join("notes.txt"), "not a database ".repeat(100));
    std::fs::write(&file, &text).unwrap();
    let message = refusal(file.as_path());
    assert!(message.contains("notes.txt is damaged"), "{message}");
    assert_eq!(std::fs::read_to_string(file).unwrap(), text);
}

#[test]
fn databases_in_memory_are_apart() {
    let (mut one, mut other) = (Database::in_memory().unwrap(), Database::in_memory().unwrap());
    one.apply(step("run", 1));
    other.apply(step("run", 1));
    assert_eq!(one.version("run"), 1);
}

#[test]
fn opening_says_why_postgres_cannot_be_used() {
    let Some(server) = Postgres::shared() else { return };
    let open = |url: String| refusal(format!("{url}&password=secret").parse::<Location>().unwrap());
    let message = open(server.url("missing"));
    assert!(message.contains(r#"database "missing" does not exist"#), "{message}");
    assert!(!message.contains("secret"));

    server.sql(&server.url("postgres"), "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0");
    let message = open(server.url("latin"));
    assert!(message.contains("create it with UTF8"), "{message}");
}

#[test]
fn opening_gives_up_on_a_server_that_never_answers() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://me@{}/db?connect_timeout=1", silent.local_addr().unwrap());
    let message = refusal(url.parse::<Location>().unwrap());
    assert!(message.contains("did not answer within 1s"), "{message}");
}

#[tokio::test]
async fn the_store_outlasts_the_death_of_postgres() {
    let Some(server) = Postgres::start() else { return };
    let location: Location = server.create_database().parse().unwrap();
    let store = Store::open(location.clone()).await.unwrap();
    let commit = async |version| {
        let reply = store.commit(Request::new(step("run", version))).await;
        reply.map(|reply| reply.into_inner().outcome())
    };
    assert_eq!(commit(1).await.unwrap(), CommitOutcome::Committed);
    assert!(store.is_healthy().await);

    server.kill();
    let status = commit(2).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
    assert!(status.message().contains(&format!("{location} is unavailable")), "{status}");
    assert!(!store.is_healthy().await);
    let message = Store::open(location).await.err().unwrap().to_string();
    assert!(message.contains("Connection refused"), "{message}");

    // The second time, no call has seen the server go.
    for version in [2, 3] {
        server.restart();
        assert_eq!(commit(version).await.unwrap(), CommitOutcome::Committed);
        for _ in 0..8 {
            assert!(store.is_healthy().await);
        }
    }
}
