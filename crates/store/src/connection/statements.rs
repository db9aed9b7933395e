//! Runs diesel's statements on whichever database the connection is to.

use std::ops::ControlFlow;

use diesel::deserialize::FromSqlRow;
use diesel::pg::Pg;
use diesel::query_builder::{InsertStatement, Query, QueryFragment, QueryId};
use diesel::sqlite::Sqlite;
use diesel::{Insertable, Table, insert_into};
use prost::Message;

use super::{Connection, Driver, Failure, sqlite};
use crate::clauses::{Clauses, Limited, Portable};
use crate::error::Result;
use crate::page::{Limit, Page};

/// Takes a query's rows one by one, until it has had enough.
pub(super) type Visit<'a, Row> = &'a mut dyn FnMut(Row) -> ControlFlow<()>;

/// A query whose rows can be read as `Row` from both databases.
pub(crate) trait Select<Row>: Query {
    fn for_each(self, driver: &mut Driver, visit: Visit<'_, Row>) -> Result<(), Failure>;
}

impl<Q: Query + Portable + QueryId, Row> Select<Row> for Q
where
    Row: FromSqlRow<Q::SqlType, Sqlite> + FromSqlRow<Q::SqlType, Pg>,
{
    fn for_each(self, driver: &mut Driver, visit: Visit<'_, Row>) -> Result<(), Failure> {
        match driver {
            Driver::Sqlite(connection) => sqlite::for_each(connection, self, visit),
            Driver::Postgres(connection) => connection.for_each(&self, &mut |row| {
                FromSqlRow::<Q::SqlType, Pg>::build_from_row(row).map(&mut *visit)
            }),
        }
    }
}

impl Connection {
    /// Runs a statement, and counts the rows that it changed.
    ///
    /// The statement stays prepared for as long as the connection lasts, so it must have few shapes.
    /// By itself diesel would prepare each upsert and batch anew, at twice the round trips.
    pub(crate) fn execute(&mut self, statement: impl Portable + QueryId) -> Result<usize> {
        self.drive(|driver| match driver {
            Driver::Sqlite(connection) => sqlite::execute(connection, &statement),
            Driver::Postgres(connection) => connection.execute(&statement),
        })
    }

    /// Cuts `items` into the batches that are each worth one statement.
    ///
    /// On PostgreSQL a statement costs far more than a row, and on SQLite it does not. The size of a
    /// batch is a power of two, so that few shapes are ever prepared.
    pub(crate) fn batches<'a, T>(
        &self,
        mut items: &'a [T],
    ) -> impl Iterator<Item = &'a [T]> + use<'a, T> {
        let most = if self.is_postgres() { 32 } else { 1 };
        std::iter::from_fn(move || items.split_off(..1 << items.len().min(most).checked_ilog2()?))
    }

    /// Inserts a row for each item.
    pub(crate) fn insert_all<'a, T: Table + Copy, Item, Row: Insertable<T>>(
        &mut self,
        table: T,
        items: &'a [Item],
        row: impl Fn(&'a Item) -> Row,
    ) -> Result<()>
    where
        Vec<Row>: Insertable<T>,
        InsertStatement<T, Row::Values>: QueryFragment<Sqlite> + QueryId,
        InsertStatement<T, <Vec<Row> as Insertable<T>>::Values>: QueryFragment<Pg>,
    {
        for batch in self.batches(items) {
            let mut rows = batch.iter().map(&row);
            self.drive(|driver| match driver {
                Driver::Sqlite(connection) => rows.try_for_each(|row| {
                    sqlite::execute(connection, &insert_into(table).values(row)).map(drop)
                }),
                Driver::Postgres(connection) => {
                    connection.execute(&insert_into(table).values(Vec::from_iter(rows))).map(drop)
                }
            })?;
        }
        Ok(())
    }

    /// Shows `visit` each row of a query, without keeping any.
    pub(crate) fn each<Row>(
        &mut self,
        query: impl Select<Row>,
        mut visit: impl FnMut(Row),
    ) -> Result<()> {
        let mut go_on = |row| {
            visit(row);
            ControlFlow::Continue(())
        };
        self.drive(|driver| query.for_each(driver, &mut go_on))
    }

    pub(crate) fn all<Row>(&mut self, query: impl Select<Row>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each(query, |row| rows.push(row))?;
        Ok(rows)
    }

    /// The row of a query that has at most one.
    pub(crate) fn one<Row>(&mut self, query: impl Select<Row>) -> Result<Option<Row>> {
        let mut found = None;
        self.each(query, |row| found = Some(row))?;
        Ok(found)
    }

    /// Whether a query for one id finds it.
    pub(crate) fn finds(&mut self, query: impl Select<String>) -> Result<bool> {
        Ok(self.one(query)?.is_some())
    }

    /// As many of a query's first rows as `limit` allows.
    pub(crate) fn page<Q: Query, Row, T: Message>(
        &mut self,
        query: Q,
        limit: Limit,
        read: impl Fn(Row) -> T,
    ) -> Result<Page<T>>
    where
        Limited<Q>: Select<Row>,
    {
        let (mut page, mut bytes) = (Page { items: Vec::new(), has_more: false }, 0);
        let mut keep = |row| {
            let item = read(row);
            bytes += item.encoded_len();
            let is_full = page.items.len() == limit.items as usize || bytes >= limit.bytes;
            page.has_more = is_full && !page.items.is_empty();
            if page.has_more {
                return ControlFlow::Break(());
            }
            page.items.push(item);
            ControlFlow::Continue(())
        };
        self.drive(|driver| query.at_most(limit.items + 1).for_each(driver, &mut keep))?;
        Ok(page)
    }
}
