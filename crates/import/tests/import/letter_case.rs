//! Values that a scenario takes in any letter case, and the Java client in one.

use rebalance_sim_import::Severity;

use crate::support::{file, import};

#[test]
fn the_java_client_throws_on_upper_case() {
    let refused = import("up.properties", &file("spellings", "upper-case.properties")).notes(Severity::Refused);
    let expected = [
        "up.properties:4: auto.offset.reset is `EARLIEST`, on which the Java client throws: write `earliest`",
        "up.properties:5: isolation.level is `READ_COMMITTED`, on which the Java client throws: write `read_committed`",
    ];
    assert_eq!(refused, expected);
}

#[test]
fn what_the_real_client_takes_in_any_case_is_not_refused() {
    for text in [
        "group.id=g\nkey.deserializer=a.B\ngroup.protocol=CONSUMER\nenable.auto.commit=FALSE",
        "group.id=g\nenable.auto.offset.store=false\nauto.offset.reset=EARLIEST",
        "spring.kafka.consumer.group-id=g\nspring.kafka.consumer.isolation-level=READ_COMMITTED",
    ] {
        assert_eq!(import("app.properties", text).notes(Severity::Refused), [""; 0], "{text}");
    }
}
