//! Which parts of a Markdown list become tasks. The first of these that the file has:
//!
//! 1. Headings such as `Task 3`.
//! 2. Headings over its items, at the highest level that has two.
//! 3. Its outermost items.

use std::ops::Range;

use super::outline::{Heading, Item, Outline};

/// A part of the file.
pub struct Group<'a> {
    pub lines: Range<usize>,
    pub title: &'a str,
    /// Whether it is work even if it has no item.
    pub is_task: bool,
    /// Whether it is something beside the file's numbered parts, such as a checklist.
    pub is_aside: bool,
}

/// The start of a title such as `Phase 3.1: Tests`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label<'a> {
    /// Empty in `3.1 Tests`.
    pub word: &'a str,
    pub number: &'a str,
}

impl<'a> Label<'a> {
    pub fn of(title: &'a str) -> Option<Self> {
        let title = title.trim_start_matches(|c: char| !c.is_alphanumeric());
        let (word, rest) = title.split_at(title.find(|c: char| c.is_ascii_digit())?);
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(rest.len());
        let (word, number) = (word.trim_end(), rest[..end].trim_end_matches('.'));
        // `2FA` and `3D` are words.
        if word.is_empty() && number.contains(char::is_alphabetic) {
            return None;
        }
        let known = ["", "t", "task", "phase", "step", "stage", "part", "milestone"];
        known.iter().any(|it| it.eq_ignore_ascii_case(word)).then_some(Self { word, number })
    }
}

/// `counts` tells the items from other bullets. Every one of them is in a group.
pub fn groups<'a>(outline: &Outline<'a>, counts: impl Fn(&Item) -> bool) -> Vec<Group<'a>> {
    let is_task =
        |it: &Heading| Label::of(it.text).is_some_and(|it| it.word.eq_ignore_ascii_case("task"));
    let has_items = |group: &Group| outline.items_in(&group.lines).iter().any(&counts);
    let task_level = outline.headings.iter().filter(|it| is_task(it)).map(|it| it.level).min();
    if let Some(level) = task_level {
        return task_sections(outline, sections(outline, level, is_task), has_items);
    }
    for level in 1..=6 {
        let mut groups = sections(outline, level, |_| false);
        groups.retain(has_items);
        let is_numbered = |group: &Group| Label::of(group.title).is_some();
        if groups.len() > 1 || groups.iter().any(is_numbered) {
            let has_numbers = groups.iter().any(is_numbered);
            groups.iter_mut().for_each(|it| it.is_aside = has_numbers && !is_numbered(it));
            return groups;
        }
    }
    outermost_items(outline, counts)
}

/// The tasks, and the other sections with items as asides.
///
/// A task that quotes Markdown often has a fence inside a fence. That shows the quoted headings and
/// hides its own steps, so a section with no items is taken for the rest of the task before it.
fn task_sections<'a>(
    outline: &Outline,
    sections: Vec<Group<'a>>,
    has_items: impl Fn(&Group) -> bool,
) -> Vec<Group<'a>> {
    let has_box =
        |group: &Group| outline.lines[group.lines.clone()].iter().any(|it| it.contains("- [ ]"));
    let last = sections.iter().rposition(|it| it.is_task || has_box(it)).unwrap_or_default();
    let mut groups: Vec<Group> = Vec::new();
    for (index, section) in sections.into_iter().enumerate() {
        if section.is_task || has_items(&section) {
            groups.push(Group { is_aside: !section.is_task, ..section });
        } else if let Some(before) = groups.last_mut().filter(|_| index <= last) {
            before.lines.end = section.lines.end;
        }
    }
    groups
}

/// The whole file, cut before each heading of `level` or above.
fn sections<'a>(
    outline: &Outline<'a>,
    level: usize,
    is_task: impl Fn(&Heading) -> bool,
) -> Vec<Group<'a>> {
    let end = outline.lines.len();
    let mut groups = vec![Group { lines: 0..end, title: "", is_task: false, is_aside: false }];
    for heading in &outline.headings {
        let Some(last) = groups.last_mut() else { break };
        let is_task = is_task(heading);
        if heading.level <= level || (is_task && !last.is_task) {
            last.lines.end = heading.line;
            let (lines, title) = (heading.line..end, heading.text);
            groups.push(Group { lines, title, is_task, is_aside: false });
        }
    }
    groups
}

fn outermost_items<'a>(outline: &Outline<'a>, counts: impl Fn(&Item) -> bool) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    for item in outline.items.iter().filter(|item| !item.is_nested) {
        if !outline.items_in(&item.lines).iter().any(&counts) {
            continue;
        }
        match groups.last_mut().filter(|last| is_part_of(item.text, last.title)) {
            Some(last) => last.lines.end = item.lines.end,
            None => {
                let (lines, title) = (item.lines.clone(), item.text);
                groups.push(Group { lines, title, is_task: false, is_aside: false });
            }
        }
    }
    // What follows an item, such as a code block, explains it.
    for group in &mut groups {
        let end = group.lines.end;
        let item = outline.items_in(&(end..outline.lines.len())).first().map(|it| it.lines.start);
        let heading = outline.headings.get(outline.headings.partition_point(|it| it.line < end));
        let next = item.into_iter().chain(heading.map(|it| it.line)).min();
        group.lines.end = next.unwrap_or(outline.lines.len());
    }
    groups
}

/// Kiro often puts `2.1` after `2.`, and not inside it.
fn is_part_of(title: &str, whole: &str) -> bool {
    let numbers = Label::of(title).zip(Label::of(whole));
    let rest = numbers.and_then(|(part, whole)| part.number.strip_prefix(whole.number));
    rest.is_some_and(|rest| rest.starts_with('.'))
}
