// The JSON that the engine (../lib.rs) takes and gives.

interface Source {
  name: string;
  text: string;
}

interface Problem {
  line: number | null;
  text: string;
}

/** Every answer may have problems, and then lacks the rest. */
interface Answer {
  problems?: Problem[];
  text?: string;
  events?: [key: string, value: string][][];
  group?: Group;
  html?: string;
  offers?: Offer[];
  remark?: string;
  name?: string;
  remarks?: string;
  assumed?: string[];
  is_scenario?: boolean;
  choice?: { key: string; known: string[] };
}

interface Group {
  assignor: string;
  client: [key: string, value: string];
  is_static: boolean;
  dials: Dial[];
  fields: Field[];
  goals: Field[];
}

interface Dial {
  label: string;
  knob: number | null;
  key: string;
  value: number;
  min: number;
  max: number;
}

interface Field {
  label: string;
  key: string;
  value: string;
  hint: string;
}

interface Offer {
  set: string[];
  gain: string;
  worse: string | null;
}

type Change =
  | { set: string[] }
  | { knob: { index: number; key: string; value: number } }
  | { assignor: string }
  | { static: boolean }
  | { add_event: string }
  | { remove_event: number };

/** What ../assemble.rs puts into the page. */
interface Bundle {
  worker: string;
  examples: [name: string, description: string, text: string][];
  choices: Record<"assignors" | "clients" | "incidents", [value: string, label: string][]>;
}

/** All that a reload keeps. */
interface Work extends Source {
  command: string;
  /** An assignor, "pinned", or nothing. */
  beside: string;
  pinned: Source | null;
}

/** The script that wasm-bindgen writes defines it, in the worker. */
declare const wasm_bindgen: {
  initSync(options: { module: WebAssembly.Module }): void;
  answer(job: string, bytes: Uint8Array): string;
};
