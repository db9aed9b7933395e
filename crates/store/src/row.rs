//! A row of a result, read alike from both databases.

use std::marker::PhantomData;

use diesel::backend::Backend;
use diesel::deserialize::FromSql;
use diesel::row::Field;
use diesel::sql_types::{BigInt, Binary, Bool, Text};
use retake_proto::v1::JobKey;
use retake_proto::{Timestamp, time};

use crate::error::{Error, Result};
use crate::text;

/// A row, whose columns are taken from left to right.
pub(crate) struct Row<'a> {
    columns: &'a dyn Columns,
    taken: usize,
}

impl<'a> Row<'a> {
    pub(crate) fn new(columns: &'a dyn Columns) -> Self {
        Self { columns, taken: 0 }
    }

    /// The next column, which may be NULL.
    pub(crate) fn nullable<T: FromColumn>(&mut self) -> Result<Option<T>> {
        self.taken += 1;
        T::read(self.columns, self.taken - 1).map_err(|cause| self.damaged(cause))
    }

    /// The next column.
    pub(crate) fn take<T: FromColumn>(&mut self) -> Result<T> {
        self.nullable()?.ok_or_else(|| self.damaged("it is NULL"))
    }

    /// The next two columns: a run's id and a job's number.
    pub(crate) fn job_key(&mut self) -> Result<JobKey> {
        Ok(JobKey { run_id: self.take()?, job_id: self.take()? })
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::Internal(format!("column {} of a stored row cannot be read: {cause}", self.taken))
    }
}

type Read<T> = diesel::deserialize::Result<Option<T>>;

/// A driver's row, with the backend erased.
pub(crate) trait Columns {
    fn integer(&self, index: usize) -> Read<i64>;
    fn text(&self, index: usize) -> Read<String>;
    fn boolean(&self, index: usize) -> Read<bool>;
    fn bytes(&self, index: usize) -> Read<Vec<u8>>;
}

pub(crate) struct DriverRow<R, DB>(R, PhantomData<DB>);

impl<'a, R: diesel::row::Row<'a, DB>, DB: Backend> DriverRow<R, DB> {
    pub(crate) fn new(row: R) -> Self {
        Self(row, PhantomData)
    }

    fn get<ST, T: FromSql<ST, DB>>(&self, index: usize) -> Read<T> {
        let field = self.0.get(index).ok_or("there is no such column")?;
        field.value().map(T::from_sql).transpose()
    }
}

impl<'a, R: diesel::row::Row<'a, DB>, DB: Backend> Columns for DriverRow<R, DB>
where
    i64: FromSql<BigInt, DB>,
    String: FromSql<Text, DB>,
    bool: FromSql<Bool, DB>,
    Vec<u8>: FromSql<Binary, DB>,
{
    fn integer(&self, index: usize) -> Read<i64> {
        self.get::<BigInt, _>(index)
    }

    fn text(&self, index: usize) -> Read<String> {
        self.get::<Text, _>(index)
    }

    fn boolean(&self, index: usize) -> Read<bool> {
        self.get::<Bool, _>(index)
    }

    fn bytes(&self, index: usize) -> Read<Vec<u8>> {
        self.get::<Binary, _>(index)
    }
}

/// What a column can be read as.
pub(crate) trait FromColumn: Sized {
    fn read(columns: &dyn Columns, index: usize) -> Read<Self>;
}

macro_rules! from_columns {
    ($($type:ty: $kind:ident |$stored:ident| $conversion:expr,)*) => {$(
        impl FromColumn for $type {
            fn read(columns: &dyn Columns, index: usize) -> Read<Self> {
                let Some($stored) = columns.$kind(index)? else { return Ok(None) };
                Ok(Some($conversion))
            }
        }
    )*};
}
from_columns! {
    i64: integer |number| number,
    i32: integer |number| number.try_into()?,
    u32: integer |number| number.try_into()?,
    u64: integer |number| number.try_into()?,
    Timestamp: integer |micros| time::from_micros(micros),
    String: text |stored| text::unescape(stored),
    bool: boolean |flag| flag,
    Vec<u8>: bytes |bytes| bytes,
}
