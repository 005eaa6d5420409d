//! What the commands that simulate share: their flags, and how the library's reply is delivered.

use std::path::PathBuf;

use library::{Destination, Reply, Request, Result};
use report::page::PAGE;

use crate::arguments;
use crate::input::Settings;
use crate::output::{Folder, OutputArgs};
use crate::terminal::{self, Progress};

pub fn seed_count() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(study::MAX_SEEDS))
}

// The flags of the commands whose result is a comparison. A doc comment here would replace their help.
#[derive(clap::Args)]
pub struct Common {
    /// How many seeds to run, all of which then go into the files and the JSON [default: as many as are quick]
    #[arg(long, value_name = "N", value_parser = seed_count())]
    pub seeds: Option<u32>,
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Format {
    /// Print the answer as Markdown, for a review or a CI summary
    #[arg(long)]
    pub markdown: bool,

    /// Print JSON instead of the answer
    #[arg(long, conflicts_with = "markdown")]
    pub json: bool,
}

impl Format {
    /// Does a command's work under a progress bar, and saves its files.
    pub fn work<T>(
        &self,
        seeds: Option<u32>,
        folder: Option<Folder>,
        work: impl FnOnce(&Request) -> Result<Reply<T>>,
    ) -> Result<Reply<T>> {
        let format = match self {
            Self { json: true, .. } => library::Format::Json,
            Self { markdown: true, .. } => library::Format::Markdown,
            _ => library::Format::Styled,
        };
        let page = folder.as_ref().map(|folder| Destination::new(folder.path().join(PAGE).display().to_string()));
        let command = arguments::command_line();
        let mut reply = work(&Request { seeds, format, page, command, progress: &Progress::new(0, "runs") })?;
        terminal::tell(&reply.remarks);
        folder.map(|folder| folder.save(std::mem::take(&mut reply.files))).transpose()?;
        Ok(reply)
    }

    /// As [`Format::work`], and prints the answer.
    pub fn answer<T>(
        &self,
        seeds: Option<u32>,
        folder: Option<Folder>,
        work: impl FnOnce(&Request) -> Result<Reply<T>>,
    ) -> Result {
        let reply = self.work(seeds, folder, work)?;
        self.print(&reply.text).and(reply.status)
    }

    pub fn print(&self, text: &str) -> Result {
        if self.json || self.markdown { terminal::print_data(text) } else { terminal::print(text) }
    }
}

impl Common {
    /// `kind` is the command's name, `name` the first scenario's, and `inputs` the files that were read.
    pub fn answer<T>(
        &self,
        kind: &str,
        name: &str,
        inputs: &[PathBuf],
        work: impl FnOnce(&Request) -> Result<Reply<T>>,
    ) -> Result {
        let folder = self.output.folder(&format!("{name}-{kind}"), &library::compare::file_names(kind), inputs)?;
        self.format.answer(self.seeds, folder, work)
    }
}
