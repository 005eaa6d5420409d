use std::borrow::Cow;
use std::collections::BTreeMap;

use trace::{Assignor, OffsetReset, Protocol, Time};

use crate::document::{Node, Value};
use crate::error::{Checked, Origin, quote};
use crate::keys::Words;
use crate::units::{bare, parse_number, parse_time};

/// An effective Kafka property that the model reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub name: &'static str,
    /// The value as the real client takes it, so Java's assignors are class names. Ids may hold `{member}`.
    pub value: Cow<'static, str>,
    /// Whether the scenario set the value, which is otherwise the client's default.
    pub given: bool,
}

/// A property that the model reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: &'static str,
    /// The Java client's name for the same thing.
    pub role: &'static str,
    pub kind: PropertyKind,
    pub default: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyKind {
    /// An integer within Kafka's own bounds, except that intervals start at 1.
    Whole(i64, i64),
    Flag,
    Text,
    /// One word of a list, in which each is paired with the usual word for its meaning.
    Word(&'static [(&'static str, &'static str)]),
    /// A list of such words.
    Words(&'static [(&'static str, &'static str)]),
    /// `earliest`, `latest`, `none` or `by_duration:` and an ISO 8601 duration.
    OffsetReset,
    /// Classic assignors, which the Java client takes as class names.
    Assignors {
        classes: bool,
    },
    RemoteAssignor,
    RemoteAssignors,
}

pub(super) const INT: i64 = i32::MAX as i64;
pub(super) const PROTOCOLS: Words<&str> = &[("classic", "classic"), ("consumer", "consumer")];
pub(super) const RESETS: Words<&str> = &[("earliest", "earliest"), ("latest", "latest"), ("none", "none")];

pub(super) const fn property(name: &'static str, kind: PropertyKind, default: &'static str) -> Definition {
    Definition { name, role: name, kind, default: if default.is_empty() { None } else { Some(default) } }
}

impl Definition {
    /// The value as the real client takes it, or why it is refused.
    pub fn check(&self, value: &str) -> Result<String, String> {
        self.read(&Node::new(self.name, &Origin::Whole, Value::Scalar(value.to_owned()))).map_err(|fault| fault.message)
    }

    pub(crate) fn read(&self, node: &Node) -> Checked<String> {
        let list = |read: &dyn Fn(&Node) -> Checked<String>| {
            let words = node.items()?.iter().map(read).collect::<Checked<Vec<_>>>()?;
            match words.iter().enumerate().find(|(index, word)| words[..*index].contains(word)) {
                _ if words.is_empty() => Err(node.fault("is empty").help("name at least one, or leave the key out")),
                Some((_, word)) => Err(node.fault(format!("names {} twice", quote(word))).help("remove one")),
                None => Ok(words.join(",")),
            }
        };
        match self.kind {
            PropertyKind::Whole(min, max) => whole(node, min, max).map(|whole| whole.to_string()),
            PropertyKind::Flag => node.flag().map(|flag| flag.to_string()),
            PropertyKind::Text => match node.text()? {
                text if text.len() > 1_000 || text.contains(char::is_control) => {
                    Err(node.fault("must be one line of at most 1000 bytes"))
                }
                text => Ok(text.to_owned()),
            },
            PropertyKind::Word(words) => node.choice(words).map(str::to_owned),
            PropertyKind::Words(words) => list(&|item| item.choice(words).map(str::to_owned)),
            PropertyKind::OffsetReset => match offset_reset(node.text()?) {
                Some(OffsetReset::ByDuration(_)) => Ok(node.text()?.to_owned()),
                _ => node.choice(RESETS).map(str::to_owned),
            },
            PropertyKind::Assignors { classes } => list(&|item| classic_assignor(item, classes)),
            PropertyKind::RemoteAssignor => remote_assignor(node),
            PropertyKind::RemoteAssignors => list(&remote_assignor),
        }
    }
}

fn whole(node: &Node, min: i64, max: i64) -> Checked<i64> {
    let text = node.text()?;
    node.whole(min..=max).map_err(|fault| match parse_time(text) {
        Ok(time) if node.key.ends_with(".ms") && parse_number(text).is_none() => {
            fault.help(format!("Kafka takes milliseconds, with no unit: write {}", time.ms()))
        }
        _ => fault,
    })
}

/// An assignor by its short name or its class name, in any letter case.
pub fn parse_assignor(text: &str) -> Result<Assignor, String> {
    let class = text.trim().trim_matches(['[', ']']).rsplit(['.', ' ']).next().unwrap_or_default();
    let word = bare(class);
    let word = word.trim_end_matches("assignor").trim_end_matches("partition");
    match Assignor::ALL.into_iter().find(|assignor| bare(assignor.name()) == word) {
        Some(Assignor::Range) if text.contains("coordinator.group") => Ok(Assignor::ServerRange),
        Some(assignor) => Ok(assignor),
        None => {
            let fault = Origin::Whole.unknown("assignor", class, Assignor::ALL.map(Assignor::name));
            Err(fault.help.unwrap_or_default())
        }
    }
}

fn assignor(node: &Node) -> Checked<Assignor> {
    let text = node.text()?;
    parse_assignor(text).map_err(|help| node.at.fault(format!("unknown assignor {}", quote(text))).help(help))
}

fn classic_assignor(node: &Node, classes: bool) -> Checked<String> {
    match assignor(node)? {
        assignor if assignor.protocol() == Protocol::Consumer => {
            Err(node.at.fault(format!("`{assignor}` runs on the broker, not in the client")).help(format!(
                "set \"group.protocol\" = \"consumer\" and \"group.remote.assignor\" = \"{}\" instead",
                remote_name(assignor)
            )))
        }
        assignor if classes => Ok(format!("org.apache.kafka.clients.consumer.{assignor:?}Assignor")),
        assignor => Ok(assignor.to_string()),
    }
}

fn remote_assignor(node: &Node) -> Checked<String> {
    match assignor(node)? {
        assignor @ (Assignor::Uniform | Assignor::Range | Assignor::ServerRange) => {
            Ok(remote_name(assignor).to_owned())
        }
        other => {
            Err(node.at.fault(format!("the broker has no assignor `{other}`")).help("choose `uniform` or `range`"))
        }
    }
}

/// What `group.remote.assignor` calls a server assignor.
pub(crate) fn remote_name(assignor: Assignor) -> &'static str {
    if assignor == Assignor::Uniform { "uniform" } else { "range" }
}

pub(super) fn remote_assignors(names: &str) -> Vec<Assignor> {
    names
        .split_terminator(',')
        .map(|name| if name == "uniform" { Assignor::Uniform } else { Assignor::ServerRange })
        .collect()
}

pub(super) fn offset_reset(text: &str) -> Option<OffsetReset> {
    match text {
        "earliest" => Some(OffsetReset::Earliest),
        "latest" => Some(OffsetReset::Latest),
        "none" | "error" => Some(OffsetReset::None),
        _ => {
            let length = text.strip_prefix("by_duration:")?.to_lowercase();
            let length = length.strip_prefix('p')?;
            let (days, clock) = length.split_once('t').unwrap_or((length, ""));
            let time = parse_time(&format!("{days}{clock}")).ok()?;
            (days.is_empty() || days.ends_with('d')).then_some(OffsetReset::ByDuration(time))
        }
    }
}

/// Kafka's rule for topic names and instance ids.
pub fn is_legal_name(name: &str) -> bool {
    let legal = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '.' | '_' | '-');
    (1..250).contains(&name.len()) && name != "." && name != ".." && name.chars().all(legal)
}

/// The properties that a scenario sets, over their defaults. Each is looked up by its name in the Java client.
#[derive(Clone, Debug)]
pub(super) struct Values {
    pub definitions: &'static [Definition],
    pub given: BTreeMap<&'static str, (String, Origin)>,
    /// Defaults that differ from those of the definitions, as an older release's do, and values that cannot be set.
    pub defaults: BTreeMap<&'static str, &'static str>,
}

impl Values {
    pub fn new(definitions: &'static [Definition]) -> Self {
        Self { definitions, given: BTreeMap::new(), defaults: BTreeMap::new() }
    }

    pub fn give(&mut self, definition: &Definition, node: &Node) -> Checked<()> {
        self.given.insert(definition.role, (definition.read(node)?, node.at.clone()));
        Ok(())
    }

    pub fn text(&self, role: &str) -> Option<&str> {
        let defined = || self.definitions.iter().find(|definition| definition.role == role)?.default;
        let default = || self.defaults.get(role).copied().or_else(defined);
        self.given.get(role).map(|(value, _)| value.as_str()).or_else(default)
    }

    fn default(&self, definition: &Definition) -> Option<&'static str> {
        self.defaults.get(definition.role).copied().or(definition.default)
    }

    pub fn is(&self, role: &str, value: &str) -> bool {
        self.text(role) == Some(value)
    }

    pub fn number(&self, role: &str) -> Option<i64> {
        self.text(role)?.parse().ok()
    }

    pub fn time(&self, role: &str) -> Option<Time> {
        self.number(role).map(|ms| Time::from_ms(ms.min(Time::NEVER.0 / 1_000)))
    }

    /// Where the scenario sets the first of these properties that it has.
    pub fn origin(&self, roles: &[&str]) -> &Origin {
        roles.iter().find_map(|&role| self.given.get(role)).map_or(&Origin::Whole, |(_, at)| at)
    }

    pub fn properties(&self) -> Vec<Property> {
        let effective = self.definitions.iter().filter_map(|definition| {
            let given = self.given.get(definition.role).map(|(value, _)| Cow::Owned(value.clone()));
            Some(Property {
                name: definition.name,
                given: given.is_some(),
                value: given.or(self.default(definition).map(Cow::Borrowed))?,
            })
        });
        effective.collect()
    }
}

/// The entries of a table of properties, none of which may be set twice.
pub(super) fn entries(table: &Node) -> Checked<&[Node]> {
    let entries = table.entries()?;
    if entries.len() > crate::limits::PROPERTIES {
        return Err(table.fault(format!("has more than the limit of {} properties", crate::limits::PROPERTIES)));
    }
    let mut seen = std::collections::BTreeSet::new();
    match entries.iter().find(|entry| !seen.insert(&entry.key)) {
        Some(twice) => Err(twice.key_at.fault(format!("{} is set twice", quote(&twice.key))).help("remove one")),
        None => Ok(entries),
    }
}

/// Whether `name` is in a list of names, where one that ends in a dot stands for all that start so.
pub(super) fn listed(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| if known.ends_with('.') { name.starts_with(known) } else { name == known })
}
