//! A list in Markdown. One set of rules reads what every tool writes.

mod groups;
mod order;
mod outline;

use retake_core::plan::{MAX_TASKS, TaskSpec};

use self::groups::{Group, Label, groups};
use self::outline::{Item, Outline};
use crate::{Error, Imported, Keys};

/// Agents can read all of a list that `is_in_repository`.
pub(crate) fn read(text: &str, is_in_repository: bool) -> Result<Imported, Error> {
    let text: String = text.split_inclusive('\n').map(with_plain_spaces).collect();
    let outline = Outline::of(&text);
    // Where there are boxes, other bullets only explain.
    let has_boxes = outline.items.iter().any(|item| item.is_ticked.is_some());
    let counts = |item: &Item| item.is_ticked.is_some() || !has_boxes;
    let (groups, is_left_out) = (groups(&outline, counts), ticked_lines(&outline));
    let (mut tasks, mut keys) = (Vec::<TaskSpec>::new(), Keys::default());
    // Asides join the task before them, or else the first.
    let mut preface = String::new();
    let has_work = |group: &&Group| {
        let mut items = outline.items_in(&group.lines).iter().filter(|it| counts(it)).peekable();
        (group.is_task && items.peek().is_none()) || items.any(|it| !is_left_out[it.lines.start])
    };
    let open: Vec<_> = groups.iter().filter(has_work).collect();
    if open.len() > MAX_TASKS {
        return Err(Error::TooMany);
    }
    for group in open {
        let lines = group.lines.clone().filter(|&line| !is_left_out[line]);
        let prompt: String = lines.flat_map(|line| [outline.lines[line], "\n"]).collect();
        if group.is_aside {
            tasks.last_mut().map_or(&mut preface, |task| &mut task.prompt).push_str(&prompt);
            continue;
        }
        let title = group.title.replace("**", "");
        let key = keys.for_name(&match Label::of(&title) {
            Some(Label { word: "" | "T" | "t", number }) => format!("task {number}"),
            Some(Label { word, number }) => format!("{word} {number}"),
            None => title.clone(),
        });
        let prompt = std::mem::take(&mut preface) + &prompt;
        tasks.push(TaskSpec { key, title, prompt, ..TaskSpec::default() });
    }
    if !preface.is_empty() {
        tasks.push(TaskSpec { key: "rest".into(), prompt: preface, ..TaskSpec::default() });
    }
    if tasks.is_empty() {
        return Err(if groups.is_empty() { Error::NoTasks } else { Error::AllDone });
    }
    let mut warnings = order::link(&mut tasks, &outline.lines);
    warnings.extend(passed_over(&outline, &groups, is_in_repository));
    let title = outline.headings.first().filter(|it| it.level == 1).map_or("", |it| it.text);
    Ok(Imported { title: title.into(), tasks, warnings })
}

/// Warnings of text that is in no prompt, and that may have been meant to be.
fn passed_over(outline: &Outline, groups: &[Group], is_in_repository: bool) -> Vec<String> {
    let mut is_outside = vec![true; outline.lines.len()];
    groups.iter().for_each(|group| is_outside[group.lines.clone()].fill(false));
    let first = groups.first().map_or(0, |group| group.lines.start);
    let level = outline.headings.iter().find(|it| it.line == first).map(|it| it.level);
    let parts = outline.headings.iter().filter(|it| is_outside[it.line] && Some(it.level) == level);
    let parts = parts.filter(|heading| Label::of(heading.text).is_some());
    let mut warnings: Vec<_> =
        parts.map(|part| format!("`{}` has no items, so it is no task", part.text)).collect();
    let is_prose = |line: &str| !line.trim().is_empty() && !line.starts_with('#');
    let mut lines = outline.lines.iter().zip(is_outside);
    let unread = lines.position(|(line, is_outside)| is_outside && is_prose(line));
    warnings.extend(unread.filter(|_| !is_in_repository).map(|index| {
        let number = index + 1;
        format!("no agent sees text outside the tasks, as in line {number}, unless the list is in the repository")
    }));
    warnings
}

/// For each line, whether the innermost box around it is ticked.
fn ticked_lines(outline: &Outline) -> Vec<bool> {
    let mut lines = vec![false; outline.lines.len()];
    for item in &outline.items {
        item.is_ticked.inspect(|&is_ticked| lines[item.lines.clone()].fill(is_ticked));
    }
    lines
}

/// A pasted list may have no-break spaces among its bullets and boxes, which Markdown takes for text.
fn with_plain_spaces(line: &str) -> String {
    let words = line.find(|c: char| c.is_alphabetic() && !"xX".contains(c)).unwrap_or(line.len());
    line[..words].replace('\u{a0}', " ") + &line[words..]
}
