//! `verify FILE`: real runs, and their replays.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use lab::{DISTURBING_DELAY, Played, PlayedRun, Runs};
use library::{Error, Result};
use measure::{Detail, FORMAT_VERSION};
use report::accuracy::Verified;
use report::{escape, number};
use scenario::{Client, Draft, Scenario};
use serde_json::{Value, json};
use study::accuracy::{Comparison, RealRun, Recorded, Recording, Tally, compare};
use trace::Time;

use super::{Args, disturbance};
use crate::arguments::command_line;
use crate::input;
use crate::output::{Folder, OutputArgs};
use crate::terminal::{self, Progress};

const FILES: [&str; 8] = [
    "verify.json",
    "scenario.toml",
    "real-trace.csv",
    "simulated-trace.csv",
    "stall-windows.svg",
    "stall-windows.png",
    "report.html",
    "broker.log",
];

type Logs = Vec<(String, Vec<u8>)>;

/// A scenario as it will be played.
struct Subject {
    text: String,
    draft: Draft,
    scenario: Scenario,
    changes: Vec<String>,
    folder: Option<Folder>,
}

pub fn play(args: &Args) -> Result<Tally> {
    let subjects = args.files.iter().map(|file| Subject::load(file, args)).collect::<Result<Vec<_>>>()?;
    let scenarios: Vec<&Scenario> = subjects.iter().map(|subject| &subject.scenario).collect();
    for (index, scenario) in scenarios.iter().enumerate() {
        if scenarios[..index].iter().any(|earlier| earlier.name == scenario.name) {
            return Err(Error::bad_input(format_args!("two of the scenarios are called {}", scenario.name)));
        }
    }
    if let Some(folder) = &args.record {
        check_room(folder, &scenarios)?;
    }
    let kafka = args
        .kafka
        .clone()
        .or_else(|| std::env::var_os("KAFKA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from));
    let options = lab::Options { kafka, runs: args.runs, keep_logs: args.logs };
    let Played { scenarios: played, logs } = lab::play(&scenarios, &options, &Waiting::new()?).map_err(explain)?;

    // Real runs are dear, so one scenario's failure does not lose the others'.
    let all = subjects.into_iter().zip(played).enumerate().map(|(index, (subject, played))| match played {
        Ok(runs) => subject.conclude(runs, if index == 0 { logs.clone() } else { Vec::new() }, args),
        Err(error) => Err(subject.fail(&error, &logs)),
    });
    let (concluded, mut failures): (Vec<_>, Vec<Error>) = all.partition_result();
    let (comparisons, results): (Vec<_>, Vec<_>) = concluded.into_iter().unzip();
    match &results[..] {
        [only] if args.json && args.files.len() == 1 => terminal::print_data(library::json(only))?,
        _ if args.json && args.files.len() > 1 => terminal::print_data(library::json(&results))?,
        _ => {}
    }
    if let Some(last) = failures.pop() {
        failures.iter().for_each(|failure| terminal::tell(failure.styled()));
        return Err(last);
    }
    Ok(Tally::of(comparisons.iter().flatten()))
}

impl Subject {
    fn load(file: &Path, args: &Args) -> Result<Self> {
        let (input, paths) = input::load(file, library::Command::Verify, args.settings.changes(None))?;
        let lab::Fitted { scenario, changes } = lab::fit(&input.scenario).map_err(explain)?;
        let label = format!("{}.toml", scenario.name);
        // A recording keeps the user's own words if they say the same.
        let own = file.is_file().then(|| fs::read_to_string(file).ok()).flatten();
        let own = own.filter(|text| Scenario::parse(&label, text).is_ok_and(|parsed| parsed == scenario));
        let text = own.unwrap_or_else(|| scenario.to_toml());
        let draft = Draft::parse(&label, &text)?;
        let scenario = draft.check()?;
        changes.iter().for_each(|change| terminal::note(format_args!("{}: {change}", scenario.name)));
        let within = |out: &PathBuf| if args.files.len() > 1 { out.join(&scenario.name) } else { out.clone() };
        let output = OutputArgs { out: args.output.out.as_ref().map(within), ..args.output };
        let files = FILES.map(str::to_owned).into_iter().chain(Client::ALL.map(|client| format!("{client}.log")));
        let folder = output.folder(&format!("{}-verify", scenario.name), &files.collect_vec(), &paths)?;
        Ok(Self { text, draft, scenario, changes, folder })
    }

    /// Says why it could not be played, and saves the logs that may tell more.
    fn fail(self, error: &lab::Error, logs: &Logs) -> Error {
        let told = Error::failed(format_args!("{}: {error}", self.scenario.name));
        let told = error.help().into_iter().fold(told, Error::help);
        match self.folder.filter(|_| !logs.is_empty()).map(|folder| folder.save(logs.clone())) {
            None => told.help("--logs keeps the brokers' and the clients' logs"),
            Some(Ok(folder)) => told.help(format_args!("the logs are in {}", folder.display())),
            Some(Err(unsaved)) => {
                terminal::tell(unsaved.styled());
                told
            }
        }
    }

    /// Measures and replays the runs, prints the answer and saves the files.
    fn conclude(
        self,
        Runs { kafka, clients, runs }: Runs,
        logs: Logs,
        args: &Args,
    ) -> Result<(Vec<Comparison>, Value)> {
        let Self { text, draft, scenario, changes, folder } = self;
        let detail = |run: usize| if run == 0 { Detail::Full } else { Detail::Summary };
        let keep =
            |(index, run): (usize, &PlayedRun)| RealRun::new(&scenario, run.seed, &run.pins, &run.trace, detail(index));
        let (kept, real): (Vec<_>, Vec<_>) = runs.iter().enumerate().map(keep).unzip();
        let delay = runs.iter().map(|run| run.worst_delay).max().unwrap_or_default();
        let recorded = Recorded::new(kafka, clients, delay, kept);
        if let Some(folder) = &args.record {
            save_recording(folder, &scenario.name, [text, recorded.to_json()])?;
        }
        let recording = Recording { draft, scenario, recorded, repeat: None, is_unseen: false };
        let replays = (0..runs.len()).map(|run| recording.replay(run, detail(run)).map_err(Error::failed));
        let replays = replays.collect::<Result<Vec<_>>>()?;
        let comparisons = compare(&recording, |run, figure| replays[run].1.summary.number(figure));

        let mut cautions: Vec<String> = changes.iter().map(|change| format!("Changed for verify: {change}.")).collect();
        if let Some(busy) = disturbance(delay) {
            if args.json {
                terminal::warn(format_args!("{}: {busy}", recording.scenario.name));
            }
            cautions.push(busy);
        }
        let (pinned, simulated) = &replays[0];
        let verified = Verified {
            recording: &recording,
            comparisons: &comparisons,
            real: &real[0],
            simulated,
            pinned,
            cautions: &cautions,
        };
        let sides = recording.recorded.runs.iter().zip(&replays).map(|(run, (_, simulated))| {
            json!({ "seed": run.seed, "members": run.members, "real": run.summary, "simulated": simulated.summary })
        });
        let mut result = json!({
            "format_version": FORMAT_VERSION,
            "name": recording.scenario.name,
            "kafka": recording.recorded.kafka,
            "changes": changes,
            "disturbed": delay > DISTURBING_DELAY,
            "worst_wakeup_delay_ms": delay.ms(),
            "total": Tally::of(&comparisons),
            "runs": sides.collect::<Vec<_>>(),
        });
        for client in Client::ALL {
            result[client.to_string()] = json!(recording.recorded.clients.get(&client));
        }
        let mut answer = verified.text();
        if let Some(folder) = folder {
            let mut files = verified.files(command_line());
            files.extend(logs);
            files.push(("verify.json".into(), library::json(&result).into()));
            answer += &format!("\nFiles are in {}\n", escape::line(&folder.save(files)?.to_string_lossy()));
        }
        if !args.json {
            terminal::print(&(answer + if args.files.len() > 1 { "\n" } else { "" }))?;
        }
        Ok((comparisons, result))
    }
}

fn recording_files(folder: &Path, name: &str) -> [PathBuf; 2] {
    ["toml", "json"].map(|ending| folder.join(format!("{name}.{ending}")))
}

/// A recording cannot be made again, so none is ever replaced.
fn check_room(folder: &Path, scenarios: &[&Scenario]) -> Result {
    if let Some(taken) = scenarios.iter().flat_map(|one| recording_files(folder, &one.name)).find(|file| file.exists())
    {
        let error = Error::bad_input(format_args!("{} is there already", taken.display()));
        return Err(error.help("remove it, or name another folder after --record"));
    }
    let nearest = folder.ancestors().find(|above| above.exists()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(nearest).map(drop).map_err(|error| Error::writing(folder, error))
}

fn save_recording(folder: &Path, name: &str, texts: [String; 2]) -> Result {
    fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
    // A scenario with no runs beside it is no recording, so the runs go first.
    for (file, text) in recording_files(folder, name).into_iter().zip(texts).rev() {
        let written = fs::File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes()));
        written.map_err(|error| Error::writing(&file, error))?;
    }
    terminal::note(format_args!("recorded as {}", recording_files(folder, name)[1].display()));
    Ok(())
}

fn explain(error: lab::Error) -> Error {
    let told = match &error {
        lab::Error::Refused { .. } | lab::Error::NotKafka(_) => Error::bad_input(&error),
        _ => Error::failed(&error),
    };
    match error.help() {
        Some(help) => told.help(help),
        None => told,
    }
}

/// Shows progress, and turns Ctrl-C into a request so that the lab can clear up.
struct Waiting {
    bar: Cell<Option<Progress>>,
    interrupted: Arc<AtomicBool>,
    /// Once the lab is gone, a signal ends the program as usual.
    finished: Arc<AtomicBool>,
}

impl Waiting {
    fn new() -> Result<Self> {
        let waiting = Self { bar: Cell::new(None), interrupted: Arc::default(), finished: Arc::default() };
        #[cfg(unix)]
        let hang_up = [signal_hook::consts::SIGHUP];
        #[cfg(not(unix))]
        let hang_up = [];
        for &signal in signal_hook::consts::TERM_SIGNALS.iter().chain(&hang_up) {
            signal_hook::flag::register_conditional_default(signal, waiting.finished.clone()).map_err(Error::failed)?;
            signal_hook::flag::register(signal, waiting.interrupted.clone()).map_err(Error::failed)?;
        }
        Ok(waiting)
    }
}

impl lab::Watcher for Waiting {
    fn step(&self, what: &str) {
        self.bar.take();
        terminal::tell(format_args!("{what}...\n"));
    }

    fn playing(&self, elapsed: Time, total: Time) {
        let seconds = |time: Time| time.secs_f64().round() as u64;
        let bar = self.bar.take().unwrap_or_else(|| {
            terminal::tell(format_args!("playing, for {}...\n", number::length(total)));
            Progress::new(seconds(total), "s")
        });
        bar.set(seconds(elapsed), seconds(total));
        self.bar.set(Some(bar));
    }

    fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.finished.store(true, Ordering::SeqCst);
    }
}
