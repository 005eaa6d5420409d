//! Installs the brokers and the hosts that the scenarios need, and makes the commands that start them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;

use scenario::{Client, Scenario};
use trace::Version;

use super::{HOSTS, Host, Runtime};
use crate::java::{Jdk, Program};
use crate::name::legal_name;
use crate::tools::{Tools, cached};
use crate::{Error, Watcher, cluster};

const GET_PYTHON: &str = "install Python 3.10 or later with pip, such as Debian's python3-pip";

type Launcher = Box<dyn Fn(&Tools) -> Command>;

pub struct Installed<'a> {
    pub tools: &'a Tools,
    clusters: BTreeMap<Version, Program>,
    launchers: BTreeMap<(Client, Version), Launcher>,
}

impl<'a> Installed<'a> {
    pub fn new(scenarios: &[&Scenario], tools: &'a Tools, jdk: &Jdk, watcher: &dyn Watcher) -> Result<Self, Error> {
        HOSTS.map(|host| host.files).into_iter().chain([cluster::FILES]).try_for_each(|files| tools.write(files))?;
        let mut installed = Self { tools, clusters: BTreeMap::new(), launchers: BTreeMap::new() };
        for version in BTreeSet::from_iter(scenarios.iter().map(|scenario| scenario.broker.version)) {
            installed.clusters.insert(version, jdk.compile("Cluster", version, false, watcher)?);
        }
        let pools = scenarios.iter().flat_map(|scenario| &scenario.pools);
        for (client, version) in BTreeSet::from_iter(pools.map(|pool| (pool.client, pool.usage.version))) {
            installed.launchers.insert((client, version), install(Host::of(client), version, tools, jdk, watcher)?);
        }
        Ok(installed)
    }

    pub fn cluster(&self, version: Version) -> Command {
        self.clusters[&version].command(self.tools, "error")
    }

    pub fn host(&self, client: Client, version: Version) -> Command {
        self.launchers[&(client, version)](self.tools)
    }
}

fn install(host: &Host, kafka: Version, tools: &Tools, jdk: &Jdk, watcher: &dyn Watcher) -> Result<Launcher, Error> {
    Ok(match host.runtime {
        Runtime::Java { class, with_spring } => {
            let program = jdk.compile(class, kafka, with_spring, watcher)?;
            Box::new(move |tools| program.command(tools, if tools.keep_logs { "info" } else { "error" }))
        }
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
