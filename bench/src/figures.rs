//! Figures side by side: a line of JSON for each column, and a table on standard error.

use serde_json::{Map, Value, json};

/// The figures of one program, or the floors or targets that programs are held against.
pub struct Column {
    pub name: String,
    pub figures: Vec<(&'static str, Value)>,
}

/// The table has the rows of the last column, in its order.
pub fn print(benchmark: &str, columns: &[Column]) {
    for column in columns {
        let mut line: Map<_, _> =
            column.figures.iter().map(|(name, value)| ((*name).into(), value.clone())).collect();
        line.extend([("benchmark".into(), json!(benchmark)), ("of".into(), json!(column.name))]);
        println!("{}", Value::Object(line));
    }

    let rows = columns.last().map_or(&[][..], |column| &column.figures);
    let mut lines = vec![benchmark.to_owned()];
    lines.extend(rows.iter().map(|(name, _)| name.replace('_', " ")));
    for column in columns {
        let figure = |row| column.figures.iter().find(|(name, _)| *name == row);
        let cells = rows.iter().map(|(row, _)| figure(*row).map(|(_, value)| cell(value)));
        let cells = [column.name.clone()].into_iter().chain(cells.map(Option::unwrap_or_default));
        let width = lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
        lines =
            lines.iter().zip(cells).map(|(line, cell)| format!("{line:width$}  {cell}")).collect();
    }
    eprintln!();
    for line in lines {
        eprintln!("{}", line.trim_end());
    }
    eprintln!();
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "no".into(),
        Value::String(text) => text.escape_debug().to_string(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) if items.len() > 3 => format!("{} (see the JSON)", items.len()),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::Number(_) | Value::Object(_) => value.to_string(),
    }
}
