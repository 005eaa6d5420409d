use std::cmp::Reverse;
use std::io::{self, Read, Seek};

use super::{CellRuns, Plan, Shard, Share};

/// All the shards of one sweep. It yields the cells in order, holding one at a time.
pub struct Merge<F> {
    /// By index.
    shares: Vec<Share<F>>,
    cell: u64,
}

/// Everything that is wrong with a set of shards, a line each.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct MergeError(Vec<String>);

impl<F: Read + Seek> Merge<F> {
    pub fn new(shares: Vec<Share<F>>) -> Result<Self, MergeError> {
        // The odd ones out are those that differ from the most others.
        let alike = |one: &Share<F>| shares.iter().filter(|other| mismatch(other, one).is_none()).count();
        let Some(model) = shares.iter().min_by_key(|one| Reverse(alike(one))) else {
            return Err(MergeError(vec!["there are no shards".into()]));
        };
        let mut problems = Vec::new();
        let mut found: Vec<Option<&str>> = vec![None; model.shard.of as usize];
        for share in &shares {
            let Share { name, shard, .. } = share;
            if let Some(difference) = mismatch(share, model) {
                problems.push(format!("shard {shard} in {name} does not match {}: it has {difference}", model.name));
            } else if let Some(first) = found[shard.index as usize].replace(name) {
                problems.push(format!("shard {shard} is there twice, in {first} and in {name}"));
            } else if !share.is_complete() {
                let (finished, runs) = (share.finished, shard.runs(&share.plan));
                problems.push(format!("shard {shard} in {name} is unfinished: it has {finished} of its {runs} runs"));
            }
        }
        let missing = (0..model.shard.of).filter(|&index| found[index as usize].is_none());
        match &missing.map(|index| Shard { index, ..model.shard }.to_string()).collect::<Vec<_>>()[..] {
            [] => {}
            [one] => problems.push(format!("shard {one} is missing")),
            several => problems.push(format!("shards {} are missing", several.join(", "))),
        }
        if !problems.is_empty() {
            return Err(MergeError(problems));
        }
        let mut shares = shares;
        shares.sort_by_key(|share| share.shard.index);
        Ok(Self { shares, cell: 0 })
    }

    pub fn plan(&self) -> &Plan {
        &self.shares[0].plan
    }

    /// The command line that plays the whole sweep on one machine.
    pub fn command(&self) -> &str {
        &self.shares[0].command
    }

    fn read_cell(&mut self, cell: u64) -> io::Result<CellRuns> {
        let (seeds, of) = (u64::from(self.plan().seeds), self.shares.len() as u64);
        let mut runs = Vec::new();
        for run in cell * seeds..(cell + 1) * seeds {
            let share = &mut self.shares[(run % of) as usize];
            let (record, _) =
                share.next(run)?.ok_or_else(|| io::Error::other(format!("{} has changed", share.name)))?;
            runs.push((self.plan().seed(run), record));
        }
        let (file, place) = self.plan().locate(cell);
        Ok(CellRuns { file, place, runs })
    }
}

impl<F: Read + Seek> Iterator for Merge<F> {
    type Item = io::Result<CellRuns>;

    fn next(&mut self) -> Option<Self::Item> {
        self.cell += 1;
        (self.cell <= self.plan().cells()).then(|| self.read_cell(self.cell - 1))
    }
}

fn mismatch<F>(share: &Share<F>, model: &Share<F>) -> Option<String> {
    let split = || format!("a split into {} shards, not {}", share.shard.of, model.shard.of);
    share.plan.difference(&model.plan).or_else(|| (share.shard.of != model.shard.of).then(split))
}
