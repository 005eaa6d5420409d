//! How each cell of a sweep stands against its scenario's `[goal]`.

use scenario::{Draft, Expectation, Scenario};
use trace::Figure;

use super::{Axis, CellRuns, Plan, Record};
use crate::Found;
use crate::check::{MET, shortfall};

/// The goals of a sweep's files. They are read from the plan, so a merge has them too.
#[derive(Clone, Debug)]
pub struct Goals<'a> {
    plan: &'a Plan,
    files: Vec<(Draft, Scenario)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub missed_seeds: usize,
    /// How far off the worst seed is. Only its order means anything.
    pub shortfall: f64,
}

impl Standing {
    pub fn is_met(self) -> bool {
        self.missed_seeds == 0
    }
}

impl<'a> Goals<'a> {
    pub fn new(plan: &'a Plan) -> Result<Self, scenario::Error> {
        let read = |file: &super::PlannedFile| {
            let draft = Draft::parse(&format!("{}.toml", file.name), &file.toml)?;
            draft.check().map(|scenario| (draft, scenario))
        };
        Ok(Self { plan, files: plan.files.iter().map(read).collect::<Result<_, _>>()? })
    }

    pub fn scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.files.iter().map(|(_, scenario)| scenario)
    }

    /// The files under each assignor that is varied, with labels. The assignor decides which settings there are.
    pub fn under_each_assignor(&self) -> Vec<(String, Scenario)> {
        let names = self.plan.axes.iter().filter(|axis| axis.key == Axis::ASSIGNOR).flat_map(|axis| &axis.values);
        let under = |name: &String, (draft, scenario): &(Draft, Scenario)| {
            let mut draft = draft.clone();
            draft.set_assignor(scenario::parse_assignor(name).ok()?);
            let label = if self.files.len() > 1 { format!("{}: {name}", scenario.name) } else { name.clone() };
            Some((label, draft.check().ok()?))
        };
        names.flat_map(|name| self.files.iter().filter_map(move |file| under(name, file))).collect()
    }

    /// Each file's goal, in its first cell.
    pub fn lines(&self) -> Vec<Expectation> {
        (0..self.files.len()).flat_map(|file| self.of(file, &vec![0; self.plan.axes.len()])).collect()
    }

    /// Whether all cells have the same goal.
    pub fn is_shared(&self) -> bool {
        let first = self.files[0].1.own_goal();
        self.scenarios().all(|one| one.own_goal() == first) && !self.plan.axes.iter().any(|axis| is_goal(&axis.key))
    }

    /// `None` if the cell has no goal or was refused.
    pub fn standing(&self, cell: &CellRuns) -> Option<Standing> {
        let goal = Some(self.of(cell.file, &cell.place)).filter(|goal| !goal.is_empty())?;
        let mut standing = Standing { missed_seeds: 0, shortfall: MET };
        for (_, record) in &cell.runs {
            let Record::Ran(verdict, figures) = record else { return None };
            let off = shortfall(&goal, |figure| match figure {
                Figure::Verdict => Found::Verdict(*verdict),
                _ => Found::Figure(figures[figure as usize]),
            });
            standing.missed_seeds += usize::from(off > MET);
            standing.shortfall = standing.shortfall.max(off);
        }
        Some(standing)
    }

    fn of(&self, file: usize, place: &[usize]) -> Vec<Expectation> {
        let (draft, scenario) = &self.files[file];
        let mut varied = self.plan.axes.iter().zip(place).filter(|(axis, _)| is_goal(&axis.key)).peekable();
        if varied.peek().is_none() {
            return scenario.own_goal().to_vec();
        }
        let mut draft = draft.clone();
        let set = varied.try_for_each(|(axis, &index)| draft.vary(&axis.key, &axis.values[index]));
        set.and_then(|()| draft.check()).map(|scenario| scenario.goal).unwrap_or_default()
    }
}

fn is_goal(key: &str) -> bool {
    key.split('.').next() == Some("goal")
}
