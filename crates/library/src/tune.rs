//! `tune`: the fewest changes of settings that meet the goal.

use report::studies::Snippet;
use serde::Serialize;
use study::{Change, Edit, TuneError, Tuning};
use trace::Figure;

use crate::compare::ComparisonJson;
use crate::{Error, Reply, Request, Result, Scenarios};

pub fn tune(scenarios: &Scenarios, request: &Request) -> Result<Reply<Tuning>> {
    let tuning = Tuning::run(scenarios.drafts.clone(), request.runs(scenarios.seed)).map_err(|error| match error {
        TuneError::NoGoal => Error::bad_input(error).help(
            "add one to the file, such as\n[goal]\nlongest_stall_ms = { max = 15_000 }\n\
             or give it here: --set goal.longest_stall_ms.max=15000",
        ),
        TuneError::Scenario(error) => error.into(),
        TuneError::Simulation(error) => error.into(),
    })?;
    let data = TuningJson::new(&tuning, ComparisonJson::new(&tuning.comparison, false)?);
    let answer = report::studies::tune(&tuning).checked(scenarios.check());
    let mut reply = data.comparison.reply("tune", &answer, &data, request);
    if !data.met {
        reply.status = Err(Error::missed("no settings that were tried meet the goal"));
    } else if request.page.is_some() && !data.properties.is_empty() {
        reply.files.push(("tuned.properties".into(), (data.properties.join("\n") + "\n").into()));
    }
    Ok(reply.with(tuning))
}

#[derive(Serialize)]
struct TuningJson<'a> {
    met: bool,
    has_margin: bool,
    properties: Vec<String>,
    snippets: Vec<Snippet>,
    /// What makes the same changes in `run`.
    arguments: Vec<String>,
    alternatives: Vec<Vec<String>>,
    first_fresh_seed: Option<u64>,
    fresh_seeds: u32,
    #[serde(flatten)]
    comparison: ComparisonJson<'a>,
    price: Vec<PriceJson<'a>>,
}

#[derive(Serialize)]
struct PriceJson<'a> {
    /// Or the file's name.
    incident: &'a str,
    is_own_scenario: bool,
    /// The figures that get worse.
    worse: Vec<Figure>,
    now: study::Figures,
    tuned: study::Figures,
    description: &'a str,
}

impl<'a> TuningJson<'a> {
    fn new(tuning: &'a Tuning, comparison: ComparisonJson<'a>) -> Self {
        let arguments = |changes: &[Change]| {
            changes.iter().flat_map(|change| Edit::flags(&change.edits(&tuning.files[0].before))).collect()
        };
        let price = |price: &'a study::Price| PriceJson {
            incident: &price.name,
            is_own_scenario: price.incident.is_none(),
            worse: price.movements().filter(|(_, movement)| movement.is_gt()).map(|(key, _)| key).collect(),
            now: price.before.median(),
            tuned: price.after.median(),
            description: &price.description,
        };
        let best = tuning.cures.first();
        Self {
            met: best.is_some(),
            has_margin: best.is_some_and(|cure| cure.has_margin),
            properties: report::studies::properties(tuning),
            snippets: report::studies::snippets(tuning),
            arguments: arguments(&tuning.changes),
            alternatives: tuning.cures.iter().skip(1).map(|cure| arguments(&cure.changes)).collect(),
            first_fresh_seed: best.map(|cure| cure.confirmed_from),
            fresh_seeds: best.map_or(0, |_| tuning.fresh_seeds),
            comparison,
            price: tuning.price.iter().map(price).collect(),
        }
    }
}
