//! Which of a Spring or .NET application's documents are in force.

use std::collections::BTreeSet;

use super::document::{Document, Entry, normalize};
use super::placeholder::Scope;
use crate::evidence::{Evidence, Severity, name};
use crate::{Error, pattern};

pub(super) const INACTIVE: &str = "its profile is not active";

/// The documents that the active Spring profiles select, in rising order of precedence.
pub(super) fn in_force<'a>(
    documents: &[&'a Document],
    environment: &[Entry],
    chosen: Option<&str>,
    evidence: &mut Evidence,
) -> Result<Vec<&'a Document>, Error> {
    let is_base = |document: &&Document| condition(document).is_none() && file_profile(document).is_none();
    let base = documents.iter().copied().filter(is_base).flat_map(|document| &document.entries);
    let mut scope = Scope::new(base.chain(environment));
    let mut list =
        |key: &str| scope.get(key).and_then(|entry| scope.resolve(entry).ok()).map_or(Vec::new(), |text| names(&text));

    let of = |document: &&Document| names(condition(document).unwrap_or("")).into_iter().chain(file_profile(document));
    let known: BTreeSet<String> = documents.iter().flat_map(of).collect();
    let mentions_kafka =
        |document: &&&Document| document.entries.iter().any(|entry| normalize(&entry.key).contains("kafka"));
    let matter = documents.iter().filter(mentions_kafka).any(|document| of(document).any(|one| one != "default"));
    let files: BTreeSet<String> = documents.iter().filter_map(|document| file_profile(document)).collect();
    let ask = |unknown| Error::Profiles { unknown, known: known.iter().cloned().collect() };

    let declared = list("spring.profiles.active");
    let mut active = match chosen {
        Some(chosen) => names(chosen),
        // To name one profile's file is to choose it.
        None if declared.is_empty() && !list("spring.profiles.default").is_empty() => Vec::new(),
        None if declared.is_empty() && files.len() == 1 => files.iter().cloned().collect(),
        None if declared.is_empty() && matter => return Err(ask(None)),
        None => declared.clone(),
    };
    let asked_for = active.clone();
    // As in Boot's `Profiles`: the included come first, so the active win, and a group's members follow it.
    let mut pending: Vec<String> = list("spring.profiles.include").into_iter().chain(active.drain(..)).collect();
    if pending.is_empty() {
        pending =
            Some(list("spring.profiles.default")).filter(|list| !list.is_empty()).unwrap_or(vec!["default".into()]);
    }
    pending.reverse();
    while let Some(profile) = pending.pop().filter(|_| active.len() < 1_000) {
        if !active.contains(&profile) {
            pending.extend(list(&format!("spring.profiles.group.{profile}")).into_iter().rev());
            active.push(profile);
        }
    }
    evidence.account.merge(scope.used);
    let entries = documents.iter().flat_map(|document| &document.entries).chain(environment);
    let is_choice = |entry: &&Entry| {
        pattern!("^spring(?:profiles(?:active|include|default|group.*)?|configactivateonprofile)$")
            .is_match(&normalize(&entry.key))
    };
    entries.filter(is_choice).for_each(|entry| evidence.account.take(entry));
    let is_known = |profile: &String| known.contains(profile) || declared.contains(profile) || profile == "default";
    if chosen.is_some() && !known.is_empty() && !active.iter().any(is_known) {
        return Err(ask(Some(asked_for.join(","))));
    }
    if chosen.is_none() && environment.is_empty() && !files.is_empty() && !active.iter().any(|one| files.contains(one))
    {
        return Err(ask(None));
    }
    if matter {
        let others: Vec<&str> = known.iter().filter(|one| !active.contains(one)).map(String::as_str).take(10).collect();
        let hint =
            if others.is_empty() { String::new() } else { format!("; --profile takes {} too", others.join(", ")) };
        evidence.note(Severity::Info, None, format!("the Spring profile is {}{hint}", active.join(", ")));
    }

    if let Some(absent) = asked_for.iter().find(|profile| !known.contains(*profile) && *profile != "default") {
        let text = format!(
            "no file is for the Spring profile {absent}; if there is an application-{absent} file, give it too"
        );
        evidence.note(Severity::Info, None, text);
    }

    let rank =
        |document: &Document| file_profile(document).map(|profile| active.iter().position(|one| *one == profile));
    let mut in_force: Vec<&Document> = documents
        .iter()
        .copied()
        .filter(|document| rank(document) != Some(None) && condition(document).is_none_or(|text| holds(text, &active)))
        .collect();
    in_force.sort_by_key(|document| {
        (document.name.starts_with("application"), rank(document), document.name.ends_with(".properties"))
    });
    Ok(in_force)
}

/// Whether the choice of a profile decides if the document, or a part of it, is in force.
pub(super) fn is_for_a_profile(document: &Document) -> bool {
    condition(document).is_some()
        || pattern!(r"^application-|^appsettings\..+\.json$").is_match(&document.name)
        || document.entries.iter().any(|entry| entry.key.starts_with('%'))
}

/// `spring.profiles` is the key from before Spring Boot 2.4.
fn condition(document: &Document) -> Option<&str> {
    let is_condition =
        |entry: &&Entry| matches!(&*normalize(&entry.key), "springconfigactivateonprofile" | "springprofiles");
    document.entries.iter().find(is_condition)?.value.as_deref().ok().filter(|text| !text.is_empty())
}

pub(super) fn file_profile(document: &Document) -> Option<String> {
    Some(pattern!(r"^application-([\w-]+)\.(?:ya?ml|properties)$").captures(&document.name)?[1].to_owned())
}

fn names(text: &str) -> Vec<String> {
    text.split([',', '|', '&', '!', '(', ')']).filter_map(name).map(str::to_owned).collect()
}

/// A profile expression, such as `prod & !(eu | us)`. A comma is an "or" too.
fn holds(expression: &str, active: &[String]) -> bool {
    let tokens = pattern!(r"[,|&!()]|[^,|&!()\s]+").find_iter(expression).take(100);
    evaluate(&mut tokens.map(|token| token.as_str()), active)
}

fn evaluate<'a>(tokens: &mut impl Iterator<Item = &'a str>, active: &[String]) -> bool {
    let (mut any, mut all) = (false, true);
    while let Some(token) = tokens.next() {
        match token {
            ")" => break,
            "|" | "," => any |= std::mem::replace(&mut all, true),
            "&" => {}
            _ => {
                let negated = token == "!";
                let operand = if negated { tokens.next().unwrap_or("") } else { token };
                let value =
                    if operand == "(" { evaluate(tokens, active) } else { active.iter().any(|one| one == operand) };
                all &= value != negated;
            }
        }
    }
    any || all
}

/// The documents, less the `appsettings.ENVIRONMENT.json` of other environments. The chosen one comes last, to win.
pub(super) fn for_dotnet<'a>(
    mut documents: Vec<&'a Document>,
    chosen: Option<&str>,
) -> Result<Vec<&'a Document>, Error> {
    let environment = |document: &&Document| {
        Some(name(document.name.strip_prefix("appsettings.")?.strip_suffix(".json")?)?.to_lowercase())
    };
    let known: BTreeSet<String> = documents.iter().filter_map(environment).collect();
    let wanted = chosen.map(str::to_lowercase);
    if wanted.as_ref().map_or(known.len() > 1, |one| !known.is_empty() && !known.contains(one) && one != "default") {
        return Err(Error::Profiles { unknown: chosen.map(str::to_owned), known: known.into_iter().collect() });
    }
    documents.retain(|document| environment(document).zip(wanted.as_ref()).is_none_or(|(own, wanted)| own == *wanted));
    documents.sort_by_key(|document| environment(document).is_some());
    Ok(documents)
}
