//! Which crate may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

const SERVICES: [&str; 5] =
    ["retake-executor", "retake-forge", "retake-recovery", "retake-scheduler", "retake-store"];

/// What each crate of the product depends on, outside its tests. Tools for testing are unpublished.
static CRATES: LazyLock<BTreeMap<String, BTreeSet<String>>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    let entry = |package: &Value| {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        (name(package), dependencies.filter(|it| it["kind"] != "dev").map(name).collect())
    };
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages.filter(|package| package["publish"].is_null()).map(entry).collect()
});

/// Whether it depends on such a crate, itself or through the workspace's others.
fn reaches(name: &str, wanted: &impl Fn(&str) -> bool) -> bool {
    CRATES.get(name).into_iter().flatten().any(|next| wanted(next) || reaches(next, wanted))
}

fn users_of(wanted: impl Fn(&str) -> bool) -> Vec<&'static str> {
    CRATES.keys().map(String::as_str).filter(|name| reaches(name, &wanted)).collect()
}

#[test]
fn only_the_program_depends_on_a_service() {
    for service in SERVICES {
        assert_eq!(users_of(|name| name == service), ["retake-cli"], "{service}");
    }
}

#[test]
fn core_depends_only_on_crates_that_do_no_input_or_output() {
    let pure = ["humantime", "imbl", "serde", "serde-saphyr", "strsim", "thiserror"];
    for dependency in &CRATES["retake-core"] {
        assert!(pure.contains(&dependency.as_str()), "core depends on {dependency}");
    }
}

#[test]
fn the_adapters_use_none_of_retakes_crates_but_core() {
    let ours = CRATES["retake-agents"].iter().filter(|name| CRATES.contains_key(*name));
    assert_eq!(ours.collect::<Vec<_>>(), ["retake-core"]);
}

#[test]
fn only_the_store_talks_to_a_database() {
    let is_driver =
        |name: &String| ["diesel", "postgres", "sql"].iter().any(|it| name.contains(it));
    let users = CRATES.iter().filter(|(_, dependencies)| dependencies.iter().any(is_driver));
    assert_eq!(users.map(|(name, _)| name).collect::<Vec<_>>(), ["retake-store"]);
}

#[test]
fn the_store_names_none_of_cores_rules() {
    assert!(!CRATES["retake-store"].contains("retake-core"));
}

#[test]
fn only_tests_use_the_testkit() {
    assert_eq!(users_of(|name| name == "retake-testkit"), [""; 0]);
}
