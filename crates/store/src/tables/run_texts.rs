//! `run_texts`: what a search looks through.

use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::{define_sql_function, insert_into};
use prost::Message;
use retake_proto::time::to_micros;
use retake_proto::v1::{Run, RunRow};

use crate::clauses::{self, Clauses, Condition};
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::schema::run_texts::{run_create_time, run_id, text};
use crate::schema::{run_texts, runs};
use crate::values::Text;
use crate::values::sql_types::{Bool, Escaped};

const MAX_WORDS: usize = 16;
const MAX_SEARCH: usize = 2_000;
/// How many runs one transaction fills in.
const BATCH: usize = 1_000;

define_sql_function!(fn replace(whole: Escaped, part: Escaped, with: Escaped) -> Escaped);

pub(crate) fn create(db: &mut Connection, run: &RunRow) -> Result<()> {
    let row = (
        run_create_time.eq(to_micros(&run.create_time.unwrap_or_default())),
        run_id.eq(Text(&run.run_id)),
        text.eq(Text(text_of(&run.summary))),
    );
    db.execute(insert_into(run_texts::table).values(row)).map(drop)
}

pub(crate) fn rewrite(db: &mut Connection, id: &str, summary: &[u8]) -> Result<()> {
    let row = run_texts::table.filter(run_id.eq(Text(id)));
    db.execute(clauses::update(row, text.eq(Text(text_of(summary))))).map(drop)
}

/// The ids and summaries of some of the runs that are older than this table, and have no text yet.
pub(crate) fn unfilled(db: &mut Connection) -> Result<Vec<(String, Vec<u8>)>> {
    // Spelled as in its index.
    let is_empty = sql::<Bool>("length(run_texts.text) = 0");
    let rows = run_texts::table.inner_join(runs::table.on(runs::id.eq(run_id))).filter(is_empty);
    db.all(rows.select((run_id, runs::summary)).order(run_id).at_most(BATCH))
}

/// It is never empty, even for a summary that is damaged.
fn text_of(summary: &[u8]) -> String {
    let Run { title, repo, creator, namespace, labels, .. } =
        Run::decode(summary).unwrap_or_default();
    let labels = labels.into_iter().map(|(key, value)| format!("{key}={value}"));
    let lines: Vec<_> = [title, repo, creator, namespace].into_iter().chain(labels).collect();
    lines.join("\n").to_lowercase()
}

/// The rows that have every word of a search. `None` if it has no word.
pub(crate) fn matching(search: &str) -> Result<Option<Condition<'static, run_texts::table>>> {
    let words = words(&search.to_lowercase());
    if words.len() > MAX_WORDS || search.len() > MAX_SEARCH {
        let limits = format!("search for at most {MAX_WORDS} words, of {MAX_SEARCH} bytes in all");
        return Err(Error::Invalid(limits));
    }
    let has = |word: &String| {
        // `LIKE` has wildcards, and each database has its own name for finding a part.
        let in_text = replace(text, Text(word.clone()), Text("")).ne(text);
        let last_id = format!("{word}{}", char::MAX);
        in_text.or(run_id.between(Text(word.clone()), Text(last_id)))
    };
    Ok((!words.is_empty()).then(|| words.iter().map(has).fold(Condition::all(), Condition::with)))
}

/// What is between double quotes is one word.
fn words(search: &str) -> Vec<String> {
    let parts = search.split('"').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    parts.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
