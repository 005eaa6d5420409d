mod play;
mod recordings;

use std::path::PathBuf;

use library::{Error, Result};
use study::accuracy::Tally;
use trace::Time;

use crate::input::Settings;
use crate::output::OutputArgs;

/// Where `--record` saves, and where `--recordings` looks besides the bundled ones.
const RECORDINGS: &str = "recordings";

/// Play a scenario on a real local Kafka, and set the result beside the simulated one
///
/// It starts its own Kafka on loopback, in a temporary folder, and contacts no other broker. The scenario plays in
/// real time. It needs a JDK, version 17 or later, and either a Kafka distribution or Maven to fetch one.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim verify mine.toml --open        Real and simulated, side by side
  rebalance-sim verify mine.toml --record      Also save the real runs in recordings/
  rebalance-sim verify --recordings            Score the simulator against all recordings, with no Java

A difference is a result, not a failure: the exit status is 0 unless --need is missed.")]
pub struct Args {
    /// Scenario files or bundled scenarios. Those that can share a cluster play at once
    #[arg(value_name = "FILE", required_unless_present = "recordings")]
    files: Vec<PathBuf>,

    /// An unpacked Kafka distribution, or a folder of its jars, for scenarios on its release [default: KAFKA_HOME, or else fetched once with Maven]
    #[arg(long, value_name = "DIR")]
    kafka: Option<PathBuf>,

    /// Real runs of each scenario [default: as many as can play at once, up to 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    runs: Option<u32>,

    /// Save the real runs as a recording, in recordings/ or in DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = RECORDINGS)]
    record: Option<PathBuf>,

    /// Keep the brokers' and the clients' logs, at INFO, with the other files
    #[arg(long, conflicts_with = "no_files")]
    logs: bool,

    /// Exit with 1 unless this share of the figures is within tolerance
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    need: Option<f64>,

    /// Print JSON in place of the tables
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    scoring: recordings::Args,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result {
    let tally: Tally =
        if args.files.is_empty() { recordings::score(&args.scoring, args.json)? } else { play::play(&args)? };
    match args.need {
        Some(need) if tally.percent() < need => Err(Error::missed(format_args!(
            "{:.1}% of the figures are within tolerance, and --need asks for {need}%",
            tally.percent()
        ))),
        _ => Ok(()),
    }
}

/// What to say of real runs whose threads came this late, if anything.
fn disturbance(delay: Time) -> Option<String> {
    let late = report::number::length(delay);
    (delay > lab::DISTURBING_DELAY).then(|| {
        format!("The machine was busy: threads ran up to {late} late, which moves the real figures. Play it again when idle.")
    })
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("write a number from 0 to 100")
}
