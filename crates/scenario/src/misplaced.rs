//! Hints for a key that is valid, but in another table.

use crate::error::{Fault, quote};
use crate::{autoscale, event, kafka, keys, observed, pin, pods, pool, retry, scenario, topic};

/// The table that has a key of this name.
pub(crate) fn home_of(name: &str) -> Option<&'static str> {
    let homes = [
        (&scenario::TOP.keys, "at the top of the file, before any [table]"),
        (&topic::TOPIC.keys, "under [topics.NAME]"),
        (&pool::POOL.keys, "under [consumers.NAME]"),
        (&pods::KUBERNETES.keys, "under [consumers.NAME.kubernetes]"),
        (&autoscale::AUTOSCALE.keys, "under [consumers.NAME.autoscale]"),
        (&retry::ERRORS.keys, "under [consumers.NAME.errors]"),
        (&*event::KEYS, "under [[events]]"),
        (&pin::PIN.keys, "under [members.NAME]"),
        (&scenario::NETWORK.keys, "under [network]"),
        (&observed::OBSERVED.keys, "under [observed]"),
    ];
    homes.into_iter().find(|(keys, _)| keys::has(keys, name)).map(|(_, home)| home)
}

/// If the fault is an unknown key that another table has, its help says which table.
pub(crate) fn with_hint(fault: Fault) -> Fault {
    let help = match fault.stray.as_deref().map(|stray| (stray.property.as_deref(), stray.key.as_deref())) {
        Some((Some(name), _)) if kafka::is_broker_property(name) => format!("{} belongs under [broker]", quote(name)),
        Some((Some(name), _)) if kafka::is_consumer_property(name) => format!("{} belongs under [config]", quote(name)),
        Some((_, Some(name))) if let Some(home) = home_of(name) => format!("it belongs {home}"),
        _ => return fault,
    };
    fault.help(help)
}
