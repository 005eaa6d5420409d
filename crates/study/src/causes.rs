//! Causes that the story, the findings and the advice must agree on.

use measure::{History, Summary};
use scenario::{Pool, Scenario};
use trace::{Logs, PartitionId, PoolId, Time};

/// The rate of the partition's hot key, if that alone is too much for a member, so that more partitions cannot help.
/// `at` is the end of the run.
pub fn overloading_key(logs: &Logs, partition: PartitionId, at: Time, summary: &Summary) -> Option<f64> {
    let topic = logs.topic_of(partition);
    let rate = logs.plan(topic).hot_keys.get(logs.number_of(partition) as usize)? * logs.topic_rate(topic, at);
    // A member's rate is rounded.
    let holders = summary.members.iter().filter(|member| member.rate + 0.001 >= logs.rate(partition, at));
    let busiest = holders.max_by(|a, b| a.load_percent.total_cmp(&b.load_percent))?;
    (busiest.load_percent * rate > 100.0 * busiest.rate).then_some(rate)
}

/// The pool that its autoscaler held at no pods in the middle of the longest stall.
pub fn pool_at_zero<'a>(scenario: &'a Scenario, history: &History) -> Option<&'a Pool> {
    let stall = history.stalls.longest.as_ref()?;
    let middle = stall.start + (stall.end - stall.start) / 2;
    let at_zero = scenario.pool_ids().filter(|&id| desired_pods(scenario, history, id, middle) == 0);
    at_zero.map(|id| scenario.pool(id)).find(|pool| pool.autoscale.is_some())
}

/// How many pods the pool is to have then.
pub fn desired_pods(scenario: &Scenario, history: &History, pool: PoolId, at: Time) -> u32 {
    let latest = history.replicas.iter().rfind(|it| it.pool == pool && it.at <= at);
    latest.map_or(scenario.pool(pool).count, |it| it.desired)
}
