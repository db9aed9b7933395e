//! What each task needs: all that comes before it, unless the file says otherwise.

use std::collections::{HashMap, HashSet};

use retake_core::plan::TaskSpec;

use super::groups::Label;

/// Fills in the `needs` of tasks that are in the order of the file's `lines`, and gives warnings.
pub fn link(tasks: &mut [TaskSpec], lines: &[&str]) -> Vec<String> {
    let stories_are_parallel = stories_are_parallel(lines);
    // The tasks that none needs yet, and what the last run of parallel ones needs.
    let (mut frontier, mut shared): (Vec<String>, Option<Vec<String>>) = Default::default();
    let (mut by_number, mut warnings) = (HashMap::new(), Vec::new());
    let labels = tasks.iter().filter_map(|task| Label::of(&task.title));
    let all_numbers: HashSet<_> = labels.map(|label| label.number.to_owned()).collect();
    for task in tasks {
        let is_parallel = ["[P]", "(P)"].iter().any(|mark| task.title.contains(mark))
            || (stories_are_parallel && !stories_in(&task.title).is_empty());
        shared.take_if(|_| !is_parallel);
        task.needs =
            match stated_needs(&task.prompt) {
                Some(numbers) => {
                    let later = numbers
                        .iter()
                        .filter(|it| all_numbers.contains(*it) && !by_number.contains_key(*it));
                    let key = &task.key;
                    warnings.extend(later.map(|it| {
                        format!("{key} cannot wait for {it}, which comes later; move it")
                    }));
                    numbers.iter().filter_map(|it| by_number.get(it).cloned()).collect()
                }
                None if is_parallel => shared.get_or_insert_with(|| frontier.clone()).clone(),
                None => std::mem::take(&mut frontier),
            };
        if !task.needs.is_empty() && frontier.first().is_some_and(|it| task.needs.contains(it)) {
            frontier.retain(|key| !task.needs.contains(key));
        }
        frontier.push(task.key.clone());
        by_number.extend(Label::of(&task.title).map(|it| (it.number.to_owned(), task.key.clone())));
    }
    warnings
}

/// The numbers in a line of its own such as `**Depends on:** Task 1, Task 2`, if it has nothing else.
fn stated_needs(prompt: &str) -> Option<Vec<String>> {
    let lines = prompt.lines().map(|line| line.trim_start_matches(['*', '_']));
    let mut stated = lines.filter_map(|line| line.strip_prefix("Depends on"));
    let list = stated.next()?.trim_matches(['*', '_', ':', ' ', '.']);
    if ["none", "nothing"].iter().any(|it| list.eq_ignore_ascii_case(it)) {
        return Some(Vec::new());
    }
    let number = |name: &str| {
        let label =
            Label::of(name).filter(|it| name.trim() == format!("{} {}", it.word, it.number));
        Some(label?.number.to_owned())
    };
    let names = list.split(',').flat_map(|part| part.split(" and "));
    let mut numbers: Vec<_> = names.map(number).collect::<Option<_>>()?;
    numbers.sort();
    numbers.dedup();
    Some(numbers)
}

/// Spec Kit says in prose that its user stories can proceed in parallel. That counts only if no line
/// ties one story to another.
fn stories_are_parallel(lines: &[&str]) -> bool {
    let says_so = |line: &&str| line.contains("stories can") && line.contains("in parallel");
    let ties = |line: &&str| {
        stories_in(line).len() > 1
            && !["independent", "parallel"].iter().any(|it| line.contains(it))
    };
    lines.iter().any(says_so) && !lines.iter().any(ties)
}

/// The first digits of the different user stories that `text` names.
fn stories_in(text: &str) -> Vec<char> {
    let after = ["User Story ", "US"].iter().flat_map(|name| text.split(name).skip(1));
    let mut digits: Vec<_> = after.filter_map(|rest| rest.chars().next()).collect();
    digits.retain(char::is_ascii_digit);
    digits.sort_unstable();
    digits.dedup();
    digits
}
