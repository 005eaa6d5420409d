//! The hosts that are Python scripts, each with a package that pip fetches.

use std::path::PathBuf;
use std::process::Command;

use scenario::{Client, Retry, Then};
use trace::{Matcher, Protocol};

use super::runtime::{Launcher, Site};
use super::{Host, Limit};
use crate::Error;
use crate::name::legal_name;
use crate::tools::cached;

const GET_PYTHON: &str = "install Python 3.10 or later with pip, such as Debian's python3-pip";

pub const HOSTS: &[Host] = &[Host {
    client: Client::Librdkafka,
    install: |_, site| install("consumers.py", "confluent-kafka", "2.15.1", site),
    files: &[("consumers.py", include_str!("../../hosts/consumers.py"))],
    records_a_second: 4_000.0,
    shared_by_scenarios: false,
    needs_rehearsal: false,
    auto_offset_store: Some("enable.auto.offset.store"),
    no_offset_errors: &["_AUTO_OFFSET_RESET"],
    stands_in: &[],
    limits: &[
        Limit {
            applies: |pool| pool.errors.retry != Retry::InPlace,
            why: "verify's librdkafka consumers retry in place, and `{pool}` seeks or pauses",
            help: "to check the rest of the scenario, add --set consumers.{pool}.errors.retry=in_place",
        },
        Limit {
            applies: |pool| pool.errors.then == Then::Exit,
            why: "verify's librdkafka consumers skip a record that they give up, and `{pool}` exits",
            help: "to check the rest of the scenario, add --set consumers.{pool}.errors.then=skip",
        },
        Limit {
            applies: |pool| pool.config.protocol == Protocol::Consumer && pool.config.pattern == Some(Matcher::Client),
            why: "under KIP-848 librdkafka leaves a pattern to the broker, and `{pool}` matches its own",
            help: "add --set consumers.{pool}.pattern_matcher=broker",
        },
        Limit {
            applies: |pool| !pool.usage.rebalance_callback,
            why: "librdkafka's Python binding always has a rebalance callback, and `{pool}` has none",
            help: "add --set consumers.{pool}.rebalance_callback=true",
        },
        Limit {
            applies: |pool| pool.workers > 0,
            why: "verify's librdkafka consumers work in the polling thread, and `{pool}` has workers",
            help: "to check the rest of the scenario, add --set consumers.{pool}.workers=0",
        },
    ],
}];

fn install(script: &'static str, package: &str, version: &str, site: &Site) -> Result<Launcher, Error> {
    let packages = pip(package, version, site)?;
    Ok(Box::new(move |tools| {
        let mut python = Command::new("python3");
        python.current_dir(tools.path("")).env("PYTHONPATH", &packages).args(["-u", script]);
        python
    }))
}

fn pip(package: &str, version: &str, &Site { tools, watcher, .. }: &Site) -> Result<PathBuf, Error> {
    let probe = "import pip, sys; assert sys.version_info >= (3, 10); print(sys.implementation.cache_tag)";
    let python = tools.run(Command::new("python3").args(["-c", probe]), "run Python", watcher);
    let python = python.map_err(|error| match error {
        Error::Interrupted => error,
        _ => Error::Missing { what: format!("python3 with pip to drive {package}"), help: GET_PYTHON },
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
