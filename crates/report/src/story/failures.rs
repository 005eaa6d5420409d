//! The words for failed attempts: how many were retried and how, and how many records were given up.

use itertools::Itertools;
use measure::Summary;
use scenario::{Retry, Scenario, Then};

use super::{Line, TOTAL};
use crate::number::{capitalised, counted, times};

/// Follows "retried".
pub fn manner(retry: Retry) -> &'static str {
    match retry {
        Retry::Seek => "by seeking back",
        Retry::InPlace => "in place",
        Retry::Pause => "while paused",
    }
}

/// A clause. A record on which the application exits stays in the log, so the same one can be given up many times.
pub fn given_up(scenario: &Scenario, summary: &Summary) -> Option<String> {
    let exits = scenario.pools.iter().any(|pool| pool.errors.then == Then::Exit);
    match summary.given_up {
        0 => None,
        1 => Some("1 record was given up".to_owned()),
        often if exits => Some(format!("a record was given up {}", times(often))),
        records => Some(format!("{} were given up", counted(records, "record"))),
    }
}

/// The run's totals, which include the routine failures that are no incident.
pub fn line(scenario: &Scenario, summary: &Summary) -> Option<Line> {
    let retrying = scenario.pools.iter().map(|pool| &pool.errors).filter(|errors| errors.attempts > 1);
    let how = retrying.map(|errors| errors.retry).all_equal_value().map(|it| format!(" {}", manner(it)));
    let retried = match summary.retries {
        0 => None,
        1 => Some("1 failed attempt was retried".to_owned()),
        retries => Some(format!("{} were retried", counted(retries, "failed attempt"))),
    };
    let text = match (retried.map(|it| it + &how.unwrap_or_default()), given_up(scenario, summary)) {
        (None, None) => return None,
        (None, Some(given_up)) => format!("{} with no retry.", capitalised(&given_up)),
        (Some(retried), None) => format!("{retried}, and no record was given up."),
        (Some(retried), Some(given_up)) => format!("{retried}, and {given_up}."),
    };
    Some(Line { text, detail: String::new(), weight: TOTAL })
}
