//! The host that runs on Node.js, with the packages that npm fetches.

use std::fs;
use std::process::Command;

use scenario::Client;
use trace::OffsetReset;

use super::runtime::{Launcher, Site};
use super::{Host, Limit, limits};
use crate::Error;
use crate::tools::cached;

const GET_NODE: &str = "install Node.js 18 or later with npm, such as Debian's nodejs and npm";
const MANIFEST: &str = include_str!("../../hosts/node/package.json");
const LOCK: &str = include_str!("../../hosts/node/package-lock.json");

pub const HOSTS: &[Host] = &[Host {
    client: Client::Kafkajs,
    install: |_, site| install(site),
    files: &[
        ("node/consumers.js", include_str!("../../hosts/node/consumers.js")),
        ("node/host.js", include_str!("../../hosts/node/host.js")),
        ("node/kafkajs-loop.js", include_str!("../../hosts/node/kafkajs-loop.js")),
        ("node/member.js", include_str!("../../hosts/node/member.js")),
        ("node/options.js", include_str!("../../hosts/node/options.js")),
        ("node/package.json", MANIFEST),
    ],
    records_a_second: 1_000.0,
    shared_by_scenarios: true,
    needs_rehearsal: false,
    auto_offset_store: None,
    no_offset_errors: &[],
    stands_in: &[],
    limits: &[
        limits::RETRY,
        limits::GIVE_UP,
        limits::WORKERS,
        limits::ON_CLOSE,
        limits::CALLBACK_WORK,
        limits::ASYNC_COMMIT,
        Limit {
            applies: |pool| !matches!(pool.config.auto_offset_reset, OffsetReset::Earliest | OffsetReset::Latest),
            why: "KafkaJS starts from the earliest or the latest offset, and `{pool}` from neither",
            help: "set \"auto.offset.reset\" to \"earliest\" or \"latest\"",
        },
    ],
}];

fn install(&Site { tools, watcher, .. }: &Site) -> Result<Launcher, Error> {
    let need =
        |probe: &mut Command| tools.need(probe, "Node.js with npm to drive KafkaJS".to_owned(), GET_NODE, watcher);
    need(Command::new("node").args(["-e", "process.exit(parseInt(process.versions.node) >= 18 ? 0 : 1)"]))?;
    let manifest: serde_json::Value = serde_json::from_str(MANIFEST).expect("package.json is JSON");
    let version = manifest["dependencies"]["kafkajs"].as_str().expect("package.json pins KafkaJS");
    let packages = cached(&format!("kafkajs-{version}"), |into| {
        need(Command::new("npm").arg("--version"))?;
        watcher.step(&format!("fetching KafkaJS {version} with npm, once"));
        fs::write(into.join("package.json"), MANIFEST)?;
        fs::write(into.join("package-lock.json"), LOCK)?;
        let mut npm = Command::new("npm");
        npm.args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]).arg(into);
        tools.run(npm.env("TMPDIR", tools.path("")), "fetch KafkaJS with npm", watcher)
    })?;
    Ok(Box::new(move |tools| {
        let mut node = Command::new("node");
        node.current_dir(tools.path("")).env("NODE_PATH", packages.join("node_modules")).arg("node/consumers.js");
        node.env("LOG_LEVEL", if tools.keep_logs { "INFO" } else { "ERROR" });
        node
    }))
}
