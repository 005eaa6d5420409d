//! Commits that the client refuses in the middle of a rebalance. They take no round trip, so the loop turns as often as
//! fetches come back. That is measured on polls that are played, and carried over those that are skipped.

use trace::{CommitMode, ErrorCode};

use super::Flow;
use super::plan::Later;
use crate::consumer::Consumer;
use crate::world::World;

/// So many refusals are played. Where the sample is cut then moves its result by about a percent.
const SAMPLED: u32 = 200;

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    records_before: i64,
    refused: u32,
}

impl Consumer<'_> {
    /// Why the application's commits would fail without being sent.
    pub(super) fn refusal(&self) -> Option<ErrorCode> {
        self.client.local_commit_error().filter(|_| self.config.commit != CommitMode::Auto)
    }

    pub fn count_refusal(&mut self) {
        self.planning.sample.iter_mut().for_each(|sample| sample.refused += 1);
    }

    /// The planned flow with its share of refusals, once that is known. A backlog is played: its batches are few.
    pub(super) fn with_refusals(&mut self, flow: Flow, sample: Option<Sample>, world: &World) -> Result<Flow, Later> {
        let now = world.now;
        if self.refusal().is_none() {
            return Ok(flow);
        }
        if flow.speeds.is_empty() {
            let read = self.records_read(now, world);
            let sample = sample.unwrap_or(Sample { records_before: read, refused: 0 });
            if sample.refused >= SAMPLED && read > sample.records_before {
                let each = f64::from(sample.refused) / (read - sample.records_before) as f64;
                return Ok(Flow { refusals: Some(each), ..flow });
            }
            self.planning.sample = Some(sample);
        }
        Err(now + world.scenario.resolution)
    }
}
