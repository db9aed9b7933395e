//! `retake report`.

use std::process::Command;

use retake_proto::v1::job::Work;
use retake_proto::v1::*;

use crate::world::*;

/// Defines `refused WORDS ARGS…`, which ends the script unless the report is refused with those words.
const REFUSED: &str = r#"set -e
refused() { words=$1; shift; code=0; retake report "$@" 2>$T/said || code=$?; cat $T/said
            test $code = 2; grep -qF -- "$words" $T/said; }"#;

#[test]
fn a_verdict_carries_its_findings_and_a_refused_one_can_be_corrected() {
    let world = World::new();
    let ended = world.run(&world.evaluate(&format!(
        "{REFUSED}
         refused 'needs at least one finding' verdict reject
         refused 'blank' verdict reject --finding ' '
         refused 'no finding 1' verdict approve --uphold 1
         refused 'maybe' verdict maybe
         refused 'only a builder' summary Done
         retake report verdict reject --finding '[critical] src/a.rs:7: it leaks' \
             --finding '--force is ignored' --reason '-1 from me'"
    )));
    let verdict = ended.verdict();
    assert_eq!((verdict.decision(), verdict.reason.as_str()), (Decision::Reject, "-1 from me"));
    let findings: Vec<_> =
        verdict.findings.iter().map(|it| (it.severity(), &*it.file, it.line, &*it.text)).collect();
    let (first, second) = ((Severity::Critical, "src/a.rs", 7, "it leaks"), "--force is ignored");
    assert_eq!(findings, [first, (Severity::Major, "", 0, second)]);
}

#[test]
fn an_arbiter_rules_on_the_findings_that_there_are() {
    let world = World::new();
    let script = format!(
        "{REFUSED}
         refused 'no finding 3' verdict reject --uphold 3
         refused 'without a reason' verdict approve --dismiss 1
         refused 'needs at least one finding' verdict reject --dismiss 1:no
         retake report verdict reject --finding 'of my own'
         retake report verdict reject --uphold 2 --dismiss '1:taste: not a fault'"
    );
    let job = world.job(Work::Arbitrate(ReviewJob { finding_count: 2, ..world.review(&script) }));
    let verdict = world.run(&job).verdict().clone();
    let rulings: Vec<_> =
        verdict.rulings.iter().map(|it| (it.finding, it.upheld, &*it.reason)).collect();
    assert_eq!(rulings, [(2, true, ""), (1, false, "taste: not a fault")]);
    assert!(verdict.findings.is_empty());
}

#[test]
fn a_builder_gives_a_summary_and_a_question_which_excludes_subtasks() {
    let world = World::new();
    let ended = world.run(&world.build(&format!(
        r#"{REFUSED}
         touch work
         refused 'only an evaluator' verdict approve
         refused 'blank' question ''
         refused 'cut it to' summary "$(seq 10000)"
         retake report summary "$(printf -- '- Add caf\351')"
         retake report question '--json or --yaml?'
         echo '[{{key: a, prompt: b}}]' | refused 'not both' subtasks -"#
    )));
    let built = ended.built();
    assert_eq!((&*built.summary, &*built.question), ("- Add caf\u{fffd}", "--json or --yaml?"));
    assert_eq!(world.repo.git(&["log", "-1", "--format=%s", &built.commit]), built.summary);
    assert!(built.subtasks.is_empty());
}

#[test]
fn subtasks_are_validated_when_they_are_reported() {
    let world = World::new();
    let ended = world.run(&world.build(&format!(
        "{REFUSED}
         refused 'could not read' subtasks missing.yaml
         echo '[{{key: taken, prompt: x}}]' | refused 'earlier subtask' subtasks -
         echo '[{{key: a, prompt: x, needs: [ghost]}}]' | refused ghost subtasks -
         echo '[{{key: a, prompt: x, review: none}}]' | refused review subtasks -
         echo '[{{key: a, prompt: x}}, {{key: b, prompt: z, needs: [a]}}]' >$T/list
         retake report subtasks $T/list"
    )));
    let subtasks = &ended.built().subtasks;
    assert_eq!((subtasks.len(), &*subtasks[1].key, &*subtasks[1].needs[0]), (2, "b", "a"));
}

#[test]
fn usage_adds_up_also_when_reported_at_once() {
    let world = World::new();
    let ended = world.run(&world.build(&format!(
        "{REFUSED}
         refused 'amount of dollars' usage --usd -1
         refused 'required' usage
         for i in $(seq 10); do retake report usage --usd 0.1 --output-tokens 3 & done; wait
         exit 9"
    )));
    ended.failed(FailureKind::Crashed, "code 9");
    assert_eq!(ended.cost(), Some(1.0));
    assert_eq!(
        ended.result.usage.unwrap().tokens,
        Some(Tokens { output: 30, ..Tokens::default() })
    );
}

#[test]
fn a_report_outside_a_job_says_so() {
    let said =
        Command::new(binary()).args(["report", "summary", "x"]).env_clear().output().unwrap();
    assert_eq!(said.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&said.stderr).contains("RETAKE_TASK_DIR"));
}
