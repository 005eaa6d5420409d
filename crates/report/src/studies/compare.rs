//! `compare` and `drill`.

use itertools::Itertools;
use measure::{Diagnosis, Verdict};
use study::{Comparison, Drill, Variant};
use trace::Figure;

use super::answer::{Answer, listed};
use super::figures::{ALIKE, FigureTable, Row, median, verdict_style};
use super::gate;
use crate::answer::{ending, remarks};
use crate::assumptions;
use crate::number::{self, capitalised, counted};
use crate::page::Block;
use crate::records::{run_header, run_row};
use crate::story::hot_partition;
use crate::style::BAD;
use crate::table::{Csv, Table};

const COMPARED: &[Figure] = &[
    Figure::LongestStall,
    Figure::StalledPartitionTime,
    Figure::Lost,
    Figure::GivenUp,
    Figure::Retries,
    Figure::Duplicates,
    Figure::PeakLag,
    Figure::Rebalances,
    Figure::Evictions,
    Figure::LongestHandover,
    Figure::GroupPause,
    Figure::ThroughputDip,
    Figure::RolloutTime,
    Figure::PartitionsMoved,
];
pub(super) const DRILLED: &[Figure] = &[
    Figure::LongestStall,
    Figure::GroupPause,
    Figure::Lost,
    Figure::GivenUp,
    Figure::Retries,
    Figure::Duplicates,
    Figure::PeakLag,
    Figure::Rebalances,
    Figure::Evictions,
    Figure::MaxDelay,
    Figure::RolloutTime,
];
const MOST_REMARKS: usize = 4;

/// `name` says what was compared: a scenario, or several.
pub fn compare(name: &str, comparison: &Comparison) -> Answer {
    let variants = &comparison.variants;
    let best = variants.iter().map(worst_verdict).min().unwrap_or(Verdict::Healthy);
    let contenders: Vec<_> = variants.iter().filter(|variant| worst_verdict(variant) == best).collect();
    let misses_goal = |one: &Variant| !one.sample.misses(one.scenario.own_goal()).is_empty();
    let (failure, style) = match variants.iter().all(misses_goal) {
        true => ("None meets the [goal].".to_owned(), BAD),
        false => (String::new(), verdict_style(best)),
    };
    let least_stalled = least_stalled(&contenders, variants.len());
    let sentences = [failure, endings(variants), giving_up(variants), hot_partitions(variants), least_stalled];
    let verdict = sentences.iter().filter(|sentence| !sentence.is_empty()).join(" ");
    let mut answer = Answer::new(format!("Comparison: {name}"), verdict, style.bold());
    answer.parts.push(table(name, "", variants, COMPARED, true));

    answer.notes("", cut_short(variants).into_iter().chain(goal(variants)).chain(left_out(comparison)));
    answer.with_notes_of(variants.iter().map(|variant| &variant.scenario))
}

pub fn drill(name: &str, drill: &Drill) -> Answer {
    let variants = &drill.comparison.variants;
    let stall = |variant: &&Variant| variant.sample.spread(Figure::LongestStall);
    let longest =
        variants.iter().max_by(|a, b| stall(a).median.partial_cmp(&stall(b).median).expect("stalls are numbers"));
    let longest = longest.map(|variant| match (stall(&variant), by_the_median(variant)) {
        (spread, _) if spread.median == Some(0.0) => format!(" {}", capitalised(no_stalls(variants))),
        (spread, by) => {
            format!(" The longest stall{by} is {} ({}).", median(Figure::LongestStall, &spread), variant.label)
        }
    });
    let worst = variants.iter().map(worst_verdict).max().unwrap_or(Verdict::Healthy);
    let limits = drill.gate.as_ref().map(gate::verdict).unwrap_or_default();
    let opening = format!("{limits} {} {}", endings(variants), giving_up(variants));
    let verdict = opening.trim().to_owned() + &longest.unwrap_or_default();
    let style = if drill.gate.as_ref().is_some_and(|gate| !gate.passes()) { BAD } else { verdict_style(worst) };
    let mut answer = Answer::new(format!("Drill: {name}"), verdict, style.bold());
    drill.gate.iter().for_each(|gate| gate::add(&mut answer, gate));
    answer.notes("In your files", drill.file_notes.iter().cloned());
    answer.notes(assumptions::CAPTION, assumptions::sentences(&drill.assumed));
    answer.parts.push(table(name, "Incident", variants, DRILLED, false));

    let mut incidents = Table::new(["Incident", "What happens"]);
    variants.iter().for_each(|variant| incidents.row([&variant.label, &variant.scenario.description]));
    answer.parts.push(Block::Table(String::new(), incidents, None));
    let remarks = variants.first().map(|variant| remarks(&variant.scenario, &drill.review)).unwrap_or_default();
    let remarks = remarks
        .into_iter()
        .filter(|(_, text)| !drill.file_notes.contains(text))
        .take(MOST_REMARKS)
        .map(|(label, text)| format!("{} {text}", capitalised(label)));
    answer.notes("", left_out(&drill.comparison).into_iter().chain(drill.notes.iter().cloned()).chain(remarks));
    answer
}

/// A row for each variant and seed, or with `all_seeds` false for the first seed alone.
pub fn runs_csv(comparison: &Comparison, all_seeds: bool) -> Vec<u8> {
    let mut csv = Csv::new(["label"].into_iter().chain(run_header()));
    for Variant { label, sample, .. } in &comparison.variants {
        for run in sample.runs.iter().take(if all_seeds { usize::MAX } else { 1 }) {
            csv.row([label.clone()].into_iter().chain(run_row(run)));
        }
    }
    csv.finish()
}

pub(super) fn table(
    caption: &str,
    header: &str,
    variants: &[Variant],
    figures: &[Figure],
    marks_lowest: bool,
) -> Block {
    let rows = variants.iter().map(|variant| Row::of(vec![variant.label.clone()], &variant.sample, figures)).collect();
    let seeds = variants.first().map_or(1, |variant| variant.sample.runs.len());
    FigureTable { labels: vec![header.to_owned()], figures: figures.to_vec(), rows, seeds, marks_lowest }.part(caption)
}

fn worst_verdict(variant: &Variant) -> Verdict {
    variant.sample.worst().summary.verdict
}

fn labels<'a>(variants: impl IntoIterator<Item = &'a Variant>) -> Vec<&'a str> {
    variants.into_iter().map(|variant| variant.label.as_str()).collect()
}

/// `All end healthy.`, or which do not.
fn endings(variants: &[Variant]) -> String {
    let mut sentences = Vec::new();
    for verdict in Verdict::ALL.into_iter().rev() {
        let those = labels(variants.iter().filter(|variant| worst_verdict(variant) == verdict));
        if those.len() == variants.len() {
            let always = variants.iter().all(|variant| variant.sample.verdicts().len() == 1);
            let subject = match (always, those.len()) {
                (true, 1) => "It ends",
                (true, _) => "All end",
                (false, 1) => "It can end",
                (false, _) => "All can end",
            };
            return format!("{subject} {}.", ending(verdict));
        }
        match verdict {
            _ if those.is_empty() => {}
            Verdict::Healthy => sentences.push(format!("Healthy at the end: {} of {}.", those.len(), variants.len())),
            _ => {
                let those = variants.iter().filter(|variant| worst_verdict(variant) == verdict).map(label_with_seeds);
                sentences.push(format!(
                    "{}: {}.",
                    capitalised(&verdict.to_string()),
                    those.collect::<Vec<_>>().join(", ")
                ));
            }
        }
    }
    sentences.join(" ")
}

/// A group that skips what fails ends healthy and hardly stalls, so that must be said beside both.
fn giving_up(variants: &[Variant]) -> String {
    let those = labels(variants.iter().filter(|variant| variant.sample.spread(Figure::GivenUp).max > Some(0.0)));
    match those.len() {
        0 => String::new(),
        all if all == variants.len() => "Records are given up.".to_owned(),
        _ => format!("Records are given up with {}.", listed(&those)),
    }
}

/// With how many seeds give its worst verdict, unless all do.
fn label_with_seeds(variant: &Variant) -> String {
    match (variant.sample.verdicts()[&worst_verdict(variant)], variant.sample.runs.len()) {
        (some, all) if some < all => format!("{} (on {some} of {all} seeds)", variant.label),
        _ => variant.label.clone(),
    }
}

fn by_the_median(variant: &Variant) -> &'static str {
    if variant.sample.runs.len() > 1 { " by the median" } else { "" }
}

/// For variants whose median stall is zero.
fn no_stalls<'a>(variants: impl IntoIterator<Item = &'a Variant>) -> &'static str {
    match variants.into_iter().all(|variant| variant.sample.spread(Figure::LongestStall).max == Some(0.0)) {
        true => "no partition stalls.",
        false => "partitions stall only on some seeds.",
    }
}

/// A sentence for each hot partition whose holder falls behind.
fn hot_partitions(variants: &[Variant]) -> String {
    let hot = |Variant { scenario, outcome, .. }: &Variant| match outcome.diagnosis {
        Diagnosis::FallingBehind { partition, .. } => {
            hot_partition(&scenario.setup(scenario.seed), &outcome.summary, partition)
        }
        _ => None,
    };
    let found: Vec<_> = variants.iter().filter_map(|variant| Some((hot(variant)?, variant))).collect();
    let sentence = |hot: &String| {
        let those = labels(found.iter().filter(|(other, _)| other == hot).map(|&(_, variant)| variant));
        let with = if those.len() < variants.len() { format!(" with {}", listed(&those)) } else { String::new() };
        format!("The holder of {hot} cannot keep up{with}.")
    };
    found.iter().map(|(hot, _)| hot).unique().map(sentence).join(" ")
}

/// `contenders` are those of `all` the variants that end best. The others' stalls may have been cut short.
fn least_stalled(contenders: &[&Variant], all: usize) -> String {
    let stalled = |variant: &Variant| variant.sample.spread(Figure::StalledPartitionTime);
    let middle = |variant: &Variant| stalled(variant).median.unwrap_or(f64::INFINITY);
    let mut ranked = contenders.to_vec();
    ranked.sort_by(|a, b| middle(a).total_cmp(&middle(b)));
    let &[least, .., most] = &ranked[..] else { return String::new() };
    let show = |variant: &Variant| {
        number::rescaled(Figure::StalledPartitionTime.unit(), middle(variant), middle(least))
            .unwrap_or_else(|| median(Figure::StalledPartitionTime, &stalled(variant)))
    };
    let is_alike = |variant: &&Variant| middle(variant) <= middle(least) * ALIKE;
    let (low, high) = (show(least), show(ranked.iter().copied().rfind(is_alike).unwrap_or(least)));
    let span = if low == high { low } else { number::span(&low, &high) };
    let alike = labels(contenders.iter().copied().filter(is_alike));
    let sentence = if middle(most) == 0.0 {
        no_stalls(contenders.iter().copied()).to_owned()
    } else if alike.len() == contenders.len() {
        format!("partitions stall about equally: {span}.")
    } else {
        format!("partitions stall least with {}: {span}, against {} with {}.", listed(&alike), show(most), most.label)
    };
    if contenders.len() == all {
        capitalised(&sentence)
    } else {
        format!("Of the {} that end {}, {sentence}", contenders.len(), ending(worst_verdict(least)))
    }
}

/// A run that ends in mid-recovery has not yet had its duplicates or its full stall, and would look better for it.
fn cut_short(variants: &[Variant]) -> Option<String> {
    let unfinished = |variant: &&Variant| variant.sample.verdicts().contains_key(&Verdict::Stalled);
    let those = labels(variants.iter().filter(unfinished));
    let always = variants.iter().filter(unfinished).all(|variant| variant.sample.verdicts().len() == 1);
    let ends = if always { "ends" } else { "can end" };
    (1..variants.len()).contains(&those.len()).then(|| {
        format!(
            "The run {ends} during a stall with {}, which cuts the figures short. Try a longer `duration`.",
            listed(&those)
        )
    })
}

fn goal(variants: &[Variant]) -> Option<String> {
    let with_goal: Vec<_> = variants.iter().filter(|one| !one.scenario.own_goal().is_empty()).collect();
    let seeds = match with_goal.first()?.sample.runs.len() {
        1 => String::new(),
        seeds => format!(" on all {}", counted(seeds, "seed")),
    };
    let met = labels(with_goal.iter().copied().filter(|one| one.sample.misses(&one.scenario.goal).is_empty()));
    Some(match &met[..] {
        [] if with_goal.len() < variants.len() => {
            format!("The [goal] is not met{seeds} by {}; the rest have no goal.", listed(&labels(with_goal)))
        }
        those if with_goal.len() < variants.len() => {
            let judged = listed(&labels(with_goal));
            format!("The [goal] is met{seeds} by {}; there is one only for {judged}.", listed(those))
        }
        [] => format!("None meets the [goal]{seeds}; `tune` looks for settings that do."),
        those => format!("The [goal] is met{seeds} by {}.", listed(those)),
    })
}

/// A sentence for each reason.
pub(super) fn left_out(comparison: &Comparison) -> Vec<String> {
    let all = &comparison.left_out;
    let sentence = |reason: &String| {
        let those: Vec<_> = all.iter().filter(|one| one.reason == *reason).map(|one| &one.label).collect();
        format!("Left out {}: {}.", listed(&those), reason.trim_end_matches('.'))
    };
    all.iter().map(|one| sentence(&one.reason)).collect()
}
