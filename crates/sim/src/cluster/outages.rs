//! When partitions give no records because a broker restarts. A fetch is worked out when it is sent, so this is asked
//! about the future.

use std::collections::BTreeMap;
use std::ops::Range;

use scenario::{Handover, HandoverCause};
use trace::Time;

/// By then clients have found the new leaders, under any usual back-off.
const REDISCOVERY: Time = Time::from_secs(1);

#[derive(Default)]
pub struct Outages {
    /// Both are by preferred leader, and in order.
    moves: BTreeMap<u32, Vec<Handover>>,
    /// While the high watermark stands still. No two overlap.
    frozen: BTreeMap<u32, Vec<Range<Time>>>,
    /// The same for any broker, with the moves.
    unusual: Vec<Range<Time>>,
}

impl Outages {
    pub fn new(handovers: &[Handover]) -> Self {
        let mut outages = Self::default();
        let mut frozen = Vec::new();
        for &handover @ Handover { preferred, from, until, replicated, successor, cause } in handovers {
            if cause != HandoverCause::DeadFollower {
                outages.moves.entry(preferred).or_default().push(handover);
            }
            frozen.push((preferred, from..replicated));
            // A broker serves one request at a time on a connection, so producers wait with its own partitions too.
            frozen.extend(successor.map(|successor| (successor, until..replicated)));
            add(&mut outages.unusual, from..replicated + REDISCOVERY);
        }
        frozen.sort_by_key(|(_, span)| span.start);
        for (preferred, span) in frozen.into_iter().filter(|(_, span)| !span.is_empty()) {
            add(outages.frozen.entry(preferred).or_default(), span);
        }
        outages
    }

    /// The last time, by `at`, that the partitions which prefer this broker began to change their leader.
    #[inline]
    pub fn last_move(&self, preferred: u32, at: Time) -> Option<&Handover> {
        let moves = self.moves.get(&preferred)?;
        moves[..moves.partition_point(|handover| handover.from <= at)].last()
    }

    /// The time around `at` in which their high watermark stands still, if it does.
    #[inline]
    pub fn frozen(&self, preferred: impl FnOnce() -> u32, at: Time) -> Option<&Range<Time>> {
        if self.frozen.is_empty() {
            return None;
        }
        first_after(self.frozen.get(&preferred())?, at).filter(|span| span.start <= at)
    }

    /// Until when no broker disturbs any fetch.
    pub fn calm_until(&self, now: Time) -> Time {
        first_after(&self.unusual, now).map_or(Time::NEVER, |span| span.start)
    }
}

/// The spans come in order of their starts.
fn add(spans: &mut Vec<Range<Time>>, new: Range<Time>) {
    match spans.last_mut() {
        Some(last) if last.end >= new.start => last.end = last.end.max(new.end),
        _ => spans.push(new),
    }
}

fn first_after(spans: &[Range<Time>], at: Time) -> Option<&Range<Time>> {
    spans.get(spans.partition_point(|span| span.end <= at))
}
