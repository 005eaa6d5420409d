//! The commands that play a scenario, each answering with its `report.html`.

use library::{Changes, Format, Input, Reply, Request, Scenarios};
use report::escape::shell;
use serde::Deserialize;
use serde_json::{Value, json};
use study::Progress;

use crate::{Problems, Source, form};

#[derive(Deserialize)]
pub(crate) struct Play {
    source: Source,
    command: Command,
    /// One seed, and no runs for advice.
    quick: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    Run,
    /// The scenario beside itself under this assignor.
    Beside(String),
    /// The scenario after this earlier text of it.
    After(Source),
    Compare,
    Drill,
    Tune,
}

impl Play {
    pub fn answer(self, progress: &dyn Progress) -> Result<Value, Problems> {
        let (input, file) = (input(&self.source)?, shell(&self.source.file()));
        let request = |words: String| Request {
            seeds: self.quick.then_some(1),
            format: Format::Page,
            page: None,
            command: format!("rebalance-sim {words}"),
            progress,
        };
        let Input { scenario, draft } = &input;
        let together = |drafts| Scenarios { drafts, seed: scenario.seed, name: scenario.name.clone() };
        let alone = together(vec![(scenario.name.clone(), draft.clone())]);
        let compare = |scenarios, words| page(library::compare::compare(&scenarios, &[], false, &request(words)));
        match &self.command {
            Command::Run if self.quick => {
                Ok(json!({ "html": library::run::glance(&input, &format!("rebalance-sim run {file} --seeds 1"))? }))
            }
            Command::Run => page(library::run::run(&input, &request(format!("run {file}")), |_| {})),
            Command::Beside(name) => {
                let (own, mut other) = (form::assignor(scenario).to_string(), draft.clone());
                other.set_assignor(scenario::parse_assignor(name).map_err(Problems::of)?);
                if let Err(error) = other.check() {
                    let mut alone =
                        Self { command: Command::Run, source: self.source.clone(), ..self }.answer(progress)?;
                    alone["remark"] = json!(format!("It is not shown beside {name}: {}.", error.problems()[0].message));
                    return Ok(alone);
                }
                let words = format!("compare {file} --assignors {own},{name}");
                compare(together(vec![(own, draft.clone()), (name.clone(), other)]), words)
            }
            Command::After(pinned) => {
                let (pinned, seed) = (pinned.draft()?, scenario.seed);
                let label = match pinned.check()?.seed == seed {
                    true => "the pinned run".to_owned(),
                    false => format!("the pinned scenario, on seed {seed}"),
                };
                let drafts = vec![(label, pinned), ("this run".to_owned(), draft.clone())];
                compare(together(drafts), "compare pinned.toml now.toml".to_owned())
            }
            Command::Compare => compare(alone, format!("compare {file}")),
            Command::Drill => {
                let mut drilled = page(library::drill::drill(&input, None, &request(format!("drill {file}"))))?;
                if !scenario.own_goal().is_empty() {
                    drilled["remark"] =
                        json!("A drill is not held to the goal. Give it limits of its own under [drill].");
                }
                Ok(drilled)
            }
            Command::Tune if scenario.goal.is_empty() => {
                Err(Problems::of("Tuning needs a goal: give one in the form, such as a longest stall of 5s."))
            }
            Command::Tune => page(library::tune::tune(&alone, &request(format!("tune {file}")))),
        }
    }
}

/// What `run --json` prints.
pub(crate) fn summary(source: &Source) -> Result<Value, Problems> {
    let request = Request { seeds: None, format: Format::Json, page: None, command: String::new(), progress: &() };
    Ok(json!({ "text": library::run::run(&input(source)?, &request, |_| {})?.text }))
}

fn input(source: &Source) -> Result<Input, Problems> {
    let draft = source.draft()?;
    draft.check()?;
    Ok(Changes::default().apply(draft)?)
}

/// A missed limit is no failure here: the page says so.
fn page<T>(reply: library::Result<Reply<T>>) -> Result<Value, Problems> {
    let Reply { text, offers, .. } = reply?;
    Ok(json!({ "html": text, "offers": offers }))
}
