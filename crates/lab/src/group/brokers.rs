//! Turns what the cluster reports of its restarts into events of one group's trace.

use trace::Event;

use crate::message::Line;
use crate::traffic::Traffic;

pub fn event(line: &Line, traffic: &Traffic) -> Option<Event> {
    let ongoing = line.first() == "began";
    match line.what.as_str() {
        "absence" => Some(Event::Broker { broker: line.details.get(1)?.parse().ok()?, away: ongoing }),
        "coordinator_outage" => Some(Event::CoordinatorOutage { ongoing }),
        "unavailability" => {
            let partitions: Vec<_> = line.details.iter().filter_map(|name| traffic.partition(name)).collect();
            (!partitions.is_empty()).then_some(Event::Unavailable { partitions, ongoing })
        }
        _ => None,
    }
}
