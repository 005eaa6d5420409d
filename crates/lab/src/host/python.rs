//! The hosts that are Python scripts, each with a package that pip fetches.

use std::path::PathBuf;
use std::process::Command;

use scenario::Client;
use trace::{Matcher, Protocol};

use super::runtime::{Launcher, Site};
use super::{Host, Limit, limits};
use crate::Error;
use crate::name::legal_name;
use crate::tools::{Files, cached};

const GET_PYTHON: &str = "install Python 3.10 or later (3.11 for aiokafka) with pip, such as Debian's python3-pip";

const FILES: Files = &[
    ("python/aiokafka_loop.py", include_str!("../../hosts/python/aiokafka_loop.py")),
    ("python/consumers.py", include_str!("../../hosts/python/consumers.py")),
    ("python/host.py", include_str!("../../hosts/python/host.py")),
    ("python/kafka_python_loop.py", include_str!("../../hosts/python/kafka_python_loop.py")),
    ("python/librdkafka_loop.py", include_str!("../../hosts/python/librdkafka_loop.py")),
    ("python/member.py", include_str!("../../hosts/python/member.py")),
    ("python/pure_python.py", include_str!("../../hosts/python/pure_python.py")),
];

const KAFKA_PYTHON: Host = Host {
    client: Client::KafkaPython,
    install: |_, site| install("python/kafka_python_loop.py", ("kafka-python", "3.0.13"), (3, 10), site),
    files: FILES,
    records_a_second: 1_000.0,
    // Each poll passes between two threads several times, and so waits for the other members' hold on the GIL.
    shared_by_scenarios: false,
    needs_rehearsal: false,
    auto_offset_store: None,
    no_offset_errors: &["NoOffsetForPartitionError", "OffsetOutOfRangeError"],
    stands_in: &[],
    limits: &[limits::RETRY, limits::GIVE_UP, limits::WORKERS, limits::ON_CLOSE],
};

pub const HOSTS: &[Host] = &[
    Host {
        client: Client::Librdkafka,
        install: |_, site| install("python/librdkafka_loop.py", ("confluent-kafka", "2.15.1"), (3, 10), site),
        records_a_second: 4_000.0,
        auto_offset_store: Some("enable.auto.offset.store"),
        no_offset_errors: &["_AUTO_OFFSET_RESET"],
        limits: &[
            limits::RETRY,
            limits::GIVE_UP,
            Limit {
                applies: |pool| {
                    pool.config.protocol == Protocol::Consumer && pool.config.pattern == Some(Matcher::Client)
                },
                why: "under KIP-848 librdkafka leaves a pattern to the broker, and `{pool}` matches its own",
                help: "add --set consumers.{pool}.pattern_matcher=broker",
            },
            Limit {
                applies: |pool| !pool.usage.rebalance_callback,
                why: "librdkafka's Python binding always has a rebalance callback, and `{pool}` has none",
                help: "add --set consumers.{pool}.rebalance_callback=true",
            },
            limits::WORKERS,
        ],
        ..KAFKA_PYTHON
    },
    KAFKA_PYTHON,
    Host {
        client: Client::Aiokafka,
        install: |_, site| install("python/aiokafka_loop.py", ("aiokafka", "0.15.0"), (3, 11), site),
        shared_by_scenarios: true,
        ..KAFKA_PYTHON
    },
];

/// `oldest` is the first version of Python that the package runs on.
fn install(script: &'static str, package: (&str, &str), oldest: (u8, u8), site: &Site) -> Result<Launcher, Error> {
    let packages = pip(package, oldest, site)?;
    Ok(Box::new(move |tools| {
        let mut python = Command::new("python3");
        python.current_dir(tools.path("")).env("PYTHONPATH", &packages).args(["-u", script]);
        python.env("LOG_LEVEL", if tools.keep_logs { "INFO" } else { "CRITICAL" });
        python
    }))
}

fn pip((package, version): (&str, &str), oldest: (u8, u8), site: &Site) -> Result<PathBuf, Error> {
    let &Site { tools, watcher, .. } = site;
    let probe = &format!("import pip, sys; assert sys.version_info >= {oldest:?}; print(sys.implementation.cache_tag)");
    let what = format!("python3 with pip to drive {package}");
    let python = tools.need(Command::new("python3").args(["-c", probe]), what, GET_PYTHON, watcher)?;
    // A wheel serves one version of Python.
    cached(&format!("{package}-{version}-{}", legal_name(python.trim())), |into| {
        watcher.step(&format!("fetching {package} {version} with pip, once"));
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target"]).arg(into);
        pip.arg(format!("{package}=={version}")).env("TMPDIR", tools.path(""));
        tools.run(&mut pip, &format!("fetch {package} with pip"), watcher)
    })
}
