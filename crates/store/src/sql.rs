//! A statement that is written once and runs, prepared, on both databases.
//!
//! Diesel's query builder would need each query compiled per backend, and prepares every `UPDATE`
//! and upsert anew on each call, which on PostgreSQL doubles the round trips. A statement's text
//! is made of `&'static str` only, so a value can reach it only as a parameter.

use std::borrow::Cow;

use diesel::QueryResult;
use diesel::pg::Pg;
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::sql_types::{BigInt, Binary, Bool, Nullable, Text, Untyped};
use diesel::sqlite::Sqlite;
use retake_proto::{Duration, Timestamp, time};

use crate::text;

/// A statement or a part of one, with a value for each `?`. A miscount does not compile.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {{
        const {
            let values = <[&str]>::len(&[$(stringify!($value)),*]);
            assert!($crate::sql::placeholders($text) == values, "each ? needs one value");
        }
        $crate::sql::Sql::new($text, [$($crate::sql::Value::from($value)),*])
    }};
}
pub(crate) use sql;

pub(crate) const fn placeholders(text: &str) -> usize {
    let (mut rest, mut count) = (text.as_bytes(), 0);
    while let [first, tail @ ..] = rest {
        count += (*first == b'?') as usize;
        rest = tail;
    }
    count
}

#[derive(Clone)]
pub(crate) struct Sql<'a>(Vec<Part<'a>>);

#[derive(Clone)]
enum Part<'a> {
    Text(&'static str),
    Value(Value<'a>),
    /// SQLite needs none: it has one writer at a time.
    RowLock(&'static str),
    Uncached,
}

impl<'a> Sql<'a> {
    pub(crate) fn new<const N: usize>(text: &'static str, values: [Value<'a>; N]) -> Self {
        let mut parts = Vec::with_capacity(2 * N + 2);
        let mut values = values.into_iter();
        for piece in text.split('?') {
            parts.push(Part::Text(piece));
            parts.extend(values.next().map(Part::Value));
        }
        Self(parts)
    }

    /// `(a, b, …)`, of at least one value.
    pub(crate) fn list<V: Into<Value<'a>>>(values: impl IntoIterator<Item = V>) -> Self {
        let mut parts = vec![Part::Uncached];
        for (index, value) in values.into_iter().enumerate() {
            parts.push(Part::Text(if index == 0 { "(" } else { ", " }));
            parts.push(Part::Value(value.into()));
        }
        Self(parts).with(Part::Text(")"))
    }

    /// The pieces, with `separator` between them.
    pub(crate) fn join(pieces: impl Iterator<Item = Self>, separator: &'static str) -> Self {
        let joined = pieces.reduce(|all, next| all.with(Part::Text(separator)).then(next));
        joined.unwrap_or(Self(Vec::new()))
    }

    /// This, followed by `more`.
    pub(crate) fn then(self, more: Self) -> Self {
        let mut this = self.with(Part::Text(" "));
        this.0.extend(more.0);
        this
    }

    /// Keeps others from changing the selected rows until the transaction ends.
    pub(crate) fn for_update(self) -> Self {
        self.with(Part::RowLock(" FOR UPDATE"))
    }

    /// Keeps others from deleting the selected rows or changing their keys until the transaction ends.
    pub(crate) fn for_key_share(self) -> Self {
        self.with(Part::RowLock(" FOR KEY SHARE"))
    }

    /// For a statement of many shapes, which would fill the cache of prepared statements.
    pub(crate) fn uncached(self) -> Self {
        self.with(Part::Uncached)
    }

    fn with(mut self, part: Part<'a>) -> Self {
        self.0.push(part);
        self
    }
}

impl Query for Sql<'_> {
    type SqlType = Untyped;
}

/// With no static id, diesel caches a statement by its text.
impl QueryId for Sql<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

macro_rules! render {
    ($backend:ty, row_locks: $row_locks:literal) => {
        impl QueryFragment<$backend> for Sql<'_> {
            fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, $backend>) -> QueryResult<()> {
                for part in &self.0 {
                    match part {
                        Part::Text(text) => out.push_sql(text),
                        Part::RowLock(lock) => out.push_sql(if $row_locks { lock } else { "" }),
                        Part::Uncached => out.unsafe_to_cache_prepared(),
                        Part::Value(value) => match value {
                            Value::Integer(v) => out.push_bind_param::<Nullable<BigInt>, _>(v)?,
                            Value::Text(v) => out.push_bind_param::<Nullable<Text>, _>(v)?,
                            Value::Boolean(v) => out.push_bind_param::<Bool, _>(v)?,
                            Value::Bytes(v) => out.push_bind_param::<Binary, [u8]>(v)?,
                        },
                    }
                }
                Ok(())
            }
        }
    };
}
render!(Sqlite, row_locks: false);
render!(Pg, row_locks: true);

/// A statement's parameter.
#[derive(Clone)]
pub(crate) enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Boolean(bool),
    Bytes(&'a [u8]),
}

macro_rules! values {
    ($($type:ty: |$value:ident| $conversion:expr,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from($value: $type) -> Self {
                $conversion
            }
        }
    )*};
}
values! {
    Option<i64>: |number| Self::Integer(number),
    i64: |number| Some(number).into(),
    i32: |number| i64::from(number).into(),
    u32: |number| i64::from(number).into(),
    u64: |number| i64::try_from(number).unwrap_or(i64::MAX).into(),
    Option<Timestamp>: |at| at.as_ref().map(time::to_micros).into(),
    Timestamp: |at| Some(at).into(),
    Option<&'a str>: |text| Self::Text(text.map(text::escape)),
    &'a str: |text| Some(text).into(),
    &'a String: |text| text.as_str().into(),
    String: |text| Self::Text(Some(text::escape(&text).into_owned().into())),
    bool: |flag| Self::Boolean(flag),
    &'a [u8]: |bytes| Self::Bytes(bytes),
    &'a Vec<u8>: |bytes| Self::Bytes(bytes),
}

/// A duration in microseconds, cut to a century so that adding it to a clock cannot overflow.
pub(crate) fn micros(duration: &Duration) -> i64 {
    const CENTURY: u128 = 100 * 365 * 24 * 3600 * 1_000_000;
    time::to_duration(duration).as_micros().min(CENTURY) as i64
}
