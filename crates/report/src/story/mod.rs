//! One run in plain words: how it ended, what happened, and which setting governs the longest wait.

mod ending;
mod incident;
mod telling;
mod wait;

use measure::{Eviction, History, MemberState, Outcome, Rollout, Summary, Verdict};
use scenario::{Action, Pool, Scenario};
use trace::{ConsumerConfig, ConsumerId, Exit, Heartbeats, PollLimit, Protocol, Time};

use crate::number::{count, counted, length};

/// Plain text throughout, with users' names in it as they wrote them.
#[derive(Clone, Debug, PartialEq)]
pub struct Story {
    /// The verdict as a word or two: "Catching up".
    pub title: String,
    /// The evidence, to follow the title and a colon.
    pub reason: String,
    /// Healthy, with no loop, rollout or loss that the reader must not overlook.
    pub all_clear: bool,
    /// In order of time, then what became of the records. Incidents of one kind share a line, so there are few.
    pub lines: Vec<Line>,
    /// The longest wait and the setting that governs it. `None` if nothing had to wait.
    pub governing: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub text: String,
    /// A second sentence, which can go if space is short. It may be empty.
    pub detail: String,
    /// Lines with less go first if space is short.
    pub weight: Time,
}

impl Story {
    /// An outcome with no history gives the verdict and the records' fate alone.
    pub fn new(scenario: &Scenario, outcome: &Outcome) -> Self {
        let run = outcome.history.as_ref().map(|history| Run { scenario, history });
        let series = run.map(incident::series).unwrap_or_default();
        let mut lines: Vec<Line> =
            run.iter().flat_map(|&run| series.iter().map(move |one| telling::line(run, one))).collect();
        lines.extend(records(&outcome.summary));
        let loose_ends = run.map(|run| ending::loose_ends(run, &series)).unwrap_or_default();
        Self {
            title: ending::title(&outcome.summary, &loose_ends),
            reason: ending::reason(outcome, &loose_ends),
            all_clear: outcome.summary.verdict == Verdict::Healthy
                && loose_ends.is_empty()
                && outcome.summary.lost == 0,
            lines,
            governing: run.and_then(|run| wait::governing(run, &series, outcome.summary.verdict)),
        }
    }

    /// "Stalled: 3 partitions have had no service since 10.0 s ..."
    pub fn verdict(&self) -> String {
        format!("{}: {}", self.title, self.reason)
    }

    /// Every line in full, then the governing setting.
    pub fn sentences(&self) -> Vec<String> {
        self.lines.iter().map(Line::full).chain(self.governing.clone()).collect()
    }
}

impl Line {
    pub fn full(&self) -> String {
        format!("{} {}", self.text, self.detail).trim_end().to_owned()
    }
}

/// What the story is told from.
#[derive(Clone, Copy)]
struct Run<'a> {
    scenario: &'a Scenario,
    history: &'a History,
}

impl<'a> Run<'a> {
    fn end(self) -> Time {
        self.history.setup.duration
    }

    fn name(self, consumer: ConsumerId) -> &'a str {
        self.history.name_of(consumer)
    }

    fn pool(self, consumer: ConsumerId) -> &'a Pool {
        self.scenario.pool(self.history.lives[consumer.index()].pool)
    }

    /// The pool's settings, or those of the last rollout before the consumer started.
    fn config(self, consumer: ConsumerId) -> &'a ConsumerConfig {
        let life = &self.history.lives[consumer.index()];
        let rollouts = self.scenario.events.iter().filter_map(|event| match &event.action {
            Action::Rollout { pool, config, .. } if *pool == life.pool && event.at <= life.started => {
                Some((event.at, &**config))
            }
            _ => None,
        });
        rollouts.max_by_key(|&(at, _)| at).map_or(&self.pool(consumer).config, |(_, config)| config)
    }

    /// Whether Kubernetes killed it for not polling: it had not begun to close, and no rollout was replacing it.
    fn failed_probe(self, consumer: ConsumerId) -> bool {
        let life = &self.history.lives[consumer.index()];
        let Some((at, Exit::Killed)) = life.exit else { return false };
        let rolling = |rollout: &Rollout| {
            rollout.pool == life.pool && rollout.start <= at && rollout.end.is_none_or(|end| at <= end)
        };
        self.pool(consumer).kubernetes.as_ref().is_some_and(|pods| pods.liveness.is_some())
            && life.states.iter().all(|span| span.state != MemberState::Closing)
            && !self.history.rollouts.iter().any(rolling)
    }

    /// The timer that ends a member's time in a bad state. Not every client has one for a handler that hangs.
    fn limit(self, consumer: ConsumerId, state: MemberState) -> Option<Setting> {
        let behaviour = self.config(consumer).behaviour;
        let in_handler = matches!(state, MemberState::Blocked | MemberState::Poisoned | MemberState::Polling);
        match (in_handler && behaviour.heartbeats == Heartbeats::Background, behaviour.poll_limit) {
            (true, PollLimit::None) => None,
            (true, _) => Some(self.poll_interval(consumer)),
            (false, _) => Some(self.session(consumer)),
        }
    }

    /// Whether a static member's client ended its heartbeats at the poll limit, so that its session ran out after that.
    fn stopped_heartbeats(self, eviction: &Eviction) -> bool {
        let poll_interval = self.poll_interval(eviction.consumer);
        self.limit(eviction.consumer, eviction.state) == Some(poll_interval)
            && eviction.at - eviction.state_since > poll_interval.1
    }

    fn session(self, consumer: ConsumerId) -> Setting {
        let config = self.config(consumer);
        match config.protocol {
            Protocol::Classic => Setting("session.timeout.ms", config.session_timeout),
            Protocol::Consumer => {
                Setting("group.consumer.session.timeout.ms", self.scenario.broker.consumer_session_timeout)
            }
        }
    }

    fn heartbeat(self, consumer: ConsumerId) -> Setting {
        let config = self.config(consumer);
        match config.protocol {
            Protocol::Classic => Setting("heartbeat.interval.ms", config.heartbeat_interval),
            Protocol::Consumer => {
                Setting("group.consumer.heartbeat.interval.ms", self.scenario.broker.consumer_heartbeat_interval)
            }
        }
    }

    fn poll_interval(self, consumer: ConsumerId) -> Setting {
        Setting("max.poll.interval.ms", self.config(consumer).max_poll_interval)
    }
}

/// Shows as `session.timeout.ms (45 s)`.
#[derive(Clone, Copy, PartialEq)]
struct Setting(&'static str, Time);

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.0, length(self.1))
    }
}

/// What was lost or repeated, and the commonest reason.
fn records(summary: &Summary) -> Vec<Line> {
    fn line<Cause: std::fmt::Display>(
        total: i64,
        fate: &str,
        causes: &std::collections::BTreeMap<Cause, i64>,
        detail: String,
    ) -> Option<Line> {
        let mut causes: Vec<(&Cause, i64)> = causes.iter().map(|(cause, &records)| (cause, records)).collect();
        causes.sort_by_key(|&(_, records)| -records);
        let why = match causes[..] {
            _ if total == 0 => return None,
            [(first, most), (second, some), ..] if most * 10 < total * 9 => {
                format!(": {} because {first}, and {} because {second}", count(most), count(some))
            }
            [(cause, _), _, ..] => format!(", nearly all because {cause}"),
            [(cause, _)] => format!(" because {cause}"),
            [] => String::new(),
        };
        let text = format!("{} {} {fate}{why}.", counted(total, "record"), if total == 1 { "was" } else { "were" });
        Some(Line { text, detail, weight: Time::NEVER })
    }
    let late = match summary.late_records {
        0 | 1 => String::new(),
        late => format!("Old holders finished {} after the new ones had begun.", counted(late, "record")),
    };
    let lost = line(summary.lost, "lost", &summary.lost_by_cause, String::new());
    lost.into_iter().chain(line(summary.duplicates, "processed again", &summary.duplicates_by_cause, late)).collect()
}
