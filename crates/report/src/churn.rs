//! A hand-made run for tests: far more stalls than the simulator could play in a test's time.

use measure::{Detail, Measure, Outcome};
use scenario::Scenario;
use trace::{Callback, ConsumerId, Event, GroupState, PartitionId, PoolId, Sink, Time, TopicId, Trigger};

/// An idle eager group that rebalances at even intervals. Each time, every partition moves to the next member.
pub fn churn(partitions: u32, members: u32, duration: &str, rebalances: u32) -> (Scenario, Outcome) {
    let text =
        format!("duration = '{duration}'\ntopics.orders.partitions = {partitions}\nconsumers.w.count = {members}");
    let scenario = Scenario::parse("churn.toml", &text).unwrap();
    let (pool, mut measure) = (&scenario.pools[0], Measure::new(&scenario.setup(1), Detail::Full));
    let (everyone, pace) = ((0..members).map(ConsumerId), pool.pace(&pool.config, &scenario));
    for consumer in everyone.clone() {
        let name = format!("a-deployment-with-a-long-name-7d9f8b6c5-{}", consumer.0);
        measure.event(Time(-2), Event::Started { consumer, name, pool: PoolId(0), pace: Box::new(pace) });
        measure.event(Time(-2), Event::Subscribed { consumer, topics: vec![TopicId(0)] });
    }
    let call = |measure: &mut Measure, at: Time, callback: Callback, turn: u32| {
        for consumer in everyone.clone() {
            let held = ((consumer.0 + turn) % members..partitions).step_by(members as usize);
            let partitions: Vec<_> = held.map(PartitionId).collect();
            measure.event(at, Event::CallbackBegan { consumer, callback, partitions: partitions.clone() });
            measure.event(at, Event::CallbackEnded { consumer, callback, partitions });
        }
    };
    for turn in 0..=rebalances {
        let start = scenario.duration * i64::from(turn) / i64::from(rebalances + 1);
        let end = if turn == 0 { Time(-1) } else { start + Time::from_ms(1_500) };
        if turn > 0 {
            measure.event(
                start,
                Event::Action { label: format!("subscribe w-{turn}"), until: None, event: 0, hit: Vec::new() },
            );
            measure.event(start, Event::RebalanceStarted { trigger: Trigger::Subscription, consumer: None });
            measure.event(start, Event::State(GroupState::PreparingRebalance));
            everyone.clone().for_each(|consumer| measure.event(start, Event::Rejoining { consumer }));
            call(&mut measure, start, Callback::Revoke, turn - 1);
        }
        measure.event(end, Event::Generation { generation: turn as i32, members, leader: None, last: None });
        measure.event(end, Event::State(GroupState::Stable));
        call(&mut measure, end, Callback::Assign, turn);
        everyone.clone().for_each(|consumer| measure.event(end, Event::Rejoined { consumer }));
    }
    measure.caught_up(scenario.duration);
    let outcome = measure.finish(&study::Baselines::new(&scenario, &scenario.logs(1)));
    (scenario, outcome)
}
