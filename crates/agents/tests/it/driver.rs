//! The least that can run an agent: a process, its pipes and a deadline.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use retake_agents::{Action, Conclusion, Ending, Invocation, Kind, Start, start};
use rustix::process::{Pid, Signal, kill_process_group};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Run {
    pub conclusion: Conclusion,
    pub actions: Vec<Action>,
    pub log: Vec<String>,
}

/// Runs the agent with no variables but `env` and the adapter's own.
pub fn run(invocation: &Invocation, env: &[(String, OsString)]) -> Run {
    let Start { launch, mut actions, mut conversation } = start(invocation).unwrap();
    let mut stderr = tempfile::tempfile().unwrap();
    let mut child = Command::new(&launch.program)
        .args(&launch.args)
        .current_dir(&invocation.working_dir)
        .env_clear()
        .envs(launch.env)
        .envs(env.iter().cloned())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(stderr.try_clone().unwrap())
        .process_group(0)
        .spawn()
        .unwrap();
    let group = Pid::from_child(&child);
    let end = || _ = kill_process_group(group, Signal::KILL);

    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (to_stdin, queued) = mpsc::channel::<Vec<u8>>();
    let (from_stdout, lines) = mpsc::channel();
    thread::spawn(move || queued.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
    thread::spawn(move || {
        BufReader::new(stdout).split(b'\n').try_for_each(|l| from_stdout.send(l))
    });

    let (mut to_stdin, mut done, mut log) = (Some(to_stdin), 0, Vec::new());
    let mut after_grace = false;
    loop {
        for action in &actions[done..] {
            match action {
                Action::Write(bytes) => drop(to_stdin.as_ref().unwrap().send(bytes.clone())),
                Action::CloseStdin => to_stdin = None,
                Action::GiveUp => end(),
                // Gemini CLI stays for as long as its MCP server does, so its grace would run out.
                Action::Finished if invocation.kind == Kind::Acp => {
                    after_grace = true;
                    end();
                }
                _ => {}
            }
        }
        done = actions.len();
        let line = match lines.recv_timeout(PATIENCE) {
            Ok(line) => line.unwrap(),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                end();
                panic!("the agent fell silent after:\n{}", log.join("\n"));
            }
        };
        actions.extend(conversation.read_line(&line));
        log.push(String::from_utf8_lossy(&line).into_owned());
    }

    let status = child.wait().unwrap();
    let mut stderr_tail = String::new();
    stderr.rewind().unwrap();
    stderr.read_to_string(&mut stderr_tail).unwrap();
    // Seen only if the test fails.
    println!("{}\n{stderr_tail}\n{status}", log.join("\n"));
    let now = SystemTime::now();
    let ending = Ending { status, stderr_tail: &stderr_tail, after_grace, now };
    Run { conclusion: conversation.conclude(&ending), actions, log }
}
