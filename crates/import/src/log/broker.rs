//! What a broker's group coordinator logs: the Scala one up to 3.9, and the Java one of 4.x under both protocols.

use std::sync::LazyLock;

use regex::{Captures, Regex, RegexSet};

use super::groups::Groups;
use super::line::Line;
use crate::config::property::{REBALANCE_TIMEOUT, Spelling};
use crate::evidence::{Evidence, Key, Trust};
use crate::history::{What, widen, without_uuid};
use crate::{Origin, pattern};

/// The first that fits a line tells what happened. `<g>` is the group, `<m>` a member id and `<i>` an instance id.
const PHRASES: [(&str, Option<What>); 25] = [
    (
        r"Static member (?:Some\()?<i>\)? of group <g> with unknown member id rejoins, .* old member id <m>",
        Some(What::Replaced),
    ),
    (r"joins group <g> in .*Replacing previously mapped member <m>", Some(What::Replaced)),
    (r"groupInstanceId=<i> and unknown member id joins group <g> in .*new member id <m>", Some(What::Joined)),
    (r"joins group <g> in .*Created a new member id <m>", Some(What::Joined)),
    (r"Pending member <m> in group <g> has been removed", Some(What::Withdrawn)),
    (r"rebalance group <g> .*reason: Adding new member <m> with group instance ?id (?:Some\()?<i>", Some(What::Joined)),
    (r"rebalance group <g> .*reason: Adding new member <m>", Some(What::Joined)),
    (r"rebalance group <g> .*reason: [Rr]emoving member <m> on LeaveGroup", Some(What::Left)),
    (r"rebalance group <g> .*reason: [Rr]emoving member <m> on heartbeat", Some(What::SessionExpired)),
    (r"Preparing to (?:rebalance|restabilize) group <g> ", Some(What::Rebalancing)),
    (r"Stabilized group <g> generation (?<generation>\d+).* with (?<n>\d+) members", None),
    (r"Stabilized group <g> generation (?<generation>\d+)", Some(What::Stabilized)),
    (r"Group <g> with generation (?<generation>\d+) is now empty", Some(What::Members(0))),
    (r"for group <g> for generation \d+\. The group has \d+ members, (?<static>\d+) of which", None),
    (r"Member <m> in group <g> has failed", Some(What::SessionExpired)),
    (r"Member <m> in group <g> has left", Some(What::Left)),
    (r"(?:memberId=|member\.id )<m>.* (?:has left group|in group) <g> (?:through|has left)", Some(What::Left)),
    (r"Group <g> removed? dynamic members who haven't joined: \w*[(\[](?<list>[^)\]]*)", Some(What::PollTimeout)),
    (
        r"\[Group(?:Id)? <g>\] (?:Dynamic m|Static m|M)ember <m>(?: with instance id <i>)? has left group",
        Some(What::Left),
    ),
    (r"\[GroupId <g>\] (?:Static m|M)ember <m>(?: with instance id <i>)? joins the consumer group", Some(What::Joined)),
    (
        r"\[GroupId <g>\] Static member.* with instance id <i> re-joins the consumer group.*new member <m>",
        Some(What::Replaced),
    ),
    (
        r"\[GroupId <g>\] (?:Static m|M)ember <m>(?: with instance id <i>)? (?:temporarily )?left the consumer",
        Some(What::Left),
    ),
    (r"\[GroupId <g>\] Member <m> fenced from the group because the member session", Some(What::SessionExpired)),
    (r"\[GroupId <g>\] Member <m> fenced from the group because", Some(What::PollTimeout)),
    (
        r"\[GroupId <g>\] (?:Bumped group epoch to|Computed a new target assignment for epoch) (?<epoch>\d+)(?: with '(?<assignor>[\w-]+)')?",
        None,
    ),
];

static PATTERNS: LazyLock<(RegexSet, Vec<Regex>)> = LazyLock::new(|| {
    let id = r"[^\s,;()\]]*[^\s,;.()\]]";
    let patterns = PHRASES.map(|(phrase, _)| {
        let phrase = phrase.replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]");
        ["g", "m", "i"]
            .iter()
            .fold(phrase, |text, name| text.replace(&format!("<{name}>"), &format!("(?<{name}>{id})")))
    });
    let each = patterns.iter().map(|pattern| Regex::new(pattern).expect("the phrases are valid"));
    (RegexSet::new(&patterns).expect("the phrases are valid"), each.collect())
});

pub(super) fn read(groups: &mut Groups, line: &Line) -> Option<()> {
    let (set, patterns) = &*PATTERNS;
    let index = set.matches(line.text).iter().next()?;
    let found = patterns[index].captures(line.text)?;
    let text = |name: &str| found.name(name).map(|text| text.as_str());
    let number = |name: &str| text(name)?.parse::<u32>().ok();
    let group = text("g");
    let instance = text("i").filter(|id| !matches!(*id, "None" | "null"));
    let evidence = groups.group(group, line)?;
    take_settings(evidence, &found, line.text, line.origin);
    if let Some(instance) = instance {
        evidence.saw_instance(instance, line.origin);
    }

    let history = groups.history(group, line)?;
    number("generation").inspect(|&generation| widen(&mut history.generations, generation));
    number("epoch").inspect(|&epoch| widen(&mut history.epochs, epoch));
    let what = match PHRASES[index].1.or(number("n").map(What::Members))? {
        What::Left if line.text.contains("poll timeout") => What::PollTimeout,
        what => what,
    };
    if line.text.contains("Preparing to ") && what != What::Rebalancing {
        groups.record(true, group, line, "", What::Rebalancing);
    }
    // A replaced member's id starts with its instance id, which the line does not always give.
    let instance = instance.or(text("m").filter(|_| what == What::Replaced).map(without_uuid));
    for member in text("list").or(text("m")).unwrap_or("").split(", ") {
        groups.record(true, group, line, member, what)?.instance = instance.map(str::to_owned);
    }
    Some(())
}

fn take_settings(evidence: &mut Evidence, found: &Captures, text: &str, origin: &Origin) {
    let protocol = Key::Config("group.protocol");
    if found.name("generation").is_some() {
        evidence.set(protocol, "classic", origin, Trust::Observed);
    } else if found.name("epoch").is_some() || text.contains("using the consumer protocol") {
        evidence.set(protocol, "consumer", origin, Trust::Observed);
    }
    if let Some(assignor) = found.name("assignor") {
        evidence.set(Key::Assignor, assignor.as_str(), origin, Trust::Observed);
    }
    if let Some(member) = found.name("m") {
        evidence.guess_client_from_id(member.as_str(), origin);
    }
    let has_static = found.name("static").is_some_and(|count| count.as_str() != "0") || text.contains("Replacing prev");
    if has_static && evidence.fact(Key::Config("group.instance.id")).is_none() {
        evidence.set(Key::Config("group.instance.id"), "{member}", origin, Trust::Guess).remark("static members");
    }
    let metadata =
        pattern!(r"sessionTimeoutMs=(\d+), rebalanceTimeoutMs=(\d+),.*supportedProtocols=\w*[(\[]([\w, -]*)[)\]]");
    if let Some(metadata) = metadata.captures(text) {
        let is_aiokafka = text.contains("clientId=aiokafka-");
        let rebalance_timeout = if is_aiokafka { REBALANCE_TIMEOUT } else { "max.poll.interval.ms" };
        let names = ["session.timeout.ms", rebalance_timeout, "partition.assignment.strategy"];
        for (name, value) in names.into_iter().zip(metadata.extract::<3>().1) {
            evidence.set_property(name, Ok(value), Spelling::Loose, origin, Trust::Observed);
        }
    }
}
