use scenario::{Scenario, Unit};
use study::{Breach, Dial, Headroom, Limit};
use trace::Time;

use super::answer::{Answer, found, listed};
use crate::escape;
use crate::number::{counted, significant};
use crate::page::Block;
use crate::style::{BAD, STRONG};

/// `run` is the command that plays the scenario as it stands.
pub fn headroom(scenario: &Scenario, headroom: &Headroom, run: &str) -> Answer {
    let Headroom { dial, wanted, failing_now, range, bounds } = headroom;
    let show = |value: f64| show(dial.unit, value);
    let (key, now) = (&dial.key, show(dial.current));
    let is = if dial.traffic.as_ref().is_some_and(|traffic| traffic.is_peak) { "peaks at" } else { "is" };
    let verdict = match range {
        None => format!(
            "No {key} from {} to {} that was tried is enough; today it {is} {now}.",
            show(bounds[0]),
            show(bounds[1])
        ),
        Some([low, high]) => {
            let with_factor = |value: f64| match value / dial.current {
                factor if factor.is_finite() && factor > 0.0 => {
                    format!("{} ({}x)", show(value), significant(factor, 3))
                }
                _ => show(value),
            };
            let span = match (breaks(low), breaks(high)) {
                (true, true) => format!("from {} to {}", with_factor(low.holds), with_factor(high.holds)),
                (true, false) => format!("down to {}", with_factor(low.holds)),
                (false, true) => format!("up to {}", with_factor(high.holds)),
                (false, false) => format!("at every value tried, from {} to {}", show(low.holds), show(high.holds)),
            };
            match failing_now {
                None => format!("{key} {is} {now}, and the group holds {span}."),
                Some(_) if breaks(low) && !breaks(high) => {
                    format!("{key} {is} {now}, which fails. The group needs at least {}.", with_factor(low.holds))
                }
                Some(_) => format!("{key} {is} {now}, which fails. The group holds {span}."),
            }
        }
    };
    let mut answer =
        Answer::new(format!("Headroom: {}", scenario.name), verdict, if failing_now.is_some() { BAD } else { STRONG });

    let lines: Vec<_> = wanted.iter().map(ToString::to_string).collect();
    let table = if scenario.goal == scenario.expect { "see [expect]" } else { "see [goal]" };
    let from = if scenario.goal.is_empty() { "a [goal] can ask for more" } else { table };
    let mut notes = vec![format!("To hold means {} ({from}).", listed(&lines))];
    notes.extend(scaled_together(dial));
    notes.extend(failing_now.iter().map(|breach| format!("Today, {}.", tell(breach))));
    let mut replays = Vec::new();
    for (limit, side) in range.iter().flatten().zip(["Below", "Above"]) {
        let holds = format!("{side}: {} holds on {}", show(limit.holds), counted(limit.seeds, "seed"));
        match &limit.beyond {
            None if limit.holds == dial.current => {}
            None => notes.push(format!("{holds}, and the search went no further.")),
            Some((value, breach)) => {
                notes.push(format!("{holds}. At {}, {}.", show(*value), tell(breach)));
                if let Breach::Missed(misses) = breach {
                    let set = |(key, text): (&str, String)| format!(" {}", set_flag(key, &text));
                    replays.push(format!(
                        "{run}{} --seed {}",
                        dial.settings(*value).map(set).collect::<String>(),
                        misses[0].seed
                    ));
                }
            }
        }
    }
    answer.notes("", notes);
    if !replays.is_empty() {
        answer.parts.push(Block::Code("To see it break".into(), replays.join("\n")));
    }
    answer
}

/// What else moves with the value.
fn scaled_together(dial: &Dial) -> Option<String> {
    let Some(traffic) = &dial.traffic else {
        let followers: Vec<_> = dial.followers().collect();
        return (!followers.is_empty()).then(|| format!("Scaled in proportion: {}.", listed(&followers)));
    };
    let rate = if traffic.is_peak { "highest rate" } else { "own rate" };
    let topic = traffic.topic.as_deref().unwrap_or("the topic");
    let events = match (traffic.has_shared_events, traffic.has_events) {
        (true, _) => ", but for set_rate events that other topics share",
        (false, true) => ", set_rate events included",
        (false, false) => "",
    };
    Some(format!("The traffic is scaled as a whole{events}. Each value is {topic}'s {rate}, in records a second."))
}

pub fn set_flag(key: &str, value: &str) -> String {
    format!("--set {}", escape::shell(&format!("{key}={value}")))
}

/// A value that is refused is the end of the scale, and no limit of the group's.
fn breaks(limit: &Limit) -> bool {
    matches!(limit.beyond, Some((_, Breach::Missed(_))))
}

fn tell(breach: &Breach) -> String {
    match breach {
        Breach::Missed(misses) => found(misses),
        Breach::Refused(reason) => reason.clone(),
    }
}

/// With the four digits that the search works to.
fn show(unit: Unit, value: f64) -> String {
    let (scale, suffix) = match unit {
        Unit::Micros if value >= 1e9 => return Time::from_micros_f64(value).on_the_clock(Time::from_secs(1)),
        Unit::Micros if value >= 1e6 || value == 0.0 => (1e6, " s"),
        Unit::Micros if value >= 1e3 => (1e3, " ms"),
        Unit::Micros => (1.0, " µs"),
        Unit::Millis => (1.0, " ms"),
        Unit::Bytes => (1.0, " bytes"),
        Unit::Count | Unit::Number => (1.0, ""),
    };
    significant(value / scale, 6) + suffix
}
