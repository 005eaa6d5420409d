//! `drill`: the standard incidents, held against the limits of `[drill]`.

use report::studies;
use scenario::Given;
use serde::Serialize;
use serde_json::{Value, json};
use study::{Assumptions, Drill, Gate, Miss, Remedy};
use trace::PoolId;

use crate::compare::ComparisonJson;
use crate::{Error, Input, Reply, Request, Result};

#[derive(Serialize)]
struct DrillJson<'a> {
    #[serde(flatten)]
    comparison: &'a ComparisonJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limits: Option<Value>,
    #[serde(skip_serializing_if = "Assumptions::is_empty")]
    assumed: &'a Assumptions,
}

/// The incidents hit `pool`, or else each the one that it tests best.
pub fn drill(Input { scenario, draft }: &Input, pool: Option<PoolId>, request: &Request) -> Result<Reply<Drill>> {
    let drill = Drill::run(draft, scenario, pool, request.runs(scenario.seed));
    let comparison = &ComparisonJson::new(&drill.comparison, request.seeds.is_some())?;
    let data = DrillJson { comparison, limits: drill.gate.as_ref().map(limits), assumed: &drill.assumed };
    let mut reply = comparison.reply("drill", &studies::drill(&scenario.name, &drill), &data, request);
    if let Some(gate) = drill.gate.as_ref().filter(|gate| !gate.passes()) {
        reply.status = Err(Error::missed(studies::missed(gate).join("\n")));
    }
    Ok(reply.with(drill))
}

fn limits(gate: &Gate) -> Value {
    let misses = gate.failures.iter().flat_map(|failure| {
        failure.misses.iter().map(|Miss { expectation, seed, found, figure, seeds }| {
            json!({
                "incident": failure.incident, "limit": expectation.to_string(),
                "figure": figure, "found": found, "seed": seed, "seeds_missing": seeds,
            })
        })
    });
    let given = |Given { key, value, line }: &Given| json!({ "file": line.file, "line": line.number, "key": key, "value": value });
    let finding = |it: &Remedy| {
        json!({
            "flags": it.flags, "replaces": Vec::from_iter(it.replaces.iter().map(given)),
            "incident": it.incident, "seed": it.seed, "figure": it.figure, "from": it.from, "to": it.to,
            "passes": it.passes(), "failing": it.failing, "unplayed": it.unplayed,
        })
    };
    json!({
        "passes": gate.passes(),
        "seeds": gate.seeds,
        "misses": Vec::from_iter(misses),
        "unplayed": gate.unplayed,
        "findings": Vec::from_iter(gate.remedies.iter().map(finding)),
        "untried": gate.untried,
    })
}
