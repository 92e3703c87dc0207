// The gateway beside nginx's limit_req and HAProxy's stick tables. BENCH_ONLY=REGEX picks among the parts.
import {
  alternate,
  cores,
  cpuInTurns,
  freePort,
  keyedRequests,
  listening,
  quick,
  start,
  startBareServer,
  startUpstream,
  within,
  wrk,
} from './harness/index.mjs';
import { haproxyWith, nginxWith, penstockWith, roomy, spent } from './proxy/gateways.mjs';

/** @typedef {import('./harness/index.mjs').Row} Row */
/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {import('./proxy/gateways.mjs').Upstream} Upstream */

const megabyte = 'x'.repeat(1 << 20);
const fewRounds = quick ? 1 : 3;

/**
 * An upstream that reads a whole body before it answers, which nginx's `return` does not.
 * @param {Scope} scope
 */
async function startSink(scope) {
  const port = await freePort();
  const script = `http.createServer((q, r) => q.resume().on('end', () => r.end('ok'))).listen(${port}, '127.0.0.1')`;
  return listening(start(scope, process.execPath, ['-e', script], { cores: cores.load }), port);
}

/**
 * Each server's CPU time under the same load.
 * @param {Record<string, { pid?: number, url: string }>} servers
 * @param {import('./harness/wrk.mjs').Load} load
 * @param {number} [rounds]
 */
function race(servers, load, rounds) {
  const contenders = Object.entries(servers).map(([name, server]) => [name, { server, load }]);
  return cpuInTurns(Object.fromEntries(contenders), rounds);
}

/**
 * Each server's latencies, which need a load that is never paused.
 * @param {Record<string, { pid?: number, url: string }>} servers
 * @param {import('./harness/wrk.mjs').Load} load
 */
function latencies(servers, load) {
  const runs = Object.entries(servers).map(
    ([name, server]) => /** @type {const} */ ([name, () => wrk(server, load)]),
  );
  return alternate(Object.fromEntries(runs), fewRounds);
}

/**
 * The rows of a small request, admitted or refused, with every peer and the floor.
 * @param {Scope} scope
 * @param {Upstream} upstream
 * @param {{ work: string, expect: 'admitted' | 'refused', nearFloor: Pick<Row, 'mustReach' | 'goal'> }} what
 * @returns {Promise<Row[]>}
 */
async function smallRequest(scope, upstream, { work, expect, nearFloor }) {
  const rule = expect === 'admitted' ? roomy : spent;
  const servers = {
    ours: await penstockWith(scope, upstream, [rule.penstock]),
    nginx: await nginxWith(scope, upstream, [rule.nginx]),
    haproxy: await haproxyWith(scope, upstream, rule.haproxy),
    bare: await startBareServer(scope, expect === 'admitted' ? upstream : undefined),
  };
  // Every key's one request is spent first.
  if (expect === 'refused')
    await race({ a: servers.ours, b: servers.nginx, c: servers.haproxy }, { expect: 'either' }, 1);
  const times = await race(servers, { expect });
  const waits = await latencies({ ours: servers.ours, nginx: servers.nginx, bare: servers.bare }, { expect });
  /**
   * @param {string} title
   * @param {string} figure
   * @param {'nginx' | 'haproxy'} peer
   * @param {Record<string, Record<string, number>>} figures
   */
  const row = (title, figure, peer, figures = times) => ({
    work: `${work}: ${title}`,
    unit: 'µs',
    penstock: figures.ours[figure],
    peer: { name: servers[peer].name, value: figures[peer][figure] },
    floor: figures.bare[figure],
  });
  const floor = { name: 'the floor', value: times.bare.cpu };
  return [
    { ...row('CPU', 'cpu', 'nginx'), mustReach: 1 },
    row('CPU', 'cpu', 'haproxy'),
    { work: `${work}: CPU`, unit: 'µs', penstock: times.ours.cpu, peer: floor, ...nearFloor },
    row('user CPU', 'user', 'nginx'),
    row('p99 latency, saturated', 'p99', 'nginx', waits),
  ];
}

/**
 * One row for each of `ours`, beside one nginx.
 * @param {Record<string, { pid?: number, url: string }>} ours By the row's title.
 * @param {{ pid?: number, url: string, name: string }} nginx
 * @param {import('./harness/wrk.mjs').Load} load
 * @returns {Promise<Row[]>}
 */
async function besideNginx(ours, nginx, load = {}) {
  const figures = await race({ ...ours, nginx }, load, fewRounds);
  const peer = { name: nginx.name, value: figures.nginx.cpu };
  return Object.keys(ours).map((work) => ({ work, unit: 'µs', penstock: figures[work].cpu, peer }));
}

/** @type {Record<string, (scope: Scope, upstream: Upstream) => Promise<Row[]>>} */
const parts = {
  admit: (scope, upstream) =>
    smallRequest(scope, upstream, {
      work: 'Limit and proxy',
      expect: 'admitted',
      nearFloor: { mustReach: { within: 15 }, goal: { within: 5 } },
    }),

  refuse: (scope, upstream) =>
    smallRequest(scope, upstream, { work: 'Refuse', expect: 'refused', nearFloor: { goal: { within: 5 } } }),

  // The algorithm with the most state, the limit with the most work, and none, which shows what a limit costs.
  async algorithms(scope, upstream) {
    const log = { algorithm: 'sliding_log', rate: '100000/s' };
    const adaptive = { url: upstream.url, limits: { concurrency: 'auto' } };
    const ours = {
      'Proxy under sliding_log': await penstockWith(scope, upstream, [log]),
      'Proxy under a limit and concurrency: auto': await penstockWith(scope, adaptive, [roomy.penstock]),
      'Proxy with no limit, which nginx keeps': await penstockWith(scope, upstream, []),
    };
    return besideNginx(ours, await nginxWith(scope, upstream, [roomy.nginx]));
  },

  async eightLimits(scope, upstream) {
    const ours = await penstockWith(scope, upstream, Array(8).fill(roomy.penstock));
    return besideNginx(
      { 'Proxy under eight limits': ours },
      await nginxWith(scope, upstream, Array(8).fill(roomy.nginx)),
    );
  },

  async hotKey(scope, upstream) {
    const placement = { workers: 2, cores: cores.all };
    const ours = await penstockWith(scope, upstream, [roomy.penstock], placement);
    const nginx = await nginxWith(scope, upstream, [roomy.nginx], placement);
    return besideNginx({ 'Proxy, two workers on one key': ours }, nginx, { requests: keyedRequests(1) });
  },

  async bodies(scope, upstream) {
    /** @type {[string, Upstream, number, import('./harness/wrk.mjs').Request][]} */
    const loads = [
      ['Proxy a 1 MB upload', await startSink(scope), 8, { path: '/large', body: megabyte }],
      ['Proxy a 1 MB download', upstream, 8, { path: '/files/megabyte' }],
    ];
    const rows = [];
    for (const [work, app, connections, request] of loads) {
      const ours = { [work]: await penstockWith(scope, app, [roomy.penstock]) };
      const load = { requests: keyedRequests(connections, request), connections };
      rows.push(...(await besideNginx(ours, await nginxWith(scope, app, [roomy.nginx]), load)));
    }
    return rows;
  },
};

/** @param {Scope} scope */
export default async function proxy(scope) {
  const upstream = await startUpstream(scope, { files: { megabyte } });
  const rows = [];
  for (const [name, part] of Object.entries(parts)) {
    if (name.match(process.env.BENCH_ONLY ?? ''))
      rows.push(...(await within((inner) => part(inner, upstream))));
  }
  return rows;
}
