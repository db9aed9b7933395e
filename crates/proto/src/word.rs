//! What people said, to and from its message.

use retake_core::event::{Word, WordKind};

use crate::convert::Malformed;
use crate::plan::given;
use crate::v1::{self, RunChange};

/// Released clients fail on a value that they do not know. So each newer kind travels as a released
/// one, with a mark: `skip`, or a `change`.
const KINDS: [(WordKind, v1::WordKind, RunChange); 12] = [
    (WordKind::Answer, v1::WordKind::Answer, RunChange::Unspecified),
    (WordKind::Approve, v1::WordKind::Approve, RunChange::Unspecified),
    (WordKind::Reject, v1::WordKind::Reject, RunChange::Unspecified),
    (WordKind::Tell, v1::WordKind::Tell, RunChange::Unspecified),
    (WordKind::Retry, v1::WordKind::Retry, RunChange::Unspecified),
    (WordKind::Cancel, v1::WordKind::Cancel, RunChange::Unspecified),
    (WordKind::Skip, v1::WordKind::Cancel, RunChange::Unspecified),
    (WordKind::Delete, v1::WordKind::Delete, RunChange::Unspecified),
    (WordKind::Add, v1::WordKind::Tell, RunChange::Add),
    (WordKind::Amend, v1::WordKind::Tell, RunChange::Amend),
    (WordKind::HandBack, v1::WordKind::Tell, RunChange::HandBack),
    (WordKind::Update, v1::WordKind::Tell, RunChange::Update),
];

impl From<&Word> for v1::Word {
    fn from(word: &Word) -> Self {
        let row = KINDS.into_iter().find(|&(kind, ..)| kind == word.kind);
        let (kind, change) = row.map(|(_, kind, change)| (kind, change)).unwrap_or_default();
        Self {
            person: word.person.clone(),
            kind: kind.into(),
            skip: word.kind == WordKind::Skip,
            change: change.into(),
            text: word.text.clone(),
            subject: word.subject.clone(),
            agent: word.agent.clone().unwrap_or_default(),
            budget: (!word.budget.is_unlimited()).then(|| (&word.budget).into()),
            credentials_id: word.credentials_id.clone(),
            overrode: word.overrode,
            interrupted: word.interrupted,
            heard_by: v1::Hearers::Unspecified.into(),
        }
    }
}

impl TryFrom<v1::Word> for Word {
    type Error = Malformed;

    fn try_from(word: v1::Word) -> Result<Self, Malformed> {
        let is_meant = |&(kind, code, change): &_| {
            (code, change, kind == WordKind::Skip) == (word.kind(), word.change(), word.skip)
        };
        Ok(Self {
            kind: KINDS.into_iter().find(is_meant).ok_or(Malformed::Missing("WordKind"))?.0,
            person: word.person,
            text: word.text,
            subject: word.subject,
            agent: given(word.agent),
            budget: word.budget.unwrap_or_default().try_into()?,
            credentials_id: word.credentials_id,
            overrode: word.overrode,
            interrupted: word.interrupted,
        })
    }
}
