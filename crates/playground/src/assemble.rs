//! Compiles the engine to WebAssembly, and puts it into one HTML file with the page and the examples.

use std::error::Error;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;
use minijinja::{Environment, UndefinedBehavior, context};
use scenario::Draft;
use serde_json::{Value, json};
use wasm_bindgen_cli_support::Bindgen;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TARGET: &str = "wasm32-unknown-unknown";
/// They follow the report's, in the order of their imports.
const SCRIPTS: [&str; 7] = [
    include_str!("page/engine.js"),
    include_str!("page/work.js"),
    include_str!("page/editor.js"),
    include_str!("page/form.js"),
    include_str!("page/results.js"),
    include_str!("page/files.js"),
    include_str!("page/main.js"),
];

/// Gives the path of the file, by default `results/playground.html`.
pub fn build(out: Option<PathBuf>) -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).ok_or("the crate is not in its workspace")?;
    let mut bound =
        Bindgen::new().input_path(compile(root)?).no_modules(true)?.remove_name_section(true).generate_output()?;
    let mut packed = GzEncoder::new(Vec::new(), Compression::best());
    packed.write_all(&bound.wasm_mut().emit_wasm())?;
    let worker = bound.js().to_owned() + include_str!("page/worker.js");
    let bundle =
        json!({ "worker": worker, "examples": examples(&root.join("scenarios"))?, "choices": crate::form::choices() });

    let page = context! {
        version => env!("CARGO_PKG_VERSION"),
        style => report::page::style() + include_str!("page/playground.css"),
        script => report::page::script(&SCRIPTS),
        // Only a `<` could end the element that holds it.
        bundle => bundle.to_string().replace('<', "\\u003c"),
        engine => base64::engine::general_purpose::STANDARD.encode(packed.finish()?),
    };
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    let out = out.unwrap_or_else(|| root.join("results/playground.html"));
    let html = environment.render_named_str("playground.html", include_str!("page/playground.html"), page)?;
    fs::write(&out, html).map_err(|error| format!("cannot write to {}: {error}", out.display()))?;
    Ok(out)
}

fn compile(root: &Path) -> Result<PathBuf> {
    // Without rustup the target may be there anyway, and if not, cargo says so.
    _ = Command::new("rustup").args(["--quiet", "target", "add", TARGET]).current_dir(root).status();
    let built = Command::new(env!("CARGO"))
        .args(["rustc", "--locked", "--profile", "playground", "--lib", "--crate-type", "cdylib", "--target", TARGET])
        .args(["--package", env!("CARGO_PKG_NAME"), "--message-format", "json-render-diagnostics"])
        // As much stack as a native main thread has.
        .args(["--", "-C", "link-arg=-zstack-size=8388608"])
        .current_dir(root)
        .stderr(Stdio::inherit())
        .output()?;
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().map_while(|it| it.ok());
    let files = messages.filter_map(|message| Some(PathBuf::from(message["filenames"][0].as_str()?)));
    let module = files.last().filter(|_| built.status.success());
    Ok(module.ok_or(format!("the engine could not be compiled for {TARGET}"))?)
}

/// Each one's name, description and text. Its `[expect]` says what it gives unchanged, and here it is there to be changed.
fn examples(folder: &Path) -> Result<Vec<[String; 3]>> {
    let mut examples = Vec::new();
    for entry in fs::read_dir(folder)? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        let Some(name) = file.strip_suffix(".toml") else { continue };
        let mut draft = Draft::parse(&file, &fs::read_to_string(folder.join(&file))?)?;
        draft.unset("expect")?;
        examples.push([name.to_owned(), draft.check()?.description, draft.text()]);
    }
    examples.sort();
    Ok(examples)
}
