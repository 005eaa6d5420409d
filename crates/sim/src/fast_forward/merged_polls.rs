//! Polls that follow one another within the resolution, with nothing between them, are taken as one.

use trace::{CommitMode, OffsetRange, Time};

use crate::member::{Context, Member, State, take_records};

/// How many polls the next one stands for.
#[inline]
pub fn count(Member { application, consumer, .. }: &Member, resolution: Time) -> i64 {
    let plain =
        application.pace.per_batch == 0.0 && application.is_inline() && consumer.config.commit == CommitMode::Auto;
    if !plain {
        return 1;
    }
    let polls =
        resolution.micros_f64() / (application.handlers.costs.mean() * f64::from(consumer.config.max_poll_records));
    if polls >= 2.0 && consumer.client.delivers_freely() { polls as i64 } else { 1 }
}

/// The records of the batch, if it stands for several polls.
fn merged_records(Member { application, consumer, .. }: &Member) -> Option<i64> {
    let records = consumer.poll.batch.iter().map(OffsetRange::records).sum();
    (application.is_inline() && records > i64::from(consumer.config.max_poll_records)).then_some(records)
}

/// Stops the handler after the record in hand, if its batch stands for several polls.
pub fn interrupt(member: &mut Member, cx: &mut Context) {
    if merged_records(member).is_some() {
        member.application.handlers.interrupt(member.clock(cx.now), cx);
    }
}

/// Once something holds the handler up, several polls are no longer one step: it has only the present one's records.
#[inline]
pub fn unmerge(member: &mut Member) {
    let waiting = member.application.handlers.waiting;
    if waiting > 0
        && member.application.state == State::Working
        && let Some(records) = merged_records(member)
    {
        let Member { application, consumer, .. } = member;
        let started = records - waiting;
        let keep = (-started).rem_euclid(consumer.config.max_poll_records.into());
        consumer.fetcher.rewind(application.handlers.abandon(keep));
        let mut merged = std::mem::take(&mut consumer.poll.batch).into();
        take_records(&mut merged, started + keep, &mut consumer.poll.batch);
    }
}
