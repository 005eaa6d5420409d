use rand::Rng;
use trace::{Purpose, Time, stream};

use crate::action::{Argument, Definition, Subject};
use crate::{Action, Distribution, Occurrence, Scenario, Target, target};

impl Scenario {
    /// Every firing before the end of the run, in order of time and then of the file.
    pub fn timetable(&self, seed: u64) -> Vec<Occurrence> {
        self.timetable_of(seed, |_| true)
    }

    pub(crate) fn timetable_of(&self, seed: u64, wanted: impl Fn(&Action) -> bool) -> Vec<Occurrence> {
        let mut timetable = Vec::new();
        for (index, event) in self.events.iter().enumerate().filter(|(_, event)| wanted(&event.action)) {
            let mut repeats = stream(seed, Purpose::Repeat, index as u32);
            let mut targets = stream(seed, Purpose::Target, index as u32);
            let mut draw = |length: &Distribution| length.draw_time(&mut repeats);
            let (mut at, is_random) =
                (event.at, matches!(event.action.target(), Some(Target::Random | Target::Share(_))));
            while at < self.duration && event.until.is_none_or(|until| at <= until) {
                let chance = if is_random { targets.next_u32() } else { 0 };
                timetable.push(Occurrence { at, event: index, lasting: event.lasting.as_ref().map(&mut draw), chance });
                at += event.every.as_ref().map_or(Time::NEVER, &mut draw).max(Time(1));
            }
        }
        timetable.sort_by_key(|occurrence| occurrence.at);
        timetable
    }

    /// A label such as "crash worker-3 for 20 s". `hit` names the members that [`Target::resolve`] found running.
    pub fn label(&self, occurrence: &Occurrence, hit: &[&str]) -> String {
        let action = &self.events[occurrence.event].action;
        let (name, subject, arguments) = action.parts();
        let definition = Definition::named(name);
        let mut what = definition.label.to_owned();
        for (key, argument) in definition.keys.iter().zip(arguments) {
            let text = match argument {
                Argument::Number(number) => number.to_string(),
                Argument::Time(time) => time.to_string(),
                Argument::Topics(ids) => short_list(&ids.iter().map(|&id| &*self.topic(id).name).collect::<Vec<_>>()),
                Argument::Properties(_) => continue,
                Argument::Worded(_, words) => words,
            };
            what = what.replace(&format!("{{{}}}", key.name), &text);
        }
        // The target goes in last, since a pool's name may have braces in it.
        let what = match subject {
            Subject::Members(target) => what.replace("{target}", &self.target_label(target, hit)),
            Subject::Pool(pool) => what.replace("{target}", &self.pool(pool).name),
            Subject::Topic(topic) => what.replace("{target}", &self.topic(topic).name),
            Subject::Cluster => what,
        };
        match occurrence.lasting {
            Some(lasting) => format!("{what} for {lasting}"),
            None => what,
        }
    }

    fn target_label(&self, target: &Target, hit: &[&str]) -> String {
        let written = match target {
            Target::Named(names) => short_list(&names.iter().map(|named| named.name(&self.pools)).collect::<Vec<_>>()),
            _ if !hit.is_empty() => short_list(hit),
            Target::Leader => "the leader".to_owned(),
            Target::Holders(all) => {
                let names =
                    Vec::from_iter(all.iter().map(|&one| format!("the {}", target::holder_name(&self.topics, one))));
                short_list(&Vec::from_iter(names.iter().map(String::as_str)))
            }
            Target::Share(share) => share.name(&self.pools),
            Target::Random => "a random member".to_owned(),
        };
        if hit.is_empty() { format!("{written} (not running)") } else { written }
    }
}

fn short_list(names: &[&str]) -> String {
    match names {
        [first, second, _, _, ..] => format!("{first}, {second} and {} more", names.len() - 2),
        _ => names.join(", "),
    }
}
