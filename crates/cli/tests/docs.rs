//! Every command that the manual shows works, and every link leads somewhere.
//!
//! In a `console` block, each `$ rebalance-sim` line runs and must succeed, unless it ends in `# exits with N`. A block
//! with `title="NAME"` after its language is saved as that file. Each page starts from a fresh copy of the repository.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use crate::support::Sandbox;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Debug, PartialEq)]
enum Step {
    Save { name: String, text: String },
    Run { line: String, status: i32 },
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut lines = page.lines();
    while let Some(opening) = lines.find(|line| line.trim_start().starts_with("```")) {
        let text: String =
            lines.by_ref().take_while(|line| line.trim() != "```").map(|line| format!("{line}\n")).collect();
        if let Some((_, title)) = opening.split_once("title=") {
            steps.push(Step::Save { name: title.trim().trim_matches('"').to_owned(), text });
        } else if opening.trim() == "```console" {
            let joined = text.replace("\\\n", " ");
            let commands = joined.lines().filter_map(|line| line.trim_start().strip_prefix("$ "));
            let ours = commands.filter(|line| line.starts_with("rebalance-sim ") || line.contains("| rebalance-sim "));
            let needs_java = |line: &str| line.contains("rebalance-sim verify") && !line.contains("--recordings");
            steps.extend(ours.filter(|line| !needs_java(line)).map(|line| Step::Run {
                line: line.to_owned(),
                status: line.split_once("# exits with ").map_or(0, |(_, status)| status[..1].parse().unwrap()),
            }));
        }
    }
    steps
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_file() {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        } else if entry.file_name() != "node_modules" {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    }
}

/// How many commands it ran, and what went wrong.
fn follow(page: &Path) -> (usize, Vec<String>) {
    let steps = steps(&fs::read_to_string(page).unwrap());
    let sandbox = Sandbox::new();
    for folder in ["crates", "docs", "scenarios"].into_iter().filter(|_| !steps.is_empty()) {
        copy(&Path::new(ROOT).join(folder), &sandbox.path(folder));
    }
    let binaries = Path::new(crate::support::binary()).parent().unwrap().to_owned();
    let path = env::join_paths([binaries].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let (mut ran, mut failures) = (0, Vec::new());
    for step in steps {
        match step {
            Step::Save { name, text } => drop(sandbox.write(&name, text)),
            Step::Run { line, status } => {
                let mut shell = Command::new("bash");
                shell.args(["-o", "pipefail", "-c", &line.replace(" --open", "")]).current_dir(sandbox.path(""));
                let output = shell.env("PATH", &path).env("HOME", sandbox.path("")).output().unwrap();
                ran += 1;
                if output.status.code() != Some(status) {
                    let stderr = String::from_utf8_lossy(&output.stderr);
                    failures.push(format!("{}: {line}\n{}\n{stderr}", page.display(), output.status));
                }
            }
        }
    }
    (ran, failures)
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let top = ["README.md", "CONTRIBUTING.md"].map(|name| Path::new(ROOT).join(name));
    docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain(top).collect()
}

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let kept = |letter: &char| letter.is_alphanumeric() || "-_ ".contains(*letter);
    heading.trim_start_matches('#').trim().to_lowercase().chars().filter(kept).collect::<String>().replace(' ', "-")
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            if !target.exists() || !wanted.is_empty() && !fs::read_to_string(&target).is_ok_and(has_heading) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn every_command_in_the_manual_works() {
    let pages = pages();
    let (ran, failures): (Vec<usize>, Vec<Vec<String>>) = thread::scope(|scope| {
        let readers: Vec<_> = pages.iter().map(|page| scope.spawn(|| follow(page))).collect();
        readers.into_iter().map(|reader| reader.join().unwrap()).unzip()
    });
    assert!(failures.concat().is_empty(), "{}", failures.concat().join("\n"));
    assert!(ran.iter().sum::<usize>() >= 10, "the manual's commands were not found");
}

#[test]
fn a_command_that_fails_in_a_page_is_caught() {
    let page = "```toml title=\"bad.toml\"\nduration = 1\n```\n\n```console\n\
        $ rebalance-sim run bad.toml   # exits with 2\nsome output\n$ rebalance-sim run \\\n  bad.toml\n\
        $ rebalance-sim verify bad.toml\n```\n";
    let sandbox = Sandbox::new();
    let (ran, failures) = follow(&sandbox.write("page.md", page).path("page.md"));
    assert_eq!((ran, failures.len()), (2, 1), "{failures:?}");
    assert!(failures[0].contains("bad.toml:1"), "{failures:?}");
}
