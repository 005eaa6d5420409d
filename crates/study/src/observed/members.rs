//! Whether the simulated group is as large as the observed one.

use itertools::Itertools;
use trace::Time;

use super::fit::{Headcount, Pair};

/// The longest time up to `end` in which both sizes stand still and differ, if it is longer than `tolerance`.
pub fn disagreement(
    observed: &[(Time, f64)],
    simulated: &[(Time, u32)],
    end: Time,
    tolerance: Time,
) -> Option<Headcount> {
    fn value_at<T: Copy>(steps: &[(Time, T)], at: Time) -> Option<T> {
        steps[..steps.partition_point(|step| step.0 <= at)].last().map(|step| step.1)
    }
    let changes = observed.iter().map(|step| step.0).merge(simulated.iter().map(|step| step.0)).filter(|&at| at < end);
    let sizes = |at| Some((at, Pair::rounded(value_at(observed, at)?, value_at(simulated, at)?.into())));
    let steps = changes.filter_map(sizes).dedup_by(|a, b| a.1 == b.1).chain([(end, Pair::rounded(0.0, 0.0))]);
    let differing =
        steps.tuple_windows().filter(|&((from, sizes), (to, _))| sizes.difference() != 0 && to - from > tolerance);
    let ((from, members), (to, _)) = differing.max_by_key(|&((from, _), (to, _))| to - from)?;
    Some(Headcount { from_ms: from.ms(), to_ms: to.ms(), members })
}
