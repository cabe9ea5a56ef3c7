//! The command line.

pub const USAGE: &str = "\
Usage: callqueue-peers [FILTER]... [OPTION]...

A filter picks the table of that name, or else every row whose name contains it.
The tables are peers, costs, scaling, bystanders, stalls, latency and frame.

  --repeat N        Run N times, and print each row's middle run and the range of all.
  --chart FILE.svg  Draw the ratios of the rows that have a peer. FILE-inline.md is for rustdoc.
  --only NAME       Run one contestant of the picked rows untimed, for callgrind or perf.
  --runs N          How often --only runs each row. By default, enough for 50,000 items.
  --no-threads      With --only, leave out the rows that start threads.

against.sh takes a commit and then the same arguments, and adds the contestant `earlier`.";

#[derive(Default)]
pub struct Options {
    pub filters: Vec<String>,
    pub repeat: Option<u64>,
    pub chart: Option<String>,
    pub only: Option<String>,
    pub runs: Option<u64>,
    pub no_threads: bool,
    pub help: bool,
}

impl Options {
    pub fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self, String> {
        let mut options = Self::default();
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
            let count = |text: String| match text.parse() {
                Ok(count @ 1..) => Ok(count),
                _ => Err(format!("{argument} needs a number above zero, not {text:?}")),
            };
            match argument.as_str() {
                "--repeat" => options.repeat = Some(count(value()?)?),
                "--chart" => options.chart = Some(value()?),
                "--only" => options.only = Some(value()?),
                "--runs" => options.runs = Some(count(value()?)?),
                "--no-threads" => options.no_threads = true,
                "--help" | "-h" => options.help = true,
                _ if argument.starts_with('-') => {
                    return Err(format!("unknown option {argument}\n\n{USAGE}"));
                }
                _ => options.filters.push(argument),
            }
        }
        if options.only.is_some() && (options.repeat.is_some() || options.chart.is_some()) {
            return Err("--only times nothing, so it cannot go with --repeat or --chart".into());
        }
        if (options.runs.is_some() || options.no_threads) && options.only.is_none() {
            return Err("--runs and --no-threads need --only".into());
        }
        Ok(options)
    }
}
