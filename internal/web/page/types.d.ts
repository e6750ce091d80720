// What the node sends the page. actors/internal/observe/page.go and internal/web/page.go are the other side.

interface Overview {
  app: string;
  node: string;
  nodes: NodeStatus[];
  tasks: TaskStatus[];
  stages: Stage[];
  activity: Record<string, Activity | undefined>;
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
}

interface Rows {
  records: { key: string; value: string; time: number; window_start?: number; window_end?: number }[];
  cursor: string | null;
}

// What the page's files pass each other.

type Tone = "good" | "busy" | "bad";

type Content = Node | string;

/** A task, with how it is doing. */
interface Task extends TaskStatus {
  name: string;
  tone: Tone;
  /** For how many seconds, or 0 if it is not. */
  stalled: number;
}

/** A counter's gain a second, over the given stages; NaN until it is known. */
type Rate = (counter: string, stages: Stage[]) => number;
