//! The assumed values that an answer depends on, in words.

use itertools::Itertools;
use study::{Assumptions, Dependence, Tried};

use crate::findings::movement;
use crate::studies::listed;

pub(crate) const CAPTION: &str = "Assumed values";

/// A sentence for each value that moves the answer, and one each for those that do not and those left untried.
pub(crate) fn sentences(all: &Assumptions) -> Vec<String> {
    let tried = |Tried { key, values }: &Tried| format!("{key} at {}", values.join(" or "));
    let steady = (!all.no_effect.is_empty())
        .then(|| format!("The answer hardly moves with {}.", all.no_effect.iter().map(tried).join("; ")));
    all.depends_on.iter().map(dependence).chain(steady).chain(untried(all)).collect()
}

/// For one screen: the first `most` in full, and the rest by name.
pub(crate) fn briefly(all: &Assumptions, most: usize) -> Vec<String> {
    let rest = all.depends_on.iter().skip(most).map(|it| &it.key).collect_vec();
    let rest = (!rest.is_empty()).then(|| format!("It also depends on {}.", listed(&rest)));
    let last = Some(rest.into_iter().chain(untried(all)).join(" ")).filter(|last| !last.is_empty());
    let lines = all.depends_on.iter().take(most).map(dependence).chain(last).collect_vec();
    if lines.is_empty() { sentences(all) } else { lines }
}

fn dependence(it: &Dependence) -> String {
    let assumed = it.assumed.as_ref().map(|value| format!(" = {value}")).unwrap_or_default();
    let incident = it.incident.map(|incident| format!(" ({incident})")).unwrap_or_default();
    let limit = if it.crosses_limit { ", across a limit" } else { "" };
    let moved = movement(it.figure, it.from, it.to);
    format!("The answer depends on {}{assumed}. At {}: {moved}{incident}{limit}.", it.key, it.tried)
}

fn untried(all: &Assumptions) -> Option<String> {
    (!all.untried.is_empty()).then(|| format!("Not tried in full, so it may depend on: {}.", listed(&all.untried)))
}
