use std::path::PathBuf;

use report::escape;
use scenario::Unit;
use serde_json::{Value, json};
use study::{Breach, Dial, Headroom, Limit};
use trace::Assignor;

use crate::error::{Error, Result};
use crate::input::{Loaded, Settings};
use crate::studies::{self, Format};
use crate::terminal::Progress;

/// Find how far one value can rise or fall before the scenario misses its [goal] or ends unhealthy
///
/// The limit is the unluckiest seed's. It exits with 1 if no value holds.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim headroom mine.toml --vary process_time
  rebalance-sim headroom mine.toml --vary topics.orders.rate
  rebalance-sim headroom gc-pause-long --vary events.0.for      The longest pause that it survives")]
pub struct Args {
    /// A scenario file, the name of a bundled scenario, or - for standard input
    file: PathBuf,

    /// A time, count, size or rate, named as for --set. A distribution, or traffic that changes, is scaled as a whole
    #[arg(long, value_name = "KEY")]
    vary: String,

    /// The lowest value to try [default: 0]
    #[arg(long, value_name = "VALUE")]
    from: Option<String>,

    /// The highest value to try [default: for a time, the scenario's duration]
    #[arg(long, value_name = "VALUE")]
    to: Option<String>,

    /// Use this assignor, and the protocol that it belongs to
    #[arg(long, value_name = "NAME", value_parser = scenario::parse_assignor)]
    assignor: Option<Assignor>,

    /// How many seeds a value must hold on [default: up to 1,000, as many as are quick]
    #[arg(long, value_name = "N", value_parser = studies::seed_count())]
    seeds: Option<u32>,

    /// It writes no files anyway; the flag is taken so that scripts can pass it to every command.
    #[arg(long, hide = true)]
    no_files: bool,

    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result {
    let loaded = args.settings.load_with(&args.file, args.assignor)?;
    let Loaded { scenario, draft, .. } = &loaded;
    let key = args.vary.trim();
    if key.contains('=') {
        return Err(
            Error::bad_input("--vary takes a key alone").help("--from and --to bound the search; `sweep` takes a list")
        );
    }
    let dial = dial(&loaded, key)?;
    let bound = |value: &Option<String>| value.as_deref().map(|value| bound(&loaded, key, value)).transpose();
    let bounds = [bound(&args.from)?, bound(&args.to)?];
    if bounds[0].is_some_and(|from| from > dial.current) || bounds[1].is_some_and(|to| to < dial.current) {
        let now = dial.unit.text(dial.current);
        return Err(Error::bad_input(format_args!(
            "the search starts at {key}={now}, which --from and --to leave out"
        ))
        .help(format_args!("start elsewhere with --set {key}=VALUE")));
    }
    let headroom = Headroom::find(draft, scenario, dial, bounds, args.seeds.into(), &Progress::new(0, "runs"))?;

    let source =
        (!scenario.goal.is_empty()).then_some(if scenario.goal == scenario.expect { "[expect]" } else { "[goal]" });
    let answer = report::studies::headroom(&scenario.name, &headroom, source, &run_command(&args));
    args.format.print(&answer.with_notes_of([scenario]), &to_json(&headroom), None)?;
    headroom.range.map(drop).ok_or_else(|| Error::missed(format_args!("no value of {key} holds")))
}

fn dial(loaded: &Loaded, key: &str) -> Result<Dial> {
    let mut draft = loaded.draft.clone();
    // Setting it finds an unknown key, with a suggestion.
    draft.vary(key, "1")?;
    Dial::new(&loaded.draft, &loaded.scenario, key).ok_or_else(|| match draft.check() {
        Err(error) if error.problems()[0].message.starts_with("unknown key") => error.into(),
        _ => Error::bad_input(format_args!("{key} has no number to vary in this scenario")).help(format_args!(
            "give it one to start from with --set {key}=VALUE, or try a list of values with `sweep`"
        )),
    })
}

/// The number that `--from` or `--to` stands for, read as the scenario would read it.
fn bound(loaded: &Loaded, key: &str, value: &str) -> Result<f64> {
    let mut draft = loaded.draft.clone();
    draft.vary(key, value)?;
    let scenario = draft.check()?;
    let number = scenario.quantity(key).map(|quantity| quantity.value);
    let number = number.or_else(|| Some(Dial::new(&draft, &scenario, key)?.current));
    number.ok_or_else(|| Error::bad_input(format_args!("`{value}` is no number for {key}")))
}

fn run_command(args: &Args) -> String {
    let mut words = vec!["rebalance-sim run".to_owned(), escape::shell(&args.file.to_string_lossy())];
    words.extend(args.assignor.map(|assignor| format!("--assignor {assignor}")));
    words.extend(studies::set_words(&args.settings));
    words.join(" ")
}

/// Times are in milliseconds, as in the summary.
fn to_json(headroom: &Headroom) -> Value {
    let (unit, scale) = match headroom.dial.unit {
        Unit::Micros => (Some("ms"), 1e3),
        Unit::Millis => (Some("ms"), 1.0),
        Unit::Bytes => (Some("bytes"), 1.0),
        Unit::Count | Unit::Number => (None, 1.0),
    };
    let limit = |limit: &Limit| {
        let (fails, breach) = limit.beyond.as_ref().map(|(value, breach)| (value / scale, breach)).unzip();
        let (seed, missed, refused) = match breach {
            Some(Breach::Missed(misses)) => {
                (Some(misses[0].seed), misses.iter().map(ToString::to_string).collect(), None)
            }
            Some(Breach::Refused(reason)) => (None, Vec::new(), Some(reason)),
            None => (None, Vec::new(), None),
        };
        json!({
            "holds": limit.holds / scale, "seeds": limit.seeds,
            "fails": fails, "seed": seed, "missed": missed, "refused": refused,
        })
    };
    let [lowest, highest] = [0, 1].map(|end| headroom.range.as_ref().map(|range| limit(&range[end])));
    json!({
        "format_version": measure::FORMAT_VERSION,
        "key": headroom.dial.key,
        "unit": unit,
        "current": headroom.dial.current / scale,
        "holds_now": headroom.failing_now.is_none(),
        "lowest": lowest,
        "highest": highest,
    })
}
