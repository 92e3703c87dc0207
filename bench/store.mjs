// A gateway on a shared store, beside the usual way to share a limit: one script call for each request.
import {
  alternate,
  cores,
  cpuTime,
  keyedRequests,
  quick,
  run,
  sendCommands,
  startPenstock,
  startScriptCluster,
  startScriptServer,
  startUpstream,
  wrk,
} from './harness/index.mjs';

/** @typedef {import('./harness/index.mjs').Row} Row */
/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {Awaited<ReturnType<typeof startScriptServer>>} Store */

// The floor: what a batch of decisions cannot do without. It reads the clock and the keys, and writes each.
const floorScript = `
  local call, keys = redis.call, KEYS
  call('TIME')
  local states = call('MGET', unpack(keys))
  for i = 1, #keys do call('SETRANGE', keys[i], '0', states[i] or ARGV[1]) end`;

/**
 * @param {Store} store
 * @param {string[]} words
 */
const ask = (store, ...words) => run('redis-cli', ['-p', `${store.port}`, ...words]);

/**
 * The script calls that the servers have run, and the microseconds of CPU that they have used.
 * @param {Store[]} servers
 */
async function workOf(servers) {
  const cpu = servers.reduce((sum, { pid }) => sum + cpuTime(Number(pid)).all, 0);
  const stats = await Promise.all(servers.map((server) => ask(server, 'INFO', 'commandstats')));
  const calls = stats.reduce(
    (sum, text) => sum + Number(text.match(/cmdstat_evalsha:calls=(\d+)/)?.[1] ?? 0),
    0,
  );
  return { cpu, calls };
}

/**
 * A round of load on a gateway, with what each request cost the store.
 * @param {{ pid?: number, url: string }} gateway
 * @param {Store | Store[]} store
 * @param {import('./harness/wrk.mjs').Load} load
 */
async function round(gateway, store, load) {
  const before = await workOf([store].flat());
  const own = await wrk(gateway, { seconds: 1, ...load });
  const after = await workOf([store].flat());
  return {
    ...own,
    gatewayCpu: own.cpu,
    cpu: (after.cpu - before.cpu) / own.requests,
    callsPerThousand: ((after.calls - before.calls) / own.requests) * 1000,
  };
}

/**
 * A Cluster of three beside one server, under one limit and under four levels of limits.
 * @param {Scope} scope
 * @param {{ url: string }} upstream
 * @param {Store} store
 * @returns {Promise<Row[]>}
 */
async function clusterRows(scope, upstream, store) {
  const cluster = await startScriptCluster(scope, 3, { cores: cores.load });
  const bucket = { rate: '1/s', capacity: 1_000_000_000, on_failure: 'deny' };
  const limits = {
    key: { ...bucket, key: 'header:X-Key' },
    tenant: { ...bucket, key: 'header:X-Tenant' },
    team: { ...bucket, key: 'header:X-Team' },
    all: { ...bucket, key: 'global' },
  };
  const requests = Array.from({ length: 5000 }, (_, i) => ({
    headers: { 'X-Key': `key-${i}`, 'X-Tenant': `tenant-${i % 1000}`, 'X-Team': `team-${i % 50}` },
  }));
  /**
   * @param {Store[]} servers
   * @param {string[]} names
   */
  const contender = async (servers, names) => {
    const gateway = await startPenstock(scope, {
      listen: { gateway: '127.0.0.1:0' },
      store: { url: `redis://127.0.0.1:${servers[0].port}`, timeout: '1s' },
      limits: Object.fromEntries(Object.entries(limits).filter(([name]) => names.includes(name))),
      upstreams: { app: { url: upstream.url } },
      routes: [{ path: '/', upstream: 'app', limits: names }],
    });
    return () => round(gateway, servers, { requests });
  };
  const { one, three, levelsOnOne, levelsOnThree } = await alternate({
    one: await contender([store], ['key']),
    three: await contender(cluster, ['key']),
    levelsOnOne: await contender([store], Object.keys(limits)),
    levelsOnThree: await contender(cluster, Object.keys(limits)),
  });
  /** @param {number} value */
  const oneServer = (value) => ({ name: 'on one server', value });
  return [
    {
      work: 'Exact decision: store CPU on a Cluster of three',
      unit: 'µs',
      penstock: three.cpu,
      peer: oneServer(one.cpu),
      mustReach: 1 / 2,
      goal: 1 / 1.25,
    },
    {
      work: 'The same, for a request under key, tenant, team and global limits',
      unit: 'µs',
      penstock: levelsOnThree.cpu,
      peer: oneServer(levelsOnOne.cpu),
    },
    {
      work: 'Cluster of three: gateway CPU',
      unit: 'µs',
      penstock: three.gatewayCpu,
      peer: oneServer(one.gatewayCpu),
    },
  ];
}

/**
 * @param {Scope} scope
 * @returns {Promise<Row[]>}
 */
export default async function sharedStore(scope) {
  const upstream = await startUpstream(scope);
  const peer = await startScriptServer(scope);
  const store = await startScriptServer(scope, { cores: cores.load });

  let gateways = 0;
  /**
   * @param {object} limit
   * @param {boolean} shared
   */
  const gatewayWith = (limit, shared = true, name = `limit-${++gateways}`) =>
    startPenstock(scope, {
      listen: { gateway: '127.0.0.1:0' },
      ...(shared && { store: { url: `redis://127.0.0.1:${store.port}`, timeout: '1s' } }),
      limits: { [name]: { key: 'header:X-Key', on_failure: 'deny', ...limit } },
      upstreams: { app: { url: upstream.url } },
      routes: [{ path: '/', upstream: 'app', limits: [name] }],
    });
  // As for the peers: keys that never run dry, and do not recover between requests.
  const bucket = { rate: '1/s', capacity: 1_000_000 };
  const exact = await gatewayWith(bucket);
  const alone = await gatewayWith(bucket, false);
  const hourly = await gatewayWith({ rate: '1/h', capacity: 1_000_000 });
  const leased = await gatewayWith({ rate: '1000000/s', key: 'global', lease: '100ms' });
  const log = await gatewayWith({ algorithm: 'sliding_log', rate: '1000000/10s' });
  const spent = await gatewayWith({ rate: '1/min', key: 'global' });

  const requests = quick ? 64_000 : 192_000;
  const script =
    ({ seconds = 1, keys = 5000 } = {}) =>
    () => {
      const command = ['EVALSHA', peer.sha, '1', `per-${seconds}:__rand_int__`, '1000000', '1', `${seconds}`];
      return sendCommands(peer, command, { pipeline: 32, requests, keys });
    };
  const floorSha = (await ask(peer, 'SCRIPT', 'LOAD', floorScript)).trim();
  const batch = Array(32).fill(`penstock:v1:{${'f'.repeat(12)}__rand_int__}:${'f'.repeat(16)}`);
  const floor = async () => {
    const command = ['EVALSHA', floorSha, `${batch.length}`, ...batch, 's'.repeat(40)];
    const load = { pipeline: 1, requests: requests / batch.length, connections: 1 };
    return { cpu: (await sendCommands(peer, command, load)).cpu / batch.length };
  };
  const main = await alternate({
    exact: () => round(exact, store, {}),
    cheapest: script(),
    floor,
  });
  const others = await alternate(
    {
      alone: () => round(alone, store, {}),
      leased: () => round(leased, store, {}),
      log: () => round(log, store, {}),
      spent: () => round(spent, store, { expect: 'refused', requests: keyedRequests(1) }),
      exactQuiet: () => round(exact, store, { connections: 1 }),
      aloneQuiet: () => round(alone, store, { connections: 1 }),
    },
    quick ? 1 : 3,
  );
  const onCluster = await clusterRows(scope, upstream, store);
  // Last, since it fills both servers with keys.
  let visits = 0;
  const strangers = () => Array.from({ length: 100_000 }, () => ({ headers: { 'X-Key': `${++visits}` } }));
  const fresh = await alternate(
    {
      exact: () => round(hourly, store, { requests: strangers() }),
      cheapest: script({ seconds: 3600, keys: 1e9 }),
    },
    quick ? 1 : 3,
  );

  const cheapest = { name: `${peer.name}, one timestamp`, value: main.cheapest.cpu };
  const oneEach = { name: 'one for each request', value: 1000 };
  return [
    {
      work: 'Exact shared decision: store CPU',
      unit: 'µs',
      penstock: main.exact.cpu,
      peer: cheapest,
      floor: main.floor.cpu,
    },
    {
      work: 'The same, on keys never seen before',
      unit: 'µs',
      penstock: fresh.exact.cpu,
      peer: { ...cheapest, value: fresh.cheapest.cpu },
    },
    { work: 'The same, one request at a time', unit: 'µs', penstock: others.exactQuiet.cpu },
    { work: 'Exact sliding log: store CPU', unit: 'µs', penstock: others.log.cpu },
    {
      work: 'Exact: store calls per 1,000 requests',
      unit: 'calls',
      penstock: main.exact.callsPerThousand,
      peer: oneEach,
    },
    {
      work: 'Leased hot key: store calls per 1,000 requests',
      unit: 'calls',
      penstock: others.leased.callsPerThousand,
      peer: oneEach,
    },
    {
      work: 'Refused flood: store calls per 1,000 requests',
      unit: 'calls',
      penstock: others.spent.callsPerThousand,
      peer: oneEach,
    },
    {
      work: 'Exact: gateway CPU',
      unit: 'µs',
      penstock: main.exact.gatewayCpu,
      floor: others.alone.gatewayCpu,
    },
    {
      work: 'Leased: gateway CPU',
      unit: 'µs',
      penstock: others.leased.gatewayCpu,
      floor: others.alone.gatewayCpu,
    },
    {
      work: 'Exact: median latency of a lone request',
      unit: 'µs',
      penstock: others.exactQuiet.p50,
      floor: others.aloneQuiet.p50,
    },
    {
      work: 'Exact: median latency, 64 connections',
      unit: 'µs',
      penstock: main.exact.p50,
      floor: others.alone.p50,
    },
    ...onCluster,
  ];
}
