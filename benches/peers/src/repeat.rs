//! Sums up several runs.
//!
//! Each run is a process of its own. The heap's layout and the allocator's state move the figures,
//! and runs in one process would inherit both from the runs before.

use std::error::Error;
use std::process::{Command, Stdio};

use crate::table::{EARLIER_COLUMN, Table, figure};

pub fn run_and_print(filters: &[String], count: u64) -> Result<Vec<Table>, Box<dyn Error>> {
    let program = std::env::current_exe()?;
    let mut runs = Vec::new();
    for run in 1..=count {
        eprintln!("Run {run} of {count}");
        let output = Command::new(&program).args(filters).stderr(Stdio::inherit()).output()?;
        if !output.status.success() {
            return Err(format!("run {run} failed with {}", output.status).into());
        }
        runs.push(Table::parse_all(&String::from_utf8(output.stdout)?));
    }
    let across_runs = |table| runs.iter().map(|run| &run[table]).collect::<Vec<_>>();
    Ok((0..runs[0].len()).map(|table| sum_up(&across_runs(table))).inspect(Table::print).collect())
}

/// Shows each row from the run whose main figure is the middle one, with the range of all runs.
fn sum_up(runs: &[&Table]) -> Table {
    let mut columns = runs[0].columns.clone();
    let earlier = columns.iter().position(|name| name == EARLIER_COLUMN);
    columns.insert(2, "Range".into());
    let sum_up_row = |row: usize| {
        let mut lines: Vec<_> = runs.iter().map(|run| run.rows[row].as_slice()).collect();
        let (middle, range) = middle_and_range(&mut lines, 1);
        let mut line = middle.to_vec();
        if let Some(column) = earlier.filter(|&column| !line[column].is_empty()) {
            let (middle, range) = middle_and_range(&mut lines, column);
            line[column] = format!("{} ({range})", middle[column]);
        }
        line.insert(2, range);
        line
    };
    Table { columns, rows: (0..runs[0].rows.len()).map(sum_up_row).collect() }
}

fn middle_and_range<'a>(lines: &mut [&'a [String]], column: usize) -> (&'a [String], String) {
    lines.sort_by(|a, b| figure(&a[column]).total_cmp(&figure(&b[column])));
    let last = lines.len() - 1;
    let [least, most] = [0, last].map(|line| lines[line][column].trim_end_matches('x'));
    (lines[last / 2], format!("{least} to {most}"))
}
