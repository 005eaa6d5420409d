//! `run`: one scenario's answer, its files and its trace.

use std::cell::Cell;
use std::io;

use measure::{Detail, History};
use report::answer::Answer;
use report::number::count;
use report::observed::Check;
use report::page::{Files, RUN_FILES};
use report::records;
use report::transcript::{Filter, Tracer};
use scenario::Scenario;
use study::{FalseAlert, Findings, Fit, Grade, Miss, Review, Sample, Seeds};
use trace::{Figure, Time};

use crate::{Changes, Error, Format, Input, Reply, Request, Result, json, note};

type Render = fn(&History) -> Vec<u8>;

const DOCUMENTS: [&str; 3] = ["summary.json", "findings.json", "scenario.toml"];
const TABLES: [(&str, Render); 5] = [
    ("trace.csv", records::trace),
    ("rebalances.csv", records::rebalances),
    ("stalls.csv", records::stalls),
    ("duplicates.csv", records::duplicates),
    ("timeline.csv", records::timeline),
];
const SEEDS: &str = "seeds.csv";

/// The files that [`run`] will yield.
pub fn file_names(seeds: Option<u32>) -> Vec<&'static str> {
    DOCUMENTS.into_iter().chain(TABLES.map(|(name, _)| name)).chain(RUN_FILES).chain(seeds.map(|_| SEEDS)).collect()
}

/// A bundled scenario's `[expect]` says what it gives as it stands, and people change it to get something else.
pub fn forget_expectations(bundled: &mut Scenario, Changes { assignor, set, .. }: Changes) {
    if (assignor.is_some() || !set.is_empty()) && !set.iter().any(|(key, _)| key.starts_with("expect")) {
        bundled.goal = bundled.own_goal().to_vec();
        bundled.expect.clear();
    }
}

/// `reached` is told the first run's simulated time now and then.
pub fn run(Input { scenario, draft }: &Input, request: &Request, reached: impl FnMut(Time)) -> Result<Reply<Sample>> {
    let &Request { seeds, format, ref page, ref command, progress } = request;
    // Only the answer and the files need a run's history, and only the answer runs seeds that nobody asked for.
    let explains = format != Format::Json || page.is_some();
    let detail = if explains { Detail::Full } else { Detail::Summary };
    let first = (explains || seeds.is_none()).then(|| study::run_watched(scenario, scenario.seed, detail, reached));
    let (first, judged) = (first.transpose()?, seeds.unwrap_or(1));
    let sample = match &first {
        Some(first) if format == Format::Json => Sample::after(first, scenario, Seeds::Exactly(judged), progress)?,
        Some(first) => Sample::after(first, scenario, seeds.into(), progress)?,
        None => Sample::new(scenario, scenario.seed, judged, progress)?,
    };
    let (asked_for, judged) = (seeds.map(|_| &sample), &sample.runs[..judged as usize]);
    let misses = study::misses(&scenario.expect, judged);
    let summary = || asked_for.map_or_else(|| json(&sample.runs[0]), json);

    let mut text = if format == Format::Json { summary() } else { String::new() };
    let (mut files, mut remarks, mut offers) = (Files::new(), String::new(), Vec::new());
    if let Some(first) = first.as_ref().filter(|_| explains) {
        let (findings, outcome) = (&Findings::of(draft, scenario, first), &first.outcome);
        let review = &Review::of(draft, scenario).held_against(scenario, &outcome.summary);
        let fired_at = sample.spread(Figure::AlertAt).min.map(|ms| Time::from_ms(ms as i64));
        let false_alert = fired_at.and_then(|at| FalseAlert::find(scenario, at));
        let is_what_if = first.observed.as_ref().is_some_and(|fit| fit.grade == Grade::WhatIf);
        let as_observed = is_what_if.then(|| Fit::as_observed(draft, scenario.seed)).flatten();
        let check = &Check::of_run(&sample, as_observed.as_ref());
        let answer = Answer {
            scenario,
            outcome,
            sample: &sample,
            judged,
            misses: &misses,
            findings,
            review,
            false_alert,
            check,
        };
        match format {
            Format::Styled => text = answer.text(request.page_path()),
            Format::Markdown => text = answer.markdown(command),
            Format::Page => text = answer.html(command),
            Format::Json => {}
        }
        offers = answer.offers();
        if let Some((history, page)) = outcome.history.as_ref().zip(page.as_ref()) {
            files = answer.page_files(command, page.render);
            let documents = [summary(), json(findings), scenario.to_toml()].map(Vec::from);
            files.extend(DOCUMENTS.map(String::from).into_iter().zip(documents));
            files.extend(TABLES.map(|(name, render)| (name.into(), render(history))));
            files.extend(asked_for.map(|sample| (SEEDS.into(), records::seeds(sample))));
            if history.stalls.len() > records::MOST_STALLS {
                let (kept, all) = (count(records::MOST_STALLS as i64), count(history.stalls.len() as i64));
                remarks = note(format_args!("stalls.csv has the longest {kept} of {all} stalls"));
            }
        }
    }
    Ok(Reply { result: sample, text, remarks, files, offers, status: check(&misses, seeds) })
}

/// The page of one seed, with no further runs for advice: quick enough to follow a slider.
pub fn glance(Input { scenario, .. }: &Input, command: &str) -> Result<String> {
    let run = study::Run::new(scenario, scenario.seed, Detail::Plots)?;
    let sample = &Sample::after(&run, scenario, Seeds::Exactly(1), &())?;
    let answer = Answer {
        scenario,
        outcome: &run.outcome,
        sample,
        judged: &sample.runs,
        misses: &sample.misses(&scenario.expect),
        findings: &Findings::default(),
        review: &Review::default(),
        false_alert: None,
        check: &Check::of_run(sample, None),
    };
    Ok(answer.html(command))
}

fn check(misses: &[Miss], seeds: Option<u32>) -> Result {
    let lines: Vec<String> = misses.iter().map(|miss| miss.expected(seeds.unwrap_or(1) as usize)).collect();
    if lines.is_empty() { Ok(()) } else { Err(Error::missed(lines.join("\n"))) }
}

/// Lines go to `print` as they happen, so a trace of any length takes no memory and `| head` ends it.
pub fn trace(scenario: &Scenario, filter: Filter, mut print: impl FnMut(&str) -> io::Result<()>) -> Result {
    const LEGS: i64 = 1_000;
    let (from, until) = (filter.from, filter.until.min(scenario.duration));
    if from > until {
        return Err(Error::bad_input(format_args!("--from ({from}) is after the end of the trace ({until})")));
    }
    let (setup, failure) = (scenario.setup(scenario.seed), Cell::new(None));
    let print = |line: &str| print(line).unwrap_or_else(|error| failure.set(Some(error)));
    let mut tracer = Tracer::new(setup.clone(), Filter { until, ..filter }, print);
    let mut simulation = sim::Simulation::new(scenario, &setup, scenario.seed, &mut tracer);
    for leg in 1..=LEGS {
        simulation.run_until(until * leg / LEGS)?;
        failure.take().map_or(Ok(()), |error| Err(Error::printing(error)))?;
    }
    drop(simulation);
    match tracer.unknown_member() {
        Some((name, known)) => Err(Error::bad_input(format_args!("no member named `{name}` had started by {until}"))
            .help(format_args!("the members are {known}"))),
        None => Ok(()),
    }
}
