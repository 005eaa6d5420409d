//! The tables that `kafka-consumer-groups.sh --describe` prints, from 0.9 to 4.x, and `rpk group describe`.
//!
//! Wide values push their columns out of line, so rows are read by their words and not by position.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use crate::account::UNKNOWN;
use crate::config::property::with_whole_ids;
use crate::evidence::{Evidence, Key, Lag, Severity, Trust, name};
use crate::unmodelled::{SHARE, STREAMS};
use crate::{Fate, MOST_GROUPS, Origin, pattern};

#[derive(Default)]
pub(crate) struct Tables {
    header: Option<Header>,
    /// The group named on the command line or in a notice, for tables with no GROUP column.
    named: Option<String>,
    /// The `group.type` of the tool on the last command line, unless that was for consumer groups.
    tool: Option<&'static str>,
    /// The group of the last `GROUP name` line, with which rpk starts.
    summary: Option<String>,
    /// The latest table of each group and form.
    tables: BTreeMap<Option<String>, BTreeMap<Form, Table>>,
    /// What the last line adds to a series of outputs.
    pub sightings: Vec<Sighting>,
}

pub(crate) struct Sighting {
    pub group: Option<String>,
    pub row: Row,
    pub origin: Origin,
}

pub(crate) enum Row {
    /// A table of offsets starts.
    First,
    Offsets {
        topic: String,
        partition: u32,
        committed: Option<i64>,
        end: Option<i64>,
        is_held: bool,
    },
    Member {
        id: String,
        host: String,
    },
    Size(u32),
}

struct Header {
    form: Form,
    columns: Vec<String>,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    /// The forms are in rising order of what they tell about members: this one may leave out idle ones.
    Offsets,
    Members,
    State,
    /// Any table of a group of this `group.type`.
    Other(&'static str),
}

#[derive(Default)]
struct Table {
    header_line: u64,
    first_row: Origin,
    evidence: Evidence,
    members: BTreeSet<String>,
    static_members: u32,
    partitions_held: u32,
    /// It is within `--since` and `--until`, so no table outside them takes its place.
    is_admitted: bool,
    /// What its last row showed.
    rows: Vec<Row>,
}

impl Tables {
    /// Whether the line is a row of a table. `admits` says whether a table here is of a time that is wanted.
    pub fn read(&mut self, line: &str, origin: &Origin, admits: impl FnOnce() -> bool) -> bool {
        if pattern!(
            "(?:CURRENT|START)[ -]OFFSET|OFFSET-LAG|ASSIGNMENTS|#PARTITIONS|#MEMBERS|--group|Consumer group |-groups"
        )
        .is_match(line)
        {
            if let Some(tool) = pattern!(r"kafka-(\w+)-groups").captures(line) {
                self.tool = [SHARE, STREAMS].into_iter().find(|&kind| kind == &tool[1]);
            }
            let named = pattern!(r#"--group[ =]+['"]?([^\s'"]+)|Consumer group ['`"]([^'`"]+)"#).captures(line);
            if let Some(named) = named {
                self.named = named.iter().skip(1).flatten().find_map(|group| name(group.as_str())).map(str::to_owned);
                if line.contains("has no active members") && admits() {
                    self.sightings.push(Sighting {
                        group: self.named.clone(),
                        row: Row::Size(0),
                        origin: origin.clone(),
                    });
                }
            } else if let Some(header) = Header::parse(line, self.tool, origin) {
                self.header = Some(header);
            }
            return false;
        }
        if self.read_summary(line, origin).is_some() {
            return true;
        }
        let Some(header) = &self.header else { return false };
        let line = with_whole_ids(line);
        let words: Vec<&str> = line.split_whitespace().map(|word| word.trim_end_matches(',')).collect();
        let (group, cells) = match words.split_first() {
            Some((group, cells)) if header.columns[0] == "GROUP" => (name(group).map(str::to_owned), cells),
            _ => (self.named.clone(), &words[..]),
        };
        if !header.fits(cells) || self.tables.len() > MOST_GROUPS {
            return false;
        }
        let is_admitted = admits();
        let fresh = || {
            let mut table = Table { header_line: header.origin.line, first_row: origin.clone(), ..Table::default() };
            header.columns.iter().for_each(|column| enter_column(column, &header.origin, &mut table.evidence));
            table
        };
        let table = self.tables.entry(group.clone()).or_default().entry(header.form).or_insert_with(fresh);
        if table.is_admitted && !is_admitted {
            return true;
        } else if table.header_line != header.origin.line {
            *table = fresh();
        }
        table.is_admitted = is_admitted;
        if header.form == Form::Offsets && table.first_row == *origin {
            table.rows.push(Row::First);
        }
        match header.form {
            Form::Offsets => table.read_offsets(header, cells, origin),
            Form::Members => table.read_member(header, cells, origin),
            Form::State => table.read_state(header, cells, origin),
            // Its first row names the group, and nothing else is read.
            Form::Other(kind) => {
                table.evidence.saw_group_type(kind, origin);
                self.header.take().map(drop)
            }
        };
        let sighting = |row| Sighting { group: group.clone(), row, origin: origin.clone() };
        self.sightings.extend(table.rows.drain(..).filter(|_| is_admitted).map(sighting));
        true
    }

    /// rpk prints a group's state as a name and a value on each line, and then its offsets with no GROUP column.
    fn read_summary(&mut self, line: &str, origin: &Origin) -> Option<()> {
        if self.summary.is_none() && !line.starts_with("GROUP") {
            return None;
        }
        let found = pattern!(r"^([A-Z][A-Z-]+)(?:\t|  )\s*(\S+)(?: \(.*\))?\s*$").captures(line)?;
        let (label, value) = (&found[1], name(&found[2])?);
        if label == "GROUP" {
            (self.summary, self.named, self.header) = (Some(value.to_owned()), Some(value.to_owned()), None);
            return None;
        }
        let group = self.summary.clone().filter(|_| self.header.is_none() && self.tables.len() <= MOST_GROUPS)?;
        let fresh = || Table { first_row: origin.clone(), ..Table::default() };
        let evidence =
            &mut self.tables.entry(Some(group)).or_default().entry(Form::State).or_insert_with(fresh).evidence;
        match label {
            "BALANCER" => drop(evidence.set(Key::Assignor, value, origin, Trust::Observed)),
            "MEMBERS" => drop(evidence.set(Key::Members, value.parse::<u32>().ok()?, origin, Trust::Observed)),
            _ => {}
        }
        enter_column(label, origin, evidence);
        Some(())
    }

    pub fn finish(self) -> impl Iterator<Item = Evidence> {
        self.tables.into_iter().map(|(group, tables)| {
            let mut evidence = Evidence::default();
            for (form, table) in tables {
                evidence.group = evidence.group.or(group.clone().map(|group| (group, table.first_row.clone())));
                evidence.merge(table.finish(form));
            }
            evidence
        })
    }
}

impl Header {
    fn parse(line: &str, tool: Option<&'static str>, origin: &Origin) -> Option<Self> {
        let line = line.replace("CURRENT OFFSET", "CURRENT-OFFSET").replace("LOG END OFFSET", "LOG-END-OFFSET");
        let columns: Vec<String> = line.split_whitespace().map(|word| word.trim_end_matches(',').to_owned()).collect();
        let has = |column: &str| columns.iter().any(|one| one == column);
        let form = match columns[0].as_str() {
            "GROUP" if let Some(kind) = tool => Form::Other(kind),
            "GROUP" if has("START-OFFSET") || has("MEMBER-EPOCH") && has("#PARTITIONS") => Form::Other(SHARE),
            "GROUP" if has("OFFSET-LAG") || has("PROCESS") => Form::Other(STREAMS),
            "GROUP" | "TOPIC" if ["TOPIC", "PARTITION", "LAG"].into_iter().all(has) => Form::Offsets,
            "GROUP" | "CONSUMER-ID" if has("#PARTITIONS") => Form::Members,
            "GROUP" | "COORDINATOR" if has("#MEMBERS") => Form::State,
            _ => return None,
        };
        Some(Self { form, columns, origin: origin.clone() })
    }

    /// A column's index, counted from after the GROUP column.
    fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().skip_while(|one| *one == "GROUP").position(|one| one == column)
    }

    fn cell<'a>(&self, cells: &[&'a str], column: &str) -> Option<&'a str> {
        cells.get(self.position(column)?).copied()
    }

    /// Whether this is a row, and not a prompt or a warning.
    fn fits(&self, cells: &[&str]) -> bool {
        let figure = |cell: &str| matches!(cell, "-" | "unknown") || cell.parse::<i64>().is_ok();
        match self.form {
            // A line from `date` has figures in the places of the first two.
            Form::Offsets => {
                ["PARTITION", "LAG"].iter().all(|column| self.cell(cells, column).is_some_and(figure))
                    && self.cell(cells, "CURRENT-OFFSET").is_none_or(figure)
            }
            Form::Members => cells
                .iter()
                .take(5)
                .position(|cell| is_host(cell))
                .is_some_and(|host| cells.iter().skip(host + 1).take(4).any(|cell| cell.parse::<u32>().is_ok())),
            Form::Other(_) => cells.len() >= 2,
            Form::State => {
                cells.iter().take(2).any(|cell| pattern!(r"\(-?\d+\)$").is_match(cell))
                    && cells.last().is_some_and(|members| members.parse::<u32>().is_ok())
            }
        }
    }
}

fn enter_column(column: &str, origin: &Origin, evidence: &mut Evidence) {
    let taken = pattern!(
        r"^(?:GROUP|TOPIC|PARTITION|LAG|OWNER|HOST|STATE|BALANCER|#?MEMBERS|#PARTITIONS|(?:CONSUMER|MEMBER|CLIENT|GROUP-INSTANCE)-ID|ASSIGNMENT(?:-STRATEGY)?|(?:CURRENT|GROUP)-EPOCH|(?:CURRENT|TARGET)-ASSIGNMENT)$"
    );
    let fate = match column {
        _ if taken.is_match(column) => Fate::Taken,
        "(ID)" => return,
        _ if pattern!(r"-OFFSET$|-EPOCH$|^COORDINATOR|^TOTAL-LAG$").is_match(column) => {
            Fate::NoEffect("only each partition's lag and holder count".into())
        }
        _ => Fate::NotModelled(UNKNOWN.into()),
    };
    evidence.account.enter(&(origin, column), fate);
}

fn is_host(cell: &str) -> bool {
    cell.rsplit('/').next().is_some_and(|address| address.parse::<IpAddr>().is_ok()) || cell.starts_with('/')
}

impl Table {
    fn read_offsets(&mut self, header: &Header, cells: &[&str], origin: &Origin) -> Option<()> {
        // Client ids repeat and old tools print no member id, so a member is all that follows its lag.
        let owner = &cells[header.position("LAG")? + 1..];
        let owned = owner.first().is_some_and(|id| !matches!(*id, "-" | "none"));
        if owned {
            self.saw_member(owner[0], owner.join(" "), origin);
            let host = owner.iter().find(|cell| is_host(cell)).unwrap_or(&"");
            self.rows.push(Row::Member { id: owner[0].to_owned(), host: (*host).to_owned() });
        }
        let (name, partition) = (header.cell(cells, "TOPIC")?, header.cell(cells, "PARTITION")?.parse().ok()?);
        self.evidence.saw_partition(name, partition, true, origin);
        let topic = self.evidence.topic(name, origin)?;
        let [committed, end] = ["CURRENT-OFFSET", "LOG-END-OFFSET"].map(|it| header.cell(cells, it)?.parse().ok());
        self.rows.push(Row::Offsets { topic: name.to_owned(), partition, committed, end, is_held: owned });
        topic.abandoned = !owned && (topic.abandoned || topic.lag.is_none());
        let (lag, _) = topic.lag.get_or_insert_with(|| (Lag::default(), origin.clone()));
        match header.cell(cells, "LAG")?.parse::<i64>() {
            Ok(behind) => lag.add(partition, behind),
            Err(_) if header.cell(cells, "CURRENT-OFFSET")?.parse::<i64>().is_ok() => {}
            Err(_) => topic.never_committed.push(partition),
        }
        Some(())
    }

    fn read_member(&mut self, header: &Header, cells: &[&str], origin: &Origin) -> Option<()> {
        let host = cells.iter().position(|cell| is_host(cell))?;
        self.saw_member(cells[0], cells[..=host].join(" "), origin);
        self.rows.push(Row::Member { id: cells[0].to_owned(), host: cells[host].to_owned() });
        // A dynamic member's instance id is blank in some versions and `-` in others.
        if header.position("GROUP-INSTANCE-ID").is_some() && host >= 2 && cells[host - 1] != "-" {
            self.static_members += 1;
            self.evidence.saw_instance(cells[host - 1], origin);
        }
        let count = host + cells[host..].iter().position(|cell| cell.parse::<u32>().is_ok())?;
        self.partitions_held = self.partitions_held.saturating_add(cells[count].parse().ok()?);
        if header.position("CURRENT-EPOCH").is_some() {
            self.saw_epoch(cells.get(count + 1)?, origin);
        }
        for assignment in pattern!(r"([\w.-]+)[(:]([\d,]+)").captures_iter(&cells[count..].join(" ")) {
            for partition in assignment[2].split(',').flat_map(str::parse) {
                self.evidence.saw_partition(&assignment[1], partition, true, origin);
            }
        }
        Some(())
    }

    fn read_state(&mut self, header: &Header, cells: &[&str], origin: &Origin) -> Option<()> {
        let members: u32 = cells.last()?.parse().ok()?;
        self.evidence.set(Key::Members, members, origin, Trust::Observed);
        self.rows.push(Row::Size(members));
        let states =
            ["Stable", "Empty", "Dead", "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling"];
        let at = cells.iter().position(|cell| states.contains(cell))?;
        let mut state = format!("the group's state was {}", cells[at]);
        if let Some(assignor) = name(cells[at.checked_sub(1)?]).filter(|cell| *cell != "-" && !cell.contains(':')) {
            self.evidence.set(Key::Assignor, assignor, origin, Trust::Observed);
            if assignor == "stream" {
                self.evidence.saw_group_type(STREAMS, origin);
            }
        }
        if matches!(cells[at], "Assigning" | "Reconciling") {
            self.evidence.set(Key::Config("group.protocol"), "consumer", origin, Trust::Observed);
        }
        if header.position("GROUP-EPOCH").is_some() && self.saw_epoch(cells.get(at + 1)?, origin) {
            state += &format!(", at group epoch {}", cells[at + 1]);
        }
        self.evidence.note(Severity::Info, Some(origin), state);
        Some(())
    }

    /// Only the consumer protocol has epochs.
    fn saw_epoch(&mut self, cell: &str, origin: &Origin) -> bool {
        let is_epoch = cell.parse::<u32>().is_ok();
        let protocol = if is_epoch { "consumer" } else { "classic" };
        self.evidence.set(Key::Config("group.protocol"), protocol, origin, Trust::Observed);
        is_epoch
    }

    fn saw_member(&mut self, id: &str, identity: String, origin: &Origin) {
        if !self.members.insert(identity) {
            return;
        }
        if pattern!(r"^[\w-]{21}[AQgw]$").is_match(id) {
            let fact = self.evidence.set(Key::Config("group.protocol"), "consumer", origin, Trust::Guess);
            fact.remark("member ids have the consumer protocol's form");
        }
        if id.contains("-StreamThread-") {
            self.evidence.saw_group_type(STREAMS, origin);
        }
        self.evidence.guess_client_from_id(id, origin);
    }

    fn finish(mut self, form: Form) -> Evidence {
        let (origin, members) = (&self.first_row, self.members.len() as i64);
        if form != Form::State {
            self.evidence.set(Key::Members, members, origin, Trust::Observed);
        }
        if self.static_members > 0 {
            self.evidence.set(Key::StaticMembers, self.static_members, origin, Trust::Observed);
        }
        if self.partitions_held > 0 {
            self.evidence.set(Key::Partitions, self.partitions_held, origin, Trust::Observed);
        }
        // With no members, or in mid-rebalance, only partitions with a commit have rows.
        if self.evidence.topics.values().all(|topic| topic.abandoned) {
            for topic in self.evidence.topics.values_mut() {
                (topic.abandoned, topic.complete) = (false, false);
            }
        }
        self.evidence
    }
}
