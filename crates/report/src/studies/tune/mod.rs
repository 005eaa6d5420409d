//! The answer of `tune`.

mod caution;
mod clients;
mod manifests;
mod paste;
mod yaml;

use std::cmp::Ordering;

use itertools::Itertools;
use study::{Change, Cure, Edit, Price, TunedFile, Tuning};
use trace::Figure;

pub use paste::{Snippet, properties, snippets};

use self::caution::caution;
use super::answer::{Answer, found, listed};
use super::compare::{DRILLED, left_out, table};
use super::figures::{median, with_range};
use crate::Offer;
use crate::number::counted;
use crate::page::Block;
use crate::style::{BAD, GOOD, Style, WARNING};
use crate::table::Table;

pub fn tune(tuning: &Tuning) -> Answer {
    let names: Vec<_> = tuning.files.iter().map(|file| file.name.as_str()).collect();
    let (verdict, style) = verdict(tuning);
    let mut answer = Answer::new(format!("Tuning: {}", names.join(", ")), verdict, style);
    answer.notes("", goals(tuning).into_iter().chain(evidence(tuning)).chain(left_out(&tuning.comparison)));

    let lead = if tuning.cures.is_empty() { "The closest settings, in" } else { "To paste into" };
    for Snippet { place, lines } in snippets(tuning) {
        answer.parts.push(Block::Code(format!("{lead} {place}"), lines.join("\n")));
    }
    let in_goals = tuning.files.iter().flat_map(|file| &file.before.goal).map(|line| line.figure);
    let figures: Vec<_> =
        in_goals.filter(|&figure| figure != Figure::Verdict).chain(DRILLED.iter().copied()).unique().collect();
    answer.parts.push(table(&listed(&names), "", &tuning.comparison.variants, &figures, false));
    if !tuning.price.is_empty() {
        let group = if names.len() > 1 { format!(" of {}", names[0]) } else { String::new() };
        let caption = format!("The price, in your scenario and the drill{group}: medians, and a verdict's worst seed");
        answer.parts.push(Block::Table(caption, price(&tuning.price), None));
    }
    answer.notes("Before you ship it", tuning.changes.iter().filter_map(|&change| caution(change, &tuning.files[0])));
    let alternative = |cure: &Cure| {
        let margin = if cure.has_margin { "" } else { ", with little margin" };
        let but = disruptions(cure).map(|adds| format!(", but it {adds}")).unwrap_or_default();
        format!("{}{margin}{but}", changes(tuning, &cure.changes))
    };
    let offer = |cure: &Cure| {
        let edits: Vec<_> = cure.changes.iter().flat_map(|change| change.edits(&tuning.files[0].before)).collect();
        let gain = if cure.has_margin { "meets the goal" } else { "meets the goal, with little margin" };
        Offer::new(&Edit::flags(&edits), gain.to_owned(), disruptions(cure).map(|adds| format!("it {adds}")))
    };
    answer.offers = tuning.cures.iter().filter(|cure| !cure.changes.is_empty()).map(offer).collect();
    answer.notes("These also meet the goal", tuning.cures.iter().skip(1).map(alternative));
    answer.with_notes_of(tuning.files.iter().map(|file| &file.before))
}

fn changes(tuning: &Tuning, changes: &[Change]) -> String {
    listed(&changes.iter().map(|change| change.label(&tuning.files[0].before)).collect::<Vec<_>>())
}

fn verdict(tuning: &Tuning) -> (String, Style) {
    let what = changes(tuning, &tuning.changes);
    let (but, style) = match tuning.cures.first().and_then(disruptions) {
        Some(adds) => (format!(" But it {adds}."), WARNING.bold()),
        None => (String::new(), GOOD),
    };
    match (tuning.cures.is_empty(), tuning.changes.len()) {
        (false, 0) => ("The goal is met as it is: nothing needs to change.".into(), GOOD),
        (false, 1) => (format!("One change meets the goal: {what}.{but}"), style),
        (false, count) => (format!("{count} changes meet the goal: {what}.{but}"), style),
        (true, 0) => ("No settings that were tried meet the goal, and none come closer than today's.".into(), BAD),
        (true, _) => (format!("No settings that were tried meet the goal. Closest: {what}."), BAD),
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
        let has_hot_key = tuning.files.iter().flat_map(|file| &file.before.topics).any(|it| !it.hot_keys.is_empty());
        let spread = if has_hot_key {
            ", the number of partitions or the choice of keys"
        } else {
            " or the number of partitions"
        };
        return Some(format!(
            "It tried {tried}. The cure may need more changes at once, or lie in the handler, `commit`, \
             `on_client_error`, the figures{spread}."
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

/// A row for each figure that gets worse. Where none does, one that gets better, or else the stall.
fn price(prices: &[Price]) -> Table {
    let mut table = Table::new(["Scenario", "Figure", "Now", "Tuned", ""]);
    for price @ Price { before, after, .. } in prices {
        let [old, new] = [before, after].map(|sample| sample.worst().summary.verdict);
        let row = |(figure, movement): (Figure, Ordering)| {
            let spreads = [before, after].map(|sample| sample.spread(figure));
            // Only the worst seeds may differ.
            let is_hidden = movement != Ordering::Equal && median(figure, &spreads[0]) == median(figure, &spreads[1]);
            let [old, new] =
                spreads.map(|spread| if is_hidden { with_range(figure, &spread) } else { median(figure, &spread) });
            (movement, figure.label().to_owned(), old, new)
        };
        let mut rows = vec![(new.cmp(&old), "Verdict".to_owned(), old.to_string(), new.to_string())];
        rows.extend(price.movements().map(row));
        rows.retain(|row| row.0.is_ne());
        rows.sort_by_key(|row| row.0.reverse());
        rows.push(row((Figure::LongestStall, Ordering::Equal)));
        rows.truncate(rows.iter().filter(|row| row.0.is_gt()).count().max(1));
        for (index, (movement, figure, old, new)) in rows.into_iter().enumerate() {
            let (word, style) = match movement {
                Ordering::Greater => ("worse", BAD),
                Ordering::Less => ("better; nothing gets worse", Style::new()),
                Ordering::Equal => ("about the same", Style::new()),
            };
            let name = if index == 0 { scenario_name(price) } else { String::new() };
            let plain = [name, figure, old, new].map(|text| (text, Style::new()));
            table.styled_row(plain.into_iter().chain([(word.to_owned(), style)]));
        }
    }
    table
}

/// A file may be called `crash`, as an incident is.
fn scenario_name(price: &Price) -> String {
    if price.incident.is_some() { price.name.clone() } else { format!("your {}", price.name) }
}

/// `adds evictions (hang, rollout)`.
fn disruptions(cure: &Cure) -> Option<String> {
    let places = |figure: Figure| {
        let added = cure.disruptions.iter().filter(|one| one.figure == figure);
        added
            .map(|one| one.incident.map_or("your scenario".into(), |incident| incident.to_string()))
            .unique()
            .join(", ")
    };
    let pauses = "time with the whole group paused";
    Some(match (&*places(Figure::Evictions), &*places(Figure::GroupPause)) {
        ("", "") => return None,
        (evicted, "") => format!("adds evictions ({evicted})"),
        ("", paused) => format!("adds {pauses} ({paused})"),
        (evicted, paused) if evicted == paused => format!("adds evictions and {pauses} ({paused})"),
        (evicted, paused) => format!("adds evictions ({evicted}) and {pauses} ({paused})"),
    })
}
