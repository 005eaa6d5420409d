//! The hosts that are written in Go: one module, with a program for each library.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use scenario::Client;
use trace::{Matcher, Protocol, Version};

use super::runtime::{Launcher, Site};
use super::{Host, Limit, limits};
use crate::Error;
use crate::tools::{Files, cached};

const GET_GO: &str = "install Go 1.26 or later, from https://go.dev/dl";

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("go/", $name), include_str!(concat!("../../hosts/go/", $name)))),*]
    };
}

const MODULE: Files = files![
    "go.mod",
    "go.sum",
    "host/callback.go",
    "host/errors.go",
    "host/handler.go",
    "host/host.go",
    "host/member.go",
    "host/order.go",
    "franz-go/config.go",
    "franz-go/main.go",
    "kafka-go/main.go",
    "sarama/config.go",
    "sarama/main.go",
];

/// The releases of sarama that are played beside the one in `go.mod`.
const OLDER_SARAMAS: [(Version, &str); 2] =
    [(Version(1, 60), "github.com/IBM/sarama@v1.60.2"), (Version(1, 61), "github.com/IBM/sarama@v1.61.1")];

const FRANZ_GO: Host = Host {
    client: Client::FranzGo,
    install: |_, site| install(Client::FranzGo, None, site),
    files: MODULE,
    records_a_second: 10_000.0,
    shared_by_scenarios: true,
    needs_rehearsal: false,
    auto_offset_store: None,
    no_offset_errors: &["OFFSET_OUT_OF_RANGE"],
    stands_in: &[],
    limits: &[
        limits::WORKERS,
        limits::RETRY,
        limits::ON_CLOSE,
        Limit {
            applies: |pool| pool.config.protocol == Protocol::Consumer && pool.config.pattern == Some(Matcher::Client),
            why: "under KIP-848 franz-go leaves a pattern to the broker, and `{pool}` matches its own",
            help: "add --set consumers.{pool}.pattern_matcher=broker",
        },
    ],
};

pub const HOSTS: &[Host] = &[
    FRANZ_GO,
    Host {
        client: Client::Sarama,
        install: |version, site| {
            let older = OLDER_SARAMAS.iter().find(|(older, _)| *older == version);
            install(Client::Sarama, older.map(|&(_, release)| release), site)
        },
        limits: &[
            limits::WORKERS,
            limits::ASYNC_COMMIT,
            limits::ON_CLOSE,
            Limit {
                applies: |pool| pool.usage.sarama < OLDER_SARAMAS[0].0,
                why: "verify plays sarama from 1.60 on, and `{pool}` has an older release",
                help: "to check the rest of the scenario, add --set consumers.{pool}.client_version=1.60",
            },
        ],
        ..FRANZ_GO
    },
    Host {
        client: Client::KafkaGo,
        install: |_, site| install(Client::KafkaGo, None, site),
        // By default each record has a commit of its own.
        records_a_second: 1_000.0,
        limits: &[limits::WORKERS, limits::RETRY, limits::CALLBACK_WORK, limits::ON_CLOSE],
        ..FRANZ_GO
    },
];

/// `release` takes the place of the one that `go.mod` names.
fn install(client: Client, release: Option<&str>, site: &Site) -> Result<Launcher, Error> {
    let mut source = DefaultHasher::new();
    (MODULE, release).hash(&mut source);
    let folder = cached(&format!("{client}-host-{:016x}", source.finish()), |into| build(client, release, into, site))?;
    let program = folder.join(client.to_string());
    Ok(Box::new(move |tools| {
        let mut host = Command::new(&program);
        host.args(tools.keep_logs.then_some("-logs"));
        host
    }))
}

fn build(client: Client, release: Option<&str>, into: &Path, site: &Site) -> Result<String, Error> {
    let &Site { tools, watcher, .. } = site;
    let go = |arguments: &[&str]| {
        let mut go = Command::new("go");
        go.arg("-C").arg(tools.path("go")).args(arguments);
        go.env("GOWORK", "off").env("CGO_ENABLED", "0").env("GOTMPDIR", tools.path(""));
        go
    };
    // It fails if Go is older than `go.mod` asks, and cannot fetch a newer one by itself.
    tools.need(&mut go(&["list", "-m"]), format!("Go to drive {client}"), GET_GO, watcher)?;
    watcher.step(&format!("fetching and building {client} with Go, once"));
    // `go get` rewrites the list of modules, which the next build needs as it was.
    for ending in ["mod", "sum"] {
        fs::copy(tools.path(&format!("go/go.{ending}")), tools.path(&format!("go/build.{ending}")))?;
    }
    if let Some(release) = release {
        tools.run(&mut go(&["get", "-modfile=build.mod", release]), &format!("fetch {release}"), watcher)?;
    }
    let mut build = go(&["build", "-modfile=build.mod", "-trimpath", "-buildvcs=false", "-o"]);
    tools.run(build.arg(into).arg(format!("./{client}")), &format!("build {client} with Go"), watcher)
}
