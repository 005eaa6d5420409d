//! What may have happened. Each thing that the readings show gets the explanations that the simulator is to try.

use std::ops::Range;

use trace::Time;

use super::model::{Action, Whom};
use super::survey::{Stall, Survey};

/// Members that come and go further apart than this are not of one deploy.
const DEPLOY_GAP: Time = Time::from_secs(180);
/// The longest that a process is taken to need before it joins.
pub(super) const LONGEST_START: Time = Time::from_secs(120);
/// An episode with no change of members is left out if it is smaller than this share of the worst.
const LEAST_SHARE: f64 = 0.05;
const MOST_LONE_EPISODES: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Suspect {
    /// The readings that show it.
    pub seen: Range<usize>,
    /// The likeliest first.
    pub explanations: Vec<Explanation>,
    /// Its explanations' times are those of the first join, and the process starts earlier.
    pub is_dated_by_join: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Explanation {
    /// `None` if the traffic alone may have done it.
    pub action: Option<Action>,
    /// The earliest and the latest.
    pub at: [Time; 2],
    /// For a process that went, this is when its successor joined.
    pub until: Option<[Time; 2]>,
}

/// What the other files tell.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub members: u32,
    /// The least and the most that it may be.
    pub session: [Time; 2],
    pub heartbeat: Time,
    pub poll: Time,
}

/// The group's size is different at this reading.
#[derive(Clone, Copy)]
struct Change {
    seen: usize,
    by: i64,
}

/// What is still to be explained.
struct Signs<'a> {
    survey: &'a Survey<'a>,
    group: Group,
    changes: Vec<Change>,
    stalls: Vec<Stall<'a>>,
    suspects: Vec<Suspect>,
}

/// In order of time, and how many small episodes are left out.
pub(super) fn suspects(survey: &Survey, group: Group) -> (Vec<Suspect>, usize) {
    let sizes = survey.members.windows(2).zip(1..);
    let changes = sizes.map(|(pair, seen)| Change { seen, by: i64::from(pair[1]) - i64::from(pair[0]) });
    let changes = changes.filter(|change| change.by != 0).collect();
    let mut signs = Signs { survey, group, changes, stalls: survey.stalls.clone(), suspects: Vec::new() };
    signs.told_deploys();
    signs.replaced_lives();
    // A crash stalls its partitions for a session, and a member that stops hands them over.
    let long = (group.session[0] / 2).max(survey.usual * 3);
    signs.absences(|stall| stall.is_some_and(|stall| stall.end - stall.begin >= long));
    signs.churn();
    signs.absences(|_| true);
    signs.sizes();
    let left_out = signs.lone_episodes();
    signs.suspects.sort_by_key(|suspect| suspect.seen.start);
    (signs.suspects, left_out)
}

impl Signs<'_> {
    /// From the reading before to this one.
    fn between(&self, seen: usize) -> [Time; 2] {
        [self.survey.times[seen.saturating_sub(1)], self.survey.times[seen]]
    }

    fn members_before(&self, seen: usize) -> u32 {
        self.survey.members.get(seen.saturating_sub(1)).copied().unwrap_or(self.group.members)
    }

    /// Kubernetes tells when each began. It ends where the pods and the members are quiet again.
    fn told_deploys(&mut self) {
        let survey = self.survey;
        let told = survey.measured.application.workload.iter().flat_map(|workload| &workload.value.rollouts);
        for at in told.map(|&at| at - survey.from).filter(|&at| at > Time::ZERO && at <= survey.duration()) {
            if self.suspects.last().is_some_and(|last| survey.index(at) < last.seen.end) {
                continue;
            }
            let ends = self.ends_of_lives().into_iter().map(|(_, end, _)| end);
            let mut signs: Vec<Time> =
                ends.chain(self.changes.iter().map(|change| survey.times[change.seen])).collect();
            signs.sort();
            let last =
                signs.into_iter().fold(at, |last, sign| if sign <= last + DEPLOY_GAP { last.max(sign) } else { last });
            self.deploy(survey.index(at)..survey.index(last) + 1, Some(at));
        }
    }

    /// The first and the last sight of each life that ends, and its consumers, in the order of their ends.
    fn ends_of_lives(&self) -> Vec<(Time, Time, u32)> {
        let (survey, from) = (self.survey, self.survey.from);
        let lives = survey.measured.lives.iter().flat_map(|lives| &lives.value);
        let mut ends: Vec<_> =
            lives.map(|life| (life.first_seen - from, life.last_seen - from, life.consumers)).collect();
        ends.retain(|&(_, end, _)| end >= Time::ZERO && end < survey.duration() - survey.step * 2);
        ends.sort_by_key(|&(_, end, _)| end);
        ends
    }

    /// All members end within a short time, and the group is not much smaller afterwards.
    fn replaced_lives(&mut self) {
        let survey = self.survey;
        let mut ends = self.ends_of_lives();
        ends.retain(|&(_, end, _)| {
            !self.suspects.iter().any(|deploy| deploy.seen.contains(&survey.index(end + Time(1))))
        });
        for mut chain in ends.chunk_by(|one, next| next.1 - one.1 <= DEPLOY_GAP) {
            let size = self.members_before(survey.index(chain[0].1));
            // A crash just before or after is in the chain too, so the shortest run that has all members is taken.
            let all_from = |chain: &[(Time, Time, u32)], first: usize| {
                let (mut ended, began) = (0, chain[first].1);
                let is_last = |&(born, _, consumers): &(Time, Time, u32)| {
                    ended += if born <= began { consumers } else { 0 };
                    ended >= size - size / 10
                };
                let last = first + chain[first..].iter().position(is_last)?;
                (last > first).then(|| (chain[last].1 - began, first, last))
            };
            while let Some((_, first, last)) = (0..chain.len()).filter_map(|first| all_from(chain, first)).min() {
                // The last member leaves a little after it was last seen, and its successor may come later still.
                let lives = survey.measured.lives.iter().flat_map(|lives| &lives.value);
                let mut born: Vec<Time> = lives.map(|life| life.first_seen - survey.from).collect();
                born.retain(|&at| at >= chain[first].1 - survey.step && at <= chain[last].1 + DEPLOY_GAP);
                born.sort();
                let successor = born.get(last - first).copied().unwrap_or_default();
                let over = (chain[last].1 + survey.step).max(successor) + survey.step;
                let (begin, mut end) = (survey.index(chain[first].1 + Time(1)), survey.index(over));
                let is_whole = |&index: &usize| survey.members[index] == size;
                let limit = survey.index(survey.times[end] + DEPLOY_GAP);
                end = (end..=limit).find(is_whole).unwrap_or(end);
                if survey.members[end] > size / 2 {
                    // New pods may join before the first old one goes.
                    let earliest = survey.index(survey.times[begin] - LONGEST_START);
                    let begin = (earliest..begin)
                        .rev()
                        .take_while(|&index| survey.members[index] > size)
                        .last()
                        .unwrap_or(begin);
                    self.deploy(begin..end + 1, None);
                }
                chain = &chain[last + 1..];
            }
        }
    }

    /// With only the group's size to go by: members come and go many times, and it ends as it began.
    fn churn(&mut self) {
        let survey = self.survey;
        if survey.measured.lives.is_some() {
            return;
        }
        let near = |one: &Change, next: &Change| survey.times[next.seen] - survey.times[one.seen] <= DEPLOY_GAP;
        for chain in self.changes.clone().chunk_by(near) {
            let (first, last) = (chain[0], chain[chain.len() - 1]);
            let (size, came) = (self.members_before(first.seen), chain.iter().map(|it| it.by.max(0)).sum::<i64>());
            let is_near = |stall: &&Stall| stall.seen + 1 >= first.seen && stall.seen <= last.seen + 1;
            let has_stall = self.stalls.iter().filter(is_near).any(|stall| stall.end - stall.begin >= survey.usual * 2);
            let turns = chain.windows(2).filter(|pair| pair[0].by.signum() != pair[1].by.signum()).count();
            let is_brief = survey.times[last.seen] - survey.times[first.seen] <= DEPLOY_GAP;
            let is_surge = first.by > 0 && is_brief && !has_stall;
            // Between coarse readings, a stall may have lasted for a step longer than it was seen.
            let may_be_crash =
                |stall: &&Stall| stall.end + survey.step - stall.begin >= self.group.session[0].max(survey.usual * 3);
            let crashes = self.stalls.iter().filter(is_near).filter(may_be_crash).count() as i64;
            let is_turnover = turns >= 3 && crashes * 2 < came || came >= i64::from(size) && size > 1;
            if survey.members[last.seen] == size && (is_surge || is_turnover) {
                self.deploy(first.seen..last.seen + 1, None);
            }
        }
    }

    /// `told` is when Kubernetes' metrics first show it.
    fn deploy(&mut self, seen: Range<usize>, told: Option<Time>) {
        // A coarse step can miss the first pods.
        let [before, latest] = told.map_or(self.between(seen.start), |at| [at, at]);
        let at = [before - self.survey.step - self.group.heartbeat, latest];
        self.changes.retain(|change| !seen.contains(&change.seen));
        let span = at[0] - self.survey.usual..=self.survey.times[seen.end - 1];
        self.stalls.retain(|stall| !span.contains(&stall.begin));
        let explanations = vec![Explanation { action: Some(Action::Deploy), at, until: None }];
        self.suspects.push(Suspect { seen, explanations, is_dated_by_join: told.is_none() });
    }

    /// Members that went, either after their partitions had stalled or to come back soon.
    fn absences(&mut self, is_wanted: impl Fn(Option<&Stall>) -> bool) {
        let (survey, Group { session, heartbeat, poll, .. }) = (self.survey, self.group);
        for drop in self.changes.clone().into_iter().filter(|change| change.by < 0) {
            let [before, gone] = self.between(drop.seen);
            let ends_here = |stall: &Stall| {
                let lasted = stall.begin + survey.usual * 2 <= gone.max(stall.end);
                lasted && stall.begin < gone && stall.end + survey.step + survey.usual >= before
            };
            let place = self.stalls.iter().position(ends_here);
            // A group that empties may be a deploy that recreates it.
            if !is_wanted(place.map(|place| &self.stalls[place]).filter(|_| survey.members[drop.seen] > 0)) {
                continue;
            }
            let stall = place.map(|place| self.stalls.remove(place));
            // Its successor may have joined while its session ran out.
            let earliest = stall.as_ref().map_or(gone, |stall| stall.begin);
            let latest = if stall.is_some() { Time::NEVER } else { gone + DEPLOY_GAP };
            let is_return = |change: &Change| change.by > 0 && (earliest..latest).contains(&survey.times[change.seen]);
            let back = self.changes.iter().position(is_return).map(|index| self.changes.remove(index));
            if stall.is_none() && back.is_none() {
                continue;
            }
            self.changes.retain(|change| change.seen != drop.seen);
            if let Some(back) = back.filter(|back| back.by > -drop.by) {
                let place = self.changes.partition_point(|change| change.seen < back.seen);
                self.changes.insert(place, Change { by: back.by + drop.by, ..back });
            }

            let whom = whom(stall.as_ref(), -drop.by as u32);
            let until = back.map(|back| self.between(back.seen));
            let explanation =
                |action: fn(Whom) -> Action, at| Explanation { action: Some(action(whom.clone())), at, until };
            let silent =
                stall.as_ref().map_or([before - session[1], gone - session[0] + heartbeat], |it| self.onset(it));
            let (crash, stop) = (explanation(Action::Crash, silent), explanation(Action::Stop, [before, gone]));
            let mut explanations = match &stall {
                None => vec![stop, crash],
                Some(_) if self.restarted(silent[0], gone) == Some(true) => {
                    vec![crash, explanation(Action::Stop, silent)]
                }
                Some(_) if self.restarted(silent[0], gone) == Some(false) => vec![explanation(Action::Pause, silent)],
                Some(_) => vec![crash, explanation(Action::Stop, silent)],
            };
            if stall.is_some()
                && gone - silent[0] >= poll.min(session[0])
                && self.restarted(silent[0], gone) != Some(true)
            {
                explanations.push(explanation(Action::Hang, silent));
            }
            let first = stall.map_or(drop.seen, |stall| stall.seen.min(drop.seen));
            let last = back.map_or(drop.seen, |back| back.seen.max(drop.seen));
            self.suspects.push(Suspect { seen: first..last + 1, explanations, is_dated_by_join: false });
        }
    }

    /// Whether a process ended between these times, if the processes are known.
    fn restarted(&self, from: Time, to: Time) -> Option<bool> {
        let (survey, span) = (self.survey, from - self.survey.step * 2..to + self.survey.step);
        let mut restarts = survey.measured.application.workload.iter().flat_map(|workload| &workload.value.restarts);
        if restarts.any(|&at| span.contains(&(at - survey.from))) {
            return Some(true);
        }
        survey.measured.lives.as_ref().filter(|lives| lives.value.iter().any(|life| life.started.is_some()))?;
        Some(self.ends_of_lives().iter().any(|&(_, end, _)| span.contains(&end)))
    }

    /// What stopped the commits came after the last of them, and before the next was due.
    fn onset(&self, stall: &Stall) -> [Time; 2] {
        [stall.begin - Time::from_secs(1), (stall.begin + self.survey.usual).min(self.survey.times[stall.seen])]
    }

    /// What is left of the changes of size was meant.
    fn sizes(&mut self) {
        for Change { seen, by } in std::mem::take(&mut self.changes) {
            // Those who are away still count for the pool.
            let is_away = |suspect: &&Suspect| {
                let has_left = suspect.seen.start < seen && suspect.explanations[0].action != Some(Action::Deploy);
                has_left && (suspect.explanations[0].until.is_none() || seen + 1 < suspect.seen.end)
            };
            let away = self.suspects.iter().filter(is_away).map(|suspect| match &suspect.explanations[0].action {
                Some(Action::Crash(whom) | Action::Stop(whom) | Action::Pause(whom)) => whom.members,
                _ => 0,
            });
            let action = Some(Action::Scale(self.survey.members[seen] + away.sum::<u32>()));
            let explanations = vec![Explanation { action, at: self.between(seen), until: None }];
            self.suspects.push(Suspect { seen: seen..seen + 1, explanations, is_dated_by_join: by > 0 });
        }
    }

    /// Lag with no change of members. Returns how many episodes are left out.
    fn lone_episodes(&mut self) -> usize {
        let survey = self.survey;
        let mut episodes = survey.episodes();
        let worst = episodes.iter().map(|episode| survey.peak(episode.clone())).fold(0.0, f64::max);
        // A rebalance comes a heartbeat after its cause, and its lag shows when a commit is overdue.
        let aftermath = survey.step + survey.usual + self.group.heartbeat;
        let is_explained = |suspects: &[Suspect], seen: usize| {
            let covers = |it: &Suspect| {
                seen + 1 >= it.seen.start && survey.times[seen] <= survey.times[it.seen.end - 1] + aftermath
            };
            suspects.iter().any(covers)
        };
        let is_long = |stall: &&Stall| stall.end - stall.begin >= survey.usual * 3 + survey.step * 2;
        let long: Vec<Stall> = self.stalls.iter().filter(is_long).cloned().collect();
        let has_long = |episode: &Range<usize>| {
            long.iter().any(|it| episode.contains(&it.seen) && !is_explained(&self.suspects, it.seen))
        };
        episodes.retain(|episode| !is_explained(&self.suspects, episode.start) || has_long(episode));
        let all = episodes.len();
        episodes.retain(|episode| survey.peak(episode.clone()) >= LEAST_SHARE * worst);
        episodes.sort_by(|one, other| survey.peak(other.clone()).total_cmp(&survey.peak(one.clone())));
        episodes.truncate(MOST_LONE_EPISODES);
        for episode in &episodes {
            let opening =
                self.stalls.iter().rfind(|stall| stall.seen <= episode.start).filter(|it| it.seen + 2 >= episode.start);
            let stalls: Vec<Stall> =
                opening.into_iter().chain(long.iter().filter(|it| episode.contains(&it.seen))).cloned().collect();
            let before = self.suspects.len();
            for stall in stalls {
                if !is_explained(&self.suspects, stall.seen) && self.suspects.len() < before + MOST_LONE_EPISODES {
                    self.suspects.push(self.stuck(&stall, episode));
                }
            }
        }
        all - episodes.len()
    }

    /// Partitions that fell behind while the group kept its size.
    fn stuck(&self, stall: &Stall, episode: &Range<usize>) -> Suspect {
        let survey = self.survey;
        let partitions = survey.logs().count() as u32;
        let size = self.members_before(stall.seen).min(partitions).max(1);
        let members = (f64::from(stall.partitions * size) / f64::from(partitions)).round() as u32;
        let whom = whom(Some(stall), if stall.busiest.1.is_some() { members } else { 1 });
        let (at, is_over) = (self.onset(stall), stall.end < survey.duration());
        let resumed = is_over.then(|| [(stall.end - survey.usual).max(at[0]), stall.end + survey.step]);
        let explanation = |action, until| Explanation { action: Some(action), at, until };

        let mut explanations = vec![Explanation { action: None, at, until: None }];
        let restarted = self.restarted(at[0], stall.end);
        let top = episode.clone().max_by(|&one, &other| survey.excess[one].total_cmp(&survey.excess[other]));
        // Commits may have stood still between two readings, but that explains no lag which was there at the start,
        // or which rises to the end.
        let rises = episode.end == survey.times.len() && top >= Some(episode.end - episode.len().div_ceil(10));
        let stood = stall.end > survey.times[stall.seen] || stall.seen > 0 && !rises;
        explanations
            .extend((stood && restarted != Some(true)).then(|| explanation(Action::Hang(whom.clone()), resumed)));
        // A successor that comes between two readings, or a static one, leaves the size as it was.
        let back = Some([at[1], stall.end + survey.step]).filter(|_| is_over);
        explanations.extend((stood && restarted != Some(false)).then(|| explanation(Action::Crash(whom), back)));
        // It alone leaves the records processed, so only commits that come back with no backlog can show it.
        let may_be_outage = stood && is_over && stall.partitions * 4 > partitions * 3;
        explanations.extend(may_be_outage.then(|| explanation(Action::CoordinatorOutage, resumed)));
        let eased = top
            .filter(|&top| top + 1 < survey.times.len())
            .map(|top| [survey.times[top] - survey.step - survey.usual, survey.times[top] + survey.step]);
        let began = [at[0] - (survey.times[episode.end - 1] - at[0]) / 4, at[1]];
        explanations.push(Explanation { action: Some(Action::Slow(1.0)), at: began, until: eased });
        let last =
            if stall.end > survey.times[stall.seen] { survey.index(stall.end) } else { top.unwrap_or(stall.seen) };
        Suspect { seen: stall.seen..last.max(stall.seen) + 1, explanations, is_dated_by_join: false }
    }
}

fn whom(stall: Option<&Stall>, members: u32) -> Whom {
    let partition = stall.and_then(|stall| Some((stall.busiest.0.to_owned(), stall.busiest.1?)));
    Whom { members: members.max(1), partition }
}
