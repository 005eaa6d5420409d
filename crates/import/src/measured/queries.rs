//! What to ask a Prometheus server. Every query is a range of one metric with no function, which any compatible
//! server answers.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, Read};

use trace::Time;

use super::answer::{self, Answer, quote};
use super::application::{self, Subject};
use super::date::shown;
use super::finish::Wanted;
use super::intake::{Intake, must_have};
use super::metrics::{CLIENT_IDS, METRICS, Metric, Role, Tool};
use super::selector::{equal, like};
use super::store::Store;
use crate::evidence::{Severity, short_list};
use crate::moment::window;
use crate::{Error, Options, Origin};

const USUAL_RANGE: Time = Time::from_secs(3_600);
const WEEK: Time = Time::from_secs(7 * 86_400);
/// Prometheus refuses a range of more than 11,000 points.
const MOST_POINTS: i64 = 10_000;
/// The first page shows how many series there are, and later ones are sized for so many samples.
const FIRST_POINTS: i64 = 250;
const PAGE_SAMPLES: i64 = 3_000_000;
/// Proxies refuse long URLs.
const TOPICS_IN_A_QUERY: usize = 20;

/// A Prometheus server, or one that answers as it does.
pub trait Server {
    /// For comments and messages, with no secret in it.
    fn name(&self) -> String;

    /// Since the Unix epoch.
    fn now(&self) -> Time;

    /// The body of a successful answer of `/api/v1/query_range`.
    fn query_range(&mut self, query: &Query) -> Result<Box<dyn Read + '_>, Refusal>;

    /// The server's own words, less any secret that it repeats.
    fn redact(&self, text: &str) -> String;
}

/// One page of a query. Times are whole seconds since the Unix epoch.
#[derive(Clone, Debug)]
pub struct Query {
    pub text: String,
    pub start: i64,
    pub end: i64,
    pub step: i64,
    /// How many of the whole query's points earlier pages had, and how many there are.
    pub progress: (u64, u64),
}

/// Why a server gave no answer, with no secret in it.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub reason: String,
    pub help: Option<String>,
}

pub(super) struct Asking<'s> {
    server: &'s mut dyn Server,
    origin: Origin,
    options: Options,
    start: Time,
    end: Time,
    /// The first query, to be named if all come back empty.
    first: Option<String>,
}

impl<'s> Asking<'s> {
    pub fn new(server: &'s mut dyn Server, intake: &mut Intake) -> Result<Self, Error> {
        let now = server.now();
        let (since, until) = window(intake.options, now - Time::from_secs(43_200));
        let end = until.min(now);
        let start = if intake.options.since.is_some() { since } else { end - USUAL_RANGE };
        if start >= end || start <= Time::ZERO {
            let message = format!("there is no time from {} to {}", shown(start), shown(end));
            return Err(Error::Measurements(message, Some("a time with no offset is read as UTC".into())));
        }
        intake.window = Some((since - Time::from_secs(1), until));
        let origin = Origin { file: server.name().into(), line: Origin::WHOLE };
        Ok(Self { server, origin, options: intake.options.clone(), start, end, first: None })
    }

    /// The groups that it knows. One page mostly shows them, but may step over a group that ran only briefly.
    pub fn groups(&mut self) -> Result<BTreeMap<String, Origin>, Error> {
        let groups = self.groups_at(self.coarse_step())?;
        if groups.is_empty() && self.coarse_step() > self.step() { self.groups_at(self.step()) } else { Ok(groups) }
    }

    /// The metrics with the fewest series are asked first.
    fn groups_at(&mut self, step: Time) -> Result<BTreeMap<String, Origin>, Error> {
        let options = Options { group: None, since: None, until: None, ..self.options.clone() };
        let mut scratch = Intake::new(&options);
        for role in [Role::LagSum, Role::CommittedSum, Role::Committed, Role::Lag, Role::Consumed] {
            for metric in METRICS.iter().filter(|metric| metric.role == role && metric.tool != Tool::Describe) {
                self.ask(&mut scratch, metric.name, Vec::new(), step)?;
            }
            let groups = if role == Role::Consumed { scratch.groups_of_clients() } else { scratch.groups.clone() };
            if !groups.is_empty() {
                return Ok(groups);
            }
        }
        Ok(BTreeMap::new())
    }

    /// Asks for no more than it takes to know the ends, the commits and the members.
    pub fn offsets(&mut self, intake: &mut Intake, wanted: &Wanted) -> Result<(), Error> {
        let mut topics = wanted.topics.clone();
        let Some(group) = wanted.group else { return Err(self.nothing(None)) };
        let mut progress = None;
        for role in [Role::Committed, Role::Lag, Role::LagSum, Role::CommittedSum] {
            for tool in [Tool::KafkaExporter, Tool::KMinion] {
                if progress.is_none() && self.of_group(intake, tool, role, group)? {
                    progress = Metric::all(tool, role).next();
                }
            }
        }
        let Some(metric) = progress else {
            return match self.clients(intake, group, &mut topics)? {
                true => self.ends(intake, Tool::Broker, &topics).map(drop),
                false => Err(self.nothing(Some(group))),
            };
        };
        let (tool, topics) = (metric.tool, topics_of(&intake.store, metric, Some(group)));
        let has_pair = match metric.role {
            Role::Committed => {
                self.of_topics(intake, tool, Role::End, &topics)? || self.of_group(intake, tool, Role::Lag, group)?
            }
            Role::Lag => self.ends(intake, tool, &topics)? || self.of_group(intake, tool, Role::CommittedSum, group)?,
            _ => {
                self.of_topics(intake, tool, Role::Partitions, &topics)?;
                self.of_topics(intake, tool, Role::EndSum, &topics)?
                    || metric.role == Role::LagSum && self.of_group(intake, tool, Role::CommittedSum, group)?
            }
        };
        if !has_pair && !self.ends(intake, tool, &topics)? && metric.role != Role::Committed {
            let (name, query) = (&self.origin, Metric::all(tool, Role::End).next().unwrap_or(metric).name);
            let message = format!("{name} has the group's lag, but its answer to {query} is empty for those topics");
            return Err(Error::Measurements(message, Some("the traffic cannot be told without end offsets".into())));
        }
        self.of_group(intake, tool, Role::Members, group)?;
        self.of_group(intake, tool, Role::Readers, group).map(drop)
    }

    /// Whether all its answers came. The offsets give a scenario by themselves, so a failure here is only a warning.
    pub fn application(&mut self, intake: &mut Intake, subject: &Subject) -> bool {
        let Err(error) = self.rounds(intake, subject) else { return true };
        intake.remarks.note(Severity::Warning, None, format!("the application's own metrics are left out: {error}"));
        false
    }

    /// Each round is narrowed by what the last one found.
    fn rounds(&mut self, intake: &mut Intake, subject: &Subject) -> Result<(), Error> {
        for round in 0..application::ROUNDS {
            for query in application::queries(round, &intake.store, subject) {
                let step = if query.is_coarse { self.coarse_step() } else { self.step() };
                let matchers = Vec::from_iter(query.matchers.iter().map(|(label, regex)| like(label, regex)));
                for metric in query.metrics {
                    self.ask(intake, metric, matchers.clone(), step)?;
                }
            }
            intake.store.settle();
        }
        Ok(())
    }

    /// Whether the clients' own metrics were found. If so, `topics` gains theirs.
    fn clients(&mut self, intake: &mut Intake, group: &str, topics: &mut BTreeSet<String>) -> Result<bool, Error> {
        let id = format!("consumer-{}-.+", regex::escape(group));
        let by_topic = any_of(topics.iter().flat_map(|topic| [topic.clone(), topic.replace('.', "_")]));
        let by_id = CLIENT_IDS.iter().map(|label| like(label, &id));
        for matcher in by_id.chain((!topics.is_empty()).then(|| like("topic", &by_topic))) {
            for consumed in Metric::all(Tool::Client, Role::Consumed) {
                if self.ask(intake, consumed.name, vec![matcher.clone()], self.step())? {
                    for behind in Metric::all(Tool::Client, Role::Behind) {
                        self.ask(intake, behind.name, vec![matcher.clone()], self.step())?;
                    }
                    topics.extend(topics_of(&intake.store, consumed, None));
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Asks until one metric tells the topics' traffic, first those of `own`.
    fn ends(&mut self, intake: &mut Intake, own: Tool, topics: &BTreeSet<String>) -> Result<bool, Error> {
        let others = [Tool::KafkaExporter, Tool::KMinion, Tool::Broker].into_iter().filter(|&tool| tool != own);
        for role in [Role::End, Role::EndSum, Role::Produced] {
            for tool in [own].into_iter().chain(others.clone()) {
                if self.of_topics(intake, tool, role, topics)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn of_group(&mut self, intake: &mut Intake, tool: Tool, role: Role, group: &str) -> Result<bool, Error> {
        let Some(metric) = Metric::all(tool, role).next() else { return Ok(false) };
        let matchers = Vec::from_iter(metric.group_label().map(|label| equal(label, group)));
        self.ask(intake, metric.name, matchers, self.step())
    }

    fn of_topics(
        &mut self,
        intake: &mut Intake,
        tool: Tool,
        role: Role,
        topics: &BTreeSet<String>,
    ) -> Result<bool, Error> {
        let mut is_found = false;
        for metric in Metric::all(tool, role) {
            for topics in Vec::from_iter(topics).chunks(TOPICS_IN_A_QUERY) {
                let matcher = match topics {
                    [topic] => equal(metric.topic_label(), topic),
                    _ => like(metric.topic_label(), &any_of(topics)),
                };
                is_found |= self.ask(intake, metric.name, vec![matcher], self.step())?;
            }
            if is_found {
                break;
            }
        }
        Ok(is_found)
    }

    /// Fine enough to show each scrape where that takes about 1,000 points, and at most 20,160 points beyond a week.
    fn step(&self) -> Time {
        let range = self.end - self.start;
        let fine = [1, 2, 5, 15].map(Time::from_secs).into_iter().find(|&step| range <= step * 1_000);
        fine.unwrap_or(Time::from_secs(30) * ((range.0 - Time::from_secs(60).0) / WEEK.0 + 1))
    }

    /// For one page of points, all of which the usual step has too.
    fn coarse_step(&self) -> Time {
        self.step() * ((self.end - self.start).0 / self.step().0 / FIRST_POINTS + 1)
    }

    /// Whether any series came.
    fn ask(&mut self, intake: &mut Intake, name: &str, mut matchers: Vec<String>, step: Time) -> Result<bool, Error> {
        let metric = Metric::named(name);
        for matcher in intake.matchers() {
            let is_strict = must_have(metric, &matcher.label);
            matchers.push(if is_strict { matcher.to_string() } else { matcher.or_missing() });
        }
        let text = if matchers.is_empty() { name.to_owned() } else { format!("{name}{{{}}}", matchers.join(",")) };
        self.first.get_or_insert_with(|| text.clone());
        let [start, end, usual, step] = [self.start, self.end, self.step(), step].map(|time| time.0 / 1_000_000);
        // A coarse query has the last point too, as a new service may have no other.
        let start = start + (end - start) / usual * usual % step;
        let (points, mut done, mut page, mut is_found) = ((end - start) / step + 1, 0, FIRST_POINTS, false);
        while done < points {
            let (from, to) = (start + done * step, start + ((done + page).min(points) - 1) * step);
            let query =
                Query { text: text.clone(), start: from, end: to, step, progress: (done as u64, points as u64) };
            let series = self.page(intake, &query)?.series as i64;
            is_found |= series > 0;
            done += page;
            page = (PAGE_SAMPLES / series.max(1)).clamp(10, (page * 4).min(MOST_POINTS));
        }
        Ok(is_found)
    }

    fn page(&mut self, intake: &mut Intake, query: &Query) -> Result<Answer, Error> {
        let origin = &self.origin;
        let failure = |reason: &str, help| {
            Error::Measurements(format!("{origin} gave no answer to the query {}: {reason}", query.text), help)
        };
        let not_prometheus =
            || Some("give the URL to which /api/v1/query_range is added, and any token it needs".into());
        let outcome = match self.server.query_range(query) {
            Ok(body) => Ok(answer::read(intake, &mut BufReader::with_capacity(1 << 16, body), origin)),
            Err(refusal) => Err(refusal),
        };
        let said = |text: &str| quote(&self.server.redact(text));
        let answer = match outcome {
            Err(Refusal { reason, help }) => return Err(failure(&quote(&reason), help)),
            Ok(Err(Error::Io(_, error))) => return Err(failure(&said(&error.to_string()), None)),
            Ok(Err(Error::Malformed(_, why))) => return Err(failure(why, not_prometheus())),
            Ok(outcome) => outcome?,
        };
        match &answer.error {
            Some(error) => return Err(failure(&said(error), None)),
            None if !answer.has_result => return Err(failure("its JSON has no result", not_prometheus())),
            None => {}
        }
        for warning in &answer.warnings {
            intake.remarks.warn(origin, format!("the server warned: {}", said(warning)));
        }
        Ok(answer)
    }

    pub fn nothing(&mut self, group: Option<&str>) -> Error {
        // The list is only a help, so a failure to get it does not hide what went wrong.
        let known = group.and_then(|_| self.groups().ok()).unwrap_or_default();
        let (first, from, to) = (self.first.clone().unwrap_or_default(), shown(self.start), shown(self.end));
        let whose = group.map_or("any group".to_owned(), |group| format!("the group `{group}`"));
        let message = format!(
            "{} has no offsets of {whose} from {from} to {to}: its answer to {first} is empty, as are those for \
            KMinion's and the clients' metrics",
            self.origin
        );
        let help = match known.is_empty() {
            true => "check --since, --until and --selector, and that it scrapes kafka_exporter or KMinion".to_owned(),
            false => format!("choose with --group from {}", short_list(known.keys(), 30)),
        };
        Error::Measurements(message, Some(help))
    }
}

fn any_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    // A hyphen needs no escape, and reads better without.
    let names = names.into_iter().map(|name| regex::escape(name.as_ref()).replace("\\-", "-"));
    Vec::from_iter(BTreeSet::from_iter(names)).join("|")
}

fn topics_of(store: &Store, metric: Metric, group: Option<&str>) -> BTreeSet<String> {
    let all = store.series(metric.name).filter(|series| metric.group_label().and_then(|it| series.label(it)) == group);
    all.filter_map(|series| series.label(metric.topic_label())).map(str::to_owned).collect()
}
