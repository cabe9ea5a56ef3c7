//! Benchmarks, and the Markdown tables of their results.

use crate::race::Race;

pub const EARLIER_COLUMN: &str = "Time over earlier";

/// A table that has yet to be measured.
pub struct Benchmark {
    pub name: &'static str,
    /// The first column names the row, and the second is its main figure.
    pub columns: &'static [&'static str],
    pub rows: Vec<Row>,
}

pub enum Row {
    /// Contestants take turns, and the function presents their times.
    Race(Race, fn(&[(&'static str, f64)]) -> Vec<String>),
    /// The row has a name, and does its own timing.
    Custom(String, Box<dyn FnOnce() -> Reading>),
}

pub struct Reading {
    /// The cells that follow the row's name.
    pub cells: Vec<String>,
    pub over_earlier: Option<f64>,
}

impl Row {
    pub fn custom(work: impl Into<String>, measure: impl FnOnce() -> Reading + 'static) -> Self {
        Self::Custom(work.into(), Box::new(measure))
    }

    fn work(&self) -> &str {
        match self {
            Self::Race(race, _) => &race.work,
            Self::Custom(work, _) => work,
        }
    }

    fn measure(self) -> Vec<String> {
        let mut line = vec![self.work().to_owned()];
        let reading = match self {
            Self::Race(race, present) => race.run(present),
            Self::Custom(_, measure) => measure(),
        };
        line.extend(reading.cells);
        if cfg!(feature = "earlier") {
            line.push(reading.over_earlier.map_or(String::new(), |ratio| format!("{ratio:.2}x")));
        }
        line
    }
}

impl Benchmark {
    /// Prints each row as soon as it is measured.
    pub fn run_and_print(self) -> Table {
        let earlier = cfg!(feature = "earlier").then_some(&EARLIER_COLUMN);
        let columns: Vec<_> = self.columns.iter().chain(earlier).map(|&name| name.into()).collect();
        print_head(&columns);
        let rows = self.rows.into_iter().map(Row::measure).inspect(|row| print_line(row)).collect();
        println!();
        Table { columns, rows }
    }
}

/// Keeps the rows that any filter picks, or all if there is no filter.
pub fn pick(mut benchmarks: Vec<Benchmark>, filters: &[String]) -> Result<Vec<Benchmark>, String> {
    let tables: Vec<_> = benchmarks.iter().map(|benchmark| benchmark.name).collect();
    let picks = |filter: &str, table: &str, row: &Row| {
        if tables.contains(&filter) { filter == table } else { row.work().contains(filter) }
    };
    for filter in filters {
        let has_match = |of: &Benchmark| of.rows.iter().any(|row| picks(filter, of.name, row));
        if !benchmarks.iter().any(has_match) {
            return Err(format!("no benchmark matches {filter:?}"));
        }
    }
    if !filters.is_empty() {
        for Benchmark { name, rows, .. } in &mut benchmarks {
            rows.retain(|row| filters.iter().any(|filter| picks(filter, name, row)));
        }
        benchmarks.retain(|benchmark| !benchmark.rows.is_empty());
    }
    Ok(benchmarks)
}

pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn print(&self) {
        print_head(&self.columns);
        self.rows.iter().for_each(|row| print_line(row));
        println!();
    }

    /// Reads back the tables that a run printed.
    pub fn parse_all(markdown: &str) -> Vec<Self> {
        let cells = |line: &str| -> Vec<String> {
            line.trim_matches('|').split('|').map(|cell| cell.trim().to_owned()).collect()
        };
        let parse = |table: &str| {
            let mut lines = table.lines();
            Some(Self { columns: cells(lines.next()?), rows: lines.skip(1).map(cells).collect() })
        };
        markdown.split("\n\n").filter_map(parse).collect()
    }
}

/// The number in a cell such as `2.50x` or `130`.
pub fn figure(cell: &str) -> f64 {
    cell.trim_end_matches('x').parse().expect("the cell holds a number")
}

fn print_head(columns: &[String]) {
    print_line(columns);
    let is_text = |name: &str| name == "Work" || name.starts_with("Peers");
    let rules = columns.iter().map(|name| if is_text(name) { "---|" } else { "--:|" });
    println!("|{}", rules.collect::<String>());
}

fn print_line(cells: &[String]) {
    println!("| {} |", cells.join(" | "));
}
