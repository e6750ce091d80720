// What the node sends the page. actors/internal/observe/page.go and internal/web/search.go are the other side.

interface Overview {
  app: string;
  node: string;
  nodes: NodeStatus[];
  tasks: TaskStatus[];
  stages: Stage[];
  activity: Record<string, Activity | undefined>;
  events?: JobEvent[] | null;
  failures?: JobEvent[] | null;
  end: JobEvent | null;
  held: boolean;
}

interface JobEvent {
  kind: string;
  time: number;
  node?: string;
  address?: string;
  task?: string;
  step?: string;
  record?: Origin;
  cause?: string;
  moves?: { from: string; to: string; why: string; tasks: Record<string, number[]> }[];
  more?: number;
}

interface Origin {
  topic: string;
  partition: number;
  offset: number;
}

interface NodeStatus {
  node: string;
  address: string;
  zone: string;
  state: "ready" | "unready" | "leaving" | "silent";
  assigner: boolean;
  waiting: string;
}

interface TaskStatus {
  stage: string;
  partition: number;
  node: string;
  phase: "standby" | "restoring" | "running" | "failed" | "stopped" | "unknown";
  lag: number;
  time?: string;
  restored: number;
  waiting: string;
  restarts: number;
}

interface Stage {
  name: string;
  tasks: number;
  global: boolean;
  steps: string[];
  reads: string[];
  writes: string[];
  after: string[];
  consults: string[];
}

interface Activity {
  at: number;
  counters: Record<string, Record<string, number>>;
  stalls: Record<string, number | undefined>;
  memory: number;
  errors: { time: string; message: string; details: [string, string][] }[];
  // A node of an earlier version lacks these.
  history?: Sample[] | null;
  latest?: Record<string, { at: number; all: number; failed: number } | undefined> | null;
  backlogs?: Record<string, { lag: number; trend: number } | undefined> | null;
  oldest_windows?: Record<string, Record<number, number | undefined> | undefined> | null;
}

interface Sample {
  at: number;
  processed: number;
  written: number;
  left_out: number;
  lag: number;
}

interface Rejects {
  topic: string;
  records: { step: string; cause: string; record: Origin | null; time: number; key: Excerpt | null; value: Excerpt | null }[] | null;
  older: boolean;
  error: string;
}

interface Excerpt {
  text: string;
  base64: boolean;
  size: number;
  cut: boolean;
}

interface Rows {
  records: { key: string; value: string; time: number; window_start?: number; window_end?: number }[];
  cursor: string | null;
  missing: string;
  windows: string;
  readings: { partition: number }[] | null;
}

// What the page's files pass each other.

/** What is busy will pass by itself, as a hand-over does. */
type Tone = "good" | "busy" | "warn" | "bad";

type Content = Node | string;

/** A task, with how it is doing. */
interface Task extends TaskStatus {
  name: string;
  tone: Tone;
  /** For how many seconds, or 0 if it is not. */
  stalled: number;
  /** By how many offsets a second its lag keeps changing, or 0. */
  trend: number;
}

/** A counter's gain a second, over the given stages; NaN until it is known. */
type Rate = (counter: string, stages: Stage[]) => number;
