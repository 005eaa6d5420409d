use trace::{MigrationPolicy, Time, Version};

use crate::{assert_repeats, assert_says, complaint, parse, small};

#[test]
fn an_older_release_has_its_own_defaults() {
    let old = small("client_version = 3.6\n[broker]\nversion = '3.9.1'");
    assert_eq!((old.broker.version, old.broker.migration_policy), (Version(3, 9), MigrationPolicy::Disabled));
    assert_eq!(old.pools[0].config.retry_backoff_max, Time::from_ms(100));
    assert_repeats(&old);
    let broker = small("[broker]\nversion = '4.0'").broker;
    assert_eq!((broker.consumer_assignment_interval, broker.log_write), (Time::ZERO, Time::from_ms(10)));
}

#[test]
fn what_a_release_lacks_is_refused_by_name_and_so_is_an_older_one() {
    let kip848 = "config.'group.protocol' = 'consumer'";
    for (more, says) in [
        ("client_version = '2.8'".to_owned(), "Kafka 2.8 is older"),
        ("[broker]\nversion = '5.0'".into(), "no model of a Kafka 5.0"),
        ("client_version = 'new'".into(), "must be a version"),
        (format!("{kip848}\nclient_version = '3.6'"), "3.6 client does not have the consumer protocol (KIP-848)"),
        (format!("{kip848}\n[broker]\nversion = '3.5'"), "3.5 broker does not have the consumer protocol (KIP-848)"),
        (format!("{kip848}\n[broker]\nversion = '3.9'"), "3.9 broker has the consumer protocol switched off"),
        ("config.'retry.backoff.max.ms' = 500\nclient_version = '3.6'".into(), "came in 3.7"),
        ("config.'auto.offset.reset' = 'by_duration:PT1H'\nclient_version = '3.9'".into(), "`by_duration`"),
        ("on_close = 'leave_group'\nclient_version = '4.0'".into(), "`CloseOptions`, which came in 4.1"),
        (
            format!("{kip848}\npattern = '.*'\npattern_matcher = 'broker'\nclient_version = '3.9'"),
            "`pattern_matcher = \"client\"`",
        ),
        ("[broker]\nversion = '4.2'\n'group.consumer.assignment.interval.ms' = 5".into(), "came in 4.3"),
    ] {
        assert_says(&complaint(parse(&more)), &["test.toml:", says]);
    }
}
