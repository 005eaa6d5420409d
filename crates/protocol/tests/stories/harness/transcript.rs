//! What happened, a line each. Times are in seconds, cut to a tenth where a story asks for them.

use rebalance_sim_protocol::wire::{Request, Response};
use trace::{Event, PartitionId, Time};

#[derive(Default)]
pub struct Transcript(Vec<(Time, String)>);

impl Transcript {
    pub fn note(&mut self, at: Time, line: String) {
        self.0.push((at, line));
    }

    /// When each line that starts with these words was written.
    pub fn times(&self, words: &str) -> Vec<f64> {
        self.0
            .iter()
            .filter(|(_, line)| line.starts_with(words))
            .map(|(at, _)| (at.0 / 100_000) as f64 / 10.0)
            .collect()
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(at, line)| format!("{:7.3}  {line}\n", at.secs_f64())).collect()
    }
}

pub fn list(partitions: &[PartitionId]) -> String {
    format!("{:?}", partitions.iter().map(|partition| partition.0).collect::<Vec<_>>())
}

pub fn request(request: &Request) -> String {
    let generation = request.generation().map(|generation| format!(" {generation}")).unwrap_or_default();
    let owned = match request {
        Request::JoinGroup(join) => Some(&join.subscription.owned).filter(|owned| !owned.is_empty()),
        Request::ConsumerGroupHeartbeat(heartbeat) => heartbeat.owned.as_ref(),
        _ => None,
    };
    format!(
        "{:?}{generation}{}",
        request.api(),
        owned.map(|owned| format!(" owns {}", list(owned))).unwrap_or_default()
    )
}

pub fn response(response: &Response) -> String {
    let outcome = response.error().map_or("ok".to_owned(), |error| error.to_string());
    let generation = response.generation().map(|generation| format!(" {generation}")).unwrap_or_default();
    let news = match response {
        Response::JoinGroup(joined) if joined.leader => " leader".to_owned(),
        Response::SyncGroup(given) | Response::ConsumerGroupHeartbeat { assignment: Some(given), .. } => {
            format!(" {}", list(given))
        }
        _ => String::new(),
    };
    format!("{:?} {outcome}{generation}{news}", response.api())
}

pub fn event(event: &Event, name: impl Fn(trace::ConsumerId) -> &'static str) -> String {
    let named = |word: &str, who: Option<_>| who.map(|who| format!(" {word} {}", name(who))).unwrap_or_default();
    match *event {
        Event::Rejoining { consumer } => format!("{} is rejoining", name(consumer)),
        Event::GaveUp { consumer, timer } => format!("{} gives up: {timer:?}", name(consumer)),
        Event::Rejoined { consumer } => format!("{} has rejoined", name(consumer)),
        Event::Rebalanced { consumer, latency } => format!("{} counts a rebalance of {latency}", name(consumer)),
        Event::CommitsFailed { consumer, error, .. } => format!("{} fails to commit: {error}", name(consumer)),
        Event::RebalanceStarted { trigger, consumer } => format!("rebalance: {trigger:?}{}", named("of", consumer)),
        Event::Generation { generation, members, leader, last } => {
            format!("generation {generation} of {members}{}{}", named("led by", leader), named("after", last))
        }
        Event::Epoch { epoch } => format!("epoch {epoch}"),
        Event::State(state) => format!("state {state:?}"),
        Event::Evicted { consumer, timer, since } => {
            format!("evicted {}: {timer:?} timer, since {:.1}", name(consumer), since.secs_f64())
        }
        Event::CoordinatorOutage { ongoing } => format!("coordinator {}", if ongoing { "moves" } else { "has loaded" }),
        ref other => panic!("the protocol traced {other:?}"),
    }
}
