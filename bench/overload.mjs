// An overloaded service behind `concurrency: auto`, and behind fixed limits in nginx, HAProxy and Penstock.
// BENCH_ONLY=REGEX picks among the runs, which are named "DAY: GATEWAY". The changing day's chart goes to
// build/overload.svg; docs/images has a copy from a full run.
import fs from 'node:fs';
import path from 'node:path';
import { nginxUpstream, root, startHaproxy, startNginx, startPenstock, within } from './harness/index.mjs';
import { drawChart } from './overload/chart.mjs';
import { changingDay, drawnDay, priorityDay, secondDay, stageSeconds } from './overload/days.mjs';
import { score, sendLoad, startService } from './overload/traffic.mjs';

/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {import('./harness/index.mjs').Row} Row */
/** @typedef {import('./overload/days.mjs').Day} Day */
/**
 * @typedef {object} Gateway
 * @property {string} name
 * @property {(scope: Scope, service: { port: number, url: string }) => Promise<{ port: number }>} start
 */

const common = {
  listen: { gateway: '127.0.0.1:0' },
  trusted_proxies: ['127.0.0.1'],
  identity: { tenant: 'header:X-Tenant' },
};

/** @type {Gateway} */
const auto = {
  name: 'Penstock, concurrency: auto',
  start: (scope, { url }) =>
    startPenstock(scope, {
      ...common,
      upstreams: { app: { url, limits: { concurrency: 'auto' } } },
      routes: [
        { path: '/checkout', upstream: 'app', priority: 'high' },
        { path: '/', upstream: 'app' },
      ],
    }),
};

/** @type {Gateway[]} */
const fixedLimits = [
  {
    name: 'nginx limit_conn 16',
    start: (scope, service) =>
      startNginx(
        scope,
        (port) => `
          ${nginxUpstream(service)}
          limit_conn_zone $server_port zone=all:1m;
          server {
            listen 127.0.0.1:${port} backlog=4096;
            location / { limit_conn all 16; proxy_pass http://app; }
          }`,
      ),
  },
  ...[16, 32, 64].map(haproxy),
  {
    name: 'Penstock, a global limit of 16',
    start: (scope, { url }) =>
      startPenstock(scope, {
        ...common,
        limits: { slots: { algorithm: 'concurrency', capacity: 16, key: 'global' } },
        upstreams: { app: { url } },
        routes: [{ path: '/', upstream: 'app', limits: ['slots'], wait: '100ms' }],
      }),
  },
];

/**
 * @param {number} slots
 * @returns {Gateway}
 */
function haproxy(slots) {
  /** @type {Gateway['start']} */
  const start = (scope, service) =>
    startHaproxy(
      scope,
      (port) => `
        listen app
          bind 127.0.0.1:${port}
          timeout queue 100ms
          http-request set-priority-class int(-1) if { path /checkout }
          server app 127.0.0.1:${service.port} maxconn ${slots}`,
    );
  return { name: `HAProxy maxconn ${slots}`, start };
}

/**
 * Plays a day and prints each stage's figures. `worst` has the worst of each.
 * @param {Day} day
 * @param {Gateway} gateway
 */
async function play(day, gateway) {
  const results = await within(async (scope) => {
    const service = await startService(scope, day);
    const server = await gateway.start(scope, service);
    service.begin();
    return sendLoad(day, server);
  });
  const stages = day.stages.map((_, i) =>
    score(day, results, (i + 0.5) * stageSeconds, (i + 1) * stageSeconds),
  );
  const used = stages.map((stage) => stage.used);
  const served = stages.map((stage) => stage.served);
  const p99 = stages.map((stage) => stage.p99);
  const cells = [
    used.map((share) => `${share.toFixed(0)}%`),
    served.map((share) => `${share.toFixed(1)}%`),
    p99.map((ms) => (Number.isFinite(ms) ? ms.toFixed(0) : 'none')),
  ];
  console.log(`| ${gateway.name} | ${cells.map((cell) => cell.join(', ')).join(' | ')} |`);
  const worst = {
    unused: Math.max(0, 100 - Math.min(...used)),
    lost: 100 - Math.min(...served),
    p99: Math.max(...p99),
  };
  return { name: gateway.name, ours: gateway === auto, results, worst };
}

/**
 * Sets `auto` beside the fixed limit that wasted the least capacity in its worst stage.
 * @param {Day} day
 * @param {Awaited<ReturnType<typeof play>>[]} runs
 * @returns {Row[]}
 */
function rowsOf(day, runs) {
  const ours = runs.find((run) => run.ours);
  if (!ours) return [];
  const best = runs
    .filter((run) => !run.ours)
    .sort((a, b) => a.worst.unused - b.worst.unused)
    .at(0);
  /** @type {(figure: 'unused' | 'lost' | 'p99', work: string, unit: string, mustReach?: number, goal?: number) => Row} */
  const row = (figure, work, unit, mustReach, goal) => ({
    work: `${day.name}: ${work}`,
    unit,
    penstock: ours.worst[figure],
    peer: best && { name: best.name, value: best.worst[figure] },
    absolute: true,
    mustReach,
    goal,
  });
  if (day === priorityDay) return [row('lost', `${day.watched} not served`, '%', 0.5)];
  return [
    row('unused', 'capacity not used', '%', 10, 3),
    row('lost', `${day.watched} not served`, '%', 5, 0.5),
    row('p99', 'p99 of successes', 'ms', 400, best && best.worst.p99 / 2),
  ];
}

const lineUp = [
  { day: changingDay, peers: fixedLimits },
  { day: secondDay, peers: [] },
  { day: drawnDay, peers: fixedLimits },
  { day: priorityDay, peers: [haproxy(16)] },
];

export default async function overload() {
  const only = new RegExp(process.env.BENCH_ONLY ?? '');
  const rows = [];
  for (const { day, peers } of lineUp) {
    const gateways = [...peers, auto].filter(({ name }) => only.test(`${day.name}: ${name}`));
    if (gateways.length === 0) continue;
    const stages = day.stages.map(
      (s) => `${s.arrivals} a second on ${s.workers} workers at ${s.serviceMs} ms`,
    );
    console.log(`\n${day.name}: ${stages.join(', then ')}.`);
    console.log(`\n| ${day.name} | Capacity put to use | Served: ${day.watched} | p99 of successes, ms |`);
    console.log('|---|---|---|---|');
    const runs = [];
    for (const gateway of gateways) runs.push(await play(day, gateway));
    rows.push(...rowsOf(day, runs));
    if (day === changingDay) {
      fs.mkdirSync(path.join(root, 'build'), { recursive: true });
      fs.writeFileSync(path.join(root, 'build/overload.svg'), drawChart(day, runs));
    }
  }
  return rows;
}
