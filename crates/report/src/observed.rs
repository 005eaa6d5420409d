//! How a run compares with `[observed]`, in words. The terminal, Markdown, the plot and the page take them from here.

use itertools::Itertools;
use study::{Episode, Fit, Grade, Headcount, Pair, Peak, Sample};
use trace::Time;

use crate::escape;
use crate::number::{count, counted, length, moment};
use crate::studies::listed;
use crate::style::{BAD, paint, wrap};

/// What follows the caption of advice that rests on a poor fit.
const DOUBT: &str = ", in a model that does not match";

/// The words on a fit, by where they go.
#[derive(Clone, Debug, Default)]
pub struct Check {
    /// A poor fit, which goes before all else.
    pub(crate) warnings: Vec<String>,
    pub(crate) remark: Option<String>,
}

impl Check {
    /// Of the sample's first run. If that is a what-if, `as_observed` is the fit without the changes.
    pub fn of_run(sample: &Sample, as_observed: Option<&Fit>) -> Self {
        let Some(fit) = &sample.runs[0].observed else { return Self::default() };
        let text = [Some(told(fit)), over_seeds(sample)].into_iter().flatten().join(" ");
        if fit.grade == Grade::Poor {
            return Self { warnings: vec![text], remark: None };
        }
        let warning = as_observed.and_then(|fit| warning("Without your changes, the model", fit));
        Self { warnings: Vec::from_iter(warning), remark: Some(text) }
    }

    /// For a study of these scenarios, each with its name and its fit as it is written.
    pub fn of_study<'a>(fits: impl IntoIterator<Item = (&'a str, Fit)>) -> Self {
        let warnings = fits.into_iter().filter_map(|(name, fit)| warning(&format!("As written, {name}"), &fit));
        Self { warnings: warnings.collect(), remark: None }
    }

    pub(crate) fn styled_warnings(&self) -> String {
        self.warnings.iter().map(|warning| wrap("", &paint(BAD, escape::line(warning)))).collect()
    }

    pub(crate) fn doubt(&self) -> &'static str {
        if self.warnings.is_empty() { "" } else { DOUBT }
    }

    /// All of it, and then `rest`, for the lines under a plot's title.
    pub(crate) fn before(&self, rest: &str) -> String {
        self.warnings.iter().chain(&self.remark).map(String::as_str).chain([rest]).filter(|it| !it.is_empty()).join(" ")
    }
}

fn warning(model: &str, fit: &Fit) -> Option<String> {
    let text =
        || format!("Poor fit. {model} does not match what was observed, and all below rests on it. {}", facts(fit));
    (fit.grade == Grade::Poor).then(text)
}

fn told(fit: &Fit) -> String {
    let lead = match fit.grade {
        Grade::Close => format!("Close fit to what was observed, within {}%.", Grade::CLOSE_PERCENT),
        Grade::Rough => "Rough fit to what was observed.".to_owned(),
        Grade::Poor => return warning("The model", fit).unwrap_or_default(),
        Grade::Unconfirmed if fit.usual_lag.is_some() => {
            "At this traffic the readings have no episode, so they can confirm only the usual lag, and not the cost of a record."
                .to_owned()
        }
        Grade::Unconfirmed => "No lag was observed in this time, so nothing confirms the cost of a record.".to_owned(),
        Grade::WhatIf => "This run is a what-if, drawn beside what really happened.".to_owned(),
    };
    [lead, facts(fit)].iter().filter(|text| !text.is_empty()).join(" ")
}

fn facts(fit: &Fit) -> String {
    let usual = |lag: Pair<i64>| {
        let calm = if fit.grade >= Grade::Rough {
            "At this traffic the readings have no episode, so they do not confirm the cost of a record. "
        } else {
            ""
        };
        format!("{calm}Committed lag is usually {}.", against(lag))
    };
    let main = fit.episode.as_ref().map(episode).or(fit.usual_lag.map(usual));
    let is_check = fit.grade != Grade::WhatIf;
    let others = [
        peaks(&fit.missed, "is badly missed", "are badly missed", "other"),
        peaks(&fit.unobserved, "was not observed", "were not observed", "simulated"),
        fit.members.map(headcount),
    ];
    main.into_iter().chain(others.into_iter().flatten().filter(|_| is_check)).join(" ")
}

fn episode(
    &Episode { start_ms, peak_lag, peak_error_percent, recovery_ms, recovery_error_percent, step_ms, last_lag }: &Episode,
) -> String {
    let time = |ms| length(Time::from_ms(ms));
    let off = |percent: Option<i64>, [less, more]: [&str; 2]| match percent {
        None => String::new(),
        Some(0) => " (0% off)".to_owned(),
        Some(percent) => format!(" ({}% {})", count(percent.saturating_abs()), if percent < 0 { less } else { more }),
    };
    let last = format!("at the last reading it is {} against {}", count(last_lag.simulated), count(last_lag.observed));
    let recovery = match (recovery_ms.simulated, recovery_ms.observed) {
        (Some(0), Some(real)) => format!("stays in its usual band, where the real one took {} to recover", time(real)),
        (Some(0), None) => "stays in its usual band, where the real one never recovered".to_owned(),
        (Some(own), Some(real)) => {
            let error = match recovery_error_percent {
                Some(0) if (own - real).abs() <= step_ms => format!(" (within one reading of {})", time(step_ms)),
                percent => off(percent, ["shorter", "longer"]),
            };
            format!("recovers in {} against {}{error}", time(own), time(real))
        }
        (Some(own), None) => format!("recovers in {}, where the real one never did: {last}", time(own)),
        (None, Some(real)) => format!("never recovers, where the real one took {}: {last}", time(real)),
        (None, None) => format!("never recovers, like the real one: {last}"),
    };
    let (from, error) = (moment(Time::from_ms(start_ms)), off(peak_error_percent, ["low", "high"]));
    format!("From {from}, committed lag at the readings peaks at {}{error}, and {recovery}.", against(peak_lag))
}

fn peaks(all: &[Peak], one_is: &str, several_are: &str, kind: &str) -> Option<String> {
    let Peak { at_ms, peak_lag } = *all.first()?;
    let (episodes, at) = (counted(all.len(), &format!("{kind} episode")), moment(Time::from_ms(at_ms)));
    let (verb, worst) = if all.len() == 1 { (one_is, "") } else { (several_are, ", worst") };
    Some(format!("{episodes} {verb}{worst} at {at}: {}.", against(peak_lag)))
}

fn headcount(Headcount { from_ms, to_ms, members }: Headcount) -> String {
    let [from, to] = [from_ms, to_ms].map(|ms| moment(Time::from_ms(ms)));
    format!("The members disagree from {from} to {to}: {}.", against(members))
}

fn against(Pair { observed, simulated }: Pair<i64>) -> String {
    format!("{} against {} observed", count(simulated), count(observed))
}

/// The real group had timer phases of its own, so one seed may fit better or worse by chance.
fn over_seeds(sample: &Sample) -> Option<String> {
    let grades = sample.runs.iter().filter_map(|run| Some(run.observed.as_ref()?.grade)).sorted().dedup_with_count();
    let example = sample.runs.iter().position(|run| run.observed.as_ref().is_some_and(|fit| fit.grade == Grade::Close));
    let word = |(seeds, grade)| match (grade, example) {
        (Grade::Close, Some(index @ 1..)) => format!("close on {seeds} (such as --seed {})", sample.runs[index].seed),
        (Grade::Close, _) => format!("close on {seeds}"),
        (Grade::Rough, _) => format!("rough on {seeds}"),
        (Grade::Poor, _) => format!("poor on {seeds}"),
        (Grade::Unconfirmed | Grade::WhatIf, _) => format!("unconfirmed on {seeds}"),
    };
    let words = grades.map(word).collect_vec();
    (words.len() > 1).then(|| format!("Of {} seeds, the fit is {}.", sample.runs.len(), listed(&words)))
}
