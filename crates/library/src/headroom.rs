//! `headroom`: how far one value can move before the goal is missed.

use itertools::Itertools;
use report::escape;
use scenario::Unit;
use serde_json::{Value, json};
use study::{Breach, Dial, Headroom, Limit};

use crate::{Changes, Error, Input, Reply, Request, Result};

/// `file` and `changes` say where the input came from, for the commands that replay a failure. `bounds` are the lowest
/// and the highest value of `key` to try, as a scenario would write them.
pub fn headroom(
    input: &Input,
    (file, changes): (&str, Changes),
    key: &str,
    bounds: [Option<&str>; 2],
    request: &Request,
) -> Result<Reply<Headroom>> {
    if key.contains('=') {
        return Err(
            Error::bad_input("--vary takes a key alone").help("--from and --to bound the search; `sweep` takes a list")
        );
    }
    let dial = dial(input, key)?;
    let bound = |value: Option<&str>| value.map(|value| bound(input, key, value)).transpose();
    let bounds = [bound(bounds[0])?, bound(bounds[1])?];
    if bounds[0].is_some_and(|from| from > dial.current) || bounds[1].is_some_and(|to| to < dial.current) {
        let now = dial.unit.text(dial.current);
        return Err(Error::bad_input(format_args!(
            "the search starts at {key}={now}, which --from and --to leave out"
        ))
        .help(format_args!("start elsewhere with --set {key}=VALUE")));
    }
    let Input { scenario, draft } = input;
    let headroom = Headroom::find(draft, scenario, dial, bounds, request.seeds.into(), request.progress)?;

    let run = ["rebalance-sim run".to_owned(), escape::shell(file)]
        .into_iter()
        .chain(Changes { seed: None, ..changes }.flags())
        .join(" ");
    let answer = report::studies::headroom(scenario, &headroom, &run).with_notes_of([scenario]);
    let status =
        headroom.range.as_ref().map(drop).ok_or_else(|| Error::missed(format_args!("no value of {key} holds")));
    let text = request.text(&answer, &to_json(&headroom));
    Ok(Reply { status, ..Reply::new(headroom, text) })
}

fn dial(input: &Input, key: &str) -> Result<Dial> {
    let mut draft = input.draft.clone();
    // Setting it finds an unknown key, with a suggestion.
    draft.vary(key, "1")?;
    Dial::new(&input.draft, &input.scenario, key).ok_or_else(|| match draft.check() {
        Err(error) if error.problems()[0].message.starts_with("unknown key") => error.into(),
        _ => Error::bad_input(format_args!("{key} has no number to vary in this scenario")).help(format_args!(
            "give it one to start from with --set {key}=VALUE, or try a list of values with `sweep`"
        )),
    })
}

/// The number that `--from` or `--to` stands for, read as the scenario would read it.
fn bound(input: &Input, key: &str, value: &str) -> Result<f64> {
    let mut draft = input.draft.clone();
    draft.vary(key, value)?;
    let scenario = draft.check()?;
    let number = scenario.quantity(key).map(|quantity| quantity.value);
    let number = number.or_else(|| Some(Dial::new(&draft, &scenario, key)?.current));
    number.ok_or_else(|| Error::bad_input(format_args!("`{value}` is no number for {key}")))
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
