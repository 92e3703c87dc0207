import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { adminToken, readAdmin } from './support/admin.mjs';
import { patient, perUser, startFleet, steadyLoad } from './support/fleet.mjs';
import { long, repeat, request, sanitized, sleep, startPenstock, tally, until } from './support/index.mjs';
import {
  moveSlot,
  startCluster,
  startForwarder,
  startRedis,
  startReplica,
  startSentinel,
} from './support/redis.mjs';

/** Waits until a new user is admitted on every gateway, which only a working store allows. Returns the wait. */
async function sharingResumes({ get, gateways }, path = '/a') {
  const start = performance.now();
  for (let i = 0; i < gateways.length; i++) {
    await until(async () => (await get(path, `probe-${performance.now()}`, i)).status === 200);
  }
  return performance.now() - start;
}

/** Waits until the replica has all that the primary has now. */
async function catchUp(replica, primary) {
  const offset = async (node) => Number((await node.ask('INFO')).match(/master_repl_offset:(\d+)/)[1]);
  const written = await offset(primary);
  await until(async () => (await offset(replica)) >= written);
}

/** How many nodes the gateway has last counted, by the file that it keeps for a start during an outage. */
function nodeCount({ directory }) {
  const folder = `${directory}/penstock-data`;
  const name = fs.existsSync(folder) && fs.readdirSync(folder).find((each) => /^nodes-\w+$/.test(each));
  return name && { file: `${folder}/${name}`, count: Number(fs.readFileSync(`${folder}/${name}`, 'utf8')) };
}

function assertOnly(responses, statuses) {
  assert.deepEqual(
    Object.keys(tally(responses)).filter((status) => !statuses.includes(Number(status))),
    [],
  );
}

test('a frozen store gives every request its configured outcome, quickly', async (t) => {
  const redis = await startRedis(t);
  const limits = { a: perUser(3), open: perUser(1, { on_failure: 'allow' }) };
  const routes = [
    ...Object.keys(limits).map((name) => ({ path: `/${name}`, upstream: 'app', limits: [name] })),
    { path: '/unlimited', upstream: 'app' },
  ];
  const fleet = await startFleet(t, { store: { url: redis.url, timeout: '50ms' }, limits, routes });
  const [gateway] = fleet.gateways;
  await sharingResumes(fleet);
  // On a busy machine even a working store can miss this timeout.
  await until(
    () => gateway.matches(/store unavailable/).length === gateway.matches(/store recovered/).length,
  );

  redis.signal('SIGSTOP');
  const memory = gateway.memory().resident;
  const loads = ['/a', '/open', '/unlimited'].map((path) => steadyLoad(t, () => fleet.get(path, 'frozen')));
  await sleep(long ? 30_000 : 1500);
  const [closed, open, unlimited] = await Promise.all(loads.map((load) => load.stop()));
  assertOnly(closed, [503]);
  assertOnly(open, [200]);
  // What a request with no limit took meanwhile is the machine's delay, and not the store's.
  const [limited, usual] = [[...closed, ...open], unlimited].map((responses) => {
    const times = responses.map(({ ms }) => ms).sort((a, b) => a - b);
    return { median: times[times.length >> 1], longest: times.at(-1) };
  });
  t.diagnostic(`median ${limited.median.toFixed(1)} ms, longest ${limited.longest.toFixed(1)} ms`);
  assert.ok(limited.median - usual.median < 100 && limited.longest - usual.longest < 1200);
  if (!sanitized) assert.ok(gateway.memory().resident - memory < 16 << 20);

  const recoveries = gateway.matches(/store recovered/).length;
  redis.signal('SIGCONT');
  assert.ok((await sharingResumes(fleet)) < 5000);
  await gateway.waitForLog(/store recovered/, recoveries + 1);
  assert.match(gateway.log, /store unavailable.*no reply in time/);
  // No late reply answers a later request. One that times out may be charged, so each try has a new user.
  const first = await until(async () => {
    const response = await fleet.get('/a', `thawed-${performance.now()}`);
    return response.status !== 503 && response;
  });
  assert.match(first.headers.ratelimit, /r=2\b/);
  // Nothing that was sent to the frozen store was charged.
  const witness = await startFleet(t, { store: patient(redis), limits });
  assert.match((await witness.get('/a', 'frozen')).headers.ratelimit, /r=2\b/);
});

test('with the store killed, three gateways each admit a third, and then share again', async (t) => {
  const redis = await startRedis(t);
  const limits = { a: perUser(1), local: perUser(30, { on_failure: 'local' }) };
  const listen = { gateway: '127.0.0.1:0', admin: { address: '127.0.0.1:0', token: adminToken } };
  const fleet = await startFleet(t, { size: 3, store: patient(redis), limits, listen });
  const load = steadyLoad(t, (i) => fleet.get('/local', `user-${i}`));
  await until(() => fleet.gateways.every((gateway) => nodeCount(gateway)?.count === 3));
  await redis.kill();
  for (const gateway of fleet.gateways) await gateway.waitForLog(/store unavailable.*one of 3 nodes/);
  assert.deepEqual(tally(await repeat(90, (i) => fleet.get('/local', 'ann', i % 3), 9)), {
    200: 30,
    429: 60,
  });

  await redis.restart();
  assert.ok((await sharingResumes(fleet)) < 5000);
  for (const gateway of fleet.gateways) await gateway.waitForLog(/store recovered/);
  await until(
    async () =>
      (await readAdmin(fleet.gateways[0], '/v1/allowance?key=ann&limit=local')).limits?.[0].used === 30,
    'what was admitted meanwhile to be written back',
  );
  assert.equal((await fleet.get('/local')).status, 429);
  assertOnly(await load.stop(), [200]);
});

test('a gateway that starts during an outage takes the share that it had', async (t) => {
  const redis = await startRedis(t);
  const limits = { local: perUser(10, { on_failure: 'local' }) };
  const fleet = await startFleet(t, { size: 2, store: patient(redis), limits });
  const [{ directory, configFile }] = fleet.gateways;
  const { file } = await until(() => nodeCount({ directory }));
  await redis.kill();
  await fleet.gateways[0].kill();

  const afterStart = async (user) => {
    const gateway = await startPenstock(t, fs.readFileSync(configFile, 'utf8'), { directory });
    const get = () => request(gateway.url('/local'), { headers: { 'x-user': user } });
    const statuses = tally(await repeat(12, get));
    await gateway.kill();
    return statuses;
  };
  assert.deepEqual(await afterStart('ann'), { 200: 5, 429: 7 });
  fs.writeFileSync(file, '0');
  assert.deepEqual(await afterStart('bob'), { 200: 10, 429: 2 }, 'a damaged count is ignored');
  await fleet.gateways[1].kill();
});

test('a slot taken by a decision whose reply is lost is given back', async (t) => {
  const forwarder = await startForwarder(t, await startRedis(t));
  const limits = { a: { algorithm: 'concurrency', capacity: 1, key: 'header:X-User', on_failure: 'deny' } };
  const fleet = await startFleet(t, { store: patient(forwarder, { hold_ttl: '1h' }), limits });
  await sharingResumes(fleet);
  // The script's reply to one charge is 65 bytes long.
  forwarder.loses = (reply) => reply.toString().includes('$65\r\n');
  assert.equal((await fleet.get('/a')).status, 503);
  forwarder.loses = null;
  await until(async () => (await fleet.get('/a')).status === 200);
});

test('a cost whose reply is lost is given back, under every algorithm', async (t) => {
  const forwarder = await startForwarder(t, await startRedis(t));
  const names = ['token_bucket', 'fixed_window', 'sliding_log', 'sliding_counter'];
  const limit = (algorithm) => ({ algorithm, rate: '3/month', key: 'header:X-User', on_failure: 'deny' });
  const fleet = await startFleet(t, {
    store: patient(forwarder),
    limits: Object.fromEntries([['a', limit('fixed_window')], ...names.map((name) => [name, limit(name)])]),
    routes: [
      { path: '/a', upstream: 'app', limits: ['a'] },
      { path: '/all', upstream: 'app', limits: names },
    ],
  });
  await sharingResumes(fleet);
  assert.equal((await fleet.get('/all')).status, 200);
  // Only the reply to four charges is a string of some hundred bytes.
  forwarder.loses = (reply) => /\$\d{3}\r\n/.test(reply.toString('latin1'));
  assert.equal((await fleet.get('/all')).status, 503);
  forwarder.loses = null;
  for (let i = 0; i < 2; i++) await until(async () => (await fleet.get('/all')).status === 200);
  assert.equal((await fleet.get('/all')).status, 429);
});

test('a primary that is demoted behind one address is left for the new one', async (t) => {
  const old = await startRedis(t);
  const next = await startReplica(t, old);
  const address = await startForwarder(t, old);
  const fleet = await startFleet(t, { store: patient(address), limits: { a: perUser(5) } });
  assert.deepEqual(tally(await repeat(3, () => fleet.get('/a'))), { 200: 3 });
  await catchUp(next, old);

  const load = steadyLoad(t, (i) => fleet.get('/a', `user-${i}`), 100);
  await next.ask('REPLICAOF', 'NO', 'ONE');
  await old.ask('REPLICAOF', '127.0.0.1', next.port);
  address.target = next;
  assert.ok((await sharingResumes(fleet)) < 5000);
  await fleet.gateways[0].waitForLog(/READONLY/);
  const statuses = [];
  await until(async () => statuses.push((await fleet.get('/a')).status) && statuses.at(-1) === 429);
  assert.equal(statuses.filter((status) => status === 200).length, 2);
  assertOnly(await load.stop(), [200, 503]);
});

for (const [fate, signal] of [
  ['dies', 'SIGKILL'],
  ['freezes', 'SIGSTOP'],
]) {
  test(`under Sentinel the counts follow the replica when the primary ${fate}`, {
    skip: fate === 'freezes' && !long,
  }, async (t) => {
    const { primary, replica, sentinel } = await startSentinel(t);
    const gone = await startRedis(t);
    await gone.kill();
    const store = { url: [gone.url, sentinel.url], sentinel: 'main', timeout: '1s' };
    const fleet = await startFleet(t, { size: 2, store, limits: { a: perUser(5) } });
    await until(async () => (await fleet.get('/a', 'ann', 0)).status === 200);
    await catchUp(replica, primary);

    const load = steadyLoad(t, () => fleet.get('/a', 'bob'));
    primary.signal(signal);
    await until(async () => (await replica.ask('ROLE')).startsWith('master'));
    await sharingResumes(fleet);
    const statuses = [];
    await until(async () => statuses.push((await fleet.get('/a')).status) && statuses.at(-1) === 429);
    assert.equal(statuses.filter((status) => status === 200).length, 4);
    assertOnly(await load.stop(), [200, 429, 503]);
  });
}

test('a Cluster is found from one address', async (t) => {
  const nodes = await startCluster(t);
  const limits = {
    user: { rate: '5/month', key: 'header:X-User', on_failure: 'deny' },
    site: { rate: '100/month', key: 'global', on_failure: 'deny' },
    big: { algorithm: 'sliding_log', rate: '400/month', key: 'header:X-User', on_failure: 'deny' },
  };
  const routes = [
    { path: '/big', upstream: 'app', limits: ['big'] },
    { path: '/', upstream: 'app', limits: ['user', 'site'] },
  ];
  const { get } = await startFleet(t, { size: 2, store: patient(nodes[0]), limits, routes });

  await t.test('and a request with limits in two slots is charged to both or neither', async () => {
    for (const user of ['ann', '{a}b}', '{}']) {
      assert.deepEqual(tally(await repeat(20, () => get('/', user), 4)), { 200: 5, 429: 15 });
    }
    assert.deepEqual(tally(await repeat(85, (i) => get('/', `user-${i}`))), { 200: 85 });
    assert.equal((await get('/', 'late')).status, 429);
  });

  await t.test('and counts stay exact while it is resharded under load', async () => {
    await get('/big');
    const key = (await Promise.all(nodes.map((node) => node.ask('KEYS', '*:log')))).join('');
    const load = steadyLoad(t, () => get('/big'), 5);
    for (let move = 0; move < (long ? 30 : 3); move++) await moveSlot(nodes, key);
    const responses = [...(await load.stop()), ...(await repeat(400, () => get('/big'), 16))];
    assertOnly(responses, [200, 429]);
    assert.equal(tally(responses)[200], 399);
  });
});

test("a Cluster's replica takes over under load, and forgets nothing that had reached it", async (t) => {
  const nodes = await startCluster(t, { spares: 1, nodeTimeoutMs: 1000 });
  const [primary, replica] = [nodes[0], nodes[3]];
  await until(async () => (await replica.ask('CLUSTER', 'REPLICATE', primary.id)) === 'OK');
  await until(async () => (await replica.ask('INFO', 'replication')).includes('master_link_status:up'));
  // Only a node that knows of the replica votes for it.
  for (const node of nodes) {
    await until(async () => (await node.ask('CLUSTER', 'REPLICAS', primary.id)).includes(replica.id));
  }
  const fleet = await startFleet(t, { size: 2, store: patient(primary), limits: { a: perUser(2) } });
  const everyone = (group) => repeat(30, (i) => fleet.get('/a', `${group}-${i}`), 8);
  for (const group of ['spent', 'spent', 'half']) assert.deepEqual(tally(await everyone(group)), { 200: 30 });
  const counted = async (node) => (await node.ask('KEYS', '*}:????????????????')).split('\n').filter(Boolean);
  assert.ok((await counted(primary)).length > 0, 'some of the counts are on the server that will die');
  await catchUp(replica, primary);

  const load = steadyLoad(t, (i) => fleet.get('/a', `spent-${i % 30}`), 20);
  await primary.kill();
  await until(async () => (await replica.ask('ROLE')).startsWith('master'));
  for (const gateway of [0, 1]) {
    const ask = (i) => fleet.get('/a', `spent-${i}`, gateway);
    await until(async () => tally(await repeat(30, ask, 8))[429] === 30);
  }
  assertOnly(await load.stop(), [429, 503]);
  assert.deepEqual(tally(await everyone('half')), { 200: 30 });
  assert.deepEqual(tally(await everyone('half')), { 429: 30 });
});
