//! Under KIP-848 the heartbeats of members that keep their partitions are skipped while epochs pass.

use rand::RngExt;
use rebalance_sim_sim::Simulation;
use scenario::Scenario;
use trace::{Api, Commit, Event, Leg, Message, Purpose, Sink, Time, Work, stream};

use crate::generator;

/// A heartbeat that is on its way when skipping ends comes one latency late, and so do those after it.
const SLACK: Time = Time::from_ms(1);

/// What the coordinator did, and what describing the group showed each second.
#[derive(Default)]
struct Story {
    events: Vec<(Time, String)>,
    descriptions: Vec<String>,
    heartbeats: usize,
}

impl Story {
    fn of(scenario: &Scenario, seed: u64) -> Self {
        let (setup, mut story) = (scenario.setup(seed), Self::default());
        let mut simulation = Simulation::new(scenario, &setup, seed, &mut story);
        let describe = |second| {
            simulation.run_until(Time::from_secs(second)).unwrap();
            let group = simulation.describe();
            let members = group.members.iter().map(|one| (&one.name, one.epoch, &one.assignment, &one.target));
            format!("{second} s: {:?} at {}, {:?}", group.state, group.generation, Vec::from_iter(members))
        };
        let descriptions = (0..scenario.duration.ms() / 1000).map(describe).collect();
        drop(simulation);
        Self { descriptions, ..story }
    }
}

impl Sink for Story {
    fn event(&mut self, at: Time, event: Event) {
        match event {
            Event::Message(Message { api: Api::ConsumerGroupHeartbeat, leg: Leg::Request, .. }) => self.heartbeats += 1,
            Event::Evicted { consumer, timer, .. } => self.events.push((at, format!("{consumer:?} {timer:?}"))),
            Event::Epoch { .. } | Event::State(_) | Event::RebalanceStarted { .. } => {
                self.events.push((at, format!("{event:?}")));
            }
            _ => {}
        }
    }

    fn work(&mut self, _: &Work) {}

    fn commit(&mut self, _: &Commit) {}

    fn caught_up(&mut self, _: Time) {}

    fn wants_messages(&self) -> bool {
        true
    }
}

/// Incidents that come within a few heartbeats of each other, and so in the middle of each other's epochs. The client
/// reconciles in the background and its fetches are short, so the skipping of polls plays no part.
fn incidents(seed: u64) -> String {
    let mut chance = stream(seed, Purpose::Repeat, u32::MAX);
    let mut pick = |choices: &[&'static str]| choices[chance.random_range(0..choices.len())];
    let actions = [(); 5].map(|()| {
        pick(&[
            "action = 'rollout', target = 'w'",
            "action = 'scale', target = 'w', count = 11",
            "action = 'scale', target = 'w', count = 7",
            "action = 'crash', target = 'random', for = '2s'",
            "action = 'stop', target = 'random', for = '200ms'",
            "action = 'gc_pause', target = 'random', for = '3s'",
            "action = 'gc_pause', target = 'random', for = '50s'",
            "action = 'disconnect', target = 'random', for = '4s'",
            "action = 'coordinator_outage', for = '1s'",
        ])
    });
    let instance = pick(&["", ", 'group.instance.id' = '{member}'"]);
    let (assignor, kind) = (pick(&["uniform", "uniform", "range"]), pick(&["deployment", "statefulset"]));
    let (interval, classic) = (pick(&["0", "1000", "7000"]), pick(&["0", "0", "1"]));
    let events = actions.map(|action| format!("{{ at = '{}ms', {action} }}", chance.random_range(1_000..12_000)));
    format!(
        "duration = '80s'
        network.latency = '10us'
        topics.orders = {{ partitions = 12, rate = 0 }}
        broker.'group.consumer.assignment.interval.ms' = {interval}
        config = {{ 'fetch.max.wait.ms' = 10, 'retry.backoff.ms' = 1 }}
        events = [{}]
        [consumers.w]
        count = 9
        client = 'franz-go'
        startup_time = '700ms'
        kubernetes = {{ kind = '{kind}', ready = '3s' }}
        config = {{ 'group.protocol' = 'consumer', 'group.remote.assignor' = '{assignor}'{instance} }}
        [consumers.old]
        count = {classic}",
        events.join(", ")
    )
}

#[test]
fn the_coordinator_does_what_it_would_with_every_heartbeat_played() {
    generator::on_seeds(100, |seed| {
        let text = incidents(seed);
        let scenario = crate::scenario(&text);
        let (ours, played) =
            (Story::of(&scenario, seed), Story::of(&Scenario { resolution: Time::ZERO, ..scenario }, seed));
        let mut events = ours.events.iter().zip(&played.events);
        if let Some(pair) = events.find(|(a, b)| a.1 != b.1 || a.0.max(b.0) - a.0.min(b.0) > SLACK) {
            return Err(format!("{pair:?}\n{text}"));
        }
        if let Some(pair) = ours.descriptions.iter().zip(&played.descriptions).find(|(a, b)| a != b) {
            return Err(format!("{pair:?}\n{text}"));
        }
        let counts = (ours.events.len(), played.events.len());
        if counts.0 == counts.1 { Ok(()) } else { Err(format!("{counts:?} events\n{text}")) }
    });
}

#[test]
fn a_rollout_plays_no_more_heartbeats_for_each_pod_in_a_larger_group() {
    let [small, large] = [10, 100].map(|pods| {
        let scenario = crate::scenario(&format!(
            "duration = '{}s'
            topics.orders = {{ partitions = {}, rate = 0 }}
            consumers.w = {{ count = {pods}, kubernetes = {{ ready = '20s', max_surge = 1, max_unavailable = 0 }} }}
            config.'group.protocol' = 'consumer'
            events = [{{ at = '1s', action = 'rollout' }}]",
            21 * pods,
            4 * pods
        ));
        let story = Story::of(&scenario, 1);
        assert_eq!(story.events.iter().filter(|(_, event)| event.starts_with("Epoch")).count(), 2 * pods + 1);
        story.heartbeats / pods
    });
    assert!(large < 2 * small, "{large} heartbeats a pod against {small}");
}
