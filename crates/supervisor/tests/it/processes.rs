//! An agent's input, output and processes.

use std::fs;

use retake_proto::v1::{FailureKind, Job, LogStream};

use crate::world::*;

fn plain(world: &World, script: &str) -> Job {
    without_repository(world.build(script))
}

#[test]
fn a_large_prompt_arrives_whole_even_if_the_agent_first_prints_a_lot() {
    let world = World::new();
    let prompt = "a line of the prompt: $(é)\n".repeat(120_000);
    let script = "seq 100000; cat >$T/stdin; cp $RETAKE_PROMPT_FILE $T/file";
    let job = world.build_with(script, |it| it.call.as_mut().unwrap().prompt = prompt.clone());
    let ended = world.run(&job);
    ended.built();
    for got in [world.read("stdin"), world.read("file"), ended.log(LogStream::Prompt)] {
        assert!(got == prompt);
    }
}

#[test]
fn an_agent_need_not_read_its_prompt() {
    let world = World::new();
    let job =
        world.build_with("exec <&-", |it| it.call.as_mut().unwrap().prompt = "x".repeat(1 << 20));
    world.run(&job).built();
}

#[test]
fn output_keeps_its_bytes_and_their_order() {
    let world = World::new();
    let ended =
        world.run(&plain(&world, r"printf 'a\303'; printf '\251' >&2; printf '\377\0z'; exit 7"));
    assert_eq!(fs::read(ended.dir.log(LogStream::Output)).unwrap(), b"a\xc3\xa9\xff\0z");
    assert_eq!(ended.result.output_size, 6);
    let failure = ended.failed(FailureKind::Crashed, "code 7");
    assert!(failure.message.ends_with("aé\u{fffd}\u{fffd}z"), "{failure:?}");
}

#[test]
fn a_flood_loses_its_middle_and_keeps_its_end() {
    let world = World::new();
    let ended = world.run(&plain(&world, "echo first; head -c 100000000 /dev/zero; echo last"));
    ended.built();
    let output = ended.output();
    assert!(output.starts_with("first\n") && output.ends_with("last\n"));
    assert!(output.len() < 20 << 20 && output.len() as u64 == ended.result.output_size);
    let mark = output.lines().find_map(|line| line.strip_prefix("[retake] ")).unwrap();
    let left_out: usize = mark.split(' ').next().unwrap().parse().unwrap();
    assert_eq!(left_out + output.matches('\0').count(), 100_000_000);
}

#[test]
fn a_child_that_holds_the_output_is_ended_and_the_success_is_kept() {
    let world = World::new();
    world.run(&plain(&world, "sleep 600 & echo $! >$T/child")).built();
    assert!(!is_running(&world.read("child")));
}

#[test]
fn no_process_outlives_the_job_however_it_hides() {
    let world = World::new();
    let deaf = world.script("deaf", "trap '' TERM; echo $$ >$1.new; mv $1.new $1; exec sleep 600");
    let script = format!(
        "{deaf} $T/one & (setsid env -i PATH=\"$PATH\" {deaf} $T/two >/dev/null 2>&1 &)
         until [ -e $T/one -a -e $T/two ]; do sleep 0.01; done"
    );
    world.run(&plain(&world, &script)).built();
    assert!(!is_running(&world.read("one")) && !is_running(&world.read("two")));
}

#[test]
#[cfg(target_os = "linux")]
fn agents_and_checks_ignore_no_signal_however_retake_was_started() {
    let mut world = World::new();
    let ignore = "trap '' HUP INT QUIT PIPE TERM TSTP TTIN TTOU USR1 USR2 ALRM XFSZ";
    let deaf = world.script("deaf", &format!("{ignore}; exec '{}' \"$@\"", binary().display()));
    world.program = world.home.pin_program(deaf.as_ref()).unwrap();
    let script = "sed -n 's/^SigIgn://p' /proc/self/status >$T/$RETAKE_PHASE";
    world.run(&plain(&world, script)).built();
    world.run(&world.check(&world.base, &[script]));
    for phase in ["build", "check"] {
        let ignored = u64::from_str_radix(world.read(phase).trim(), 16).unwrap();
        // The C library keeps some of the signals above 31 for itself.
        assert_eq!(ignored & 0x7fff_ffff, 0, "{phase} ignores the signals {ignored:#b}");
    }
}

#[test]
fn only_the_agent_that_stays_silent_is_stopped() {
    let (silent, talking) = (World::new(), World::new());
    let talk = "for i in $(seq 40); do echo .; sleep 0.1; done";
    let talker = talking.start(&Job { idle_timeout: seconds(3.0), ..plain(&talking, talk) });
    let ended = silent.run(&Job { idle_timeout: seconds(0.2), ..plain(&silent, "sleep 600") });
    ended.failed(FailureKind::TimedOut, "idle_timeout");
    talker.end().built();
}

#[test]
fn an_agent_that_exits_0_when_its_time_is_up_has_still_timed_out() {
    let world = World::new();
    let script = "trap 'exit 0' TERM; while :; do echo .; sleep 0.05; done";
    let ended = world.run(&Job { timeout: seconds(0.5), ..plain(&world, script) });
    ended.failed(FailureKind::TimedOut, "`timeout`");
}

#[test]
fn a_missing_program_fails_for_good_and_is_named() {
    let world = World::new();
    world.run(&plain(&world, "./no-such-script")).failed(FailureKind::Permanent, "no-such-script");
}

#[test]
fn a_git_step_that_hangs_times_out() {
    let world = World::new();
    world.script("bin/git", "sleep 600");
    let path = format!("{}:{}", world.file("bin").display(), std::env::var("PATH").unwrap());
    world.environment(&[("PATH", path.into())]);
    let ended = world.run(&Job { setup_timeout: seconds(0.3), ..world.build("true") });
    ended.failed(FailureKind::TimedOut, "setup_timeout");
}

#[test]
fn an_agent_gets_the_documented_variables_and_none_of_retakes_own() {
    use std::os::unix::ffi::OsStringExt;
    let world = World::new();
    let hidden = ["RETAKE_TOKEN", "RETAKE_DATABASE_URL", "GIT_DIR", "CLAUDECODE"];
    let mut variables = hidden.map(|name| (name, "inherited".into())).to_vec();
    variables.push(("ODD", std::ffi::OsString::from_vec(b"a=\xff\nb".to_vec())));
    world.environment(&variables);
    let script = "env; printf %s \"$ODD\" >$T/odd; touch $RETAKE_CACHE_DIR/kept";
    let ended = world.run(&world.evaluate(script));
    let output = ended.output();
    let (base, dir) = (&world.base, ended.dir.path().join("agent").display().to_string());
    let expected = format!(
        "RUN={RUN} JOB=1 TASK=api ATTEMPT=1 PHASE=evaluate EVALUATOR=tests BASE={base} TASK_DIR={dir}"
    );
    for variable in expected.split(' ') {
        assert!(output.contains(&format!("RETAKE_{variable}")), "{variable} in {output}");
    }
    assert!(!output.contains("inherited") && !output.contains("SECRETS"), "{output}");
    assert_eq!(fs::read(world.file("odd")).unwrap(), b"a=\xff\nb");
    assert!(world.home.path().join("cache/team/kept").exists());
}
