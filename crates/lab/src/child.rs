//! Processes that cannot outlive the lab.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use trace::Time;

use crate::clock::wall_clock;
use crate::{Error, Watcher};

/// A process in a group of its own, so that Ctrl-C reaches the lab alone. Dropping it kills the group.
pub struct Child {
    process: process::Child,
    input: Option<Sender<String>>,
}

impl Child {
    /// Our own programs also end when their input does, which covers a lab that is killed outright.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut process = os::detach(command).stdin(Stdio::piped()).spawn()?;
        let mut pipe = process.stdin.take().expect("it was piped");
        let (input, lines) = mpsc::channel::<String>();
        // A frozen process reads nothing, and must not hold up the driver.
        thread::spawn(move || lines.iter().try_for_each(|line| pipe.write_all((line + "\n").as_bytes())));
        Ok(Self { process, input: Some(input) })
    }

    /// Runs a tool to its end, and gives what it printed.
    pub fn run(command: &mut Command, what: &str, log: &Path, watcher: &dyn Watcher) -> Result<String, Error> {
        let file = File::create(log)?;
        let mut child = Self::spawn(command.stdout(file.try_clone()?).stderr(file))?;
        if child.finish(Time::NEVER, watcher)?.is_some_and(|status| status.success()) {
            Ok(String::from_utf8_lossy(&fs::read(log)?).into_owned())
        } else {
            Err(Error::Failed { what: format!("could not {what}"), log: tail(log) })
        }
    }

    /// A process that has died is noticed when its output ends.
    pub fn send_line(&self, line: String) {
        self.input.as_ref().and_then(|input| input.send(line).ok());
    }

    /// Hands over each line of its standard output, and then `None`.
    pub fn on_output(&mut self, each: impl FnMut(Option<String>) + Send + 'static) {
        read_lines(self.process.stdout.take().expect("it was piped"), each);
    }

    pub fn on_errors(&mut self, each: impl FnMut(Option<String>) + Send + 'static) {
        read_lines(self.process.stderr.take().expect("it was piped"), each);
    }

    pub fn freeze(&self, frozen: bool) -> io::Result<()> {
        os::freeze(&self.process, frozen)
    }

    /// Closes its input and waits for it to end. None if it still runs once the `patience` is over.
    pub fn finish(&mut self, patience: Time, watcher: &dyn Watcher) -> Result<Option<ExitStatus>, Error> {
        self.input = None;
        let since = wall_clock();
        while !watcher.interrupted() {
            let status = self.process.try_wait()?;
            if status.is_some() || wall_clock() - since > patience {
                return Ok(status);
            }
            thread::sleep(Duration::from_millis(10));
        }
        Err(Error::Interrupted)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if matches!(self.process.try_wait(), Ok(None)) && os::kill(&mut self.process).is_ok() {
            let _ = self.process.wait();
        }
    }
}

fn read_lines(pipe: impl Read + Send + 'static, mut each: impl FnMut(Option<String>) + Send + 'static) {
    thread::spawn(move || {
        for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
            each(Some(String::from_utf8_lossy(&line).into_owned()));
        }
        each(None);
    });
}

/// The last lines of a log that may explain a failure.
pub fn tail(log: &Path) -> String {
    let bytes = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    // A healthy Kafka prints these too.
    let usual = [" INFO ", " WARN ", "Formatting metadata", "Bootstrap metadata"];
    let routine =
        |line: &&str| line.trim().is_empty() || line.starts_with('\t') || usual.iter().any(|it| line.contains(it));
    let lines: Vec<&str> = text.lines().filter(|line| !routine(line)).collect();
    lines[lines.len().saturating_sub(8)..].join("\n")
}

pub use os::allow_many_sockets;

#[cfg(unix)]
mod os {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};

    pub fn detach(command: &mut Command) -> &mut Command {
        command.process_group(0)
    }

    pub fn freeze(child: &Child, frozen: bool) -> io::Result<()> {
        Ok(kill_process_group(Pid::from_child(child), if frozen { Signal::STOP } else { Signal::CONT })?)
    }

    pub fn kill(child: &mut Child) -> io::Result<()> {
        Ok(kill_process_group(Pid::from_child(child), Signal::KILL)?)
    }

    /// Shells start with a limit of 1,024 or less, and the proxy holds two for each connection.
    pub fn allow_many_sockets() -> io::Result<()> {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.unwrap_or(u64::MAX).min(10_000);
        Ok(setrlimit(Resource::Nofile, Rlimit { current: current.map(|now| now.max(wanted)), maximum })?)
    }
}

#[cfg(not(unix))]
mod os {
    use std::io;
    use std::process::{Child, Command};

    pub fn detach(command: &mut Command) -> &mut Command {
        command
    }

    pub fn freeze(_: &Child, _: bool) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "gc_pause needs Linux, macOS or WSL"))
    }

    pub fn kill(child: &mut Child) -> io::Result<()> {
        child.kill()
    }

    pub fn allow_many_sockets() -> io::Result<()> {
        Ok(())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    struct Nobody;

    impl Watcher for Nobody {
        fn step(&self, _: &str) {}
        fn playing(&self, _: Time, _: Time) {}
        fn interrupted(&self) -> bool {
            false
        }
    }

    #[test]
    fn the_wait_for_a_process_that_ignores_the_end_of_its_input_has_a_limit() {
        let finish =
            |command: &mut Command, patience| Child::spawn(command).unwrap().finish(patience, &Nobody).unwrap();
        assert_eq!(finish(Command::new("sleep").arg("60"), Time::from_ms(50)), None);
        assert!(finish(&mut Command::new("cat"), Time::NEVER).unwrap().success());
    }
}
