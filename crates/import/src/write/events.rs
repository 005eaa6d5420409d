//! What happens in the scenario: a log's incident, or else one ordinary restart.

use scenario::{format_micros, parse_time};
use trace::Time;

use super::measured::{self, time as text};
use super::sheet::Sheet;
use super::size::Size;
use super::writer::Writer;
use crate::evidence::{Key, Severity};
use crate::history::What;
use crate::replay::{self, Action, Event, Replay, Timeline, Timeouts};

const FIRST_EVENT: Time = Time::from_secs(30);
const USUAL_DURATION: Time = Time::from_secs(600);
/// The time left to recover after the last event and a session timeout.
const RECOVERY: Time = Time::from_secs(60);

fn whole_minutes(time: Time) -> String {
    format_micros((time.secs_f64() / 60.0).ceil() * 60e6)
}

/// Plays the logs through, and notes what they show.
pub(super) fn replay(writer: &mut Writer) -> Option<Replay> {
    let history = &writer.evidence.history;
    let timeline = Timeline::new(history);
    let replay = replay::replay(&timeline, writer.timeouts())?;
    let span = |what: &str, range: Option<(u32, u32)>| match range? {
        (first, last) if first == last => Some(format!("{what} {first}")),
        (first, last) => Some(format!("{what}s {first} to {last}")),
    };
    let counts = [
        (replay.counts.joins, "join", "joins"),
        (replay.counts.leaves, "clean leave", "clean leaves"),
        (replay.counts.session_timeouts, "session timeout", "session timeouts"),
        (replay.counts.poll_timeouts, "poll timeout", "poll timeouts"),
        (history.failed_commits, "failed commit", "failed commits"),
        (history.lost_partitions, "partition lost", "partitions lost"),
    ];
    let counts = counts
        .into_iter()
        .filter(|count| count.0 > 0)
        .map(|(n, one, many)| format!("{n} {}", if n == 1 { one } else { many }));
    let spans = [span("generation", history.generations), span("epoch", history.epochs)];
    let parts: Vec<String> = spans.into_iter().flatten().chain(counts).collect();
    if !parts.is_empty() && (replay.is_incident || parts.len() > 1) {
        let (peak, last) = (replay.peak, replay.last);
        let members = if replay.counted || timeline.by_broker {
            format!("; members: {peak} at the peak, {last} at the end")
        } else {
            String::new()
        };
        writer.note(Severity::Info, format!("the log shows {}{members}", parts.join(", ")));
    }
    if timeline.truncated || replay.cut_short {
        let text = "the log is too long to replay whole; choose the incident with --group, --since and --until";
        writer.note(Severity::Warning, text);
    }
    if !timeline.has_times() && replay.events.iter().any(|event| event.action != Action::Scale) {
        writer.note(Severity::Warning, "the log's lines have no times, so its events cannot be replayed");
    }
    Some(replay)
}

pub(super) fn write_duration(writer: &Writer, size: &Size, replay: Option<&Replay>, sheet: &mut Sheet) {
    if let Some(measured) = &writer.model.replay {
        sheet.set("duration", text(measured.duration.value), &measured.duration);
        measured.seed.iter().for_each(|seed| sheet.set("seed", seed.value as i64, seed.how.as_str()));
        return;
    }
    if let Some(replay) = replay {
        let duration = whole_minutes(replay_duration(writer, replay));
        sheet.set("duration", duration, "the log's events, and time to recover");
        if size.cold {
            sheet.set("start", "cold", "the log starts with an empty group");
        }
        return;
    }
    // The run is long enough to replace the pods one at a time.
    let time = |key| writer.evidence.text(Key::Kubernetes(key)).and_then(|text| parse_time(text).ok());
    let waits = ["probe_delay", "probe_period", "min_ready", "pre_stop"].into_iter().filter_map(time);
    let own = writer.startup_time(false) + writer.options.shutdown_time.unwrap_or(0.0);
    let waits = waits.chain([Time::from_micros_f64(own)]);
    let each = waits.fold(Time::from_secs(5), |sum, wait| sum + wait).min(USUAL_DURATION);
    let rollout = if writer.evidence.workload.is_some() { each * size.count.min(1_000).into() } else { Time::ZERO };
    let needed = FIRST_EVENT + rollout + writer.timeouts().session + RECOVERY;
    sheet.set("duration", whole_minutes(USUAL_DURATION.max(needed)), "assumed");
}

fn replay_duration(writer: &Writer, replay: &Replay) -> Time {
    let Timeouts { session, poll, .. } = writer.timeouts();
    let over =
        |event: &Event| event.until.unwrap_or(event.at + if event.action == Action::Block { poll } else { session });
    replay.events.iter().map(over).max().unwrap_or_default() + session + RECOVERY
}

pub(super) fn write_events(writer: &Writer, size: &Size, replay: Option<&Replay>, sheet: &mut Sheet) {
    if let Some(replay) = &writer.model.replay {
        measured::write_events(writer, size, replay, sheet);
        return measured::write_observed(replay, sheet);
    }
    let Some(replay) = replay else { return write_example(writer, size, sheet) };
    let cold_start = if size.unnamed == 0 { replay.initial_members() - replay.first } else { 0 };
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
        let slot = size.unnamed + event.slot;
        if event.action == Action::Scale {
            sheet.set("target", writer.pool.as_str(), "");
            sheet.set("count", slot + 1, "");
            continue;
        }
        sheet.set("target", format!("{}-{slot}", writer.pool), "");
        match event.until {
            Some(until) => sheet.set("for", text(until - event.at), "until the join that takes its place"),
            None if writer.evidence.workload.is_some() => {
                sheet.set("for", whole_minutes(replay_duration(writer, replay)), "the log shows no return");
            }
            None => {}
        }
    }
}

fn write_example(writer: &Writer, size: &Size, sheet: &mut Sheet) {
    let (what, action, target) = match size.count {
        0 => ("one consumer starts", "scale", writer.pool.clone()),
        _ if writer.evidence.workload.is_some() => ("a deploy", "rollout", writer.pool.clone()),
        _ => ("one consumer restarts", "stop", format!("{}-0", writer.pool)),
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
