//! The commands that a person types. Each file has its arguments and its work.

mod by_hand;
mod change;
mod check;
mod demo;
pub mod diff;
mod doctor;
mod events;
mod executors;
mod export;
mod import;
mod init;
mod list;
mod logs;
mod pr;
mod skip;
pub mod start;
mod stats;
mod status;
mod steer;
mod subagents;
mod tidy;
mod ui;
mod update;
mod verify;
mod whoami;
pub mod word;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::context::Context;
use crate::exit::Exit;

#[derive(Debug, Subcommand)]
pub enum ClientCommand {
    /// Write .retake.yaml for this repository, and prove it on the base
    Init(init::InitArgs),
    /// Run a plan, or one task in this repository, and follow it
    Run(start::StartArgs),
    /// See Retake work on a small project, with scripted agents and no key
    Demo(demo::DemoArgs),
    /// Start a run and print its id
    Submit(start::StartArgs),
    /// Print the plan for a task list in Markdown, or for one of Task Master's
    Import(import::ImportArgs),
    /// Follow a run to its end
    Wait(RunName),
    /// List runs, newest first
    List(list::ListArgs),
    /// Show a run's tree, what was rejected and what it waits for
    Status(status::StatusArgs),
    /// Compare agents, evaluators and checks over your runs
    Stats(stats::StatsArgs),
    /// Show everything that happened to a run
    Events(events::EventsArgs),
    /// Show what a run's agents and checks printed
    Logs(logs::LogsArgs),
    /// Show the change that a run or a task made
    Diff(diff::DiffArgs),
    /// Show the subagents that a run's agents launched
    Subagents(RunName),
    /// Serve the dashboard on this machine, and print its address
    Ui(ui::UiArgs),
    /// Answer a task's question
    Answer(word::AnswerArgs),
    /// Approve what a task waits with, or override its last rejection
    Approve(word::ApproveArgs),
    /// Send a task, or a completed run, back with feedback
    Reject(word::RejectArgs),
    /// Give a task guidance, which its reviewers see too
    Tell(word::TellArgs),
    /// Reopen what failed or was cancelled, and follow the run
    Retry(steer::RetryArgs),
    /// Stop a run or a task. Its work is kept
    Cancel(steer::CancelArgs),
    /// Drop a task and those that need it, and let the run go on without them
    Skip(skip::SkipArgs),
    /// Add tasks to a run, also to one that has ended
    Add(change::AddArgs),
    /// Change the prompt, checks or other settings of what has not landed
    Amend(change::AmendArgs),
    /// Make a prepared checkout of a task's work, or of the result, to try or to mend
    Checkout(by_hand::CheckoutArgs),
    /// Make the files in a directory a task's work, which is then checked and reviewed
    Handback(by_hand::HandbackArgs),
    /// Bring a completed run up to date with its base branch, and follow it
    Update(update::UpdateArgs),
    /// Open a run's pull request, or act on what has happened to it
    #[command(subcommand)]
    Pr(pr::PrCommand),
    /// Make a branch for a pull request from a run's result, or from what has landed so far
    Export(export::ExportArgs),
    /// Delete a run's logs, checkouts and refs. Its branches stay
    Delete(tidy::DeleteArgs),
    /// Delete old runs that have ended
    Gc(tidy::GcArgs),
    /// List the executors, or drain one
    Executors(executors::ExecutorsArgs),
    /// Check a plan, and show its tree with the checks and review in force
    Validate(crate::plan::PlanArgs),
    /// Run a plan's setup and checks on its base, with no agent
    Check(check::CheckArgs),
    /// Read or run a Spec Kitty mission
    #[command(subcommand)]
    Mission(crate::mission::MissionCommand),
    /// Show who the server takes you for, and what you may do
    Whoami,
    /// Check that this machine is ready
    Doctor,
    /// Check the store against its own log
    Verify(verify::VerifyArgs),
}

#[derive(Debug, Args)]
pub struct RunName {
    /// A run's id, the start of one, or `last`
    #[arg(value_name = "RUN")]
    pub run: String,
}

impl ClientCommand {
    /// Whether it lands, stops, reopens or removes what others submitted.
    fn steers(&self) -> bool {
        use ClientCommand::*;
        let speaks = matches!(self, Answer(_) | Approve(_) | Reject(_) | Tell(_));
        let changes = matches!(self, Add(_) | Amend(_) | Handback(_) | Update(_) | Pr(_));
        speaks || changes || matches!(self, Retry(_) | Cancel(_) | Skip(_) | Delete(_) | Gc(_))
    }

    pub async fn run(self, context: &Context) -> Result<Exit> {
        if self.steers() {
            context.refuse_in_a_job()?;
        }
        match self {
            Self::Run(args) => return start::run(context, &args).await,
            Self::Demo(args) => return demo::demo(context, args).await,
            Self::Submit(args) => return start::submit(context, &args).await,
            Self::Wait(name) => return start::wait(context, &name.run).await,
            Self::Retry(args) => return steer::retry(context, args).await,
            Self::Update(args) => return update::update(context, args).await,
            Self::Mission(command) => return command.run(context).await,
            Self::Pr(command) => return command.run(context).await,
            Self::Check(args) => return check::check(context, &args).await,
            Self::Init(args) => return init::init(context, &args).await,
            Self::Doctor => return doctor::doctor(context).await,
            Self::Verify(args) => return verify::verify(context, args).await,
            Self::Gc(args) => return tidy::gc(context, args).await,
            Self::List(args) => list::list(context, args).await,
            Self::Status(args) => status::status(context, args).await,
            Self::Stats(args) => stats::stats(context, args).await,
            Self::Events(args) => events::events(context, args).await,
            Self::Logs(args) => logs::logs(context, args).await,
            Self::Diff(args) => diff::diff(context, args).await,
            Self::Subagents(name) => subagents::subagents(context, &name.run).await,
            Self::Ui(args) => ui::ui(context, args).await,
            Self::Answer(args) => word::answer(context, args).await,
            Self::Approve(args) => word::approve(context, args).await,
            Self::Reject(args) => word::reject(context, args).await,
            Self::Tell(args) => word::tell(context, args).await,
            Self::Cancel(args) => steer::cancel(context, args).await,
            Self::Skip(args) => skip::skip(context, args).await,
            Self::Add(args) => change::add(context, args).await,
            Self::Amend(args) => change::amend(context, args).await,
            Self::Checkout(args) => by_hand::checkout(context, args).await,
            Self::Handback(args) => by_hand::handback(context, args).await,
            Self::Import(args) => import::import(context, &args),
            Self::Export(args) => export::export(context, args).await,
            Self::Delete(args) => tidy::delete(context, args).await,
            Self::Executors(args) => executors::executors(context, args).await,
            Self::Whoami => whoami::whoami(context).await,
            Self::Validate(args) => start::validate(context, &args),
        }
        .map(|()| Exit::Success)
    }
}
