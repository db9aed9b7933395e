//! A pull request's description.

use std::collections::BTreeSet;
use std::iter::successors;

use retake_core::Money;
use retake_proto::v1::{Finding, RejectionCause, Run, Task, TaskState, Usage};

use super::outgoing::{code, inline, quoted};
use super::template::{self, Section};

/// Where the three forges look for a template.
pub const TEMPLATES: &[&str] = &[
    ".github/pull_request_template.md",
    ".forgejo/pull_request_template.md",
    ".gitea/pull_request_template.md",
    ".gitlab/merge_request_templates/default.md",
    "pull_request_template.md",
    "docs/pull_request_template.md",
];

/// With these, a description stays under GitHub's 65,536 characters.
const MAX_SECTION: usize = 7_000;
const MAX_TEMPLATE: usize = 16_000;
const MAX_ENTRY: usize = 600;

/// What a description tells of.
pub struct Work<'a> {
    /// The run, with its tasks.
    pub run: &'a Run,
    /// If it carries a task of another run, that run.
    pub whole: Option<&'a Run>,
    /// The checks that its result has to pass.
    pub checks: &'a [String],
    /// Lines that link it to its issue, and to what it is stacked on.
    pub links: Vec<String>,
}

/// One attempt, in its run.
type Attempt<'a> = (&'a Run, &'a Task);

impl Work<'_> {
    pub fn describe(&self, template: &str) -> String {
        let section = |title, stems, text| Section { title, stems, text };
        let about = &["summary", "descri", "what", "chang", "overview", "purpose"];
        let sections = vec![
            section("What changed", about, self.changed()),
            section("What was checked", &["test", "verif", "valid"], self.checked()),
            section("Related", &["issue", "related", "ticket"], self.links.join("\n\n")),
            section("What review found", &[], self.reviewed()),
            section("Left undone", &["limitation", "follow"], self.undone()),
            section("Warnings", &["risk", "warning"], self.warnings()),
            section("Cost", &[], self.cost()),
        ];
        let template = if template.len() > MAX_TEMPLATE { "" } else { template };
        template::fill(template, sections)
    }

    fn attempts(&self) -> impl Iterator<Item = Attempt<'_>> {
        let top = self.run.part.as_ref().map_or("", |part| &part.path);
        let is_carried = move |(_, task): &Attempt| task.path.split('/').next() == Some(top);
        self.whole.into_iter().flat_map(attempts_of).filter(is_carried).chain(attempts_of(self.run))
    }

    fn landed(&self) -> impl Iterator<Item = Attempt<'_>> {
        self.attempts().filter(|(_, task)| task.state() == TaskState::Completed && !task.skipped)
    }

    fn changed(&self) -> String {
        let mut seen = BTreeSet::new();
        let said = self
            .landed()
            .filter(|(_, task)| !task.unchanged)
            .map(|(run, it)| (it, summary(run, it)));
        let said = said.filter(|(_, text)| !text.is_empty() && seen.insert(*text));
        let entries: Vec<_> = said
            .map(|(task, text)| match task.parent_id != 0 && self.whole.is_none() {
                true => format!("- {}", about(task, text)),
                false => format!("{}\n", quoted(text, MAX_SECTION / 2)),
            })
            .collect();
        if entries.is_empty() { quoted(&self.run.title, MAX_ENTRY) } else { bounded(entries) }
    }

    fn checked(&self) -> String {
        let root = self.run.tasks.iter().rfind(|task| task.parent_id == 0);
        let waived = root.map_or(&[][..], |root| &root.waived_checks);
        let passed = self.checks.iter().filter(|check| !waived.contains(check));
        let mut entries: Vec<_> =
            passed.map(|check| format!("- {} passed.", code(check))).collect();
        for (_, task) in self.landed() {
            let note = |what, check| format!("- {}{} {what}.", name(task), code(check));
            entries.extend(task.waived_checks.iter().map(|it| note("was waived", it)));
            entries.extend(
                task.flaky_checks.iter().map(|it| note("failed once, and then passed", it)),
            );
        }
        if entries.is_empty() {
            "The plan has no checks for the result.".into()
        } else {
            bounded(entries)
        }
    }

    fn reviewed(&self) -> String {
        let evaluations = self.attempts().flat_map(|(_, task)| &task.evaluations);
        let names: BTreeSet<_> = evaluations.map(|it| code(&it.evaluator)).collect();
        if names.is_empty() {
            return "No agent reviewed it.".into();
        }
        let entry = |how, task, it: &Finding| format!("- {how}: {}", about(task, &placed(it)));
        let mut entries = vec![format!("Reviewed by {}.\n", Vec::from_iter(names).join(", "))];
        for (_, task) in self.landed() {
            entries.extend(task.open_findings.iter().map(|it| entry("**Still open**", task, it)));
        }
        for (_, task) in self.attempts() {
            let rejection = task.rejection.iter().filter(|it| it.cause() == RejectionCause::Review);
            entries.extend(
                rejection.flat_map(|it| &it.findings).map(|it| entry("Sent back", task, it)),
            );
        }
        if entries.len() == 1 {
            entries.push("It found nothing.".into());
        }
        bounded(entries)
    }

    fn undone(&self) -> String {
        let admitted = self.landed().filter(|(_, task)| !task.undone.is_empty());
        let admitted = admitted.map(|(_, task)| about(task, &task.undone));
        let skipped = self.attempts().filter(|(_, task)| task.current && task.skipped);
        let skipped = skipped.map(|(_, task)| about(task, &format!("skipped: {}", task.title)));
        let mut seen = BTreeSet::new();
        let entries = admitted.chain(skipped).filter(|it| seen.insert(it.clone()));
        bounded(entries.map(|entry| format!("- {entry}")).collect())
    }

    /// Only the kind and the paths: a warning's text may name places on an executor.
    fn warnings(&self) -> String {
        let entries = self.landed().flat_map(|(_, task)| &task.warnings).map(|warning| {
            let kind = warning.kind().as_str_name().trim_start_matches("WARNING_KIND_");
            let paths: Vec<_> = warning.paths.iter().take(10).map(|path| code(path)).collect();
            let entry =
                format!("- {}: {}", kind.replace('_', " ").to_lowercase(), paths.join(", "));
            entry.trim_end_matches([':', ' ']).to_owned()
        });
        bounded(entries.collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn cost(&self) -> String {
        let is_top = |(_, task): &Attempt| task.current && !task.path.contains('/');
        let tops = self.attempts().filter(is_top);
        let tops = tops.filter(|(run, task)| run.id != self.run.id || task.parent_id == 0);
        let (usages, unpriced): (Vec<_>, Vec<_>) =
            tops.map(|(_, task)| (task.total_usage, task.unpriced_jobs)).unzip();
        let cost = cost(usages.iter().flatten(), unpriced.iter().sum());
        format!("{cost}, in Retake's run `{}`.", self.run.id)
    }
}

fn attempts_of(run: &Run) -> impl Iterator<Item = Attempt<'_>> {
    run.tasks.iter().map(move |task| (run, task))
}

/// What was not reported is never shown as zero.
pub fn cost<'a>(usages: impl IntoIterator<Item = &'a Usage>, unpriced_jobs: u64) -> String {
    let dollars = usages.into_iter().filter_map(|usage| usage.cost_usd).reduce(|a, b| a + b);
    match (dollars.map(Money::from_usd), unpriced_jobs) {
        (None, _) => "No cost was reported".into(),
        (Some(money), 0) => money.to_string(),
        (Some(money), _) => format!("At least {money}"),
    }
}

/// What a task's builder says that it did. An attempt that said nothing, or that only mended a merge,
/// stands by what the one before said.
pub fn summary<'a>(run: &'a Run, task: &'a Task) -> &'a str {
    let before = |task: &&Task| run.tasks.get((task.supersedes_id as usize).checked_sub(1)?);
    let own = successors(Some(task), before).filter(|task| !task.resolution);
    own.map(|task| task.summary.trim()).find(|text| !text.is_empty()).unwrap_or_default()
}

fn name(task: &Task) -> String {
    if task.parent_id == 0 { String::new() } else { format!("{}: ", code(&task.path)) }
}

fn about(task: &Task, text: &str) -> String {
    format!("{}{}", name(task), inline(text, MAX_ENTRY))
}

fn placed(Finding { file, line, text, .. }: &Finding) -> String {
    match (&**file, line) {
        ("", _) => text.clone(),
        (_, 0) => format!("{file}: {text}"),
        _ => format!("{file}:{line}: {text}"),
    }
}

/// As many entries as fit a section, and a count of the rest.
fn bounded(mut entries: Vec<String>) -> String {
    let mut size = 0;
    let fitting = entries.iter().take_while(|entry| {
        size += entry.len();
        size <= MAX_SECTION
    });
    if let rest @ 1.. = entries.split_off(fitting.count()).len() {
        entries.push(format!("- and {rest} more"));
    }
    entries.join("\n").trim().to_owned()
}
