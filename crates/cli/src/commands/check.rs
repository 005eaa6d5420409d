use std::path::{Path, PathBuf};

use import::{Files, Options};
use library::check::Check;
use library::{Changes, Result, ignored};
use scenario::Draft;

use super::import::{Choices, read};
use crate::delivery::Format;
use crate::{bundled, input};

/// Say what Kafka would refuse and what is likely to hurt whatever happens to the group
///
/// Takes scenarios, or any mix of the files that `import` reads. Exits with 2 if the real client or broker would refuse
/// a setting; advice alone leaves the status at 0, unless --strict is given.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim check mine.toml
  rebalance-sim check application.yml deployment.yaml --process-time 80ms --partitions 24")]
pub struct Args {
    /// Scenarios, each checked alone, or your own files, checked together; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Check with a Kafka property, or a key by its path, changed (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = input::key_and_value)]
    set: Vec<(String, String)>,

    /// Exit with 1 on advice, a warning, or anything that is not modelled
    #[arg(long)]
    strict: bool,

    /// Print the findings as JSON, with an entry for each scenario
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    choices: Choices,
}

pub fn run(args: Args) -> Result {
    let options = Options { no_replay: true, never_replays: true, ..args.choices.options() };
    let changes = Changes { set: &args.set, ..Changes::default() };
    let mut check = Check::new(changes, args.json);
    let (mut files, mut own) = (Files::new(&options), Vec::new());
    for path in &args.files {
        let name = path.to_string_lossy();
        match scenario_or_own(&mut files, path).transpose() {
            Some(draft) => {
                check.scenario(&name, draft.and_then(|it| input::import_beside(path, it, changes, &mut Vec::new())))?;
            }
            None => own.push(name),
        }
    }
    if !own.is_empty() {
        check.own_files(&own.join(", "), files)?;
    } else if options.sets_load() || chooses(&options) {
        let help = "change a scenario's values with --set, and its [import] with --set import.KEY=VALUE";
        return Err(ignored("a flag for your own files").help(help));
    }
    let reply = check.finish(args.strict);
    Format { json: args.json, markdown: false }.print(&reply.text).and(reply.status)
}

fn chooses(Options { group, profile, workload, client, selectors, .. }: &Options) -> bool {
    group.is_some() || profile.is_some() || workload.is_some() || client.is_some() || !selectors.is_empty()
}

/// The scenario at `path`, or `None` if it is one of the user's own files and has gone into `files`.
fn scenario_or_own(files: &mut Files, path: &Path) -> Result<Option<Draft>> {
    let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    if is_toml || !path.is_file() && bundled::find(&path.to_string_lossy()).is_some() {
        let draft = input::read_draft(path).map(|(draft, _)| draft);
        let is_sound = draft.as_ref().is_ok_and(|draft| draft.check().is_ok() || !matches!(draft.import(), Ok(None)));
        return if !is_sound && read(files, path).is_ok() { Ok(None) } else { draft.map(Some) };
    }
    match read(files, path) {
        Err(import::Error::Scenario(file, text)) => Ok(Some(Draft::parse(&file, &text)?)),
        result => Ok(result.map(|()| None)?),
    }
}
