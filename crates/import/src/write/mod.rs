//! From evidence to a commented scenario that is sure to run.

mod account;
mod events;
mod infer;
mod listeners;
mod measured;
mod pools;
mod sheet;
mod size;
mod topics;
mod writer;

use scenario::{Client, Scenario, Topic};

use self::sheet::Sheet;
use self::writer::Writer;
use crate::evidence::{Evidence, Fact, Key, Note, Severity, Trust};
use crate::fit::model::Model;
use crate::{Error, Fate, Imported, Item, Options, Source, fit};

const NAME: &str = "imported.toml";
/// A rate that is given is the measured one, rounded, if it is within this share of it.
const SAME_RATE: f64 = 0.05;

pub(crate) fn scenario(mut evidence: Evidence, options: &Options) -> Result<Imported, Error> {
    let measured = evidence.measured.take();
    measured.iter().for_each(|measured| fit::take_facts(measured, &mut evidence));
    let client = infer::client(&evidence, options);
    infer::settings(&mut evidence, client);
    crate::config::cloud_stream::cap_concurrency(&mut evidence, |topic| topics::flag_for(&options.partitions, topic));
    if measured.is_some() && !std::mem::take(&mut evidence.history).is_empty() {
        evidence.note(Severity::Info, None, "the events are those of the measurements; the logs give only settings");
    }
    let imported = checked(&mut evidence, options, client, &Model::default())?;
    let Some(measured) = measured else { return Ok(imported) };
    // The readings are of the group as it was, whatever the flags make of it.
    let as_measured = &Options {
        rates: Vec::new(),
        consumers: options.consumers.filter(|_| measured.members.is_none()),
        partitions: if evidence.topics.values().all(|it| it.complete) {
            Vec::new()
        } else {
            options.partitions.clone()
        },
        ..options.clone()
    };
    let render_with = |options, evidence: &Evidence, model: &Model| {
        let (mut sheet, body) = tables(&mut Writer::new(evidence, options, client, model)).ok()?;
        sheet.append(body);
        Scenario::parse(NAME, &sheet.text()).ok()
    };
    let render = |evidence: &Evidence, model: &Model| render_with(as_measured, evidence, model);
    let base = render(&evidence, &Model::default()).unwrap_or(imported.scenario);
    let mut model = fit::model(&measured, &base, &mut evidence, as_measured, &render);
    let both = render(&evidence, &model).zip(render_with(options, &evidence, &model));
    if let Some((replay, what)) =
        model.replay.as_mut().zip(both.and_then(|(read, flagged)| difference(&read, &flagged)))
    {
        replay.is_what_if = true;
        evidence.note(
            Severity::Warning,
            None,
            format!("the flags give another {what} than was measured, so this is a what-if"),
        );
    }
    checked(&mut evidence, options, client, &model)
}

fn difference(read: &Scenario, flagged: &Scenario) -> Option<&'static str> {
    let is_alike = |(one, other): (&Topic, &Topic)| {
        one.rates.len() == other.rates.len()
            && (one.peak_rate() - other.peak_rate()).abs() <= SAME_RATE * one.peak_rate()
    };
    let differences = [
        (!read.topics.iter().zip(&flagged.topics).all(is_alike), "rate"),
        (read.partitions() != flagged.partitions(), "number of partitions"),
        (read.members() != flagged.members(), "number of members"),
    ];
    differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
}

/// The scenario's own checks find what the real client or broker would refuse. Each such fact is set aside with the
/// reason, and the scenario is written again without it.
fn checked(evidence: &mut Evidence, options: &Options, client: Client, model: &Model) -> Result<Imported, Error> {
    loop {
        let mut writer = Writer::new(evidence, options, client, model);
        let (sheet, notes, account) = write(&mut writer)?;
        let (text, assumed) = (sheet.text(), writer.assumed);
        let error = match Scenario::parse(NAME, &text) {
            Ok(scenario) => return Ok(Imported { text, scenario, notes, assumed, account, values: sheet.values }),
            Err(error) => error,
        };
        let mut has_changed = false;
        for problem in error.problems() {
            let Some((key, origin)) = problem.line.and_then(|line| sheet.source_of(line)) else { continue };
            let is_blamed = |fact: &mut Fact| fact.key == *key && fact.origin == *origin;
            let lists =
                evidence.listeners.iter_mut().map(|listener| &mut listener.own.facts).chain([&mut evidence.facts]);
            let blamed: Vec<Fact> = lists.flat_map(|facts| facts.extract_if(.., is_blamed)).collect();
            has_changed |= !blamed.is_empty();
            if blamed.iter().all(|fact| fact.trust > Trust::Guess) {
                let help = problem.help.as_ref().map_or(String::new(), |help| format!("; {help}"));
                evidence.note(Severity::Refused, Some(origin), format!("{}{help}", problem.message));
            }
        }
        if !has_changed {
            return Err(Error::Unusable(error.problems()[0].clone().into()));
        }
    }
}

/// The keys at the top, and the tables.
fn tables(writer: &mut Writer) -> Result<(Sheet, Sheet), Error> {
    let replay = events::replay(writer);
    let size = size::size(writer, replay.as_ref());
    let replay = replay.filter(|_| size.replays);
    let has_range = writer.options.since.or(writer.options.until).is_some();
    if !size.replays && !writer.options.no_replay && has_range {
        writer.note(Severity::Warning, "the logs have nothing to replay within --since and --until");
    }
    let (mut top, mut body) = (Sheet::default(), Sheet::default());
    let group = writer.evidence.group_name().or(writer.options.group.as_deref());
    let description = group.map_or("An imported consumer group".to_owned(), |group| format!("Consumer group {group}"));
    let named_at = writer.evidence.group.as_ref().map(|(_, origin)| origin.to_string());
    top.set("description", description, named_at.as_deref().unwrap_or_default());
    events::write_duration(writer, &size, replay.as_ref(), &mut top);
    let load = topics::write_topics(writer, &size, &mut body)?;
    pools::write_pools(writer, &size, &load, &mut body);
    listeners::write_guests(writer, &size, &load, &mut body);
    pools::write_config(writer, &size, &mut body);
    body.state_table("[broker]", writer.evidence, |key| matches!(key, Key::Broker(_)));
    events::write_events(writer, &size, replay.as_ref(), &mut body);
    Ok((top, body))
}

fn write(writer: &mut Writer) -> Result<(Sheet, Vec<Note>, Vec<Item>), Error> {
    let (mut top, body) = tables(writer)?;
    let mut notes = infer::notes(writer.evidence, writer.client);
    notes.append(&mut writer.remarks.notes);
    notes.sort_by(|one, other| (one.severity, &one.origin).cmp(&(other.severity, &other.origin)));
    let mut sheet = Sheet::default();
    sheet.comment("Made by `rebalance-sim import`. Replace what is marked as assumed with your own figures.");
    for note in &notes {
        sheet.comment(format_args!("{}: {note}", note.severity));
    }
    let (items, is_unmodelled) =
        (account::items(writer.evidence, &body), |fate: &Fate| matches!(fate, Fate::NotModelled(_)));
    account::write(&items, is_unmodelled, &mut sheet);
    let assumed = body.values.iter().filter(|value| value.source == Source::Assumed);
    let assumed: Vec<&str> = assumed.map(|value| value.path.as_str()).collect();
    if !assumed.is_empty() {
        top.set("assumed", assumed, "");
    }
    sheet.blank();
    sheet.append(top);
    sheet.append(body);
    if !items.iter().all(|item| is_unmodelled(&item.fate)) {
        sheet.blank();
        sheet.comment("What became of the rest of the files:");
        account::write(&items, |fate| !is_unmodelled(fate), &mut sheet);
    }
    Ok((sheet, notes, items))
}
