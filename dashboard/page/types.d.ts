// The JSON that the server sends. Times are RFC 3339, by the server's clock. Go sends an empty list as null.

export interface Snapshot {
  at: string;
  status: Status;
  nodes: NodeSummary[];
  holds: number;
  waits: number;
  locks: Lock[] | null;
  leaders: Lock[] | null;
  shares: Share[] | null;
  deadlocks: Deadlock[] | null;
  suspects: Deadlock[] | null;
  silent: string[] | null;
  truncated: boolean;
}

export interface Status {
  name: string;
  ready: boolean;
  why?: string;
  can_lose: number;
  warnings: string[];
  epoch: number;
  members: string[];
  tiebreaker?: string;
  algorithm: string;
  lease_ns: number;
  peers: { addr: string; heard: boolean; round_trip_ns: number; problem?: string }[];
}

export interface NodeSummary {
  name: string;
  addr?: string;
  host?: string;
  member: boolean;
  hears: string[] | null;
  held: number;
  waiting: number;
  guests: number;
}

export interface Lock {
  name: string;
  holders: number;
  waiters: number;
  claims: Claim[];
}

export interface Claim {
  name: string;
  node: string;
  host?: string;
  note?: string;
  state: string;
  shared?: boolean;
  semaphore?: boolean;
  fence?: string;
  since: string;
}

export interface Share {
  name: string;
  node: string;
  count: number;
  held: number;
  parts: number[] | null;
}

export interface Deadlock {
  at: string;
  length: number;
  waits: Claim[] | null;
}

export interface Timeline {
  from: string;
  to: string;
  rows: Row[] | null;
  names: number;
  changes: Change[] | null;
  horizon: Change | null;
  problem: string;
}

export interface Row {
  name: string;
  call: string;
  bars: Bar[];
  holds: number;
}

export interface Bar {
  node: string;
  note: string;
  from: string;
  to: string;
  ongoing: boolean;
  loss: string;
}

export interface Change {
  at: string;
  kind: string;
  node: string;
  note: string;
}
