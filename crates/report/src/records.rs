//! The CSV files of one run. `docs/commands.md` describes their columns.

use itertools::Itertools;
use measure::{History, Stall};
use study::{Sample, SeedRun};
use trace::{ConsumerId, Event, Figure, Time};

use crate::table::Csv;
use crate::transcript::{Transcript, timer_key, trigger_key};

pub fn trace(history: &History) -> Vec<u8> {
    let mut csv = Csv::new(["time_ms", "who", "event", "detail"]);
    let mut transcript = Transcript::new(history.setup.clone());
    let is_whole = |at: Time| history.trace_cut_at.is_none_or(|cut| at < cut);
    for (at, event) in history.events.iter().take_while(|(at, _)| is_whole(*at)) {
        transcript.learn(event);
        // In a large cooperative group, these would be most of the file.
        let is_empty_callback = matches!(event, Event::CallbackBegan { partitions, .. } | Event::CallbackEnded { partitions, .. } if partitions.is_empty());
        if !is_empty_callback && let Some(entry) = transcript.entry(*at, event) {
            csv.row([&ms(Time::ZERO.max(*at)), entry.who, &entry.event, &entry.detail]);
        }
    }
    if let Some(at) = history.trace_cut_at {
        csv.row([&ms(Time::ZERO.max(at)), "scenario", "cut", "the trace is too long; --trace prints the rest"]);
    }
    csv.finish()
}

pub fn rebalances(history: &History) -> Vec<u8> {
    let header = "start_ms,end_ms,length_ms,finished,trigger,member,timer,rounds,generation,leader,partitions_moved,\
        held_up_by,held_up_doing,held_up_ms,detection_ms,barrier_ms,sync_ms,callbacks_ms,first_fetch_ms";
    let mut csv = Csv::new(header.split(','));
    for rebalance in &history.rebalances {
        let held_up = rebalance.held_up;
        let cells = [
            ms(rebalance.start),
            ms(rebalance.end),
            ms(rebalance.length()),
            rebalance.finished.to_string(),
            trigger_key(rebalance.trigger).to_owned(),
            name(history, rebalance.consumer).to_owned(),
            rebalance.timer.map_or("", timer_key).to_owned(),
            rebalance.rounds.to_string(),
            rebalance.generation.to_string(),
            name(history, rebalance.leader).to_owned(),
            rebalance.partitions_moved.to_string(),
            name(history, held_up.map(|it| it.consumer)).to_owned(),
            held_up.map_or("", |it| it.doing.key()).to_owned(),
            held_up.map(|it| ms(it.waited)).unwrap_or_default(),
        ];
        csv.row(cells.into_iter().chain(rebalance.phases.named().map(|(_, time)| ms(time))));
    }
    csv.finish()
}

/// A spreadsheet takes a million rows, and nobody reads a tenth of them.
pub const MOST_STALLS: usize = 100_000;

/// The longest [`MOST_STALLS`], in order of start.
pub fn stalls(history: &History) -> Vec<u8> {
    let mut csv = Csv::new(["topic", "partition", "start_ms", "end_ms", "length_ms", "open", "cause", "holder"]);
    let logs = &history.setup.logs;
    let place = |stall: &Stall| (stall.start, stall.partition);
    let longest = history.stalls.iter().k_smallest_by_key(MOST_STALLS, |it| (it.start - it.end, place(it)));
    for stall in longest.sorted_by_key(place) {
        csv.row([
            logs.plan(logs.topic_of(stall.partition)).name.as_str(),
            &logs.number_of(stall.partition).to_string(),
            &ms(stall.start),
            &ms(stall.end),
            &ms(stall.end - stall.start),
            &stall.open.to_string(),
            stall.cause.key(),
            name(history, stall.holder),
        ]);
    }
    csv.finish()
}

pub fn duplicates(history: &History) -> Vec<u8> {
    let mut csv = Csv::new(["start_ms", "end_ms", "member", "records", "cause", "uncommitted_by"]);
    for repeat in &history.repeats {
        csv.row([
            &ms(repeat.start),
            &ms(repeat.end),
            history.name_of(repeat.consumer),
            &repeat.records.to_string(),
            repeat.cause.key(),
            name(history, repeat.after),
        ]);
    }
    csv.finish()
}

pub fn timeline(history: &History) -> Vec<u8> {
    let mut csv = Csv::new(["time_ms", "produced_per_s", "processed_per_s", "lag", "committed_lag"]);
    for point in &history.timeline {
        let [produced, processed] = [point.produced, point.throughput].map(|rate| format!("{rate:.1}"));
        csv.row([ms(point.at), produced, processed, point.lag.to_string(), point.committed_lag.to_string()]);
    }
    csv.finish()
}

pub fn seeds(sample: &Sample) -> Vec<u8> {
    let mut csv = Csv::new(run_header());
    sample.runs.iter().for_each(|run| csv.row(run_row(run)));
    csv.finish()
}

pub(crate) fn run_header() -> impl Iterator<Item = &'static str> {
    ["seed", "verdict"].iter().chain(Figure::KEYS).copied()
}

/// One seed's figures, as `summary.json` has them.
pub(crate) fn run_row(run: &SeedRun) -> impl Iterator<Item = String> {
    let figures = run.summary.numbers().map(csv_number);
    [run.seed.to_string(), run.summary.verdict.key().to_owned()].into_iter().chain(figures)
}

/// A figure in a CSV file, where `null` is an empty cell.
pub(crate) fn csv_number(value: Option<f64>) -> String {
    value.map(|value| ((value * 1e3).round() / 1e3).to_string()).unwrap_or_default()
}

fn name(history: &History, consumer: Option<ConsumerId>) -> &str {
    consumer.map_or("", |consumer| history.name_of(consumer))
}

/// To the microsecond, so that parts add up exactly.
fn ms(time: Time) -> String {
    format!("{:.3}", time.micros_f64() / 1e3)
}
