//! A group in the tables of Kafka 4's `kafka-consumer-groups.sh --describe`.

use sim::{Description, MemberDescription};
use trace::{Assignor, GroupState, Logs, Offset, Protocol};

use crate::{escape, transcript};

/// The narrowest that Kafka makes most columns.
const COLUMN: usize = 15;
const NOTHING: &str = "-";

pub struct Group<'a> {
    id: String,
    logs: &'a Logs,
    /// Added to each offset, since the model counts from t = 0 and a stable start has commits from before that.
    base: Offset,
    description: Description,
}

impl<'a> Group<'a> {
    /// `start` is the group at t = 0.
    pub fn new(name: &str, logs: &'a Logs, start: &Description, description: Description) -> Self {
        let lowest = start.partitions.iter().filter_map(|partition| partition.committed).min();
        let base = lowest.map_or(0, |lowest| 10_i64.pow(lowest.min(-1).unsigned_abs().ilog10() + 1).max(1_000_000));
        Self { id: escape::line(name).replace(' ', "-"), logs, base, description }
    }

    pub fn warning(&self) -> Option<String> {
        match self.description.state {
            GroupState::Stable => None,
            GroupState::Empty => Some(format!("Consumer group '{}' has no active members.", self.id)),
            _ => Some(format!("Warning: Consumer group '{}' is rebalancing.", self.id)),
        }
    }

    /// Partitions that have an owner or a committed offset.
    pub fn offsets(&self, verbose: bool) -> String {
        let known = self.description.partitions.iter().filter(|it| it.member.is_some() || it.committed.is_some());
        let rows = known.map(|partition| {
            let base = if self.logs.created_at(partition.partition).0 > 0 { 0 } else { self.base };
            let mut row = vec![
                self.id.clone(),
                self.logs.plan(self.logs.topic_of(partition.partition)).name.clone(),
                self.logs.number_of(partition.partition).to_string(),
            ];
            row.extend(verbose.then(|| or_nothing(partition.leader_epoch)));
            row.extend([
                or_nothing(partition.committed.map(|committed| base + committed)),
                (base + partition.log_end).to_string(),
                or_nothing(partition.committed.map(|committed| partition.log_end - committed)),
            ]);
            let owner = partition.member.map(|index| identity(&self.description.members[index]));
            row.into_iter().chain(owner.unwrap_or_else(|| [NOTHING; 3].map(str::to_owned))).collect()
        });
        let more = if verbose { ",LEADER-EPOCH" } else { "" };
        table(
            &format!("GROUP,TOPIC,PARTITION{more},CURRENT-OFFSET,LOG-END-OFFSET,LAG,CONSUMER-ID,HOST,CLIENT-ID"),
            rows,
        )
    }

    pub fn members(&self, verbose: bool) -> String {
        let members = &self.description.members;
        let any_static = members.iter().any(|member| member.instance_id.is_some());
        let shows_upgrade = verbose && members.iter().any(|member| member.protocol != members[0].protocol);
        let assignment = |partitions: &[_]| {
            or_nothing((!partitions.is_empty()).then(|| transcript::assignment(self.logs, partitions)))
        };
        let rows = members.iter().map(|member| {
            let [id, host, client] = identity(member);
            let mut row = vec![self.id.clone(), id];
            row.extend(any_static.then(|| member.instance_id.clone().unwrap_or_default()));
            row.extend([host, client, member.assignment.len().to_string()]);
            if verbose {
                let target = assignment(member.target.as_deref().unwrap_or_default());
                row.extend([
                    self.epoch(member.epoch),
                    assignment(&member.assignment),
                    self.epoch(self.description.target_epoch),
                    target,
                ]);
            }
            row.extend(shows_upgrade.then(|| (member.protocol == Protocol::Consumer).to_string()));
            row
        });
        let instance = if any_static { ",GROUP-INSTANCE-ID" } else { "" };
        let more = if verbose { ",CURRENT-EPOCH,CURRENT-ASSIGNMENT,TARGET-EPOCH,TARGET-ASSIGNMENT" } else { "" };
        let upgraded = if shows_upgrade { ",UPGRADED" } else { "" };
        table(&format!("GROUP,CONSUMER-ID{instance},HOST,CLIENT-ID,#PARTITIONS{more}{upgraded}"), rows)
    }

    pub fn state(&self, verbose: bool) -> String {
        let Description { state, generation, target_epoch, assignor, members, .. } = &self.description;
        let assignor =
            assignor.map(|assignor| if assignor == Assignor::ServerRange { Assignor::Range } else { assignor });
        let mut row =
            vec![self.id.clone(), "simulated:9092  (1)".to_owned(), or_nothing(assignor), format!("{state:?}")];
        if verbose {
            row.extend([self.epoch(*generation), self.epoch(*target_epoch)]);
        }
        row.push(members.len().to_string());
        let more = if verbose { ",GROUP-EPOCH,TARGET-ASSIGNMENT-EPOCH" } else { "" };
        table(&format!("GROUP,COORDINATOR (ID),ASSIGNMENT-STRATEGY,STATE{more},#MEMBERS"), [row])
    }

    /// A classic group shows none.
    fn epoch(&self, epoch: i32) -> String {
        or_nothing((self.description.protocol == Protocol::Consumer).then_some(epoch))
    }
}

/// The member's name stands for its host.
fn identity(member: &MemberDescription) -> [String; 3] {
    [member.member_id.clone(), format!("/{}", member.name), member.client_id.clone()]
}

fn or_nothing(value: Option<impl ToString>) -> String {
    value.map_or(NOTHING.to_owned(), |value| value.to_string())
}

fn table(header: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let header: Vec<String> = header.split(',').map(str::to_owned).collect();
    let rows: Vec<Vec<String>> = std::iter::once(header).chain(rows).collect();
    let width = |column: usize| {
        let least = match rows[0][column].as_str() {
            "PARTITION" => 10,
            "ASSIGNMENT-STRATEGY" | "STATE" | "CURRENT-ASSIGNMENT" | "TARGET-ASSIGNMENT" => 20,
            "COORDINATOR (ID)" | "TARGET-ASSIGNMENT-EPOCH" => 25,
            _ => COLUMN,
        };
        rows.iter().map(|row| row[column].chars().count()).fold(least, usize::max)
    };
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$} ")).collect();
        escape::line(cells.trim_end()) + "\n"
    };
    std::iter::once("\n".to_owned()).chain(rows.iter().map(line)).collect()
}
