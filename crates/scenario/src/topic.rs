//! `[topics.NAME]`.

use regex::Regex;
use toml_edit::{Array, InlineTable};
use trace::{Time, TopicId, TopicPlan};

use crate::document::{Node, Value};
use crate::error::{Checked, Origin, quote};
use crate::format::{Format, flag, limit, whole};
use crate::kafka::is_legal_name;
use crate::keys::Shape;
use crate::rate_csv::{RATE_FILE, RateFiles};
use crate::steps::{self, Measure, Steps};
use crate::table::{custom, table};
use crate::values::snap_to_zero;
use crate::{limits, write};

table! {
    /// A topic as it is before any event. [`Scenario::logs`](crate::Scenario::logs) has the events folded in.
    pub struct Topic {
        name: String = String::new(),
        /// Each step's start and its records a second. The first is at t = 0, and a plain `rate` has no other.
        rates: Steps = vec![(Time::ZERO, 0.0)],
        weights: Vec<f64> = Vec::new(),
        hot_keys: Vec<f64> = Vec::new(),
        /// The records that wait at t = 0, over all partitions.
        backlog: i64 = 0,
        /// How they are divided among the first partitions. If empty, as the traffic is.
        backlog_weights: Vec<f64> = Vec::new(),
    }
    static TOPIC: Table<Topic, RateFiles> {
        /// How many partitions it has at t = 0, or when it is created.
        partitions: u32 = 0 => whole(1..=limits::PARTITIONS), required("12");
        /// Records a second: a number, a list of [time, rate] steps, or a CSV file. Default 0.
        rate => custom(Shape::Rate(&RATE_FILE.keys), read_rates, |topic, _| Some(steps::write(&topic.rates)));
        /// Bytes a record. Default 1KB.
        record_size: u64 = 1_000 => Format::new(Shape::Size, record_size, |size| format!("{size}B"));
        /// With false, a create_topic event makes it. Default true.
        exists: bool = true => flag();
        /// Records that wait at t = 0: a total, a list for the first partitions, or a table by partition number.
        backlog => custom(Shape::Backlog, read_backlog, |topic, _| Some(write_backlog(topic)));
        /// Relative traffic of the first partitions, or a table by partition number. The rest weigh 1.
        weights => custom(Shape::Numbers, read_weights, |topic, _| topic.write_each(&topic.weights, 1.0));
        /// Shares of the traffic that each stay on one partition, however many there are: a list, or a table by partition number.
        hot_keys => custom(Shape::Numbers, read_hot_keys, |topic, _| topic.write_each(&topic.hot_keys, 0.0));
        /// Older records are deleted.
        retention: Option<Time> = None => limit();
        /// How often the producer commits, which read_committed waits for.
        transaction_interval: Option<Time> = None => limit();
    }
}

impl Topic {
    pub(crate) fn read(table: &Node, files: &RateFiles) -> Checked<Self> {
        table.only(&TOPIC.keys).map_err(|fault| match table.children() {
            [inner, ..] if inner.is_table() && table.get("partitions").is_none() => fault.help(format!(
                "a name with dots needs quotes: {}",
                quote(&format!("[topics.\"{}.{}\"]", table.key, inner.key))
            )),
            _ => fault,
        })?;
        if !is_legal_name(&table.key) {
            let fault = table.key_at.fault(format!("the broker refuses {} as a topic's name", quote(&table.key)));
            return Err(fault.help("use 1 to 249 letters, digits, dots, dashes and underscores"));
        }

        let mut topic = Self { name: table.key.clone(), ..Self::default() };
        TOPIC.read(&mut topic, table, files).map(|()| topic)
    }

    /// The topic's highest rate, not counting `set_rate` events.
    pub fn peak_rate(&self) -> f64 {
        self.rates.iter().map(|&(_, rate)| rate).fold(0.0, f64::max)
    }

    /// The share of the topic's traffic that its busiest partition gets.
    pub fn heaviest_share(&self) -> f64 {
        let (weights, total) = self.plan().spread(self.partitions);
        weights.into_iter().fold(0.0, f64::max) / total
    }

    /// A table if a list would be long and mostly `usual`, and the table reads back as the same list.
    fn write_each(&self, each: &[f64], usual: f64) -> Option<toml_edit::Value> {
        let unusual = || each.iter().enumerate().filter(|&(_, &value)| value != usual);
        let reads_back = *each.last()? != usual && each.len() <= self.partitions as usize;
        Some(if reads_back && each.len() > 8 * unusual().count() {
            InlineTable::from_iter(unusual().map(|(number, &value)| (number.to_string(), write::number(value)))).into()
        } else {
            each.iter().copied().map(write::number).collect()
        })
    }

    /// As it would be with no event.
    pub(crate) fn plan(&self) -> TopicPlan {
        TopicPlan {
            name: self.name.clone(),
            widths: vec![(Time::ZERO, if self.exists { self.partitions } else { 0 })],
            rates: Vec::new(),
            weights: self.weights.clone(),
            hot_keys: self.hot_keys.clone(),
            backlog: self.backlog,
            backlog_weights: self.backlog_weights.clone(),
            record_size: self.record_size,
            retention: self.retention,
            transaction_interval: self.transaction_interval,
        }
    }
}

fn record_size(size: &Node) -> Checked<u64> {
    let bytes = Some(size.size()? as u64).filter(|bytes| (1..=limits::RECORD_BYTES).contains(bytes));
    bytes.ok_or_else(|| size.fault("is out of range").help("give from \"1B\" to the limit of \"1GiB\""))
}

/// A value for each of the first partitions, from a list or from a table by partition number, which leaves the others
/// at `usual`.
fn read_each<T: Copy>(node: &Node, partitions: u32, usual: T, read: impl Fn(&Node) -> Checked<T>) -> Checked<Vec<T>> {
    if !node.is_table() {
        return node.items()?.iter().map(read).collect();
    }
    let mut each = Vec::new();
    for entry in node.children() {
        let number = entry.key.parse::<u32>().ok().filter(|&number| number < partitions).ok_or_else(|| {
            let fault = entry.key_at.fault(format!("{} has no partition {}", quote(&node.key), quote(&entry.key)));
            fault.help(format!("the topic's are 0 to {}", partitions - 1))
        })? as usize;
        each.resize(each.len().max(number + 1), None);
        if each[number].replace(read(&Node { key: node.key.clone(), ..entry.clone() })?).is_some() {
            return Err(entry.key_at.fault(format!("{} has partition {number} twice", quote(&node.key))));
        }
    }
    Ok(each.into_iter().map(|value| value.unwrap_or(usual)).collect())
}

fn check_length<T>(each: Vec<T>, list: &Node, partitions: u32) -> Checked<Vec<T>> {
    if each.len() > partitions as usize {
        let fault = list.fault(format!("has {} entries for {partitions} partitions", each.len()));
        return Err(fault.help("give at most one for each partition"));
    }
    Ok(each)
}

fn read_weights(Topic { weights, partitions, .. }: &mut Topic, list: &Node, _: &RateFiles) -> Checked<()> {
    let each = read_each(list, *partitions, 1.0, |item| item.divisor(limits::FACTOR))?;
    *weights = check_length(each, list, *partitions)?;
    if weights.len() == *partitions as usize && weights.iter().all(|&weight| weight == 0.0) {
        return Err(list.fault("are all zero").help("for a topic with no traffic, set rate = 0"));
    }
    Ok(())
}

fn read_hot_keys(topic: &mut Topic, list: &Node, _: &RateFiles) -> Checked<()> {
    topic.hot_keys = read_each(list, topic.partitions, 0.0, |item| item.share().map(snap_to_zero))?;
    match topic.hot_keys.iter().sum::<f64>() {
        sum if sum > 1.0 + 1e-9 => {
            Err(list.fault(format!("add up to {sum:.3}, which is more than all the traffic")).help("keep the sum to 1"))
        }
        _ => Ok(()),
    }
}

fn read_backlog(topic: &mut Topic, node: &Node, _: &RateFiles) -> Checked<()> {
    let records = |node: &Node| node.whole(0..=limits::RECORDS as i64);
    if let Value::List(_) | Value::Table(_) = node.value {
        let each = check_length(read_each(node, topic.partitions, 0, records)?, node, topic.partitions)?;
        topic.backlog = each.iter().fold(0, |sum, &records| sum.saturating_add(records));
        topic.backlog_weights = each.iter().filter(|_| topic.backlog > 0).map(|&records| records as f64).collect();
    } else {
        topic.backlog = records(node)?;
    }
    if topic.backlog > 0 && !topic.exists {
        return Err(node.fault("cannot wait in a topic that does not exist yet").help("remove it, or `exists`"));
    }
    Ok(())
}

fn write_backlog(topic @ Topic { backlog, backlog_weights, .. }: &Topic) -> toml_edit::Value {
    let each = *backlog as f64 / backlog_weights.iter().sum::<f64>();
    let parts: Vec<f64> = backlog_weights.iter().map(|weight| (weight * each).round()).collect();
    topic.write_each(&parts, 0.0).unwrap_or_else(|| write::whole(*backlog))
}

fn read_rates(topic: &mut Topic, node: &Node, files: &RateFiles) -> Checked<()> {
    steps::read(node, Measure::Rate, files).map(|rates| topic.rates = rates)
}

pub(crate) fn find(topics: &[Topic], name: &str, at: &Origin) -> Checked<TopicId> {
    let index = topics.binary_search_by(|topic| topic.name.as_str().cmp(name));
    index
        .map(|index| TopicId(index as u32))
        .map_err(|_| at.unknown("topic", name, topics.iter().map(|topic| &*topic.name)))
}

/// A list of topics, in order and each once.
pub(crate) fn read_list(topics: &[Topic], names: &Node) -> Checked<Vec<TopicId>> {
    let mut ids =
        names.items()?.iter().map(|name| find(topics, name.text()?, &name.at)).collect::<Checked<Vec<_>>>()?;
    ids.sort();
    ids.dedup();
    if ids.is_empty() { Err(names.fault("is empty").help("name at least one topic")) } else { Ok(ids) }
}

/// The topics whose whole names match a regular expression.
pub(crate) fn read_pattern(topics: &[Topic], node: &Node) -> Checked<Vec<TopicId>> {
    let pattern = node.text()?;
    let whole_names = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    let regex = whole_names.map_err(|error| {
        let reason = error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned();
        node.fault(format!("is not a regular expression in RE2's syntax: {reason}"))
    })?;
    let ids: Vec<_> = (0..).map(TopicId).zip(topics).filter(|(_, topic)| regex.is_match(&topic.name)).collect();
    if ids.is_empty() {
        let help = "it must match a whole name; declare a topic that comes later with exists = false";
        return Err(node.fault("matches no topic").help(help));
    }
    Ok(ids.into_iter().map(|(id, _)| id).collect())
}

pub(crate) fn write_list(topics: &[Topic], ids: &[TopicId]) -> Array {
    ids.iter().map(|id| &topics[id.index()].name).collect()
}
