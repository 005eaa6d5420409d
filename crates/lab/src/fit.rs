//! What one machine can play: a scenario is passed, scaled down or refused.

use scenario::{Action, Distribution, Property, Scenario};

use crate::host::Host;
use crate::load::{BROKERS, Load};
use crate::{Error, refusals};

const SHRINK_WITH_TRAFFIC: [&str; 5] =
    ["max.poll.records", "max.partition.fetch.bytes", "fetch.max.bytes", "fetch.min.bytes", "queued.min.messages"];

/// The scenario as the lab will play it. Only its TOML form counts: read that again before use.
pub struct Fitted {
    pub scenario: Scenario,
    /// A sentence for each change.
    pub changes: Vec<String>,
}

pub fn fit(scenario: &Scenario) -> Result<Fitted, Error> {
    let mut fitted = Fitted { scenario: scenario.clone(), changes: Vec::new() };
    for pool in &mut fitted.scenario.pools {
        let stand_in = |host: &'static Host| Some((host, host.stands_in.iter().find(|one| (one.applies)(pool))?));
        if let Some((host, stand_in)) = Host::all().find_map(stand_in) {
            (pool.client, pool.usage.commit) = (host.client, Some(pool.config.commit));
            fitted.changes.push(format!("`{}` plays as {}", pool.name, stand_in.description));
        }
    }
    refusals::check(&fitted.scenario)?;
    if !std::mem::take(&mut fitted.scenario.pins).is_empty() {
        fitted.changes.push("[members] is left out, since each real run brings its own starting state".to_owned());
    }
    if fitted.scenario.observed.take().is_some() {
        fitted.changes.push("[observed] is left out, since the simulator is held against this real run".to_owned());
    }
    let moves = scenario.events.iter().any(|event| event.action == Action::CoordinatorOutage);
    let brokers = scenario.broker.count.clamp(if moves { 3 } else { 1 }, BROKERS);
    if std::mem::replace(&mut fitted.scenario.broker.count, brokers) != brokers {
        fitted.changes.push(format!("it plays on {brokers} brokers in place of {}", scenario.broker.count));
    }
    let excess = Load::of(&fitted.scenario).traffic;
    if excess > 1.0 {
        let factor = [1.0, 2.0, 5.0, 10.0].map(|step| step * 10f64.powi(excess.log10() as i32));
        let factor = factor.into_iter().find(|&factor| factor >= excess).unwrap_or(excess);
        scale_down(&mut fitted.scenario, factor);
        fitted.changes.push(format!(
            "both sides play it scaled down by {factor}: rates, batches and fetches are that much smaller, and each \
             record that much slower. Times keep their size; multiply counts of records by {factor}"
        ));
    }
    Ok(fitted)
}

/// Fewer records that each take longer: every batch, and so every timeout, stays as it was.
fn scale_down(scenario: &mut Scenario, factor: f64) {
    let fewer = |count: &mut i64| *count = (*count as f64 / factor).ceil() as i64;
    let shrink = |properties: &mut Vec<Property>| {
        for property in properties.iter_mut().filter(|property| SHRINK_WITH_TRAFFIC.contains(&property.name)) {
            if let Ok(mut count @ 2..) = property.value.parse::<i64>() {
                fewer(&mut count);
                (property.value, property.given) = (count.to_string().into(), true);
            }
        }
    };
    fewer(&mut scenario.alert.lag);
    for topic in &mut scenario.topics {
        fewer(&mut topic.backlog);
        topic.rates.iter_mut().for_each(|(_, rate)| *rate /= factor);
    }
    for pool in &mut scenario.pools {
        shrink(&mut pool.properties);
        for count in [&mut pool.queue, &mut pool.ack_count].into_iter().chain(&mut pool.usage.batch_size) {
            *count = (f64::from(*count) / factor).ceil() as u32;
        }
        if let Some(autoscale) = &mut pool.autoscale {
            fewer(&mut autoscale.lag_threshold);
            fewer(&mut autoscale.activation_lag);
            for trigger in &mut autoscale.triggers {
                fewer(&mut trigger.lag_threshold);
                fewer(&mut trigger.activation_lag);
            }
        }
        pool.process_time = match pool.process_time {
            Distribution::Constant(cost) => Distribution::Constant(cost * factor),
            Distribution::Uniform { min, max } => Distribution::Uniform { min: min * factor, max: max * factor },
            Distribution::Exponential { mean } => Distribution::Exponential { mean: mean * factor },
            cost => Distribution::from_percentiles(cost.quantile(0.5) * factor, cost.quantile(0.99) * factor),
        };
    }
    for event in &mut scenario.events {
        match &mut event.action {
            Action::SetRate { rate, .. } => *rate /= factor,
            Action::Rollout { properties, .. } => shrink(properties),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::traffic::peak_rate;

    #[test]
    fn scaling_down_keeps_the_load_and_the_length_of_a_batch() {
        let text = r#"
            duration = "1m"
            topics.orders = { partitions = 12, rate = 50_000, record_size = "100B" }
            consumers.worker = { count = 12, process_time = { p50 = "50us", p99 = "1ms" } }
            events = [{ at = "10s", action = "set_rate", target = "orders", rate = 90_000 }]
        "#;
        let given = Scenario::parse("large.toml", text).unwrap();
        let played = Scenario::parse("large.toml", &fit(&given).unwrap().scenario.to_toml()).unwrap();
        let shape = |scenario: &Scenario| {
            let (pool, logs) = (&scenario.pools[0], scenario.logs(1));
            let (cost, rate) = (pool.process_time.mean(), peak_rate(logs.plan(trace::TopicId(0))));
            (rate, (cost * rate / 1e4).round(), (cost * f64::from(pool.config.max_poll_records) / 100.0).round())
        };
        let (rate, load, batch) = shape(&given);
        assert_eq!(shape(&played), (rate / 10.0, load, batch));
    }
}
