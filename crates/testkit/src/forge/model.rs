//! What a stand-in's repository holds, whichever API shows it.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{BOT, OUTSIDER, Pull, RETAKE, WRITER};
use crate::Repo;

/// An account's id is its place here, from 1.
pub(super) const ACCOUNTS: [&str; 4] = [RETAKE, WRITER, BOT, OUTSIDER];

pub(super) struct Model {
    pub url: String,
    /// Where logs are kept, which is another host.
    pub storage: String,
    pub repo: Repo,
    /// Issues and pull requests. Each one's number is its place here, from 1.
    pub items: Vec<Item>,
    pub notes: Vec<Note>,
    pub failures: Vec<Failure>,
    /// Each change takes a second, and that second is also its id.
    pub clock: u64,
}

#[derive(Default)]
pub(super) struct Item {
    /// An issue has no branch.
    pub pull: Pull,
    pub author: String,
    pub updated: u64,
    pub edited: Option<u64>,
    pub labelled: Vec<(String, u64)>,
}

pub(super) struct Note {
    pub id: u64,
    pub item: u64,
    pub author: String,
    pub body: String,
    pub kind: Kind,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Kind {
    Comment,
    RequestForChanges,
    Line { path: String, review: u64, first: Option<u64> },
}

pub(super) struct Failure {
    pub id: u64,
    pub commit: String,
    pub name: String,
    pub output: String,
}

impl Model {
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn item(&self, number: &str) -> Option<&Item> {
        self.items.get(number.parse::<usize>().ok()?.checked_sub(1)?)
    }

    pub fn change(&mut self, number: u64) -> &mut Item {
        let now = self.tick();
        let item = &mut self.items[number as usize - 1];
        item.updated = now;
        item
    }

    pub fn add(&mut self, author: &str, pull: Pull) -> u64 {
        let (number, updated) = (self.items.len() as u64 + 1, self.tick());
        let pull = Pull { number, ..pull };
        self.items.push(Item { pull, author: author.into(), updated, ..Item::default() });
        number
    }

    /// Opens a pull request, unless a forge would refuse it.
    pub fn propose(&mut self, pull: Pull) -> Option<u64> {
        let is_taken = self.items.iter().any(|it| it.pull.branch == pull.branch);
        let are_there = [&pull.branch, &pull.base].iter().all(|it| !self.tip(it).is_empty());
        (!is_taken && are_there && pull.branch != pull.base).then(|| self.add(RETAKE, pull))
    }

    pub fn note(&mut self, item: u64, author: &str, body: &str, kind: Kind) -> &Note {
        let id = self.change(item).updated;
        self.notes.push(Note { id, item, author: author.into(), body: body.into(), kind });
        self.notes.last().unwrap()
    }

    /// Replaces a note's text, or with no text deletes it.
    pub fn rewrite(&mut self, id: &str, body: Option<&str>) -> Option<&Note> {
        let index = self.notes.iter().position(|note| note.id.to_string() == id)?;
        self.change(self.notes[index].item);
        match body {
            Some(body) => self.notes[index].body = body.into(),
            None => drop(self.notes.remove(index)),
        }
        self.notes.get(index).filter(|_| body.is_some())
    }

    pub fn notes_on(&self, item: &Item) -> impl Iterator<Item = &Note> {
        let number = item.pull.number;
        self.notes.iter().filter(move |note| note.item == number)
    }

    /// The pull requests, those that changed last first.
    pub fn pulls(&self) -> Vec<&Item> {
        let mut pulls: Vec<_> = self.items.iter().filter(|it| !it.pull.branch.is_empty()).collect();
        pulls.sort_by_key(|it| std::cmp::Reverse(it.updated));
        pulls
    }

    pub fn issues_with(&self, label: &str) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |it| {
            it.pull.branch.is_empty() && it.pull.labels.iter().any(|it| it == label)
        })
    }

    /// Nothing packs this repository's refs.
    pub fn tip(&self, branch: &str) -> String {
        let file = self.repo.path().join("refs/heads").join(branch);
        std::fs::read_to_string(file).unwrap_or_default().trim().into()
    }
}

pub(super) fn id_of(login: &str) -> usize {
    ACCOUNTS.iter().position(|it| *it == login).map_or(0, |index| index + 1)
}

pub(super) fn time(clock: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + clock);
    humantime::format_rfc3339_seconds(time).to_string()
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(super) fn texts(value: &Value) -> Vec<String> {
    value.as_array().into_iter().flatten().map(text).collect()
}
