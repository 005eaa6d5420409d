//! Finds what the code hands to each library, in the forms that the library takes.

use std::ops::Range;
use std::rc::Rc;

use scenario::Client;

use super::Program;
use super::expression::enclosed;
use crate::account::Named;
use crate::source::code::split;
use crate::{Origin, pattern};

/// Of each kind, in one file.
const MOST: usize = 500;

/// A field, a keyword argument or an option, by the library's name for it.
#[derive(Clone)]
pub(super) struct Argument<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub origin: Origin,
    pub program: &'a Program,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Plain,
    /// It is assigned in a block that may not run, or in a way that is not followed.
    Conditional,
    /// It is a field of a producer's configuration.
    Producers,
    /// It holds settings that are put together elsewhere.
    Unpacked,
}

#[derive(Default)]
pub(super) struct Found<'a> {
    /// The arguments of each constructor.
    pub consumers: Vec<Vec<Argument<'a>>>,
    /// What is set apart from any constructor.
    pub shared: Vec<Argument<'a>>,
}

impl Named for Argument<'_> {
    fn place(&self) -> (Origin, String) {
        (self.origin.clone(), self.name.to_owned())
    }
}

impl<'a> Found<'a> {
    pub fn add(&mut self, client: Client, program: &'a Program, all: &'a [Rc<Program>]) {
        let (code, plain) = (&program.code, |name, text, origin| Argument::new(name, text, origin, program));
        match client {
            Client::KafkaGo => {
                for call in code.calls(pattern!(r"\w\.(ReaderConfig)\s*\{")).take(MOST) {
                    let fields = call.arguments.into_iter().filter_map(|(text, origin)| named(text, origin, program));
                    self.consumers.push(fields.collect());
                }
                let fields = pattern!(
                    r"(?x) ([\w.]+) \. ( Group(?:ID|Topics|Balancers) | M(?:in|ax)Bytes | Max(?:Wait|Attempts) | QueueCapacity
                    | (?:Heartbeat|Commit|PartitionWatch)Interval | (?:Session|Rebalance|ReadBatch)Timeout | JoinGroupBackoff
                    | WatchPartitionChanges | StartOffset | IsolationLevel | ReadBackoffM(?:in|ax) | Topic ) \b"
                );
                // A message or a writer has a `Topic` too.
                let is_readers = |variable: &str| {
                    let offsets = program.definitions.get(variable).into_iter().flatten().flatten();
                    offsets.take(MOST).any(|&offset| program.statement(offset).contains("ReaderConfig"))
                };
                let assigned = assignments(program, fields).into_iter();
                self.shared
                    .extend(assigned.filter(|(to, one)| one.name != "Topic" || is_readers(to.1)).map(|one| one.1));
                let others = code.calls(pattern!(r"\w\.(ConsumerGroupConfig)\s*\{")).take(MOST);
                self.shared.extend(others.map(|call| plain(call.name, "", call.origin)));
            }
            Client::Sarama => {
                let fields = pattern!(
                    r"(?x) ([\w.]+?) \. ( (?:Consumer|Net|Metadata|Producer|Admin) (?:\.\w+)*
                    | Version | ClientID | RackID | ChannelBufferSize ) \b"
                );
                let assigned = assignments(program, fields);
                for (to, argument) in &assigned {
                    let has = |part| assigned.iter().any(|(other, one)| other == to && one.name.starts_with(part));
                    let is_producers = has("Producer.") && !has("Consumer.");
                    let standing = if is_producers { Standing::Producers } else { argument.standing };
                    self.shared.push(Argument { standing, ..argument.clone() });
                }
                let calls = pattern!(r"\.(NewConsumerGroup(?:FromClient)?|NewConsumer(?:FromClient)?|Consume)\s*\(");
                for call in code.calls(calls).take(MOST) {
                    let place = usize::from(!call.name.ends_with("FromClient"));
                    self.shared.extend(call.arguments.get(place).map(|(text, _)| plain(call.name, text, call.origin)));
                }
            }
            Client::FranzGo => {
                let options = pattern!(r"(?m)(?:^|[,{]|Client\(|=)\s*kgo\.([A-Z]\w+)\(");
                let producers = franz_go_producers(&code.text);
                for found in pattern!(r"kgo\.([A-Z]\w+)\(").captures_iter(&code.text).take(MOST) {
                    let (Some(name), open) = (found.get(1), found.get_match().end()) else { continue };
                    let line = code.text[..open].rsplit('\n').next().unwrap_or_default();
                    let is_option =
                        options.captures_iter(line).last().is_some_and(|it| it.get_match().end() == line.len());
                    let is_value = pattern!(r"^New|Balancer$|Record$|Logger$").is_match(name.as_str());
                    if is_option && (!is_value || name.as_str() == "ServerSideBalancer") {
                        let mut option =
                            plain(name.as_str(), &code.text[arguments(&code.text, open)], code.origin(open));
                        if line.contains("append(") && program.indent(open) > 1 {
                            option.standing = Standing::Conditional;
                        }
                        if producers.iter().any(|call| call.contains(&open)) {
                            option.standing = Standing::Producers;
                        }
                        self.shared.push(option);
                    }
                }
                for call in code.calls(pattern!(r"\.(PollRecords)\s*\(")).take(MOST) {
                    // A number below 1 is no limit.
                    let most = call.arguments.get(1).filter(|(text, _)| *text != "0" && !text.starts_with('-'));
                    self.shared.extend(most.map(|(text, _)| plain(call.name, text, call.origin)));
                }
            }
            Client::Aiokafka | Client::KafkaPython => {
                let constructor = match client {
                    Client::Aiokafka => pattern!(r"\b(AIOKafkaConsumer)\s*\("),
                    _ => pattern!(r"\b(KafkaConsumer)\s*\("),
                };
                for call in code.calls(constructor).take(MOST) {
                    self.consumers.push(keywords(call.arguments, "topics", program, all));
                }
                let calls = code.calls(pattern!(r"\.(subscribe|assign)\s*\(")).take(MOST);
                for call in calls.filter(|call| !is_of_another_library(program, call.name)) {
                    let unnamed = if call.name == "assign" { call.name } else { "topics" };
                    self.shared.extend(keywords(call.arguments, unnamed, program, all));
                }
                for call in code.calls(pattern!(r"\.(getmany|poll)\s*\(")).take(MOST) {
                    let limits = keywords(call.arguments, "", program, all).into_iter();
                    self.shared.extend(limits.filter(|one| one.name == "max_records"));
                }
            }
            _ => {}
        }
    }
}

impl<'a> Argument<'a> {
    fn new(name: &'a str, text: &'a str, origin: Origin, program: &'a Program) -> Self {
        Self { name, text, origin, program, standing: Standing::Plain }
    }
}

/// Where the arguments of a call are, if they begin at `open`.
fn arguments(text: &str, open: usize) -> Range<usize> {
    open..open + split(&text[open..], ',').last().map_or(0, |(at, last)| at + last.len())
}

/// The arguments of each `kgo.NewClient` that has all its options in sight, and none of a consumer's.
fn franz_go_producers(text: &str) -> Vec<Range<usize>> {
    let calls = pattern!(r"kgo\.NewClient\(").find_iter(text).take(MOST).map(|call| arguments(text, call.end()));
    calls.filter(|call| !pattern!(r"Consume|\.\.\.,?\s*$").is_match(&text[call.clone()])).collect()
}

/// Whether a Python method, which is a slice of the program's text, is called on a variable that holds no consumer.
/// Redis has a `subscribe` too, and pandas an `assign`.
fn is_of_another_library(program: &Program, method: &str) -> bool {
    let (text, consumer) = (&program.code.text, pattern!(r"(?i)consumer|kafka"));
    let before = &text[..method.as_ptr().addr() - text.as_ptr().addr() - 1];
    let variable = before.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default();
    let given = Vec::from_iter(program.definitions.get(variable).into_iter().flatten().flatten().take(MOST));
    // A method of something else made it. A plain function may well be the program's own factory.
    let is_foreign = |&&offset: &&usize| {
        let statement = program.statement(offset);
        pattern!(r"^\w+\.\w+\(").is_match(statement) && !consumer.is_match(statement)
    };
    !consumer.is_match(variable) && !given.is_empty() && given.iter().all(is_foreign)
}

/// `Name: value`, `name=value` or `"name": value`.
fn named<'a>(text: &'a str, origin: Origin, program: &'a Program) -> Option<Argument<'a>> {
    let found = pattern!(r#"(?s)^"?(\w+)"?\s*[:=]\s*([^=\s].*)$"#).captures(text)?;
    Some(Argument::new(found.get(1)?.as_str(), found.get(2)?.as_str(), origin, program))
}

/// A Python call's arguments, with those of a constant that `**` unpacks.
fn keywords<'a>(
    arguments: Vec<(&'a str, Origin)>,
    unnamed: &'a str,
    program: &'a Program,
    all: &'a [Rc<Program>],
) -> Vec<Argument<'a>> {
    let unpack = |name: &str| -> Option<Vec<Argument<'a>>> {
        let (owner, name) = name.split_once('.').map_or((None, name), |(owner, name)| (Some(owner), name));
        let (program, offset) = program.constant(owner, name, all)?;
        let (statement, start) = (program.statement(offset), pattern!(r"^(?:\{|dict\()"));
        let open = offset + start.find(statement)?.end();
        let items = split(enclosed(statement, start)?, ',').into_iter();
        items.map(|(at, item)| named(item, program.code.origin(open + at), program)).collect()
    };
    let mut found = Vec::new();
    for (text, origin) in arguments {
        match text.strip_prefix("**") {
            Some(name) => found.extend(unpack(name).unwrap_or_else(|| {
                let name = pattern!(r"^[\w.]+").find(name).map_or("kwargs", |name| name.as_str());
                vec![Argument { standing: Standing::Unpacked, ..Argument::new(name, "", origin, program) }]
            })),
            None => found
                .push(named(text, origin.clone(), program).unwrap_or(Argument::new(unnamed, text, origin, program))),
        }
    }
    found
}

/// The assignments to fields, each with its function's offset and its variable. `fields` captures those two names.
fn assignments<'a>(program: &'a Program, fields: &regex::Regex) -> Vec<((usize, &'a str), Argument<'a>)> {
    let text = &program.code.text;
    let function = |offset: usize| text[..offset].rfind("\nfunc ").unwrap_or(0);
    let read = |found: regex::Captures<'a>| {
        let (variable, field) = (found.get(1)?, found.get(2)?);
        let before = text[..variable.start()].rsplit('\n').next()?.trim_start();
        let sign = pattern!(r"^(,[\w., ]+)? ?=\s").captures(&text[field.end()..]);
        // A pointer to a field can change it too.
        (sign.is_some() || before.ends_with('&')).then_some(())?;
        let is_alone = before.is_empty() && sign.as_ref().is_some_and(|sign| sign.get(1).is_none());
        let (variable, end) = (variable.as_str(), field.end() + sign.map_or(0, |sign| sign[0].len()));
        let mut argument = Argument::new(field.as_str(), program.statement(end), program.code.origin(end), program);
        // `gofmt` indents a block. A variable that is not declared here is taken to be the function's parameter.
        let declarations = program.definitions.get(variable).into_iter().flatten().flatten().rev();
        let declared = declarations.copied().find(|&offset| offset < end).filter(|&at| function(at) == function(end));
        if !is_alone || program.indent(field.start()) > declared.map_or(1, |offset| program.indent(offset)) {
            argument.standing = Standing::Conditional;
        }
        Some(((function(end), variable), argument))
    };
    fields.captures_iter(text).filter_map(read).take(MOST).collect()
}
