// What comes in and goes out: dropped files, links and saved files.

import { addressed } from "../../../report/src/page/address.js";
import { button, copies, find, html, input } from "../../../report/src/page/dom.js";
import { clerk, Lane, unpacked } from "./engine.js";
import { played, player, reportHtml } from "./results.js";
import { show, sourceOf, step, work } from "./work.js";

/** The engine holds them in memory twice. */
const MOST_DROPPED_BYTES = 500e6;

/** The files so far, by name: a manifest may follow its settings. @type {Map<string, File>} */
const dropped = new Map();
/** The user's answers where the files leave a choice. @type {Record<string, string>} */
let chosen = {};
/** The text that they last gave. @type {string | undefined} */
let imported;

/** @param {boolean} isBad @param {(Node | string)[]} parts */
function notify(isBad, ...parts) {
  const notice = find(document, "#notice", HTMLElement);
  notice.replaceChildren(
    ...parts,
    action("Close", () => (notice.hidden = true)),
  );
  notice.className = isBad ? "bad" : "";
  notice.hidden = false;
}

/** @param {string} label @param {() => unknown} act */
function action(label, act) {
  const control = html("button", { type: "button" }, label);
  control.addEventListener("click", act);
  return control;
}

/** @param {Answer} answer */
const reasons = ({ problems = [] }) =>
  problems.map(({ line, text }) => (line ? `Line ${line}: ` : "") + text).join("\n");

/** Another scenario takes the place of this one. @param {Source & Partial<Work>} other */
export function openScenario(other) {
  forgetFiles();
  history.replaceState(null, "", "#");
  return step({ command: "run", beside: "", ...other });
}

function forgetFiles() {
  dropped.clear();
  chosen = {};
  imported = undefined;
  find(document, "#notice", HTMLElement).hidden = true;
}

/** @param {File[]} added */
async function importFiles(added) {
  if (added.some(({ name }) => name.endsWith(".toml"))) forgetFiles();
  const all = new Map(dropped);
  for (const [index, file] of added.entries()) {
    // A file that is dropped again is a newer one, but two in one drop are from different folders.
    const twins = added.slice(0, index).filter(({ name }) => name === file.name).length;
    all.set(twins ? `${twins + 1}/${file.name}` : file.name, file);
  }
  const files = [...all.values()];
  if (files.reduce((sum, { size }) => sum + size, 0) > MOST_DROPPED_BYTES) {
    return notify(
      true,
      "That is more than the playground's limit of 500 MB. The command line reads files of any size.",
    );
  }
  player.stop();
  const answer = await played(
    { kind: "import", files: [...all].map(([name, { size }]) => [name, size]), ...chosen },
    files,
  );
  if (!answer) return notify(true, "The import was stopped.");
  const { text, name = "", remarks, assumed = [], is_scenario, choice } = answer;
  if (text !== undefined && is_scenario) return openScenario({ name, text });
  if (!answer.problems) all.forEach((file, name) => dropped.set(name, file));
  const names = [...dropped.keys()].join(", ");
  const forget = action("Forget these files", forgetFiles);
  if (text === undefined) {
    const options = (choice?.known ?? []).slice(0, 50).map((one) =>
      action(one, () => {
        chosen[choice?.key ?? ""] = one;
        importFiles([]);
      }),
    );
    if (choice) notify(false, `${names}: which ${choice.key}?\n`, ...options, forget);
    else notify(true, `Nothing was imported: ${reasons(answer)}\n`, dropped.size ? forget : "");
    // The import may have taken the place of a run.
    return show({});
  }
  const lost = imported !== undefined && imported !== work.text ? "This replaced your changes; Undo has them. " : "";
  const more = `${lost}Drop any other files before you change the scenario: they are read with these until you reload.`;
  imported = text;
  const guessed = assumed.length ? `The files do not tell these, so set them yourself: ${assumed.join(", ")}.\n` : "";
  notify(false, html("strong", {}, `Imported ${names}.`), ` ${more}\n${guessed}${remarks}`, forget);
  history.replaceState(null, "", "#");
  return step({ name, text, command: "run", beside: "" });
}

/** @param {string} name @param {string} text */
function save(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The scenario is in the fragment, which a browser sends to no server. */
async function link() {
  const shares = [work, ...(work.beside === "pinned" && work.pinned ? [work.pinned] : [])];
  const answers = await Promise.all(shares.map((one) => clerk.ask({ kind: "share", source: sourceOf(one) })));
  const [text, pinned] = answers.map((answer) => answer?.text);
  if (text === undefined) return void notify(true, `No link was copied. ${reasons(answers[0] ?? {})}`);
  const shared = JSON.stringify({ ...work, text, pinned: pinned ? { name: work.name, text: pinned } : null });
  const stream = new Blob([shared]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const fragment = addressed();
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  fragment.set("scenario", base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""));
  return new URL(`#${fragment}`, location.href).href;
}

/** Opens the scenario in the address, if there is one. The work that it replaces can be had back with Undo. */
export async function openLink() {
  const fragment = addressed();
  const packed = fragment.get("scenario");
  if (packed === null) return false;
  // A reload must keep what is changed from here on.
  fragment.delete("scenario");
  history.replaceState(null, "", `#${fragment}`);
  try {
    const shared = await unpacked(packed.replaceAll("-", "+").replaceAll("_", "/"), "deflate").json();
    const [name, text, command, beside] = [shared.name, shared.text, shared.command, shared.beside].map(String);
    const pinned = shared.pinned ? { name, text: String(shared.pinned.text) } : null;
    await step({ name, text, command, beside, pinned });
    return true;
  } catch {
    history.replaceState(null, "", "#");
    notify(true, "This link is damaged, or was cut short on its way.");
    return false;
  }
}

export function connectFiles() {
  const picker = input("picker");
  button("open").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    importFiles([...(picker.files ?? [])]);
    picker.value = "";
  });
  for (const kind of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(kind, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover");
      if (kind === "drop") importFiles([...event.dataTransfer.files]);
    });
  }
  addEventListener("hashchange", openLink);
  copies(button("share"), link);
  button("save-scenario").addEventListener("click", () => save(`${work.name}.toml`, work.text));
  button("save-report").addEventListener("click", () => {
    if (reportHtml) save(`${work.name}-report.html`, reportHtml);
    else notify(true, "The report of this scenario is not finished yet.");
  });
  button("save-summary").addEventListener("click", async () => {
    const lane = new Lane();
    const [name, answer] = [work.name, await lane.ask({ kind: "summary", source: sourceOf() })];
    lane.endWorker();
    if (answer?.text) save(`${name}-summary.json`, answer.text);
    else notify(true, reasons(answer ?? {}));
  });
}
