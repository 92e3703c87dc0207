// What the admin API sends, as far as the console reads it. Dollars are exact decimal strings.

export type Amount = number | string;

export interface Limit {
  limit: string;
  /** Absent for a limit that its callers define. */
  algorithm?: string;
  unit?: string;
  rate?: string | null;
  capacity?: Amount | null;
  shadow?: boolean;
}

export interface Allowance extends Limit {
  key: string;
  level: string;
  unit: string;
  spent: Amount;
  held: Amount;
  remaining: Amount | null;
  reset_after: number | null;
  period_start: string | null;
  period_end: string | null;
  note?: string;
}

export interface UnknownAllowance {
  limit: string;
  reason: string;
}

export interface Refusal {
  cause: string;
  name: string;
  key: string;
  shadow: boolean;
  tenant: string | null;
  address: string | null;
  target: string | null;
  count: number;
  recent: number;
  first: string;
  last: string;
  nodes: string[];
}

export interface Block {
  target: string;
  kind: 'block' | 'ban';
  since: string;
  until: string | null;
  reason: string;
}

export interface Why {
  target: string;
  kind: 'tenant' | 'team' | 'address' | 'request';
  tenant: string | null;
  team: string | null;
  plan: string | null;
  address: string | null;
  summary: string;
  request: { id: string; time: string; status: number; cause: string; name: string; node: string } | null;
  refusals: Refusal[];
  blocks: Block[];
  limits: Allowance[];
  unknown: UnknownAllowance[];
  notes: string[];
  unanswered: string[];
}

export interface Rates {
  admitted_per_second: number;
  refused_per_second: number;
}

export interface FleetNode extends Rates {
  name: string;
  version: string;
  is_self: boolean;
  started: string;
  last_contact: string;
  silent: boolean;
  draining: boolean;
  last_reload_failed: boolean;
  store_problem: string | null;
  responses_per_second: number;
}

export interface LimitTraffic extends Limit, Rates {
  admitted: number;
  refused: number;
  would_refuse: number;
  waiting: number;
}

export interface Server {
  server: string;
  healthy: boolean;
  unhealthy_on: string[];
  in_flight: number;
  limit: number | null;
  latency_ms: number | null;
}

export interface Fleet {
  time: string;
  can_change: boolean;
  store: { kind: string; problem: string | null };
  nodes: FleetNode[];
  requests: Rates & {
    admitted: number;
    refused: number;
    unavailable: number;
    waiting: number;
    admitted_each_second: number[];
    refused_each_second: number[];
  };
  responses: { cause: string; count: number; per_second: number; each_second: number[] }[];
  limits: LimitTraffic[];
  upstreams: { upstream: string; waiting: number; shed: number; servers: Server[] }[];
  refusals: Refusal[];
  refusals_total: number;
}

export interface ApiKey {
  id: string;
  label: string;
  starts_with?: string | null;
  ends_with: string;
  created: string;
  expires: string | null;
  last_used: string | null;
  models: string[] | string | null;
}

export interface Tenant {
  tenant: string;
  plan: string | null;
  team: string | null;
  billing_day?: number | null;
  in_config: boolean;
  problem?: string;
  limits: Limit[];
  keys: ApiKey[];
}

export interface Team {
  team: string;
  members: number;
  problem?: string;
  limits: Limit[];
}

export interface Plan {
  plan: string;
  limits: Limit[];
}

export interface Figures {
  requests: number;
  input_tokens: number;
  cached_input_tokens: number;
  output_tokens: number;
  usd: string;
}

/** Besides its figures, it has a name for each thing that the rows are grouped by. */
export type UsageRow = Figures & Record<string, any>;

export interface Usage extends Figures {
  from: string;
  to: string;
  tags: string[];
  estimated: Figures;
  kept_holds: Figures;
  rows: UsageRow[];
  total_rows: number;
  next: string | null;
}

export interface Call extends Omit<Figures, 'requests'> {
  time: string;
  request_id: string;
  tenant: string;
  model: string;
  exact: boolean;
}

export interface Spender extends Figures {
  tenant: string;
  plan: string | null;
  budgets: Allowance[];
  unknown: UnknownAllowance[];
}

export interface AuditEntry {
  time: string;
  address: string;
  node: string;
  action: string;
  target: string;
  old: unknown;
  new: unknown;
}

/** One page of a list. */
export type Paged<Rows> = Rows & { next: string | null; total: number };
