// The JSON that ../layout writes. Times are in milliseconds.

interface Colour {
  light: number;
  dark: number;
}

interface Data {
  runs: Layout[];
  colours: Record<"paper" | "panel" | "grid" | "faint" | "muted" | "ink", Colour>;
  tints: Colour[];
  drawing: Drawing;
}

/** ../layout/drawing.rs says what each is. */
interface Drawing {
  thinnest: number;
  palest: number;
  veil: number;
  ruled_height: number;
  few_events: number;
  guide: number;
  dot_room: number;
  most_in_seconds_ms: number;
  time_steps: number[];
  small_tops: number[];
  tops: number[];
}

interface Layout {
  duration: number;
  axis: number;
  names: Record<number, string>;
  events: { from: number; to: number; label: string; count: number }[];
  stalls: Track;
  overdue: { limit: number; marks: [row: number, at: number][] } | null;
  holders: Holders;
  members: Track;
  states: { changes: Record<number, [from: number, key: number][]>; shortest: number };
  coordinator: Track;
  charts: Chart[];
  episode: { start: number; from: number; to: number } | null;
  rebalances: Rebalance[];
  rebalance_count: number;
}

interface Track {
  rows: { title: string; per_row: number; names: string[]; labels: { row: number; rows: number; text: string }[] };
  keys: { name: string; colour: Colour; ink: Colour; quiet: boolean }[];
  marks: Mark[];
  crowded: boolean;
}

/** The JSON has an array of these, in this order. */
interface Mark {
  row: number;
  key: number;
  from: number;
  to: number;
  count: number;
  length: number;
  member: number | null;
  partition: number | null;
  rows: number;
  /** How much of it its spans cover. */
  percent: number;
}

interface Holders {
  bands: [row: number, rows: number, from: number, to: number, member: number][];
  by_holder: boolean;
  holdings: [partition: number, member: number, from: number, to: number][];
  stride: number;
  topics: { name: string; first: number; widths: [from: number, partitions: number][] }[];
}

interface Chart {
  title: string;
  ceiling: number;
  lines: { name: string; colour: Colour; filled: boolean; dotted: boolean; points: Point[]; goal: number | null }[];
  breakdown: string | null;
}

type Point = [at: number, value: number];

interface Rebalance {
  number: number;
  from: number;
  to: number;
  began: number;
  finished: boolean;
  trigger: string;
  held_up: string | null;
  rounds: number;
  moved: number;
  phases: [name: string, length: number, colour: Colour][];
  roles: [member: number, role: string][];
  arrows: Arrow[];
  skipped: number;
}

type Arrow = [at: number, member: number, request: boolean, text: string, times: number];

// The page's own.

/** A stretch of time. */
type Span = [from: number, to: number];

/** One strip of a timeline. */
interface Panel {
  kind: string;
  heading?: HTMLElement;
  height: number;
  draw(surface: import("./surface.js").Surface): void;
  /** The lines of the tooltip at that point, if there is anything to say. */
  describe?(surface: import("./surface.js").Surface, x: number, y: number): string[] | undefined;
}
