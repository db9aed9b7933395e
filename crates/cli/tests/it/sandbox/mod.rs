//! The setting `sandbox`. A test's own [`Sandbox`] stands for the user's machine: all that a job tries
//! to reach is a file, a process or a listener that the test has made.

/// Makes a test for each means, and each runs as a user who is not root.
macro_rules! by_each_means {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::harness::Means;
            use crate::sandbox::on_a_machine;

            #[test]
            fn by_bubblewrap() {
                on_a_machine(Means::Bubblewrap, super::$test);
            }

            #[test]
            fn by_landlock() {
                on_a_machine(Means::Landlock, super::$test);
            }
        }
    )*};
}

mod leftovers;
mod network;
mod reach;
mod real_agents;
mod settings;

use std::collections::BTreeSet;

use retake_proto::v1::{Run, WarningKind};
use retake_testkit::as_ordinary_user;

use crate::harness::{Means, RunExt, Sandbox};

fn on_a_machine(means: Means, test: impl FnOnce(&Sandbox)) {
    as_ordinary_user(env!("CARGO_BIN_EXE_retake").as_ref(), |binary| {
        let machine = Sandbox::new().with_binary(binary);
        if machine.enforce_by(means) {
            test(&machine);
        }
    });
}

/// Installs the program `probe`, which runs each command and prints whether it could.
fn install_probe(machine: &Sandbox, tries: &[(&str, &str)]) {
    let attempt = |(name, command): &(&str, &str)| {
        format!("if ({command}) >/dev/null 2>&1; then echo \"${{1:-agent}} can {name}\"; fi\n")
    };
    machine.program("probe", &tries.iter().map(attempt).collect::<String>());
}

/// What `probe WHO` could do in a run.
fn could(machine: &Sandbox, run: &Run, who: &str) -> BTreeSet<String> {
    let logs = machine.retake(&["logs", &run.id]).ok().stdout;
    let start = format!("{who} can ");
    logs.lines().filter_map(|line| Some(line.split_once(&start)?.1.to_owned())).collect()
}

fn names(tries: &[(&str, &str)]) -> BTreeSet<String> {
    tries.iter().map(|(name, _)| name.to_string()).collect()
}

/// What the root's warnings say of the sandbox.
fn refusals(run: &Run) -> String {
    let warnings = run.task(".").warnings.iter().filter(|it| it.kind() == WarningKind::Sandbox);
    warnings.map(|it| it.text.as_str()).collect::<Vec<_>>().join("\n")
}
