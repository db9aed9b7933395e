//! Follows an agent's output: logs it, shows it to the adapter, and does what that asks.

use std::fs::File;
use std::io::{self, Write};
use std::time::Instant;

use retake_agents::{Action, Conversation, Ending, Failure, Kind, Resume, SubagentFrame, Usage};
use retake_proto::v1::AgentSession;
use retake_proto::v1::job::Work;

use super::convert;
use super::lines::{Line, Lines};
use crate::child::{Control, Listener, Stream};
use crate::job::Supervisor;
use crate::job::shell::QUOTED;
use crate::log::Tail;
use crate::mask::Masking;
use crate::report::Reports;
use crate::{TaskDir, files};

/// How many graces an agent may stay after its result.
const GRACES_AFTER_RESULT: u32 = 2;
/// The same after its verdict or other last report, which it may still explain or correct.
const GRACES_AFTER_REPORT: u32 = 12;
/// The same for one that has not reported yet, and so probably waits for a command of its own.
const GRACES_FOR_COMMANDS: u32 = 360;
/// The most subagent frames that one process is believed.
const MAX_FRAMES: u32 = 100_000;

/// How output reaches the log.
enum Framing<'a> {
    /// As it comes.
    Bytes(Masking<'a>),
    /// By whole lines, so that standard error never lands inside a line of JSON.
    Lines { stdout: Lines, stderr: Lines },
}

pub(super) struct Reader<'s, 'a> {
    recorder: Recorder<'s, 'a>,
    conversation: Conversation,
    framing: Framing<'a>,
    tail: Tail,
    /// For how many graces there has been a verdict.
    verdict_age: u32,
}

/// Records what the adapter learns.
struct Recorder<'s, 'a> {
    supervisor: &'s mut Supervisor<'a>,
    frames: File,
    frames_left: u32,
    session: Option<String>,
    usage: Usage,
    /// What this job's earlier process used.
    job_before: Usage,
    /// What the session's earlier jobs used.
    session_before: Usage,
}

pub(super) fn open_frames(dir: &TaskDir) -> io::Result<File> {
    let file = dir.frames();
    File::options().append(true).create(true).open(&file).map_err(files::on("open", &file))
}

impl<'s, 'a> Reader<'s, 'a> {
    pub fn new(
        supervisor: &'s mut Supervisor<'a>,
        kind: Kind,
        conversation: Conversation,
        resume: Option<&Resume>,
        frames: File,
    ) -> Self {
        let framing = match kind {
            Kind::Command => Framing::Bytes(supervisor.mask.stream()),
            _ => Framing::Lines { stdout: Lines::default(), stderr: Lines::default() },
        };
        let recorder = Recorder {
            job_before: convert::from_usage(supervisor.spent.usage),
            session_before: resume.map(|resume| resume.earlier_usage).unwrap_or_default(),
            supervisor,
            frames,
            frames_left: MAX_FRAMES,
            session: None,
            usage: Usage::default(),
        };
        Self { recorder, conversation, framing, tail: Tail::new(QUOTED), verdict_age: 0 }
    }

    pub fn begin(&mut self, actions: Vec<Action>) -> Control {
        let mut control = Control::default();
        self.recorder.act(actions, &mut control);
        let Supervisor { job, watch, .. } = *self.recorder.supervisor;
        if matches!(job.work, Some(Work::Evaluate(_) | Work::Arbitrate(_))) {
            control.alarm = Some(Instant::now() + watch.grace);
        }
        control
    }

    /// Whether it has stayed too long after its verdict.
    pub fn outstayed_verdict(&self) -> bool {
        self.verdict_age > GRACES_AFTER_REPORT
    }

    /// Takes in what was held back, and gives the end of the output that a failure should quote.
    pub fn finish(&mut self) -> String {
        match &mut self.framing {
            Framing::Bytes(masking) => {
                let rest = masking.finish();
                self.log(&rest, true);
            }
            Framing::Lines { stdout, stderr } => {
                let rest = [(Stream::Stdout, stdout.finish()), (Stream::Stderr, stderr.finish())];
                for (stream, line) in rest {
                    if let Some(line) = line {
                        self.line(stream, &line, &mut Control::default());
                    }
                }
            }
        }
        self.tail.text()
    }

    pub fn conclude(self, ending: &Ending<'_>) -> Result<String, Failure> {
        let Self { mut recorder, conversation, .. } = self;
        let conclusion = conversation.conclude(ending);
        conclusion.subagents.into_iter().for_each(|frame| recorder.frame(frame));
        (recorder.session, recorder.usage) = (conclusion.session_id, conclusion.usage);
        recorder.save();
        recorder.supervisor.denied = conclusion.denied;
        conclusion.outcome
    }

    fn line(&mut self, stream: Stream, line: &Line, control: &mut Control) {
        let mask = self.recorder.supervisor.mask;
        let mut masked = if line.cut == 0 {
            mask.bytes(&line.bytes)
        } else {
            // What a stream holds back may be the start of a secret that the cut went through.
            let mark = format!(" [retake] {} bytes of this line are left out", line.cut);
            [mask.stream().push(&line.bytes), mark.into_bytes()].concat()
        };
        masked.push(b'\n');
        self.log(&masked, stream == Stream::Stderr);
        if stream == Stream::Stdout && line.cut == 0 {
            self.recorder.act(self.conversation.read_line(&line.bytes), control);
        }
    }

    fn log(&mut self, masked: &[u8], is_quotable: bool) {
        self.recorder.supervisor.output.write(masked);
        if is_quotable {
            self.tail.push(masked);
        }
    }
}

impl Listener for Reader<'_, '_> {
    fn output(&mut self, stream: Stream, bytes: &[u8], control: &mut Control) {
        let lines = match (&mut self.framing, stream) {
            (Framing::Bytes(masking), _) => {
                let masked = masking.push(bytes);
                return self.log(&masked, true);
            }
            (Framing::Lines { stdout, .. }, Stream::Stdout) => stdout.push(bytes),
            (Framing::Lines { stderr, .. }, Stream::Stderr) => stderr.push(bytes),
        };
        for line in lines {
            self.line(stream, &line, control);
        }
    }

    fn alarm(&mut self, control: &mut Control) {
        let Supervisor { dir, watch, .. } = *self.recorder.supervisor;
        if self.verdict_age > 0 || Reports::read(dir).is_ok_and(|it| it.has_verdict()) {
            self.verdict_age += 1;
        }
        control.give_up |= self.outstayed_verdict();
        control.alarm = Some(Instant::now() + watch.grace);
    }
}

impl Recorder<'_, '_> {
    fn act(&mut self, actions: Vec<Action>, control: &mut Control) {
        for action in actions {
            match action {
                Action::Write(bytes) => control.write(&bytes),
                Action::CloseStdin => control.close_input = true,
                Action::Session(id) => {
                    self.session = Some(id);
                    self.save();
                }
                Action::Usage(usage) => {
                    self.usage = usage;
                    self.save();
                }
                Action::Subagent(frame) => self.frame(*frame),
                Action::Finished => self.allow(GRACES_AFTER_RESULT, control),
                Action::Waiting if self.has_reported() => self.allow(GRACES_AFTER_REPORT, control),
                Action::Waiting => self.allow(GRACES_FOR_COMMANDS, control),
                Action::Working => control.finished_until = None,
                Action::GiveUp => control.give_up = true,
            }
        }
    }

    fn allow(&self, graces: u32, control: &mut Control) {
        control.finished_until = Some(Instant::now() + self.supervisor.watch.grace * graces);
    }

    fn has_reported(&self) -> bool {
        Reports::read(self.supervisor.dir).is_ok_and(|reports| reports.are_final())
    }

    fn save(&mut self) {
        let Supervisor { spent, dir, .. } = &mut *self.supervisor;
        let before = spent.clone();
        let total = convert::to_usage(self.session_before + self.usage);
        spent.usage = convert::to_usage(self.job_before + self.usage);
        spent.session = self.session.clone().map(|id| AgentSession { id, total });
        if **spent != before {
            dir.record_spent(spent);
        }
    }

    /// A frame that cannot be written is lost, and fails nothing.
    fn frame(&mut self, frame: SubagentFrame) {
        let Some(left) = self.frames_left.checked_sub(1) else { return };
        self.frames_left = left;
        if let Ok(json) = serde_json::to_string(&convert::frame(frame, self.supervisor.mask)) {
            self.frames.write_all(format!("{json}\n").as_bytes()).ok();
        }
    }
}
