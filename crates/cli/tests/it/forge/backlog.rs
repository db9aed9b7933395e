//! `per_task`.

use retake_proto::v1::Run;
use retake_testkit::forge::{Flavour, Forge, Pull, WRITER};

use super::{Site, stand_in};
use crate::harness::{RunExt, Sandbox, assert_holds, eventually};

fn pull_of(site: &Site, run: &Run, path: &str) -> Pull {
    let mut listed = run.forge.iter().flat_map(|state| &state.pull_requests);
    let number = listed.find(|pull| pull.task_path == path).unwrap().number;
    site.forge.pulls().into_iter().find(|pull| pull.number == number).unwrap()
}

#[test]
fn eight_tasks_of_which_one_fails_give_seven_pull_requests_each_with_its_own_change() {
    let sandbox = Sandbox::new();
    let github = stand_in(&sandbox, Flavour::Github);
    let site = Site::new(&sandbox, &github);
    let run = sandbox.run(
        r#"
        repo: repo
        pull_request: {per_task: true}
        max_attempts: 1
        budget: {usd: 10}
        setup: touch used
        checks: ['test ! -e broken', 'echo $RETAKE_RUN $(ls) >>$SANDBOX/checked']
        tasks:
          - {key: a, prompt: DO a one}
          - {key: b, prompt: DO b one}
          - {key: c, prompt: DO c one, needs: a}
          - {key: d, prompt: DO d one, needs: [b, c]}
          - {key: e, prompt: DO e one}
          - {key: bad, prompt: DO broken one}
          - {key: f, prompt: DO f one}
          - {key: g, prompt: DO g one}
        "#,
    );
    let run = run.failed();
    assert_eq!((github.pulls().len(), sandbox.starts().len()), (7, 8));
    let pull = |path| pull_of(&site, &run, path);
    for path in ["a", "b", "c", "d", "e", "f", "g"] {
        assert_eq!(site.files_of(&pull(path)), path);
        assert_holds(&pull(path).body, &[&format!("> Wrote one in {path}."), "$0.25"]);
    }
    assert_eq!(
        [pull("a").base, pull("g").base, pull("c").base],
        ["main", "main", &pull("a").branch]
    );
    // Each was checked with only what it builds on.
    let part = |path| pull(path).branch.replace("retake/", "").replace("-pr", "");
    let checked = [("c", "a c"), ("d", "a b c d"), ("g", "g")];
    let checked = checked.map(|(path, files)| format!("{} README.md {files} used\n", part(path)));
    assert_holds(&sandbox.read("checked"), &checked.each_ref().map(String::as_str));
    let budget = sandbox.status(&part("g")).task(".").budget.unwrap();
    assert_eq!(budget.usd, Some(1.0), "an eighth of what is left");

    github.comment(WRITER, pull("e").number, "@retake DO e two");
    site.hears(pull("e").number, "> Wrote two");
    assert_eq!([site.files_of(&pull("e")), site.show(&pull("e").branch, "e")], ["e", "two"]);

    // Once what it needs has been squashed into main, a stacked one moves there with only its own change.
    for (merged, next) in [(&["a"][..], "c"), (&["b", "c"], "d")] {
        merged.iter().for_each(|path| github.merge(pull(path).number));
        eventually("it moves down", || {
            pull(next).base == "main" && site.files_of(&pull(next)) == next
        });
    }
    assert_eq!(sandbox.starts().len(), 9);
    sandbox.retake(&["verify"]).ok();
}

#[test]
fn a_task_that_builds_on_another_without_saying_so_is_stacked_on_it() {
    let sandbox = Sandbox::new();
    let gitlab = stand_in(&sandbox, Flavour::Gitlab);
    let site = Site::new(&sandbox, &gitlab);
    let run = sandbox.run("{repo: repo, tasks: [{key: first, prompt: DO file one}]}").completed();
    sandbox.retake(&["add", &run.id, "--key", "second", "-p", "DO file two"]).ok();
    sandbox.wait(&run.id).completed();
    let run: Run = sandbox.retake(&["pr", "open", &run.id, "--per-task", "--json"]).ok().json();
    let [first, second] = ["first", "second"].map(|path| pull_of(&site, &run, path));
    assert_eq!((&*first.base, &second.base), ("main", &first.branch));
    assert_eq!([&first, &second].map(|pull| site.show(&pull.branch, "file")), ["one", "two"]);
}
