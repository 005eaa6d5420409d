//! What the Java consumer (1.0 to 4.x, both protocols) and librdkafka log about their group.

use trace::{Protocol, Time};

use super::groups::Groups;
use super::line::Line;
use super::process::ProcessReader;
use crate::evidence::{Key, Trust, name};
use crate::history::{History, What, widen};
use crate::{Origin, pattern};

#[derive(Default)]
pub(super) struct ClientReader {
    /// The Java client's version, from a line that names no group.
    pub version: Option<(String, Origin)>,
    /// The group that librdkafka named last, to which its warnings are put down.
    librdkafka_group: Option<String>,
    processes: ProcessReader,
}

impl ClientReader {
    /// Whether the line was a client's.
    pub(super) fn read(&mut self, groups: &mut Groups, line: &Line) -> bool {
        let context = pattern!(r"\[Consumer (?:instanceId=(\S+), )?clientId=([^\]]*?), groupId=([^\]]*)\] ?");
        if let Some(found) = context.captures(line.text) {
            let instance = found.get(1).map(|id| id.as_str());
            read_java(groups, &found[3], &found[2], instance, &line.text[found.get_match().end()..], line);
        } else if let Some(found) = pattern!(r"Kafka version ?: (\d+\.\d+\.\d+)").captures(line.text) {
            self.version = Some((found[1].to_owned(), line.origin.clone()));
        } else if let Some(found) = pattern!(r"App info kafka\.consumer for (\S+) unregistered").captures(line.text) {
            // The only trace of a static member's close, and it names no group.
            let who = line.identity(&found[1]);
            let knows = |history: &History| history.by_clients.iter().rev().any(|one| one.who == who);
            let group = groups.by_id.iter().take(100).find(|(_, group)| knows(&group.history)).map(|one| one.0.clone());
            if let Some(group) = group {
                groups.record_client(group.as_deref(), line, &found[1], What::Left);
            }
        } else {
            return self.read_librdkafka(groups, line).or_else(|| self.processes.read(groups, line)).is_some();
        }
        true
    }

    fn read_librdkafka(&mut self, groups: &mut Groups, line: &Line) -> Option<()> {
        let found = pattern!(
            r#"(?x) Application\ maximum\ poll\ interval\ \((\d{1,9})ms\)\ exceeded\ by .* leaving\ group
            | (Consumer\ group\ session\ timed\ out) (?: .*?\ after\ (\d{1,9})\ ms )?
            | Group\ "([^"]+)"\ changed\ join\ state"#
        )
        .captures(line.text)?;
        if let Some(group) = found.get(4) {
            self.librdkafka_group = Some(group.as_str().to_owned());
        }
        let group = self.librdkafka_group.clone();
        let client = pattern!(r"[\w.-]+#consumer-\d+").find(line.text).map_or("", |client| client.as_str());
        let evidence = groups.group(group.as_deref(), line)?;
        evidence.set(Key::Client, "librdkafka", line.origin, Trust::Observed);
        if let Some(silence) = found.get(3).and_then(|ms| ms.as_str().parse().ok()) {
            evidence.saw_session_end(Time::from_ms(silence), line.origin);
        }
        if let Some(interval) = found.get(1) {
            let interval: u32 = interval.as_str().parse().ok()?;
            evidence.set(Key::Config("max.poll.interval.ms"), interval, line.origin, Trust::Observed);
            groups.record_client(group.as_deref(), line, client, What::PollTimeout);
            // librdkafka logs no return, so the hang is taken to end a second later.
            let back = groups.record(false, group.as_deref(), line, &line.identity(client), What::Polled)?;
            back.when.as_mut()?.0 += Time::from_secs(1);
        } else {
            let what = if found.get(2).is_some() { What::Expelled } else { What::Polled };
            groups.record_client(group.as_deref(), line, client, what);
        }
        Some(())
    }
}

fn read_java(
    groups: &mut Groups,
    group: &str,
    client: &str,
    instance: Option<&str>,
    text: &str,
    line: &Line,
) -> Option<()> {
    let (group, origin) = (Some(group), line.origin);
    let evidence = groups.group(group, line)?;
    if evidence.fact(Key::Client).is_none() {
        evidence.set(Key::Client, "java", origin, Trust::Guess);
    }
    if pattern!(r"#\d+-\d+-C-\d+\b|o\.s\.k\.l\.").is_match(line.text) {
        evidence.set(Key::Client, "spring", origin, Trust::File).remark("by the name of its thread");
    }
    if let Some(instance) = instance.filter(|_| evidence.fact(Key::Config("group.instance.id")).is_none()) {
        evidence.saw_instance(instance, origin);
    }

    let what = if let Some(topics) = text.strip_prefix("Subscribed to ") {
        for topic in topics.strip_prefix("topic(s): ").into_iter().flat_map(|list| list.split(", ")) {
            groups.saw_topic(group, name(topic)?, None, line);
        }
        // Partitions are what `assign()` subscribes to, outside any group.
        (!topics.starts_with("partition")).then_some(What::Joined)?
    } else if let Some(found) =
        pattern!(r"^Successfully joined group with generation \D*(\d+)(?:.*protocol='([\w-]+)')?").captures(text)
    {
        evidence.set(Key::Config("group.protocol"), "classic", origin, Trust::Observed);
        if let Some(assignor) = found.get(2) {
            evidence.set(Key::Assignor, assignor.as_str(), origin, Trust::Observed);
        }
        widen(&mut groups.history(group, line)?.generations, found[1].parse().ok()?);
        What::Polled
    } else if text.starts_with("Finished assignment for group") {
        groups.saw_partitions(group, text, true, line);
        What::Members(pattern!(r"=(?:Assignment\(|org\.apache)").find_iter(text).count().try_into().ok()?)
    } else if let Some(found) = pattern!(r"^(Adding|Setting|Revok\w+|Lost) \w+ assigned partitions(.*)").captures(text)
    {
        let partitions = groups.saw_partitions(group, &found[2], false, line);
        if &found[1] == "Lost" {
            groups.history(group, line)?.lost_partitions += partitions;
        }
        What::Polled
    } else if let Some(found) = pattern!(r"^Member \S+ received heartbeat interval (\d{1,9})ms").captures(text) {
        let ms = found[1].parse().ok()?;
        evidence.guess_broker_interval("heartbeat.interval.ms", ms, origin, "as the client was told");
        return None;
    } else if text.starts_with("(Re-)joining group") {
        groups.record_client(group, line, client, What::Rebalancing);
        What::Polled
    } else if let Some(found) =
        pattern!(r"^Member (\S+) with epoch (-?\d+) transitioned (?:from (\w+) )?to ([A-Z_]+)").captures(text)
    {
        evidence.set(Key::Config("group.protocol"), "consumer", origin, Trust::Observed);
        if let Some(epoch) = found[2].parse().ok().filter(|&epoch| epoch > 0) {
            widen(&mut groups.history(group, line)?.epochs, epoch);
        }
        match (found.get(3).map(|from| from.as_str()), &found[4]) {
            (Some(_), "STALE") => return groups.record(false, group, line, &found[1], What::Stale).map(drop),
            (Some("STALE"), "JOINING") => What::Polled,
            (Some(_), "FENCED") => What::Expelled,
            (Some(_), "PREPARE_LEAVING") => What::Left,
            _ => return None,
        }
    } else if let Some(found) = pattern!(r"^Member (\S+) sending LeaveGroup request").captures(text) {
        if text.contains("poll timeout") {
            groups.record(false, group, line, &found[1], What::Stale);
            What::PollTimeout
        } else {
            What::Left
        }
    } else if pattern!(r"^(?:This member will leave the group because )?[Cc]onsumer poll timeout has").is_match(text) {
        if let Some(instance) = instance.filter(|_| evidence.protocol() == Protocol::Classic) {
            groups.record(false, group, line, instance, What::Stale);
        }
        What::PollTimeout
    } else if text.contains("ignoring the error") {
        // The answer to a request of an earlier generation. The member has joined again since.
        return None;
    } else if pattern!(r"^(?:Attempt to heartbeat|Resetting generation) .*(?:UNKNOWN_MEMBER_ID|is not valid)")
        .is_match(text)
    {
        What::Expelled
    } else if pattern!(r"^(?:Failing OffsetCommit|Offset commit failed|OffsetCommit failed for)").is_match(text) {
        groups.history(group, line)?.failed_commits += 1;
        return None;
    } else {
        return None;
    };
    groups.record_client(group, line, client, what);
    Some(())
}
