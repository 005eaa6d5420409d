import { button } from "../../../report/src/page/dom.js";
import { connectEditor } from "./editor.js";
import { bundle } from "./engine.js";
import { connectFiles, openLink, openScenario } from "./files.js";
import { addOptions, connectForm, select } from "./form.js";
import { connectResults } from "./results.js";
import { announce, news, past, restore, travel, undone } from "./work.js";

const BLANK = `duration = "3m"

[topics.orders]
partitions = 24
rate = 2000

[consumers.worker]
count = 6
process_time = "1ms"

[[events]]
at = "10s"
action = "crash"
target = "random"
`;

function connectExamples() {
  const examples = [["my-group", "A plain start for your own", BLANK], ...bundle.examples];
  addOptions(
    select("example"),
    examples.map(([name, description]) => [name, `${name}: ${description}`]),
  );
  select("example").addEventListener("change", () => {
    const [name, , text] = examples[select("example").selectedIndex - 1];
    select("example").value = "";
    openScenario({ name, text });
  });
}

connectEditor();
connectForm();
connectResults();
connectFiles();
connectExamples();
button("undo").addEventListener("click", () => travel(past, undone));
button("redo").addEventListener("click", () => travel(undone, past));
news.addEventListener("changed", () => {
  button("undo").disabled = !past.length;
  button("redo").disabled = !undone.length;
});
restore();
if (!(await openLink())) announce();
