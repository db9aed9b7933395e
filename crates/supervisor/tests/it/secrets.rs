//! Secrets reach the agent, and nothing that leaves the executor.

use std::fs;

use retake_proto::v1::env_value::Value;
use retake_proto::v1::{EnvValue, FailureKind, Job, LogStream};

use crate::world::*;

fn with_secret(world: &World, name: &str, script: &str) -> Job {
    world.build_with(script, |build| {
        let call = build.call.as_mut().unwrap();
        call.prompt = "Use hunter2-value".into();
        let value = EnvValue { value: Some(Value::Secret(name.into())) };
        call.agent.as_mut().unwrap().env.insert("S".into(), value);
    })
}

fn world_with_secret() -> World {
    let mut world = World::new();
    world.home = world.home.clone().with_secrets(world.file("vault")).unwrap();
    fs::create_dir_all(world.file("vault/team")).unwrap();
    fs::write(world.file("vault/team/api"), "hunter2-value\n").unwrap();
    world.environment(&[("MY_API_KEY", "hunter2-shell".into())]);
    world
}

#[test]
fn secrets_and_keys_are_masked_in_every_log_and_in_the_result() {
    let world = world_with_secret();
    let script = r#"printf %s "$S" >$T/got; echo "$S" >leak; echo "$S $MY_API_KEY"
        printf hunter2-; printf 'value hunt'
        retake report summary "Use $S" >/dev/null; retake report question "$S?" >/dev/null"#;
    let ended = world.run(&with_secret(&world, "api", script));
    assert_eq!(world.read("got"), "hunter2-value");
    let output = ended.output();
    let (printed, warning) = output.split_once("\n[retake] warning: ").unwrap();
    assert_eq!(printed, "*** ***\n*** hunt");
    assert!(warning.starts_with("The builder wrote a secret") && warning.ends_with("leak\n"));
    assert_eq!(ended.log(LogStream::Prompt), "Use ***");
    assert!(ended.log(LogStream::Diff).contains("\n+***\n"));
    let built = ended.built();
    assert_eq!((&*built.summary, &*built.question), ("Use ***", "***?"));
    assert_eq!(world.repo.git(&["log", "-1", "--format=%s", &built.commit]), "Use ***");

    let checked = world.run(&world.check(&built.commit, &["cat leak; false"]));
    assert!(checked.checked().failed.as_ref().unwrap().output.starts_with("***\n"));
}

#[test]
fn a_secret_that_is_not_the_namespaces_fails_for_good_before_the_agent_starts() {
    let world = world_with_secret();
    let run = |namespace: &str, name| {
        world.run(&Job { namespace: namespace.into(), ..with_secret(&world, name, "touch $T/ran") })
    };
    run("other", "api").failed(FailureKind::Permanent, "the secret `api` is missing");
    run("other", "../team/api").failed(FailureKind::Permanent, "cannot name a secret");
    run("other/../team", "api").failed(FailureKind::Permanent, "cannot name a namespace");
    assert!(!world.file("ran").exists());
}
