use rebalance_sim_scenario::{Amount, HandoverCause, Retry, Scenario};
use trace::{PoolId, Time};

use crate::{SMALL, assert_repeats, assert_says, changed, complaint, parse, secs, small};

const GUEST: &str = "[consumers.refunds]\nruns_in = 'worker'\ncount = 2\n";

fn event(rest: &str) -> String {
    format!("[[events]]\nat = '10s'\n{}", rest.replace("; ", "\n"))
}

#[test]
fn spring_has_the_defaults_of_its_error_handler_and_sleeps_in_steps() {
    let (spring, java) =
        (small("client = 'spring'"), small("errors = { backoff = '2s', multiplier = 3, max_backoff = '10s' }"));
    let pool = &spring.pools[0];
    assert_eq!((pool.errors.attempts, pool.errors.retry, pool.total_backoff()), (10, Retry::Seek, Time::from_ms(90)));
    assert_eq!([501, 495].map(|ms| pool.sleep(Time::from_ms(ms)).ms()), [600, 500]);
    assert_eq!([1, 2, 3].map(|failures| java.pools[0].backoff(failures)), [2, 6, 10].map(secs));
}

#[test]
fn a_listener_takes_what_belongs_to_the_process_from_its_host() {
    let more = format!("client = 'spring'\nstartup_time = '9s'\nconfig.'max.poll.records' = 3\n{GUEST}");
    let rollout = event("action = 'rollout'; config.'session.timeout.ms' = 9000");
    let scenario = changed(&format!("{more}{rollout}"), &[("count", "5"), ("kubernetes.grace_period", "7s")]).unwrap();
    let [host, guest] = &scenario.pools[..] else { panic!() };
    assert_eq!(
        (guest.client, guest.startup_time, &guest.kubernetes),
        (host.client, host.startup_time, &host.kubernetes)
    );
    assert_eq!(
        (guest.members(), guest.member_names(4).collect()),
        (10, vec!["refunds-4-0".to_owned(), "refunds-4-1".to_owned()])
    );
    let later = scenario.config_at(PoolId(1), secs(20));
    assert_eq!((later.session_timeout, later.max_poll_records), (secs(9), 500));
    assert_repeats(&scenario);
}

#[test]
fn a_stateful_set_replaces_one_pod_unless_it_has_a_limit_of_its_own() {
    for (table, wanted) in [("", 1), (", max_unavailable = 3", 3), (", max_surge = '25%', max_unavailable = '25%'", 1)]
    {
        let scenario = small(&format!("kubernetes = {{ kind = 'statefulset'{table} }}"));
        assert_eq!(scenario.pools[0].kubernetes.as_ref().unwrap().max_unavailable, Amount::Pods(wanted));
        assert_eq!(scenario.notes.len(), usize::from(table.contains("surge")));
    }
}

#[test]
fn leaders_move_to_the_next_replica_and_back_at_an_election() {
    use HandoverCause::{DeadFollower, Election, Leaderless, Shutdown};
    let causes = |rest: &str| {
        let leadership =
            small(&format!("[broker]\ncount = 4\n{}", event(&format!("action = 'broker_restart'; {rest}"))))
                .leadership(1);
        leadership.handovers.iter().map(|handover| (handover.preferred, handover.cause)).collect::<Vec<_>>()
    };
    assert_eq!(causes("broker = 1; for = '20s'"), [(1, Shutdown), (1, Election)]);
    assert_eq!(causes("broker = 1; unclean = true"), [(0, DeadFollower), (1, Leaderless), (3, DeadFollower)]);
}

#[test]
fn bad_values_are_refused_at_their_line() {
    let topic = |line: &str| format!("[topics.late]\npartitions = 2\n{line}");
    for (more, line, says) in [
        ("errors.attempts = 0".to_owned(), 7, "\"unlimited\""),
        ("errors.rate = 5".into(), 7, "must be a share"),
        ("errors.multiplier = 0.5".into(), 7, "from 1"),
        ("errors.backoff = '9s'\nerrors.max_backoff = '1s'".into(), 8, "below `backoff`"),
        ("workers = 2\nerrors.retry = 'seek'".into(), 8, "in_place"),
        ("pattern = 'ord(ers'".into(), 7, "unclosed group"),
        ("pattern = 'order'".into(), 7, "matches no topic"),
        ("topics = ['orders']\npattern = '.*'".into(), 8, "both given"),
        ("runs_in = 'worker'".into(), 7, "no processes of its own"),
        (format!("{GUEST}kubernetes = {{}}"), 10, "move it to the pool `worker`"),
        (format!("{GUEST}{}", event("action = 'scale'; target = 'refunds'; count = 1")), 13, "name `worker`"),
        ("kubernetes.disruption_budget = {}".into(), 7, "either"),
        ("kubernetes = { kind = 'statefulset', max_unavailable = 0 }".into(), 7, "refuses"),
        ("autoscale.idle = 0".into(), 7, "below `min`"),
        ("autoscale.topics = ['order']".into(), 7, "did you mean `orders`"),
        (topic("hot_keys = [0.6, 0.5]"), 9, "more than all"),
        (topic("backlog = [1, 2, 3]"), 9, "3 entries for 2"),
        (topic("exists = false\nbacklog = 3"), 10, "does not exist yet"),
        (event("action = 'create_topic'; target = 'orders'"), 10, "exists already"),
        (event("action = 'crash'; target = '120%'"), 10, "up to 100%"),
        (event("action = 'poison'; partition = 0; fails = true; cost = '1s'"), 12, "both given"),
        (event("action = 'broker_restart'; broker = 3"), 10, "limit of 2"),
        (event("action = 'broker_restart'"), 7, "each broker is away"),
    ] {
        assert_says(&complaint(parse(&more)), &[&format!("test.toml:{line}"), says]);
    }
}

#[test]
fn other_kinds_of_group_are_refused_by_name() {
    for (more, kind) in [
        ("client = 'kafka-streams'", "Kafka Streams"),
        ("config.'application.id' = 'x'", "Kafka Streams"),
        ("config.'group.protocol' = 'share'", "share group"),
        ("config.'share.acknowledgement.mode' = 'explicit'", "share group"),
    ] {
        assert_says(&complaint(Scenario::parse("test.toml", &format!("{SMALL}{more}"))), &["test.toml:7", kind]);
    }
    assert_says(&small("[broker]\n'broker.rack' = 'a'").notes[0], &["Racks are not modelled"]);
}
