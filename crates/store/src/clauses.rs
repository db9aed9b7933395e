//! What diesel's query builder lacks for a statement that is written once and runs on both databases.

use std::marker::PhantomData;

use diesel::backend::Backend;
use diesel::expression::{AppearsOnTable, Expression, ValidGrouping, is_aggregate};
use diesel::pg::Pg;
use diesel::query_builder::{
    AstPass, IntoUpdateTarget, Query, QueryFragment, QueryId, UpdateTarget,
};
use diesel::query_source::{AppearsInFromClause, Once};
use diesel::serialize::ToSql;
use diesel::sql_types::{BigInt, Bool, HasSqlType};
use diesel::sqlite::Sqlite;
use diesel::{AsChangeset, QueryResult};

use crate::values::number;

/// A statement, or a part of one, that both databases can run.
pub(crate) trait Portable: QueryFragment<Sqlite> + QueryFragment<Pg> {}
impl<Q: QueryFragment<Sqlite> + QueryFragment<Pg>> Portable for Q {}

/// The clauses that end a query.
pub(crate) trait Clauses: Query + Sized {
    /// Use this in place of diesel's `limit`, after which SQLite plans the query again at each run.
    fn at_most(self, rows: impl TryInto<i64>) -> Limited<Self> {
        Limited { query: self, rows: number(rows) }
    }

    /// Keeps others from changing the selected rows until the transaction ends.
    fn lock_rows(self) -> OnPostgres<Self> {
        OnPostgres { query: self, clause: " FOR UPDATE" }
    }

    /// Keeps others from deleting the selected rows or changing their keys until the transaction ends.
    fn lock_keys(self) -> OnPostgres<Self> {
        OnPostgres { query: self, clause: " FOR KEY SHARE" }
    }
}
impl<Q: Query> Clauses for Q {}

#[derive(QueryId)]
pub(crate) struct Limited<Q> {
    query: Q,
    rows: i64,
}

impl<Q: Query> Query for Limited<Q> {
    type SqlType = Q::SqlType;
}

impl<Q: QueryFragment<DB>, DB: Backend + HasSqlType<BigInt>> QueryFragment<DB> for Limited<Q>
where
    i64: ToSql<BigInt, DB>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, DB>) -> QueryResult<()> {
        self.query.walk_ast(out.reborrow())?;
        // The sign hides the value from SQLite's planner.
        out.push_sql(" LIMIT +");
        out.push_bind_param::<BigInt, _>(&self.rows)
    }
}

/// A query with a row lock. SQLite needs none: it has one writer at a time.
#[derive(QueryId)]
pub(crate) struct OnPostgres<Q> {
    query: Q,
    clause: &'static str,
}

impl<Q: Query> Query for OnPostgres<Q> {
    type SqlType = Q::SqlType;
}

impl<Q: QueryFragment<Sqlite>> QueryFragment<Sqlite> for OnPostgres<Q> {
    fn walk_ast<'b>(&'b self, out: AstPass<'_, 'b, Sqlite>) -> QueryResult<()> {
        self.query.walk_ast(out)
    }
}

impl<Q: QueryFragment<Pg>> QueryFragment<Pg> for OnPostgres<Q> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        self.query.walk_ast(out.reborrow())?;
        out.push_sql(self.clause);
        Ok(())
    }
}

/// Use this in place of diesel's `update`, whose text is built again at each run.
pub(crate) fn update<Rows: IntoUpdateTarget, Changes: AsChangeset<Target = Rows::Table>>(
    rows: Rows,
    changes: Changes,
) -> Update<Rows::Table, Changes, Rows::WhereClause> {
    let UpdateTarget { table, where_clause } = rows.into_update_target();
    Update { table, changes: changes.as_changeset(), where_clause }
}

pub(crate) struct Update<T, Changes: AsChangeset, Where> {
    table: T,
    changes: Changes::Changeset,
    where_clause: Where,
}

impl<T: QueryId, Changes: AsChangeset + QueryId, Where: QueryId> QueryId
    for Update<T, Changes, Where>
{
    type QueryId = <(T, Changes, Where) as QueryId>::QueryId;
    const HAS_STATIC_QUERY_ID: bool = <(T, Changes, Where)>::HAS_STATIC_QUERY_ID;
}

impl<T, Changes: AsChangeset, Where, DB: Backend> QueryFragment<DB> for Update<T, Changes, Where>
where
    T: QueryFragment<DB>,
    Changes::Changeset: QueryFragment<DB>,
    Where: QueryFragment<DB>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, DB>) -> QueryResult<()> {
        out.push_sql("UPDATE ");
        self.table.walk_ast(out.reborrow())?;
        out.push_sql(" SET ");
        self.changes.walk_ast(out.reborrow())?;
        self.where_clause.walk_ast(out)
    }
}

/// A condition on the table `T` that is put together at run time. Diesel's own boxed expressions
/// are each for one database.
pub(crate) struct Condition<'a, T> {
    parts: Vec<Box<dyn Portable + 'a>>,
    separator: &'static str,
    /// What it is with no parts.
    empty: &'static str,
    table: PhantomData<T>,
}

impl<'a, T> Condition<'a, T> {
    /// True if all that are added are.
    pub(crate) fn all() -> Self {
        Self { parts: Vec::new(), separator: " AND ", empty: "TRUE", table: PhantomData }
    }

    /// True if any that is added is.
    pub(crate) fn any() -> Self {
        Self { separator: " OR ", empty: "FALSE", ..Self::all() }
    }

    pub(crate) fn with(
        mut self,
        part: impl AppearsOnTable<T, SqlType = Bool> + Portable + 'a,
    ) -> Self {
        self.parts.push(Box::new(part));
        self
    }
}

impl<T> Expression for Condition<'_, T> {
    type SqlType = Bool;
}

impl<T, From: AppearsInFromClause<T, Count = Once>> AppearsOnTable<From> for Condition<'_, T> {}

impl<T> ValidGrouping<()> for Condition<'_, T> {
    type IsAggregate = is_aggregate::No;
}

impl<T> QueryId for Condition<'_, T> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl<'a, T, DB: Backend> QueryFragment<DB> for Condition<'a, T>
where
    dyn Portable + 'a: QueryFragment<DB>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, DB>) -> QueryResult<()> {
        // Its many shapes would fill the cache of prepared statements.
        out.unsafe_to_cache_prepared();
        out.push_sql("(");
        if self.parts.is_empty() {
            out.push_sql(self.empty);
        }
        for (index, part) in self.parts.iter().enumerate() {
            out.push_sql(if index == 0 { "" } else { self.separator });
            QueryFragment::<DB>::walk_ast(&**part, out.reborrow())?;
        }
        out.push_sql(")");
        Ok(())
    }
}
