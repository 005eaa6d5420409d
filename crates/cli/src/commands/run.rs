use std::cell::{Cell, RefCell};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use measure::Detail;
use report::answer::Answer;
use report::layout::Shown;
use report::number::count;
use report::transcript::{Filter, Tracer};
use report::{plot, records};
use scenario::Scenario;
use study::{FalseAlert, Findings, Miss, Review, Run, Sample, Seeds};
use trace::{Assignor, Figure, Time};

use crate::arguments;
use crate::error::{Error, Result};
use crate::input::{Loaded, Settings};
use crate::output::{Folder, OutputArgs};
use crate::terminal::{self, Progress};

/// Play a scenario: what stalls, how far lag grows, what repeats, why, and what would help
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim run crash                                   A bundled scenario; files go to results/crash
  rebalance-sim run crash --set session.timeout.ms=10000    The same with one setting changed
  rebalance-sim run crash --assignor uniform --open         Under KIP-848, and open the report
  rebalance-sim run mine.toml --seeds 100 --no-files        Hold [expect] against 100 seeds
  rebalance-sim run crash --json --no-files                 The summary alone
  rebalance-sim run crash --trace --member worker-0 --from 50s --until 60s")]
pub struct Args {
    /// A scenario file, - for standard input, or the name of a bundled scenario
    file: PathBuf,

    /// Run this many seeds, counting up from --seed; all must meet [expect]
    #[arg(long, value_name = "N", value_parser = crate::studies::seed_count())]
    seeds: Option<u32>,

    /// Print summary.json in place of the answer
    #[arg(long)]
    json: bool,

    /// Print the answer as Markdown, for a review or a CI summary
    #[arg(long, conflicts_with = "json")]
    markdown: bool,

    #[command(flatten)]
    settings: Settings,

    /// range, roundrobin, sticky, cooperative-sticky, or for KIP-848 uniform or server-range
    #[arg(long, value_name = "NAME", value_parser = scenario::parse_assignor)]
    assignor: Option<Assignor>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    tracing: Tracing,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The protocol's messages")]
struct Tracing {
    /// Print every message and event, one a line, in place of the answer
    #[arg(long, conflicts_with_all = ["json", "markdown", "seeds"])]
    trace: bool,

    /// Only this member's or this pool's lines (repeatable)
    #[arg(long, value_name = "NAME", requires = "trace", value_delimiter = ',')]
    member: Vec<String>,

    /// Only from this time on, such as 30s
    #[arg(long, value_name = "TIME", requires = "trace", value_parser = scenario::parse_time)]
    from: Option<Time>,

    /// Only up to this time
    #[arg(long, alias = "to", value_name = "TIME", requires = "trace", value_parser = scenario::parse_time)]
    until: Option<Time>,
}

const FILES: [&str; 11] = [
    "summary.json",
    "findings.json",
    "scenario.toml",
    "trace.csv",
    "rebalances.csv",
    "stalls.csv",
    "duplicates.csv",
    "timeline.csv",
    "stall-windows.svg",
    "stall-windows.png",
    "report.html",
];

pub fn run(args: Args) -> Result {
    let Loaded { mut scenario, draft, paths } = args.settings.load_with(&args.file, args.assignor)?;
    // A bundled scenario's [expect] says what it gives as it stands, and people change it to get something else.
    let keys = || args.settings.set.iter().map(|(key, _)| key);
    let is_changed = args.assignor.is_some() || keys().next().is_some();
    if paths.is_empty() && is_changed && !keys().any(|key| key.starts_with("expect")) {
        if scenario.own_goal().is_empty() {
            scenario.goal.clear();
        }
        scenario.expect.clear();
    }
    let files: Vec<&str> = FILES.into_iter().chain(args.seeds.map(|_| "seeds.csv")).collect();
    let folder = args.output.folder(&scenario.name, &files, &paths)?;
    let answers = !args.json && !args.tracing.trace;
    if !answers {
        scenario.notes.iter().for_each(terminal::note);
    }
    if args.tracing.trace {
        print_trace(&scenario, args.tracing)?;
        if folder.is_none() && scenario.expect.is_empty() {
            return Ok(());
        }
    }

    // Only the answer and the files need a run's history, and only the answer runs seeds that nobody asked for.
    let first = (answers || folder.is_some() || args.seeds.is_none())
        .then(|| play(&scenario, if answers || folder.is_some() { Detail::Full } else { Detail::Summary }))
        .transpose()?;
    let seeds = if answers { Seeds::from(args.seeds) } else { Seeds::Exactly(args.seeds.unwrap_or(1)) };
    let sample = {
        let progress = Progress::new(0, "runs");
        match &first {
            Some(first) => Sample::after(first, &scenario, seeds, &progress)?,
            None => Sample::new(&scenario, scenario.seed, args.seeds.unwrap_or(1), &progress)?,
        }
    };
    let asked_for = args.seeds.is_some().then_some(&sample);
    let judged = &sample.runs[..args.seeds.unwrap_or(1) as usize];
    let misses = study::misses(&scenario.expect, judged);
    let summary = || asked_for.map_or_else(|| terminal::json(&sample.runs[0]), terminal::json);

    let mut text = None;
    if let Some(first) = first.as_ref().filter(|_| answers || folder.is_some()) {
        let (findings, review) = (Findings::of(&draft, &scenario, first), Review::of(&draft, &scenario));
        let fired_at = sample.spread(Figure::AlertAt).min.map(|ms| Time::from_ms(ms as i64));
        let answer = Answer {
            scenario: &scenario,
            outcome: &first.outcome,
            sample: &sample,
            judged,
            misses: &misses,
            findings: &findings,
            review: &review.held_against(&scenario, &first.outcome.summary),
            false_alert: fired_at.and_then(|at| FalseAlert::find(&scenario, at)),
        };
        let save = |mut folder: Folder| {
            folder.add("summary.json", summary()?);
            folder.add("findings.json", terminal::json(&findings)?);
            add_files(&mut folder, &answer, asked_for);
            folder.save().map(|path| path.join("report.html").display().to_string())
        };
        let report = folder.map(save).transpose()?;
        text = answers.then(|| match args.markdown {
            true => answer.markdown(&arguments::command_line()),
            false => answer.text(report.as_deref()),
        });
    }
    let printed = match text {
        Some(text) if args.markdown => terminal::print_data(text),
        Some(text) => terminal::print(&text),
        None if args.json => terminal::print_data(summary()?),
        None => Ok(()),
    };
    // A missed expectation outranks a closed pipe.
    check(&misses, args.seeds).and(printed)
}

fn play(scenario: &Scenario, detail: Detail) -> Result<Run> {
    let progress = Progress::simulating(scenario.duration);
    Ok(study::run_watched(scenario, scenario.seed, detail, |at| progress.reach(at))?)
}

fn add_files(folder: &mut Folder, answer: &Answer, sample: Option<&Sample>) {
    let Answer { scenario, outcome, .. } = *answer;
    let history = outcome.history.as_ref().expect("a run for files keeps its history");
    folder.add("scenario.toml", scenario.to_toml());
    folder.add("trace.csv", records::trace(history));
    folder.add("rebalances.csv", records::rebalances(history));
    folder.add("stalls.csv", records::stalls(history));
    if history.stalls.len() > records::MOST_STALLS {
        let (kept, all) = (count(records::MOST_STALLS as i64), count(history.stalls.len() as i64));
        terminal::note(format_args!("stalls.csv has the longest {kept} of {all} stalls"));
    }
    folder.add("duplicates.csv", records::duplicates(history));
    folder.add("timeline.csv", records::timeline(history));

    let label = format!("{}, seed {}", report::answer::protocols(scenario), scenario.seed);
    let page = answer.page(Shown { label: &label, scenario, outcome, sample }, arguments::command_line());
    let picture = plot::stall_windows(&scenario.name, &scenario.description, &page.runs);
    let (png, html) = std::thread::scope(|scope| {
        let png = scope.spawn(|| picture.png());
        let html = page.html();
        (png.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), html)
    });
    folder.add("stall-windows.svg", picture.svg());
    folder.add("stall-windows.png", png);
    folder.add("report.html", html);
    if let Some(sample) = sample {
        folder.add("seeds.csv", records::seeds(sample));
    }
}

fn check(misses: &[Miss], seeds: Option<u32>) -> Result {
    let line = |miss: &Miss| match seeds {
        Some(seeds @ 2..) => format!("expected {miss} ({} of {seeds} seeds miss it)", miss.seeds),
        _ => format!("expected {miss}"),
    };
    let lines: Vec<String> = misses.iter().map(line).collect();
    if lines.is_empty() { Ok(()) } else { Err(Error::missed(lines.join("\n"))) }
}

/// Lines are printed as they happen, so a trace of any length takes no memory and `| head` ends it.
fn print_trace(scenario: &Scenario, Tracing { member: members, from, until, .. }: Tracing) -> Result {
    const LEGS: i64 = 1_000;
    let (from, until) = (from.unwrap_or_default(), until.unwrap_or(Time::NEVER).min(scenario.duration));
    if from > until {
        return Err(Error::bad_input(format_args!("--from ({from}) is after the end of the trace ({until})")));
    }
    let (out, failure) = (RefCell::new(BufWriter::new(io::stdout().lock())), Cell::new(None));
    let print = |line: &str| {
        if let Err(error) = out.borrow_mut().write_all(line.as_bytes()) {
            failure.set(Some(error));
        }
    };
    let setup = scenario.setup(scenario.seed);
    let mut tracer = Tracer::new(setup.clone(), Filter { members, from, until }, print);
    let mut simulation = sim::Simulation::new(scenario, &setup, scenario.seed, &mut tracer);
    for leg in 1..=LEGS {
        simulation.run_until(until * leg / LEGS)?;
        failure.take().map_or(Ok(()), |error| Err(Error::printing(error)))?;
    }
    drop(simulation);
    out.borrow_mut().flush().map_err(Error::printing)?;
    match tracer.unknown_member() {
        Some((name, known)) => Err(Error::bad_input(format_args!("no member named `{name}` had started by {until}"))
            .help(format_args!("the members are {known}"))),
        None => Ok(()),
    }
}
