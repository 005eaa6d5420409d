//! The account, as comments of the scenario.

use std::collections::BTreeMap;

use super::sheet::Sheet;
use crate::Origin;
use crate::account::{Fate, Item};
use crate::evidence::{Evidence, Key, Trust};

const WIDTH: usize = 116;
/// Longer runs are counted and not listed. What is not modelled is listed far beyond what any real file has.
const MOST_UNMODELLED: usize = 500;
const MOST_OTHERS: usize = 40;

/// A key counts as taken only if its value is in the scenario.
pub(super) fn items(evidence: &Evidence, body: &Sheet) -> Vec<Item> {
    evidence.account.items(|key, origin: &Origin| {
        let all = || evidence.listeners.iter().map(|listener| &listener.own).chain([evidence]);
        let is_in_force = all().any(|one| one.fact(key).is_some_and(|fact| fact.origin == *origin));
        match all().find_map(|one| one.fact(key)) {
            _ if body.states(key, origin) || !key.is_a_row() && is_in_force => Fate::Taken,
            Some(fact) if !is_in_force && fact.trust > Trust::Guess => {
                Fate::NoEffect(format!("{} wins over it", fact.origin))
            }
            Some(fact) if fact.origin == *origin && matches!(key, Key::Config(_)) && evidence.listeners.is_empty() => {
                Fate::NoEffect("this client has no such setting".into())
            }
            _ => Fate::NotModelled("it is left out, as a note says, and a default stands in".into()),
        }
    })
}

/// Writes the items whose fate is `wanted`: a paragraph for each fate, with a list of keys for each file.
pub(super) fn write(items: &[Item], wanted: impl Fn(&Fate) -> bool, sheet: &mut Sheet) {
    let mut runs: BTreeMap<&Fate, BTreeMap<&str, Vec<&Item>>> = BTreeMap::new();
    for item in items.iter().filter(|item| wanted(&item.fate)) {
        runs.entry(&item.fate).or_default().entry(&item.origin.file).or_default().push(item);
    }
    for (fate, files) in runs {
        let (heading, most) = match fate {
            Fate::NotModelled(how) => (format!("not modelled: {how}"), MOST_UNMODELLED),
            Fate::NoEffect(why) => (format!("no effect: {why}"), MOST_OTHERS),
            Fate::Taken => ("taken:".to_owned(), MOST_OTHERS),
        };
        sheet.comment(heading);
        for (file, items) in files {
            let mut line = format!("  {file}{}", if items[0].origin.line == Origin::WHOLE { " " } else { "" });
            let more = (items.len() > most).then(|| format!("and {} more", items.len() - most));
            let names = items.iter().take(most).map(|item| match item.origin.line {
                Origin::WHOLE => item.key.clone(),
                line => format!(":{line} {}", item.key),
            });
            for (index, name) in names.chain(more).enumerate() {
                if index > 0 {
                    line += ",";
                    if line.len() + name.len() >= WIDTH {
                        sheet.comment(std::mem::replace(&mut line, "   ".into()));
                    }
                    line += " ";
                }
                line += &name;
            }
            sheet.comment(line);
        }
    }
}
