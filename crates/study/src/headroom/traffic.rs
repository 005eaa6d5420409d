//! A `rate` as a whole: every step, row and `set_rate` event of its topics, so that the traffic keeps its shape.

use scenario::{Draft, Scenario, Topic};
use trace::Time;

use super::dial::{Part, Parts};

/// Traffic that is more than one number.
#[derive(Clone, Debug, PartialEq)]
pub struct Traffic {
    /// The topic whose rate stands for the whole, if there are several.
    pub topic: Option<String>,
    /// That rate is the highest of several.
    pub is_peak: bool,
    pub has_events: bool,
    /// Some events set other topics' rates too, and so stay as they are.
    pub has_shared_events: bool,
}

/// The rate that stands for the whole, and what to set. `None` if `key` is no topic's rate, or there is no traffic.
pub(super) fn find(draft: &Draft, scenario: &Scenario, key: &str) -> Option<(f64, Parts, Traffic)> {
    let is_meant = |topic: &Topic| key == "rate" || key == format!("topics.{}.rate", topic.name);
    let topics: Vec<_> = scenario.topics.iter().filter(|topic| is_meant(topic)).collect();
    let names = |name: &String| topics.iter().any(|topic| topic.name == *name);
    let mut events = draft.rate_events();
    events.retain(|(_, targets, _)| !topics.is_empty() && (targets.is_empty() || targets.iter().any(names)));
    let shared = events.extract_if(.., |(_, targets, _)| !targets.iter().all(names)).count();
    let is_stepped = topics.iter().any(|topic| topic.rates.len() > 1);
    if events.is_empty() && shared == 0 && !is_stepped && topics.iter().all(|topic| topic.rates == topics[0].rates) {
        return None;
    }

    let own = topics.iter().map(|&topic| (topic, peak(topic, scenario.duration), topic.rates.len() > 1));
    let by_events = events.iter().map(|(_, targets, rate)| {
        (*topics.iter().find(|topic| targets.contains(&topic.name)).unwrap_or(&topics[0]), *rate, true)
    });
    let (topic, rate, is_peak) = highest(own).or_else(|| highest(by_events))?;
    let of_topics = topics.iter().map(|topic| part(draft, topic));
    let of_events = events.iter().map(|&(index, _, rate)| (format!("events.{index}.rate"), Part::Number(rate)));
    let topic = (topics.len() > 1).then(|| topic.name.clone());
    Some((
        rate,
        of_topics.chain(of_events).collect(),
        Traffic { topic, is_peak, has_events: !events.is_empty(), has_shared_events: shared > 0 },
    ))
}

fn highest<'a>(rates: impl Iterator<Item = (&'a Topic, f64, bool)>) -> Option<(&'a Topic, f64, bool)> {
    rates.filter(|one| one.1 > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))
}

/// Steps from `end` on are never played.
fn peak(topic: &Topic, end: Time) -> f64 {
    topic.rates.iter().filter(|&&(from, _)| from < end).map(|&(_, rate)| rate).fold(0.0, f64::max)
}

/// A CSV file has a `scale`, which keeps its thousands of rows off the command line.
fn part(draft: &Draft, topic: &Topic) -> (String, Part) {
    let key = format!("topics.{}.rate", topic.name);
    let scale = format!("{key}.scale");
    let mut unscaled = draft.clone();
    let file = unscaled.set(&scale, "1").and_then(|()| unscaled.check()).ok();
    let in_file = file.and_then(|file| Some(peak(file.topics.iter().find(|one| one.name == topic.name)?, Time::NEVER)));
    match (in_file, &topic.rates[..]) {
        (Some(highest), _) if highest > 0.0 => (scale, Part::Number(peak(topic, Time::NEVER) / highest)),
        (_, &[(_, rate)]) => (key, Part::Number(rate)),
        (_, steps) => (key, Part::Steps(steps.to_vec())),
    }
}
