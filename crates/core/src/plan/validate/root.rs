//! Rules for the fields that only the root has.

use std::collections::BTreeMap;

use super::values::{
    argument, at_most, command, each, name, not_blank, one_line, require, segment, within,
};
use super::{Checked, NO_REPO};
use crate::plan::error::Under;
use crate::plan::{
    Agent, AgentKind, Author, EnvValue, Notify, Plan, PullRequest, Target, is_local_path, repo,
};
use crate::{Money, Price};

const MAX_LABELS: usize = 64;
const MAX_NOTIFIED: usize = 16;
const MAX_PRICE: Money = Money(1_000_000 * 1_000_000);
const MAX_ROUNDS: u32 = 100;
const MAX_LINE_BYTES: usize = 256;
const MAX_PATH_BYTES: usize = 4 << 10;

/// The rules for each field on its own.
pub fn fields(plan: &Plan) -> Checked {
    plan.repo.as_deref().map_or(Ok(()), remote).under("repo")?;
    plan.base.as_deref().map_or(Ok(()), git_argument).under("base")?;
    plan.base_branch.as_deref().map_or(Ok(()), git_argument).under("base_branch")?;
    at_most(plan.notify.len(), MAX_NOTIFIED, "targets").under("notify")?;
    each(&plan.notify, notify).under("notify")?;
    plan.exchange.as_deref().map_or(Ok(()), remote).under("exchange")?;
    let options = plan.pull_request.as_ref();
    options.map_or(Ok(()), |it| pull_request(it, plan.root.is_backlog())).under("pull_request")?;
    let issue = plan.issue.as_ref();
    issue.map_or(Ok(()), |url| one_line(url, "the address", MAX_PATH_BYTES)).under("issue_url")?;
    each(&plan.copy, |path| copied(path)).under("copy")?;
    labels(&plan.labels).under("labels")?;
    for (key, value) in &plan.agents {
        name(key).and_then(|()| agent(value)).under(key).under("agents")?;
    }
    plan.author.as_ref().map_or(Ok(()), author).under("author")
}

/// The rules for what depends on `repo`.
pub fn repository(plan: &Plan) -> Checked {
    const REMOTE: &str = "files can only be copied from a local repository; make `repo` a path, \
                          or create them in `setup`";
    let Some(repo) = &plan.repo else {
        require(plan.base.is_none(), NO_REPO).under("base")?;
        require(plan.exchange.is_none(), NO_REPO).under("exchange")?;
        require(plan.pull_request.is_none(), NO_REPO).under("pull_request")?;
        return require(plan.copy.is_empty(), NO_REPO).under("copy");
    };
    require(plan.copy.is_empty() || is_local_path(repo), REMOTE).under("copy")
}

pub fn git_argument(text: &str) -> Checked {
    not_blank(text)?;
    one_line(text, "this", MAX_PATH_BYTES)?;
    require(!text.starts_with('-'), "git would take this for an option; it cannot start with `-`")
}

fn remote(address: &str) -> Checked {
    git_argument(address)?;
    require(
        !repo::has_credentials(address),
        "credentials in a URL would be stored with the run; remove everything from `://` to `@`, \
         and let a git credential helper or an SSH key supply them",
    )
}

fn copied(path: &str) -> Checked {
    not_blank(path)?;
    path_in_repository(path)?;
    require(
        steps(path).next().is_some(),
        "this would copy git's own files; name the ignored files that checkouts need",
    )
}

pub fn path_in_repository(path: &str) -> Checked {
    one_line(path, "the path", MAX_PATH_BYTES)?;
    require(
        !path.starts_with('/') && steps(path).all(|step| step != ".."),
        "this leaves the repository; give a path relative to its top, without `..`",
    )?;
    require(
        steps(path).all(|step| !step.eq_ignore_ascii_case(".git")),
        "these are git's own files; name a path of the project's",
    )
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|step| !matches!(*step, "" | "."))
}

fn labels(labels: &BTreeMap<String, String>) -> Checked {
    at_most(labels.len(), MAX_LABELS, "labels")?;
    labels.iter().try_for_each(|(key, value)| {
        name(key).and_then(|()| one_line(value, "the label", MAX_LINE_BYTES)).under(key)
    })
}

fn notify(notify: &Notify) -> Checked {
    let (url, secret) = match &notify.target {
        Target::Command(text) => return command(text).under("command"),
        Target::Webhook { url, secret } => (url, secret),
    };
    match url {
        EnvValue::Secret(name) => segment(name, "a secret's name").under("secret"),
        EnvValue::Text(url) => one_line(url, "the URL", MAX_PATH_BYTES).and_then(|()| {
            let is_web = ["https://", "http://"].iter().any(|scheme| url.starts_with(scheme));
            require(is_web, "give a URL that starts with `https://`, or `{secret: NAME}`")
        }),
    }
    .under("webhook")?;
    secret.as_ref().map_or(Ok(()), |name| segment(name, "a secret's name")).under("secret")
}

/// The rules for a pull request's options, in a run whose root is or is not a backlog.
pub fn pull_request(options: &PullRequest, is_backlog: bool) -> Checked {
    const PER_TASK: &str = "this is for a root that has only `tasks`: what its own `prompt` makes \
                            would be in no pull request, and none would wait for its `approval`";
    options.base.as_deref().map_or(Ok(()), git_argument).under("base")?;
    for (field, names) in [("labels", &options.labels), ("reviewers", &options.reviewers)] {
        at_most(names.len(), MAX_LABELS, field).under(field)?;
        each(names, |it| not_blank(it).and_then(|()| one_line(it, "the name", MAX_LINE_BYTES)))
            .under(field)?;
    }
    options.max_rounds.map_or(Ok(()), |it| within(it, 0..=MAX_ROUNDS)).under("max_rounds")?;
    require(is_backlog || !options.per_task, PER_TASK).under("per_task")
}

fn author(author: &Author) -> Checked {
    [("name", &author.name), ("email", &author.email)].into_iter().try_for_each(|(field, text)| {
        not_blank(text)
            .and_then(|()| one_line(text, "this", MAX_LINE_BYTES))
            .and_then(|()| require(!text.contains(['<', '>']), "remove the `<` and `>`"))
            .under(field)
    })
}

fn agent(agent: &Agent) -> Checked {
    if agent.kind == AgentKind::Command {
        const UNUSED: &str = "an agent of kind `command` has no use for this; put it in `command`";
        command(&agent.program).under("command")?;
        require(agent.args.is_empty(), UNUSED).under("args")?;
        require(agent.model.is_none(), UNUSED).under("model")?;
    } else {
        require(!agent.program.trim().is_empty(), "say which program to start")
            .and_then(|()| one_line(&agent.program, "the program", MAX_PATH_BYTES))
            .under("program")?;
        each(&agent.args, |arg| argument(arg, "the argument")).under("args")?;
        agent.model.as_deref().map_or(Ok(()), model).under("model")?;
    }
    agent.price.map_or(Ok(()), price).under("price")?;
    agent.env.iter().try_for_each(|(key, value)| variable(key, value).under(key)).under("env")
}

fn price(Price { input, output, cache_read, cache_write }: Price) -> Checked {
    require(
        [Some(input), Some(output), cache_read, cache_write]
            .iter()
            .all(|it| *it <= Some(MAX_PRICE)),
        "this is over a dollar for one token; give dollars for a million tokens, such as 1.25",
    )
}

fn model(model: &str) -> Checked {
    not_blank(model)?;
    one_line(model, "the model", MAX_LINE_BYTES)
}

fn variable(name: &str, value: &EnvValue) -> Checked {
    require(
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_'),
        "a variable's name has only ASCII letters, digits and `_`, and does not start with a digit",
    )?;
    one_line(name, "the name", MAX_LINE_BYTES)?;
    match value {
        EnvValue::Text(text) => argument(text, "the value"),
        EnvValue::Secret(secret) => segment(secret, "a secret's name").under("secret"),
    }
}
