use rebalance_sim_measure::{Action, Detail, Measure, Span, Summary};
use trace::*;

use crate::script::*;

fn heartbeat(consumer: ConsumerId, at: f64) -> Event {
    Event::Message(Message { consumer, api: Api::Heartbeat, leg: Leg::Request, generation: None, arrives: secs(at) })
}

#[test]
fn the_figures_are_the_numbers_of_the_file() {
    let mut script = Script::new(10.0, topic(2, 100.0));
    script.stable(PACE, [&[0]]);
    let (summary, _) = script.finish();
    let json = serde_json::to_value(&summary).unwrap();

    for &figure in Figure::NUMBERS {
        assert_eq!(json.get(figure.key()).map(|value| value.as_f64()), Some(summary.number(figure)), "{figure}");
    }
    assert_eq!((summary.number(Figure::CaughtUpAt), Figure::from_key("nonsense")), (None, None));
    assert_eq!(serde_json::from_value::<Summary>(json).unwrap(), summary);
}

#[test]
fn states_outages_and_actions_become_spans() {
    let mut script = Script::new(30.0, topic(1, 0.0));
    script.stable(PACE, [&[0]]);
    script.event(5.0, Event::Action { label: "outage".into(), until: Some(secs(8.0)), event: 0, hit: Vec::new() });
    script.event(5.0, Event::CoordinatorOutage { ongoing: true });
    script.event(8.0, Event::CoordinatorOutage { ongoing: false });
    script.event(9.0, Event::State(GroupState::Empty));
    script.event(20.0, Event::CoordinatorOutage { ongoing: true });
    let (_, history) = script.finish();

    let span = |start, end, state| Span { start: secs(start), end: secs(end), state };
    assert_eq!(history.coordinator, [span(0.0, 9.0, GroupState::Stable), span(9.0, 30.0, GroupState::Empty)]);
    assert_eq!(history.outages, [secs(5.0)..secs(8.0), secs(20.0)..secs(30.0)]);
    assert_eq!(
        history.actions,
        [Action { at: secs(5.0), until: Some(secs(8.0)), label: "outage".into(), event: 0, hit: Vec::new() }]
    );
}

#[test]
fn a_long_diagram_keeps_the_members_that_matter_and_its_two_ends() {
    let mut script = Script::new(2_000.0, topic(2, 0.0));
    let [trigger, bystander] = script.stable(PACE, [&[0], &[1]]);
    script.trigger(1.0, Trigger::Rejoin, trigger);
    for at in (1..=1_000).map(f64::from) {
        script.event(at, heartbeat(trigger, at));
        script.event(at, heartbeat(bystander, at));
    }
    let (_, history) = script.finish();

    let kept = history.rebalances[0].messages.iter().map(|(at, message)| (at.0 / 1_000_000, message.consumer));
    assert!(kept.eq((1..=200).chain(801..=1_000).map(|second| (second, trigger))));
}

#[test]
fn only_a_full_history_asks_for_messages() {
    let logs = Logs::new(vec![topic(1, 0.0)]).into();
    let setup = Setup { duration: secs(5.0), logs, pools: Vec::new(), alert: Alert { lag: 1, lasting: Time::ZERO } };
    assert!(!Measure::new(&setup, Detail::Summary).wants_messages());
    assert!(Measure::new(&setup, Detail::Full).wants_messages());
}

#[test]
fn pods_that_last_no_time_are_no_peak() {
    let mut script = Script::new(20.0, topic(1, 0.0));
    for (at, running) in [(-1.0, 3), (10.0, 5), (10.0, 3)] {
        script.event(at, Event::Replicas { pool: PoolId(0), desired: 3, ready: 3, running });
    }
    let (summary, _) = script.finish();

    assert_eq!((summary.peak_replicas, summary.pod_seconds), (3, 60));
}
