//! One turn of an agent: its process, its session and what came of it.

mod convert;
mod lines;
mod local_settings;
mod reader;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Instant, SystemTime};

use retake_agents::{Cause, Ending, Invocation, Kind, Launch, McpServer, Resume};
use retake_core::Money;
use retake_core::outcome::{Failure, FailureCause};
use retake_proto::v1::env_value::Value;
use retake_proto::v1::{self, AgentCall, AgentSession, LogStream};
use retake_sandbox::Enclosure;

use self::reader::Reader;
use super::shell::NOT_FOUND;
use super::{Step, Supervisor, call, crashed, given, limit, permanent, timed_out};
use crate::child::{Child, End, Limits};
use crate::environment::{self, Variables};
use crate::files;
use crate::log::Log;

/// A job's agent, with its secrets looked up.
pub(super) struct Agent<'a> {
    pub call: &'a AgentCall,
    spec: &'a v1::Agent,
    kind: Kind,
    variables: Variables,
}

/// What came of one process.
enum Ended {
    /// The final message, or the failure.
    With(Step<String>),
    /// It did nothing, as it no longer has the session.
    SessionUnknown,
}

impl Ended {
    fn failure_message(&mut self) -> Option<&mut String> {
        if let Self::With(Err(failure)) = self { Some(&mut failure.message) } else { None }
    }
}

impl Agent<'_> {
    /// The words by which its program is known, whatever wraps it.
    fn command_words(&self) -> String {
        let v1::Agent { command, program, args, .. } = self.spec;
        let program = program.rsplit('/').next().unwrap_or_default();
        match self.kind {
            Kind::Command => command.clone(),
            Kind::Acp => format!("{program} {}", args.join(" ")),
            kind => kind.to_string(),
        }
    }
}

impl<'a> Supervisor<'a> {
    pub(super) fn agent(&self) -> Step<Agent<'a>> {
        let named = call(self.job).and_then(|call| Some((call, call.agent.as_ref()?)));
        let (call, spec) = named.ok_or_else(|| permanent("the job names no agent"))?;
        let mut variables = Variables::new();
        for (name, value) in &spec.env {
            let value = match &value.value {
                Some(Value::Secret(secret)) => self.secrets.get(secret)?,
                Some(Value::Text(text)) => text.into(),
                None => "".into(),
            };
            variables.push((name.into(), value));
        }
        Ok(Agent { call, spec, kind: convert::kind(spec)?, variables })
    }

    /// Runs the agent in `dir`, in `session` if it still has that, and gives its final message.
    pub(super) fn run_agent(
        &mut self,
        agent: &Agent<'_>,
        dir: &Path,
        session: Option<&AgentSession>,
    ) -> Step<String> {
        let idle = limit(self.job.idle_timeout.as_ref());
        let limits = Limits { deadline: Instant::now() + self.timeout, idle };
        let mut prompts = Log::open(&self.dir.log(LogStream::Prompt)).map_err(crashed)?;
        let mut session = session.filter(|it| !it.id.is_empty() && agent.kind != Kind::Command);
        loop {
            self.watch.check()?;
            let invocation = self.invocation(agent, dir, session)?;
            files::replace(&self.dir.prompt_file(), &invocation.prompt).map_err(crashed)?;
            prompts.write(&self.mask.bytes(&invocation.prompt));
            prompts.close().map_err(crashed)?;
            let mut enclosure = self.enclose(dir, Some(&agent.command_words()))?;
            let mut ended = self.converse(agent, invocation, enclosure.as_mut(), limits)?;
            self.leave(enclosure, dir, ended.failure_message());
            if let Ended::With(outcome) = ended {
                return outcome;
            }
            let note = "the agent no longer has its session, so it starts a new one";
            self.note(note);
            prompts.note(note);
            (session, self.spent.session) = (None, None);
        }
    }

    fn invocation(
        &self,
        agent: &Agent<'_>,
        dir: &Path,
        session: Option<&AgentSession>,
    ) -> Step<Invocation> {
        let Agent { call, spec, kind, .. } = *agent;
        // The short prompt assumes what the session that the job names has heard.
        let is_named = session.zip(call.session.as_ref()).is_some_and(|(a, b)| a.id == b.id);
        let prompt = given(&call.resume_prompt).filter(|_| is_named).unwrap_or(&call.prompt);
        let prompt = [prompt].into_iter().chain(self.prompt_additions.iter().map(String::as_str));
        let prompt = prompt.chain(self.is_sandboxed().then_some(retake_core::prompt::SANDBOX));
        let prompt = prompt.collect::<Vec<_>>().join("\n");
        let task_dir = self.dir.agent_dir();
        let mcp_server = self.dir.program().map(|program| McpServer {
            program,
            args: vec!["mcp".to_owned()],
            env: vec![(environment::TASK_DIR.to_owned(), task_dir.to_string_lossy().into_owned())],
        });
        let program = if kind == Kind::Command { &spec.command } else { &spec.program };
        let mut writable_dirs = vec![task_dir, self.cache_dir()?];
        writable_dirs.extend(given(&self.job.workdir).map(|_| dir.to_owned()));
        Ok(Invocation {
            program: given(program).map(str::to_owned),
            args: spec.args.clone(),
            model: given(&spec.model).map(str::to_owned),
            writable_dirs,
            is_sandboxed: self.is_sandboxed(),
            mcp_server,
            resume: session.map(|session| Resume {
                session_id: session.id.clone(),
                earlier_usage: convert::from_usage(session.total),
            }),
            budget_micro_usd: call.usd_left.map(|usd| Money::from_usd(usd).0),
            set_variables: convert::set_variables(&agent.variables),
            ..Invocation::new(kind, &self.workdir(dir)?, prompt)
        })
    }

    fn converse(
        &mut self,
        agent: &Agent<'_>,
        asked: Invocation,
        enclosure: Option<&mut Enclosure>,
        limits: Limits,
    ) -> Step<Ended> {
        let start = retake_agents::start(&asked).map_err(permanent)?;
        let Invocation { working_dir, resume, prompt, .. } = asked;
        drop(prompt);
        let frames = reader::open_frames(self.dir).map_err(crashed)?;
        let child = self.launch(agent, start.launch, &working_dir, enclosure)?;
        let (watch, timeout) = (self.watch, self.timeout);
        let mut reader = Reader::new(self, agent.kind, start.conversation, resume.as_ref(), frames);
        let control = reader.begin(start.actions);
        let (end, status) = child.follow(limits, control, &mut reader);
        let outstayed_verdict = end == End::GivenUp && reader.outstayed_verdict();
        let tail = reader.finish();
        let after_grace = end == End::Lingered || outstayed_verdict;
        let ending = Ending { status, stderr_tail: &tail, after_grace, now: SystemTime::now() };
        let outcome = match (end, reader.conclude(&ending)) {
            (End::Stopped, _) => Err(watch.stopped()),
            (End::TimedOut, _) => Err(timed_out("the agent ran", timeout, "timeout")),
            (End::Silent, _) => {
                let idle = limits.idle.unwrap_or_default();
                Err(timed_out("the agent printed nothing", idle, "idle_timeout"))
            }
            (_, Ok(message)) => Ok(message),
            (_, Err(_)) if outstayed_verdict => Ok(String::new()),
            (_, Err(it)) if it.cause == Cause::UnknownSession && resume.is_some() => {
                return Ok(Ended::SessionUnknown);
            }
            (_, Err(it)) if agent.kind == Kind::Command && status.code() == Some(NOT_FOUND) => {
                let name = &agent.call.name;
                Err(permanent(format!("a program that agent `{name}` needs is missing: {it}")))
            }
            (_, Err(it)) => Err(convert::failure(it)),
        };
        if outcome.as_ref().is_err_and(|it| it.cause == Some(FailureCause::ContextOverflow)) {
            self.spent.session = None;
        }
        Ok(Ended::With(outcome))
    }

    fn launch(
        &self,
        agent: &Agent<'_>,
        launch: Launch,
        dir: &Path,
        enclosure: Option<&mut Enclosure>,
    ) -> Step<Child<'a>> {
        let defaults = launch.env.into_iter().filter(|(name, _)| std::env::var_os(name).is_none());
        let defaults = defaults.map(|(name, value)| (name.into(), value.into()));
        let variables = defaults.chain(agent.variables.iter().cloned()).collect();
        let mut command = self.command(&launch.program, dir, &variables)?;
        command.args(launch.args).env("RETAKE_PROMPT_FILE", self.dir.prompt_file());
        let child = self.spawn(command, enclosure, agent.kind != Kind::Command);
        child.map_err(|error| not_started(&agent.call.name, &launch.program, &error))
    }
}

fn not_started(name: &str, program: &str, error: &io::Error) -> Failure {
    let message = format!("could not start `{program}` for the agent `{name}`: {error}");
    match error.kind() {
        ErrorKind::NotFound => permanent(format!(
            "`{program}`, the program of the agent `{name}`, was not found on this executor. \
             Install it, put it on PATH, or set the agent's `program`."
        )),
        ErrorKind::PermissionDenied | ErrorKind::InvalidInput | ErrorKind::ArgumentListTooLong => {
            permanent(message)
        }
        _ => crashed(message),
    }
}
