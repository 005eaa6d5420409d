use std::cmp::Ordering;

use itertools::Itertools;
use scenario::{Property, Scenario};
use study::{Change, Knob, Price, Spread, TunedFile, Tuning};
use trace::{Assignor, Protocol, Time};

use super::answer::{Answer, Part, found, listed};
use super::compare::{DRILLED, table};
use super::figures::median;
use crate::number::{self, Unit, counted, length};
use crate::style::{BAD, GOOD, Style};
use crate::table::Table;

/// The figures that a price is paid in.
const PRICED: [&str; 6] = ["longest_stall_ms", "group_pause_ms", "peak_lag", "duplicates", "lost", "rollout_ms"];
/// A median has changed if it moves by this factor and out of the other's range.
const CHANGED: f64 = 1.2;
/// Times that differ by less than this many milliseconds are the same to whoever is on call.
const NOTICED_MS: f64 = 100.0;

pub fn tune(tuning: &Tuning) -> Answer {
    let names: Vec<_> = tuning.files.iter().map(|file| file.name.as_str()).collect();
    let (verdict, style) = verdict(tuning);
    let mut answer = Answer::new(format!("Tuning: {}", names.join(", ")), verdict, style);
    answer.notes("", goals(tuning).into_iter().chain(evidence(tuning)));

    let properties = properties(tuning);
    if !properties.is_empty() {
        let caption = if tuning.cures.is_empty() { "The closest settings" } else { "Settings to paste" };
        answer.parts.push(Part::Code(caption.into(), properties.join("\n")));
    }
    let goal_keys = tuning.files.iter().flat_map(|file| &file.before.goal).map(|line| line.key);
    let keys: Vec<_> = goal_keys.filter(|&key| key != "verdict").chain(DRILLED.iter().copied()).unique().collect();
    answer.parts.push(table(&listed(&names), "", &tuning.comparison.variants, &keys, false));
    if !tuning.price.is_empty() {
        let group = if names.len() > 1 { format!(" for {}", names[0]) } else { String::new() };
        answer.parts.push(Part::Table(
            format!("The price{group}: what else changes, by the median"),
            price(&tuning.price),
            None,
        ));
    }
    answer.notes("Before you ship it", tuning.changes.iter().filter_map(|&change| caution(change, &tuning.files[0])));
    answer.notes(
        "These also meet the goal",
        tuning
            .cures
            .iter()
            .skip(1)
            .map(|cure| changes(tuning, &cure.changes) + if cure.has_margin { "" } else { ", with little margin" }),
    );
    answer.with_notes_of(tuning.files.iter().map(|file| &file.before))
}

fn changes(tuning: &Tuning, changes: &[Change]) -> String {
    listed(&changes.iter().map(|change| change.label(&tuning.files[0].before)).collect::<Vec<_>>())
}

fn verdict(tuning: &Tuning) -> (String, Style) {
    let what = changes(tuning, &tuning.changes);
    match (tuning.cures.is_empty(), tuning.changes.len()) {
        (false, 0) => ("The goal is met as it is: nothing needs to change.".into(), GOOD),
        (false, 1) => (format!("One change meets the goal: {what}."), GOOD),
        (false, count) => (format!("{count} changes meet the goal: {what}."), GOOD),
        (true, 0) => ("No settings meet the goal, and none come closer than today's.".into(), BAD),
        (true, _) => (format!("No settings meet the goal. Closest: {what}."), BAD),
    }
}

/// What each file wants, and how it falls short.
fn goals(tuning: &Tuning) -> Vec<String> {
    let sentence = |file: &TunedFile| {
        let lines: Vec<_> = file.before.goal.iter().map(ToString::to_string).collect();
        let of = if tuning.files.len() > 1 { format!(" of {}", file.name) } else { String::new() };
        let mut text = match &lines[..] {
            [] => format!("{} has no goal, and only has to get no worse.", file.name),
            _ if file.before.goal == file.before.expect => format!("Goal{of}, from [expect]: {}.", listed(&lines)),
            _ => format!("Goal{of}: {}.", listed(&lines)),
        };
        if !file.missed_before.is_empty() {
            text += &format!(" Today, {}.", found(&file.missed_before));
        }
        if !file.missed_after.is_empty() && !tuning.changes.is_empty() {
            text += &format!(" At the closest, {}.", found(&file.missed_after));
        }
        text
    };
    tuning.files.iter().map(sentence).collect()
}

fn evidence(tuning: &Tuning) -> Option<String> {
    let seeds = counted(tuning.fresh_seeds, "fresh seed");
    let Some(cure) = tuning.cures.first() else {
        let tried = counted(tuning.tried, "combination");
        return Some(format!(
            "It tried {tried}. The cure may lie outside the settings: in capacity, or in the handler."
        ));
    };
    let has_numbers = cure.changes.iter().any(|change| matches!(change, Change::Number(..)));
    let margin = match (has_numbers, cure.has_margin) {
        (false, _) => "",
        (true, true) => " It has a margin: values somewhat nearer today's work too.",
        (true, false) => " It has little margin, so check how far it holds with `headroom`.",
    };
    Some(format!("Confirmed on {seeds}.{margin}"))
}

/// The lines of a properties file, under the client's own names. What has to go or belongs elsewhere is a comment.
pub fn properties(tuning: &Tuning) -> Vec<String> {
    let mut lines = Vec::new();
    for TunedFile { before, after, .. } in &tuning.files {
        for (old, new) in before.pools.iter().zip(&after.pools) {
            changed(&old.properties, &new.properties).for_each(|one| lines.push(format!("{}={}", one.name, one.value)));
            let is_kept = |old: &Property| new.properties.iter().any(|new| new.name == old.name && new.given);
            let gone = old.properties.iter().filter(|old| old.given && !is_kept(old));
            gone.for_each(|one| lines.push(format!("# Remove {}", one.name)));
        }
        for one in changed(&before.broker_properties, &after.broker_properties) {
            lines.push(format!("# On the brokers: {}={}", one.name, one.value));
        }
    }
    lines.into_iter().unique().collect()
}

fn changed<'a>(old: &'a [Property], new: &'a [Property]) -> impl Iterator<Item = &'a Property> {
    new.iter().filter(|new| new.given && !old.iter().any(|old| (old.name, &old.value) == (new.name, &new.value)))
}

fn price(prices: &[Price]) -> Table {
    let mut table = Table::new(["Incident", "Figure", "Now", "Tuned", ""]);
    for Price { incident, before, after } in prices {
        let [old, new] = [before, after].map(|variant| variant.sample.worst().summary.verdict);
        let mut rows = vec![(new.cmp(&old), "Verdict".to_owned(), old.to_string(), new.to_string())];
        for key in PRICED {
            let [old, new] = [before, after].map(|variant| variant.sample.spread(key));
            rows.push((movement(key, &old, &new), number::name(key), median(key, &old), median(key, &new)));
        }
        let stall = rows[1].clone();
        rows.retain(|row| row.0.is_ne());
        rows.sort_by_key(|row| row.0.reverse());
        if rows.is_empty() {
            rows.push(stall);
        }
        // All that gets worse is shown, or else one figure.
        rows.truncate(rows.iter().filter(|row| row.0.is_gt()).count().max(1));
        for (index, (movement, figure, old, new)) in rows.into_iter().enumerate() {
            let (word, style) = match movement {
                Ordering::Greater => ("worse", BAD),
                Ordering::Less => ("better; nothing gets worse", Style::new()),
                Ordering::Equal => ("about the same", Style::new()),
            };
            let incident = if index == 0 { incident.to_string() } else { String::new() };
            let plain = [incident, figure, old, new].map(|text| (text, Style::new()));
            table.styled_row(plain.into_iter().chain([(word.to_owned(), style)]));
        }
    }
    table
}

/// Whether the figure rose or fell by more than the seeds alone would move it.
fn movement(key: &str, old: &Spread, new: &Spread) -> Ordering {
    let floor = if Unit::of(key) == Unit::Millis { NOTICED_MS } else { 0.0 };
    let number = |value: Option<f64>| value.unwrap_or(f64::INFINITY);
    let is_above = |high: &Spread, low: &Spread| {
        number(high.median) > number(low.median) * CHANGED + floor
            && (number(high.median) > number(low.max) || number(low.median) < number(high.min))
    };
    is_above(new, old).cmp(&is_above(old, new))
}

/// What a change takes or risks that no run shows.
fn caution(change: Change, file: &TunedFile) -> Option<String> {
    let patience = |scenario: &Scenario| {
        let config = &scenario.pools[0].config;
        length(config.session(&scenario.broker) - config.heartbeat(&scenario.broker))
    };
    let old = &file.before.pools[0];
    Some(match change {
        Change::Assignor(assignor) if assignor.protocol() != old.config.protocol => match assignor.protocol() {
            Protocol::Consumer => "KIP-848 needs Kafka 4.0 or later on the brokers, and a client that has it.".into(),
            Protocol::Classic => "The group returns to the classic protocol once its last member has.".into(),
        },
        Change::Assignor(assignor) if !old.config.assignors.contains(&assignor) => {
            let shared = "New members must share an assignor with the old ones.";
            if old.client == scenario::Client::Librdkafka
                && [assignor, old.config.assignors[0]].contains(&Assignor::CooperativeSticky)
            {
                format!(
                    "{shared} librdkafka cannot list eager and cooperative ones together, so stop all before starting any."
                )
            } else {
                format!("{shared} Roll out a list with both first, then {assignor} alone.")
            }
        }
        Change::Assignor(_) | Change::Choice(_) => return None,
        Change::Dynamic => "Without instance ids, every restart causes a rebalance.".into(),
        Change::Static => {
            "{member} stands for a name that is unique to each consumer and outlives its restarts, such as \
            a StatefulSet's pod name. After a scale-in, partitions wait out the session."
                .into()
        }
        Change::Number(knob, value) => {
            let lowered = change.numbers(&file.before).is_some_and(|(old, new)| new < old);
            match knob {
                Knob::Session if lowered => format!(
                    "A pause or network gap of {} can now evict a member; it took {}.",
                    patience(&file.after),
                    patience(&file.before)
                ),
                Knob::GroupSession => format!(
                    "To change this group alone: kafka-configs.sh --alter --entity-type groups --entity-name GROUP \
                     --add-config consumer.session.timeout.ms={value}"
                ),
                Knob::PollInterval if lowered => {
                    let (new, old) = (length(Time::from_ms(value)), length(old.config.max_poll_interval));
                    format!(
                        "Any batch that takes over {new} now evicts its member, retries and slow calls included; it took {old}."
                    )
                }
                Knob::BatchSize if !lowered => "Larger batches take more memory, which is not simulated.".into(),
                Knob::CommitInterval | Knob::Heartbeat if lowered => {
                    "The coordinator gets more requests, and its load is not simulated.".into()
                }
                _ => return None,
            }
        }
    })
}
