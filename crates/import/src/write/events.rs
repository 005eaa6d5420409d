//! What happens in the scenario: a log's incident, or else one ordinary restart.

use scenario::{format_micros, parse_time};
use trace::{BrokerConfig, Protocol, Time};

use super::Writer;
use super::sheet::Sheet;
use super::size::Size;
use crate::evidence::{Key, Severity};
use crate::log::What;
use crate::replay::{Action, Event, Replay, Story, Timeouts};

const FIRST_EVENT: Time = Time::from_secs(30);
const USUAL_DURATION: Time = Time::from_secs(600);
/// After the last event and a session timeout.
const RECOVERY: Time = Time::from_secs(60);

/// To the millisecond, as logs have it.
fn text(time: Time) -> String {
    format!("{}s", time.ms() as f64 / 1e3)
}

fn whole_minutes(time: Time) -> String {
    format_micros((time.secs_f64() / 60.0).ceil() * 60e6)
}

impl Writer<'_> {
    pub(super) fn timeouts(&self) -> Timeouts {
        let poll = self.milliseconds("max.poll.interval.ms");
        if self.evidence.protocol() == Protocol::Classic {
            return Timeouts {
                session: self.milliseconds("session.timeout.ms"),
                heartbeat: self.milliseconds("heartbeat.interval.ms"),
                poll,
            };
        }
        let (usual, told) =
            (BrokerConfig::default(), |name| self.evidence.number(Key::Broker(name)).map(Time::from_ms));
        Timeouts {
            session: told("group.consumer.session.timeout.ms").unwrap_or(usual.consumer_session_timeout),
            heartbeat: told("group.consumer.heartbeat.interval.ms").unwrap_or(usual.consumer_heartbeat_interval),
            poll,
        }
    }

    /// Plays the logs through, and notes what they show.
    pub(super) fn replay(&mut self) -> Option<Replay> {
        let history = &self.evidence.history;
        let story = Story::new(history);
        let replay = story.replay(self.timeouts())?;
        let span = |what: &str, range: Option<(u32, u32)>| match range? {
            (first, last) if first == last => Some(format!("{what} {first}")),
            (first, last) => Some(format!("{what}s {first} to {last}")),
        };
        let counts = [
            (replay.tally.joins, "join", "joins"),
            (replay.tally.leaves, "clean leave", "clean leaves"),
            (replay.tally.session_timeouts, "session timeout", "session timeouts"),
            (replay.tally.poll_timeouts, "poll timeout", "poll timeouts"),
            (history.failed_commits, "failed commit", "failed commits"),
            (history.lost_partitions, "partition lost", "partitions lost"),
        ];
        let counts = counts
            .into_iter()
            .filter(|count| count.0 > 0)
            .map(|(n, one, many)| format!("{n} {}", if n == 1 { one } else { many }));
        let parts: Vec<String> = span("generation", history.generations)
            .into_iter()
            .chain(span("epoch", history.epochs))
            .chain(counts)
            .collect();
        if !parts.is_empty() && (replay.is_incident || parts.len() > 1) {
            let (peak, last) = (replay.peak, replay.last);
            let members = if replay.counted || story.by_broker {
                format!("; members: {peak} at the peak, {last} at the end")
            } else {
                String::new()
            };
            self.remarks.note(Severity::Info, None, format!("the log shows {}{members}", parts.join(", ")));
        }
        if story.truncated || replay.cut_short {
            self.remarks.note(
                Severity::Warning,
                None,
                "the log is too long to replay whole; choose the incident with --group, --since and --until",
            );
        }
        if !story.has_times() && replay.events.iter().any(|event| event.action != Action::Scale) {
            self.remarks.note(
                Severity::Warning,
                None,
                "the log's lines have no times, so its events cannot be replayed",
            );
        }
        Some(replay)
    }

    pub(super) fn write_duration(&self, size: &Size, replay: Option<&Replay>, sheet: &mut Sheet) {
        match replay {
            Some(replay) => {
                sheet.set(
                    "duration",
                    whole_minutes(self.replay_duration(replay)),
                    "the log's events, and time to recover",
                );
                if size.cold {
                    sheet.set("start", "cold", "the log starts with an empty group");
                }
            }
            None => {
                // Long enough to replace the pods one at a time.
                let time = |key| {
                    self.evidence.text(Key::Kubernetes(key)).and_then(|text| parse_time(text).ok()).unwrap_or_default()
                };
                let each =
                    (time("ready") + time("min_ready") + time("pre_stop") + Time::from_secs(5)).min(USUAL_DURATION);
                let rollout =
                    if self.evidence.workload.is_some() { each * size.count.min(1_000).into() } else { Time::ZERO };
                sheet.set(
                    "duration",
                    whole_minutes(USUAL_DURATION.max(FIRST_EVENT + rollout + self.timeouts().session + RECOVERY)),
                    "assumed",
                );
            }
        }
    }

    fn replay_duration(&self, replay: &Replay) -> Time {
        let Timeouts { session, poll, .. } = self.timeouts();
        let over = |event: &Event| {
            event.until.unwrap_or(event.at + if event.action == Action::Block { poll } else { session })
        };
        replay.events.iter().map(over).max().unwrap_or_default() + session + RECOVERY
    }

    pub(super) fn write_events(&self, size: &Size, replay: Option<&Replay>, sheet: &mut Sheet) {
        let Some(replay) = replay else { return self.write_example(size, sheet) };
        let cold_start = if size.bystanders == 0 { replay.founders() - replay.first } else { 0 };
        let events = &replay.events[cold_start as usize..];
        for (index, event) in events.iter().enumerate() {
            let same_step = |next: &Event| next.action == Action::Scale && next.at == event.at;
            if event.action == Action::Scale && events.get(index + 1).is_some_and(same_step) {
                continue;
            }
            let what = match event.seen {
                What::Members(_) => "the group's size changed; who and when are inferred",
                _ if event.action == Action::Scale => "a member joined",
                What::Left => "a member left",
                What::PollTimeout => "a poll timeout; the hang began one poll interval before",
                What::SessionExpired => "a session expired; the member fell silent one session before",
                What::StaleSessionExpired => "a hung static member's session expired, after its poll timeout",
                What::Expelled => "a member found that it had been dropped; the pause is assumed",
                _ => "a process restarted; how long it took is assumed",
            };
            let when = event.moment.map_or(String::new(), |moment| format!(", {moment}"));
            sheet.table("[[events]]", format_args!("{}{when}: {what}", event.origin));
            sheet.set("at", text(event.at), "");
            sheet.set("action", event.action.name(), "");
            let place = size.bystanders + event.place;
            if event.action == Action::Scale {
                sheet.set("target", self.pool.as_str(), "");
                sheet.set("count", place + 1, "");
                continue;
            }
            sheet.set("target", format!("{}-{place}", self.pool), "");
            match event.until {
                Some(until) => sheet.set("for", text(until - event.at), "until the join that takes its place"),
                None if self.evidence.workload.is_some() => {
                    sheet.set("for", whole_minutes(self.replay_duration(replay)), "the log shows no return");
                }
                None => {}
            }
        }
    }

    fn write_example(&self, size: &Size, sheet: &mut Sheet) {
        let (what, action, target) = match size.count {
            0 => ("one consumer starts", "scale", self.pool.clone()),
            _ if self.evidence.workload.is_some() => ("a deploy", "rollout", self.pool.clone()),
            _ => ("one consumer restarts", "stop", format!("{}-0", self.pool)),
        };
        sheet.table("[[events]]", format_args!("assumed, so that something happens: {what}"));
        sheet.set("at", text(FIRST_EVENT), "");
        sheet.set("action", action, "");
        sheet.set("target", target, "");
        match action {
            "scale" => sheet.set("count", 1, ""),
            "stop" => sheet.set("for", "10s", ""),
            _ => {}
        }
    }
}
