use rand::Rng;
use trace::{Purpose, Time, stream};

use crate::{Action, Distribution, Scenario, Target};

/// One firing of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub at: Time,
    /// An index into [`Scenario::events`].
    pub event: usize,
    /// `for`. Without it, the action lasts to the end.
    pub lasting: Option<Time>,
    /// The draw by which [`Target::Random`] picks.
    pub chance: u32,
}

impl Occurrence {
    pub fn until(&self) -> Option<Time> {
        self.lasting.map(|lasting| self.at + lasting)
    }
}

impl Scenario {
    /// Every firing before the end of the run, in order of time and then of the file.
    pub fn timetable(&self, seed: u64) -> Vec<Occurrence> {
        self.timetable_of(seed, |_| true)
    }

    pub(crate) fn timetable_of(&self, seed: u64, wanted: impl Fn(&Action) -> bool) -> Vec<Occurrence> {
        let mut timetable = Vec::new();
        for (index, event) in self.events.iter().enumerate().filter(|(_, event)| wanted(&event.action)) {
            let mut repeats = stream(seed, Purpose::Repeat, index as u32);
            let mut targets = stream(seed, Purpose::Target, index as u32);
            let mut draw = |length: &Distribution| length.draw_time(&mut repeats);
            let mut at = event.at;
            while at < self.duration && event.until.is_none_or(|until| at <= until) {
                let chance = if event.action.target() == Some(&Target::Random) { targets.next_u32() } else { 0 };
                timetable.push(Occurrence { at, event: index, lasting: event.lasting.as_ref().map(&mut draw), chance });
                at += event.every.as_ref().map_or(Time::NEVER, &mut draw).max(Time(1));
            }
        }
        timetable.sort_by_key(|occurrence| occurrence.at);
        timetable
    }

    /// For people: "crash worker-3 for 20 s". `hit` are the names that [`Target::resolve`] gave; none means a miss.
    pub fn label(&self, occurrence: &Occurrence, hit: &[&str]) -> String {
        let action = &self.events[occurrence.event].action;
        let topic = |&id| self.topic(id).name.as_str();
        let whom = |target| self.whom(target, hit);
        let what = match action {
            Action::Scale { pool, count } => format!("scale {} to {count}", self.pool(*pool).name),
            Action::GcPause(target) => format!("GC pause of {}", whom(target)),
            Action::Stop(target) | Action::Crash(target) | Action::Block(target) | Action::Disconnect(target) => {
                format!("{} {}", action.name(), whom(target))
            }
            Action::Slow { target, factor } => format!("slow {} ×{factor}", whom(target)),
            Action::Subscribe { target, topics } => {
                format!("subscribe {} to {}", whom(target), few(&topics.iter().map(topic).collect::<Vec<_>>()))
            }
            Action::AddPartitions { topic: id, partitions } => format!("grow {} to {partitions} partitions", topic(id)),
            Action::SetRate { topic: id, rate, .. } => format!("{} to {rate} records/s", topic(id)),
            Action::Poison { topic: id, partition, .. } => format!("poison record in {}-{partition}", topic(id)),
            Action::CoordinatorOutage => "coordinator outage".to_owned(),
            Action::Rollout { pool, .. } => format!("rollout of {}", self.pool(*pool).name),
        };
        match occurrence.lasting {
            Some(lasting) => format!("{what} for {lasting}"),
            None => what,
        }
    }

    fn whom(&self, target: &Target, hit: &[&str]) -> String {
        let written = match target {
            Target::Named(names) => few(&names.iter().map(|named| self.name_of(named)).collect::<Vec<_>>()),
            _ if !hit.is_empty() => few(hit),
            Target::Leader => "the leader".to_owned(),
            Target::Random => "a random member".to_owned(),
        };
        if hit.is_empty() { format!("{written} (not running)") } else { written }
    }
}

fn few(names: &[&str]) -> String {
    match names {
        [first, second, _, _, ..] => format!("{first}, {second} and {} more", names.len() - 2),
        _ => names.join(", "),
    }
}
