//! Tables as text, Markdown and JSON.

use std::fmt::{self, Display};

use permcheck_harness::report::text::{BOLD, Plain};
use serde::Serialize;
use serde_json::{Map, Value};

/// Tables by name. Each row is an object, and all rows of a table have the same keys.
#[derive(Serialize)]
pub struct Listing {
    pub format: u32,
    #[serde(flatten)]
    pub tables: Map<String, Value>,
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => Plain(text).to_string(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

impl Listing {
    /// Each table as lines of cells, with the headings first. An exclusion joins its statement.
    fn grids(&self, hidden: &[&str]) -> impl Iterator<Item = Vec<Vec<String>>> {
        self.tables.values().filter_map(Value::as_array).filter(|rows| !rows.is_empty()).map(
            move |rows| {
                let keys = rows[0].as_object().into_iter().flat_map(Map::keys);
                let keys: Vec<_> = keys
                    .filter(|key| *key != "excluded" && !hidden.contains(&key.as_str()))
                    .cloned()
                    .collect();
                let text = |row: &Value, key: &str| match row["excluded"]
                    .as_str()
                    .filter(|_| key == "statement")
                {
                    Some(reason) => format!("{} Not tested: {}", cell(&row[key]), Plain(reason)),
                    None => cell(&row[key]),
                };
                let lines = rows.iter().map(|row| keys.iter().map(|key| text(row, key)).collect());
                [keys.iter().map(|key| Plain(key).to_string()).collect()]
                    .into_iter()
                    .chain(lines)
                    .collect()
            },
        )
    }

    pub fn markdown(&self) -> String {
        let line = |cells: &Vec<String>| {
            let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
            format!("| {} |\n", cells.join(" | "))
        };
        let table = |mut grid: Vec<Vec<String>>| {
            grid.insert(1, vec!["---".into(); grid[0].len()]);
            grid.iter().map(line).collect::<String>()
        };
        self.grids(&[]).map(table).collect::<Vec<_>>().join("\n")
    }
}

impl Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (number, grid) in self.grids(&["source"]).enumerate() {
            let width = |column: usize| {
                grid.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
            };
            let widths: Vec<_> = (0..grid[0].len()).map(width).collect();
            f.write_str(if number > 0 { "\n" } else { "" })?;
            for (row, cells) in grid.iter().enumerate() {
                let line: String = cells
                    .iter()
                    .zip(&widths)
                    .map(|(cell, width)| format!("{cell:width$}  "))
                    .collect();
                let style = if row == 0 { BOLD } else { Default::default() };
                writeln!(f, "{style}{}{style:#}", line.trim_end())?;
            }
        }
        Ok(())
    }
}
