//! `src/schema.rs` against the tables that the migrations make.

use std::collections::BTreeMap;

use crate::support::*;

suite! {
    the_schema_has_the_tables_that_the_migrations_make,
}

/// For each column, in order: its table, name and type, whether it may be null, and its place in
/// the primary key, or zero.
const SQLITE_COLUMNS: &str = "
    SELECT t.name || '|' || c.name || '|' || c.type || '|' ||
           iif(c.\"notnull\" OR c.pk, 'f', 't') || '|' || c.pk
    FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY c.cid";
const POSTGRES_COLUMNS: &str = "
    SELECT relname, attname, atttypid::regtype, NOT attnotnull,
           coalesce(array_position(conkey, attnum), 0)
    FROM pg_class AS t JOIN pg_attribute ON attrelid = t.oid
         LEFT JOIN pg_constraint ON conrelid = t.oid AND contype = 'p'
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0
          AND NOT attisdropped ORDER BY attnum";

/// Each table's columns, written as the two queries above give them.
type Tables = BTreeMap<String, Vec<String>>;

fn declared(place: &Place) -> Tables {
    let (mut tables, mut table, mut key) = (Tables::new(), "", Vec::new());
    for line in include_str!("../../src/schema.rs").lines().map(str::trim) {
        if let Some((name, columns)) = line.strip_suffix(") {").and_then(|it| it.split_once(" (")) {
            (table, key) = (name, columns.split(", ").collect());
        } else if let Some((name, kind)) = line.trim_end_matches(',').split_once(" -> ") {
            let nullable = if kind.starts_with("Nullable<") { 't' } else { 'f' };
            let (sqlite, postgres) =
                match kind.trim_start_matches("Nullable<").trim_end_matches('>') {
                    "Escaped" => ("TEXT", "text"),
                    "BigInt" => ("INTEGER", "bigint"),
                    "Bool" => ("INTEGER", "boolean"),
                    "Binary" => ("BLOB", "bytea"),
                    other => panic!("say here what {other} is in each database"),
                };
            let kind = if matches!(place, Place::Sqlite(_)) { sqlite } else { postgres };
            let in_key = key.iter().position(|&it| it == name).map_or(0, |index| index + 1);
            let column = format!("{name}|{kind}|{nullable}|{in_key}");
            tables.entry(table.into()).or_default().push(column);
        }
    }
    tables
}

fn the_schema_has_the_tables_that_the_migrations_make(place: &Place) {
    place.open();
    let query = if matches!(place, Place::Sqlite(_)) { SQLITE_COLUMNS } else { POSTGRES_COLUMNS };
    let mut made = Tables::new();
    for row in place.rows(query) {
        let (table, column) = row.split_once('|').unwrap();
        made.entry(table.into()).or_default().push(column.into());
    }
    made.remove("__diesel_schema_migrations").unwrap();
    assert_eq!(declared(place), made);
}
