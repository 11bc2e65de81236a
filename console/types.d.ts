// What the API answers, as far as the console reads it, and what a page is.

export interface Session { name: string; role: "owner" | "approver" | "reader"; project: string }

export interface Context {
  session: Session;
  /** The address's parameters. They change while the page stays. */
  query: Record<string, string>;
  /** Draws the page again from the data that it has. */
  draw(): void;
  /** Reads its data again at once, draws it, and says whether that worked. */
  reread(): Promise<boolean>;
  /** How often the server has come back since the page was opened. */
  comebacks: number;
}

export interface Page {
  /** Reads the page's data, and gives what draws it. */
  load(): Promise<() => Node>;
  title(): string;
  /** Whether a change to this run is a reason to read again. The default is yes. */
  follows?(run: RunSummary): boolean;
  /** Whether it shows a clock that is going. */
  ticking?(): boolean;
  /** Whether it is read again every few seconds. */
  polls?: boolean;
}

export interface Listing<T> { items: T[]; next: string | null; total: number }

export interface RunSummary {
  id: string;
  workflow: string;
  title: string | null;
  status: string;
  waiting_for: string | null;
  outcome: string | null;
  needs_person: boolean;
  created: string;
  ended: string | null;
}

export interface Run extends RunSummary {
  good: boolean;
  cancelling: boolean;
  guided_from: string | null;
  error: string | null;
  unmet: string[];
  next: string | null;
  waits: Wait[];
  inputs: Record<string, unknown>;
  steps: Step[];
  graph: GraphNode[];
  parent: string | null;
  tick: string | null;
  usage: { cost: number; seconds: number; calls: number };
  incident: { id?: string; fingerprint: string; kind?: string; count?: number; sample?: string } | null;
}

export interface Step {
  name: string;
  status: string;
  attempts: number;
  generation: number;
  /** Its shape depends on the step's kind. */
  output: any;
  error: string | null;
  outcome: string | null;
  started: string | null;
  ended: string | null;
  child?: string;
  items?: Step[];
}

export interface Wait { step: string; what: string; summary: string; since: string; until: string | null; subject: string | null }
export interface GraphNode { name: string; kind: string; stage: number; needs: string[]; always: boolean }
export interface Moment { at: string; step: string | null; event: string; detail: string | null }
export interface Log { step: string; start: number; size: number }
export interface Question extends RunSummary { step: string; reason: string; since: string }

export interface Totals { runs: number; outcomes: Record<string, number> }

export interface Opened { number: number; url: string; draft: boolean; branch: string; into: string; commit: string }
export interface PullRequest extends Opened { title: string; state: string; reason: string | null; body: string }

export interface LooseEnds {
  pull_requests: (RunSummary & { pull_request: Opened | null })[];
  stopped: (RunSummary & { reason: string | null })[];
}

export interface Suspect { commit: string; subject: string; author: string }
export interface Landmark { commit: string; subject: string; back: number; result: "passed" | "failed" | "skipped" }
export interface Bisection { culprit: Suspect | null; suspects: Suspect[]; line?: Landmark[]; tried: number; finding: string }

export interface Input { name: string; type: string; required: boolean; default: unknown; choices: unknown[] | null; description: string | null }

export interface Ending { run: string; status: string; outcome: string | null; ended: string; seconds: number }

export interface Workflow {
  name: string;
  description: string | null;
  file: string | null;
  on: { cron: string | null; timezone: string | null; every: string | null; signal: string[]; webhook: boolean; workflow: { name: string } | null };
  ticks: string[];
  paused: boolean;
  broken: string | null;
  recent: Ending[];
  unfinished: RunSummary | null;
  usual_seconds: number | null;
  skipped_ticks: number;
  skipped: { first: string; last: string; count: number; why: string }[];
  inputs: Input[];
  steps: GraphNode[];
}

export interface Problem { file: string; line: number | null; cause: string; hint: string }

export interface Counts { bucket_seconds: number; counts: { at: string; count: number }[] }

export interface Incident {
  id: string;
  fingerprint: string;
  kind: string;
  title: string;
  count: number;
  status: string;
  open_run: string | null;
  first_seen: string | null;
  last_seen: string | null;
  source: string | null;
  releases: string[];
  requesters: string[];
  history: Counts;
  muted: { by: string; until: string | null; note: string | null } | null;
  merged_into: string | null;
  fix: { commit: string | null; at: string } | null;
}

export interface Verdict { at: string; admitted: boolean; checks: { rule: string; met: boolean; detail: string }[] }

export interface Why extends Incident {
  grouping: { parts: { kind: string; value: string }[] };
  samples: { reason: string; detail?: string }[];
  gate: Verdict | null;
  admitted: Verdict | null;
  decisions: (RunSummary & { unmet: string[] })[];
}

export interface Lesson {
  run: string;
  at: string;
  failure: string;
  outcome: string;
  reason: string | null;
  pattern: string | null;
  cause: string | null;
  fix: string | null;
  files: string[];
  findings: string[];
  proof: string | null;
}

export type Stage = "runs" | "admitted" | "proposed" | "approved" | "verified" | "pull_requests" | "merged" | "held";

export interface Stats extends Record<Stage, number> {
  signals: number;
  incidents: number;
  outcomes: Record<string, Record<string, number>>;
  seconds_to_pull_request: number | null;
  seconds_to_merge: number | null;
  cost_per_merge: number | null;
}
