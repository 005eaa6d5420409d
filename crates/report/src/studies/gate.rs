//! The drill against its limits: what missed them, which line is behind it, and what would help.

use itertools::Itertools;
use study::{Gate, Incident, Miss, Remedy};

use super::answer::{Answer, listed};
use crate::findings::{Offer, flags, given, in_place_of, movement};
use crate::number::{capitalised, counted};

/// The answer's first sentence.
pub(super) fn verdict(gate: &Gate) -> String {
    let seeds = if gate.seeds > 1 { format!(" on all {}", counted(gate.seeds, "seed")) } else { String::new() };
    match gate.failures.len() + gate.unplayed.len() {
        0 => format!("The limits of [drill] hold{seeds}."),
        failed => format!("Failed: the limits of [drill] are missed in {}.", counted(failed, "incident")),
    }
}

/// A line for each limit that is missed, with the incidents that miss it alike.
pub fn missed(gate: &Gate) -> Vec<String> {
    let each = gate.failures.iter().flat_map(|failure| failure.misses.iter().map(|miss| (failure.incident, miss)));
    let each = each.map(|(incident, miss): (_, &Miss)| (miss.expected(gate.seeds), incident)).collect_vec();
    let line = |text: &String| {
        let incidents = each.iter().filter(|(other, _)| other == text).map(|(_, incident)| incident);
        format!("{}: {text}", incidents.format(", "))
    };
    let unplayed = gate.unplayed.iter().map(|it| format!("{}: could not be played: {}", it.label, it.reason));
    each.iter().map(|(text, _)| text).unique().map(line).chain(unplayed).collect()
}

pub(super) fn add(answer: &mut Answer, gate: &Gate) {
    answer.notes("Missed", missed(gate).iter().map(|line| capitalised(line) + "."));
    let mut lines = Vec::new();
    for remedy in &gate.remedies {
        let gain = format!("{} ({})", movement(remedy.figure, remedy.from, remedy.to), remedy.incident);
        let (change, in_place, then) = (flags(&remedy.flags), in_place_of(&remedy.replaces), outcome(remedy));
        lines.push(format!("{change}{in_place}: {gain}. The drill then {then}."));
        answer.offers.push(Offer::new(&remedy.flags, format!("{gain}. The drill then {then}"), None));
    }
    let blamed = gate.remedies.iter().filter(|remedy| remedy.passes()).filter_map(|remedy| given(&remedy.replaces));
    answer.notes("Behind the miss", blamed.map(|old| format!("{old}: the drill passes once this is changed.")));
    let none = (lines.is_empty() && !gate.failures.is_empty())
        .then(|| "No change that was tried mends an incident. `tune` searches further on an incident's file.".into());
    let untried = gate.untried.iter().map(|change| flags(change)).collect_vec();
    let untried = (!untried.is_empty()).then(|| format!("Left untried, to keep the wait short: {}.", listed(&untried)));
    answer.notes("What would help", lines.into_iter().chain(none).chain(untried));
}

fn outcome(remedy: &Remedy) -> String {
    let named = |incidents: &[Incident]| listed(&incidents.iter().map(Incident::to_string).collect_vec());
    let parts = [("fails in", &remedy.failing), ("was not played for", &remedy.unplayed)];
    let parts =
        parts.iter().filter(|(_, those)| !those.is_empty()).map(|(what, those)| format!("{what} {}", named(those)));
    if remedy.passes() { "passes".to_owned() } else { parts.collect_vec().join(", and ") }
}
