//! Installs the hosts that the scenarios need, and makes the commands that start them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use scenario::{Client, Scenario};

use super::{HOSTS, Host, Runtime};
use crate::name::legal_name;
use crate::tools::{Tools, cached};
use crate::{Error, Watcher};

const GET_PYTHON: &str = "install Python 3.10 or later with pip, such as Debian's python3-pip";

type Launcher = Box<dyn Fn(&Tools) -> Command>;

pub struct Installed<'a> {
    pub tools: &'a Tools,
    launchers: BTreeMap<Client, Launcher>,
}

impl<'a> Installed<'a> {
    pub fn new(scenarios: &[&Scenario], tools: &'a Tools, watcher: &dyn Watcher) -> Result<Self, Error> {
        let mut launchers = BTreeMap::new();
        for host in HOSTS {
            tools.write(host.files)?;
            if scenarios.iter().flat_map(|scenario| &scenario.pools).any(|pool| pool.client == host.client) {
                launchers.insert(host.client, install(host, tools, watcher)?);
            }
        }
        tools.compile_java(&HOSTS.map(|host| host.files).concat(), watcher)?;
        Ok(Self { tools, launchers })
    }

    pub fn command(&self, client: Client) -> Command {
        self.launchers[&client](self.tools)
    }
}

fn install(host: &Host, tools: &Tools, watcher: &dyn Watcher) -> Result<Launcher, Error> {
    Ok(match host.runtime {
        Runtime::Java { class } => Box::new(|tools| tools.java(class, if tools.keep_logs { "info" } else { "error" })),
        Runtime::Python { script, package, version } => {
            let packages = pip(host.name, package, version, tools, watcher)?;
            Box::new(move |tools| {
                let mut python = Command::new("python3");
                python.current_dir(tools.path("")).env("PYTHONPATH", &packages).args(["-u", script]);
                python
            })
        }
    })
}

fn pip(name: &str, package: &str, version: &str, tools: &Tools, watcher: &dyn Watcher) -> Result<PathBuf, Error> {
    let probe = "import pip, sys; assert sys.version_info >= (3, 10); print(sys.implementation.cache_tag)";
    let python = tools.run(Command::new("python3").args(["-c", probe]), "run Python", watcher);
    let python = python.map_err(|error| match error {
        Error::Interrupted => error,
        _ => Error::Missing { what: format!("python3 with pip to drive {name}"), help: GET_PYTHON },
    })?;
    // A wheel serves one version of Python.
    cached(&format!("{package}-{version}-{}", legal_name(python.trim())), |into| {
        watcher.step(&format!("fetching {package} {version} with pip, once"));
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target"]).arg(into);
        pip.arg(format!("{package}=={version}")).env("TMPDIR", tools.path(""));
        tools.run(&mut pip, &format!("fetch {package} with pip"), watcher)
    })
}
