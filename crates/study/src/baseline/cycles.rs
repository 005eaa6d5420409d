//! Traffic that repeats to the end of a run. Whether lag grows from cycle to cycle follows from its mean, and not from
//! the part of a cycle that the run happens to end in.

use scenario::{Action, Event, Scenario};
use trace::{LONGEST_SEQUEL, Logs, Time, TopicId};

/// The mean is taken over this many of the longest cycle, which evens out random lengths.
const CYCLES: f64 = 200.0;
/// But over no more than this many of the shortest.
const MOST_CYCLES: f64 = 10_000.0;

/// The run's logs, in which such traffic goes on at its mean from the end. `None` if there is no such traffic.
pub fn evened_logs(scenario: &Scenario, seed: u64) -> Option<Logs> {
    let end = scenario.duration;
    let cycles: Vec<(TopicId, f64)> = scenario.events.iter().filter_map(|event| cycle(event, end)).collect();
    let periods = || cycles.iter().map(|&(_, period)| period);
    let micros = (periods().reduce(f64::max)? * CYCLES).min(periods().reduce(f64::min)? * MOST_CYCLES);
    let span = Time::from_micros_f64(micros).clamp(Time(1), LONGEST_SEQUEL);

    let mut later = Scenario { duration: end + span, ..scenario.clone() };
    later.topics.iter_mut().for_each(|topic| topic.rates.retain(|&(at, _)| at < end));
    for event in &mut later.events {
        let last = end - Time(1);
        event.until = cycle(event, end).is_none().then(|| event.until.map_or(last, |until| until.min(last)));
    }
    let (later, mut plans) = (later.logs(seed), scenario.plans(seed));
    for topic in later.topics().filter(|&topic| cycles.iter().any(|cycle| cycle.0 == topic)) {
        let records = later.topic_records(topic, end + span) - later.topic_records(topic, end);
        plans[topic.index()].rates.push((end, records / span.secs_f64()));
    }
    Some(Logs::new(plans))
}

/// The topic and the mean period in microseconds, if the event changes traffic again and again up to the `end`.
fn cycle(event: &Event, end: Time) -> Option<(TopicId, f64)> {
    let Action::SetRate { topic, .. } = event.action else { return None };
    let goes_on = event.at < end && event.until.is_none_or(|until| until >= end);
    Some((topic, event.every.as_ref().filter(|_| goes_on)?.mean()))
}
