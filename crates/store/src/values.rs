//! Rust's values on their way into columns, and out of them.

use std::borrow::Cow;
use std::fmt::Debug;
use std::io::Write;

use diesel::backend::Backend;
use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::expression::AsExpression;
use diesel::pg::{Pg, PgValue};
use diesel::serialize::{self, IsNull, Output, ToSql};
use diesel::sqlite::{Sqlite, SqliteValue};
use prost::Message;
use retake_proto::{Duration, time};

use crate::text::{escape, unescape};
use sql_types::{BigInt, Binary, Escaped};

/// The types that columns have.
pub(crate) mod sql_types {
    pub(crate) use diesel::sql_types::{BigInt, Binary, Bool, Nullable};

    /// A `TEXT` column. It takes only a [`Text`](super::Text), so no query can forget to escape.
    #[derive(Clone, Copy, diesel::sql_types::SqlType, diesel::query_builder::QueryId)]
    #[diesel(postgres_type(oid = 25, array_oid = 1009), sqlite_type(name = "Text"))]
    pub struct Escaped;
}

/// A text in a statement. One in a row is read as a `String`.
#[derive(Clone, Copy, Debug, AsExpression)]
#[diesel(sql_type = Escaped)]
pub(crate) struct Text<T>(pub(crate) T);

impl<T: AsRef<str> + Debug> ToSql<Escaped, Sqlite> for Text<T> {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Sqlite>) -> serialize::Result {
        match escape(self.0.as_ref()) {
            Cow::Borrowed(text) => out.set_value(text),
            Cow::Owned(text) => out.set_value(text),
        }
        Ok(IsNull::No)
    }
}

impl<T: AsRef<str> + Debug> ToSql<Escaped, Pg> for Text<T> {
    fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, Pg>) -> serialize::Result {
        out.write_all(escape(self.0.as_ref()).as_bytes())?;
        Ok(IsNull::No)
    }
}

impl FromSql<Escaped, Sqlite> for String {
    fn from_sql(stored: SqliteValue<'_, '_, '_>) -> deserialize::Result<Self> {
        FromSql::<diesel::sql_types::Text, Sqlite>::from_sql(stored).map(unescape)
    }
}

impl FromSql<Escaped, Pg> for String {
    fn from_sql(stored: PgValue<'_>) -> deserialize::Result<Self> {
        FromSql::<diesel::sql_types::Text, Pg>::from_sql(stored).map(unescape)
    }
}

/// A number in a row, read as another type than `i64`. One that does not fit is an error.
#[derive(FromSqlRow)]
pub(crate) struct Number<T>(pub(crate) T);

impl<T: TryFrom<i64>, DB: Backend> FromSql<BigInt, DB> for Number<T>
where
    i64: FromSql<BigInt, DB>,
{
    fn from_sql(stored: DB::RawValue<'_>) -> deserialize::Result<Self> {
        let number = i64::from_sql(stored)?;
        T::try_from(number).map(Self).map_err(|_| format!("{number} is out of range").into())
    }
}

/// A message in a row.
#[derive(FromSqlRow)]
pub(crate) struct Encoded<T>(pub(crate) T);

impl<T: Message + Default, DB: Backend> FromSql<Binary, DB> for Encoded<T>
where
    Vec<u8>: FromSql<Binary, DB>,
{
    fn from_sql(stored: DB::RawValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(T::decode(Vec::from_sql(stored)?.as_slice())?))
    }
}

/// A number in a statement, cut to the largest that a column holds.
pub(crate) fn number(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// A duration in microseconds, cut to a century so that adding it to a clock cannot overflow.
pub(crate) fn micros(duration: &Duration) -> i64 {
    const CENTURY: u128 = 100 * 365 * 24 * 3600 * 1_000_000;
    time::to_duration(duration).as_micros().min(CENTURY) as i64
}
