// Balances, grants and billing days.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  adminToken,
  allowanceOf,
  callAdmin,
  chat,
  managedConfig,
  readAdmin,
  runAdmin,
  startManaged,
} from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import {
  gatewayConfig,
  keepAliveAgent,
  repeat,
  request,
  startPenstock,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { gate, startProvider } from './support/provider.mjs';
import { startCluster, startRedis } from './support/redis.mjs';
import { anyPort, post } from './support/service.mjs';

const prepaid = {
  limits: {
    credit: { algorithm: 'balance', unit: 'usd' },
    budget: { algorithm: 'fixed_window', rate: '0.15/month', unit: 'usd', hold: 'ceiling' },
    shared: { algorithm: 'fixed_window', rate: '9/month', unit: 'usd', key: 'global' },
    rpm: { rate: '1000/min' },
  },
  plans: { free: ['credit'], pro: ['credit', 'rpm'], monthly: ['budget', 'shared'] },
  tenants: {
    acme: { plan: 'free', keys: ['acme-key'] },
    ann: { plan: 'monthly', keys: ['ann-key'], billing_day: 17 },
  },
};
const admin = { address: anyPort, token: adminToken };

const grant = (node, id, amount, more) =>
  callAdmin(node, 'POST /v1/grants', { key: 'acme', limit: 'credit', amount, id, ...more });
const allowance = (node, key = 'acme', limit = 'credit') => allowanceOf(node, key, limit);
const statusOf = async (node, key = 'acme-key') => (await chat(node, key)).status;
const keys = (node, line) => runAdmin(node, 'keys', ...line.split(' '));

test('a balance starts empty, and outlasts a change of plan, a reload and kill -9', async (t) => {
  const { config, penstock } = await startManaged(t, prepaid);
  const refused = await chat(penstock, 'acme-key');
  assert.deepEqual(
    [
      refused.status,
      refused.headers['retry-after'],
      refused.headers['x-should-retry'],
      refused.json().error.code,
    ],
    [429, undefined, 'false', 'insufficient_quota'],
  );
  assert.match(refused.json().error.message, /"credit" has \$0 left.* Waiting will not help: add credit\.$/);

  const first = await keys(penstock, 'grant acme --limit credit 0.35 --id pay-1');
  assert.equal(first.stdout, 'Granted 0.35 usd under credit to tenant:acme.\n', first.stderr);
  assert.equal(await statusOf(penstock), 200);
  await callAdmin(penstock, 'PATCH /v1/tenants/acme', { plan: 'pro' });
  assert.equal(await statusOf(penstock), 200);

  const rekeyed = { ...config.limits, credit: { ...config.limits.credit, key: 'tenant' } };
  assert.equal(await penstock.reload({ ...config, limits: rekeyed }), false);
  await penstock.waitForLog(/error credit was granted under the balance credit/);
  assert.ok(await penstock.reload(config));
  assert.equal((await allowance(penstock)).remaining, '0.148');

  await penstock.kill();
  const retired = await startPenstock(t, { ...config, limits: rekeyed }, { directory: penstock.directory });
  await retired.waitForLog(/warning credit was granted under the balance credit/);
  assert.equal(await statusOf(retired), 429, 'grants must not outlive the record of what was spent');
  await retired.kill();
  const again = await startPenstock(t, config, { directory: penstock.directory });
  assert.match((await keys(again, 'grant acme --limit credit 0.35 --id pay-1')).stdout, /nothing changed/);
  assert.deepEqual([await statusOf(again), await statusOf(again)], [200, 429]);
  assert.match((await chat(again, 'acme-key')).json().error.message, /\$0.047 left.*or lower the output cap/);
  assert.match((await keys(again, 'grants acme')).stdout, /^pay-1 +credit +tenant:acme .* 0\.35$/m);
});

test('a grant that is wrong says why, and changes nothing', async (t) => {
  const { penstock } = await startManaged(t, prepaid);
  assert.equal((await grant(penstock, 'pay-1', 19.99)).status, 201);
  assert.equal((await grant(penstock, 'pay-1', '$19.990')).status, 200);
  for (const [status, cause, id, amount, more] of [
    [409, /already granted 19.99/, 'pay-1', 20],
    [409, /already granted/, 'pay-1', 19.99, { key: 'ann' }],
    [409, /already granted/, 'pay-1', 19.99, { limit: 'budget' }],
    [409, /takes back more/, 'pay-2', -20],
    [409, /at most/, 'pay-2', 4_503_599],
    [404, /no tenant "acne"/, 'pay-2', 1, { key: 'acne' }],
    [400, /no limit called/, 'pay-2', 1, { limit: 'credits' }],
    [400, /Only a balance or a fixed_window/, 'pay-2', 1, { limit: 'rpm' }],
    [400, /cannot be zero/, 'pay-2', 0],
    [400, /lots/, 'pay-2', 'lots'],
    [400, /needs "id"/, undefined, 1],
    [400, /no spaces/, 'pay\n2', 1],
    [400, /no field "note"/, 'pay-2', 1, { note: '' }],
  ]) {
    const response = await grant(penstock, id, amount, more);
    assert.equal(response.status, status, response.body);
    assert.match(response.json().detail, cause);
  }
  assert.equal((await callAdmin(penstock, 'DELETE /v1/allowance?key=acme&limit=credit')).status, 400);
  assert.equal((await grant(penstock, 'refund-1', '-4.99')).status, 201);
  assert.equal((await allowance(penstock)).remaining, '15');
  const ids = async (query) => (await readAdmin(penstock, `/v1/grants?${query}`)).grants.map(({ id }) => id);
  assert.deepEqual(
    [await ids('key=acme'), await ids('shown_key=tenant:acme&after=refund-1'), await ids('key=ann')],
    [['refund-1', 'pay-1'], ['pay-1'], []],
  );
});

test('a flood of new keys evicts no balance, at the gateway or the decision service', async (t) => {
  const upstream = await startUpstream(t);
  const limits = {
    credit: { algorithm: 'balance', key: 'header:X-User' },
    flood: { rate: '10/day', key: 'header:X-User' },
  };
  const config = gatewayConfig(upstream, {
    listen: { gateway: anyPort, api: anyPort, admin },
    max_keys: 1000,
    limits,
    routes: [{ path: '/', upstream: 'app', limits: [{ credit: { cost: 400 } }] }],
  });
  const penstock = await startPenstock(t, config);
  await grant(penstock, 'pay-1', 1000, { key: 'ann' });
  const agent = keepAliveAgent(t);
  const check = (limit, key, cost) => post(penstock, '/v1/check', { limits: [limit], key, cost }, { agent });
  assert.equal((await check('credit', 'ann', 1)).json().remaining, 999);
  await repeat(1500, (i) => check('flood', `user-${i}`, 1), 16);
  const metrics = (await callAdmin(penstock, 'GET /metrics')).body;
  assert.match(metrics, /^penstock_key_evictions_total [1-9]/m);

  const get = () => request(penstock.url('/'), { headers: { 'x-user': 'ann' } });
  assert.equal((await get()).headers.ratelimit, '"credit";r=599');
  await get();
  for (const refused of [await get(), await check('credit', 'ann', 200), await check('credit', 'bob', 1)]) {
    assert.deepEqual(
      [refused.status, refused.headers['retry-after'], refused.json().retry_after],
      [429, undefined, null],
    );
    assert.match(refused.body, /add credit/);
  }
});

test('a grant to a window lasts until the window ends', async (t) => {
  const limits = { short: { algorithm: 'fixed_window', rate: '2/2s' } };
  const penstock = await startPenstock(t, { listen: { api: anyPort, admin }, limits });
  const check = async (cost) =>
    (await post(penstock, '/v1/check', { limits: ['short'], key: 'a', cost })).status;
  // A try fails if its window ends between the grant and the check.
  let tries = 0;
  const made = await until(async () => {
    const response = await grant(penstock, `extra-${tries++}`, 100, { key: 'a', limit: 'short' });
    return (await check(50)) === 200 && response.json();
  });
  await until(() => Date.now() > Date.parse(made.until));
  assert.deepEqual([await check(3), await check(2)], [429, 200]);
});

/** The next midnight in UTC that starts this day of a month, which is at most the 28th. */
function nextDay(day) {
  const now = new Date();
  return Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + (now.getUTCDate() >= day ? 1 : 0), day);
}

for (const [where, startStore] of [
  ['one node', undefined],
  ['Redis', startRedis],
]) {
  test(`a tenant's own months start on its billing day, and a change waits for their end, on ${where}`, async (t) => {
    const store = startStore && patient(await startStore(t));
    const { config, penstock } = await startManaged(t, { ...prepaid, store });
    let grants = 0;
    const windowEnd = async (node, key, limit = 'budget') =>
      Date.parse((await grant(node, `g-${grants++}`, 0.001, { key, limit })).json().until);
    assert.deepEqual([await statusOf(penstock, 'ann-key'), await statusOf(penstock, 'ann-key')], [200, 429]);
    assert.deepEqual(
      [await windowEnd(penstock, 'ann'), await windowEnd(penstock, 'ann', 'shared')],
      [nextDay(17), nextDay(1)],
    );
    await grant(penstock, 'top-up', 0.1, { key: 'ann', limit: 'budget' });
    assert.deepEqual([await statusOf(penstock, 'ann-key'), await statusOf(penstock, 'ann-key')], [200, 429]);

    await keys(penstock, 'create bob --plan monthly --billing-day 9');
    assert.equal(await windowEnd(penstock, 'bob'), nextDay(9));
    await keys(penstock, 'set bob --billing-day 20');
    assert.equal((await callAdmin(penstock, 'PATCH /v1/tenants/bob', { billing_day: 32 })).status, 400);
    const changed = { ...config, tenants: { ann: { ...prepaid.tenants.ann, billing_day: 5 } } };
    assert.ok(await penstock.reload(changed));
    // This waits its turn behind the note of the change.
    await callAdmin(penstock, 'PATCH /v1/tenants/ann', {});

    await penstock.kill();
    const again = await startPenstock(t, changed, { directory: penstock.directory });
    const dayOf = async (name) => (await readAdmin(again, `/v1/tenants/${name}`)).billing_day;
    assert.deepEqual([await dayOf('ann'), await dayOf('bob')], [5, 20]);
    assert.deepEqual(
      [await windowEnd(again, 'ann'), await windowEnd(again, 'bob')],
      [nextDay(17), nextDay(9)],
    );
    const { message } = (await chat(again, 'ann-key')).json().error;
    assert.equal(Date.parse(message.match(/room again at (\S+Z)/)[1]), nextDay(17), message);
  });
}

for (const [where, startServers] of [
  ['one Redis', async (t) => [await startRedis(t)]],
  ['a Cluster', startCluster],
]) {
  test(`on ${where}, a grant counts once, and so does its spending after the store is emptied`, async (t) => {
    const [provider, servers] = [await startProvider(t), await startServers(t)];
    const config = managedConfig(provider, { ...prepaid, store: patient(servers[0]) });
    const nodes = await repeat(2, () => startPenstock(t, config), 2);
    const atOnce = (count, send) =>
      Promise.all(Array.from({ length: count }, (_, i) => send(nodes[i % 2], i)));
    assert.deepEqual(tally(await atOnce(8, (node) => grant(node, 'pay-1', 0.25))), { 200: 7, 201: 1 });
    assert.deepEqual(tally(await atOnce(2, (node, i) => grant(node, 'ann-1', i + 1, { key: 'ann' }))), {
      201: 1,
      409: 1,
    });
    assert.deepEqual(tally(await atOnce(4, (node, i) => grant(node, `small-${i}`, 0.025))), { 201: 4 });
    for (const node of nodes) await callAdmin(node, 'GET /v1/grants?key=acme');
    assert.deepEqual(tally(await atOnce(12, (node) => chat(node, 'acme-key'))), { 200: 3, 429: 9 });
    await until(async () => (await allowance(nodes[0])).remaining === '0.047');

    // The only node that is left has never been asked about the balance.
    await Promise.all(nodes.map((node) => node.stop()));
    const owner = async () => {
      const names = await Promise.all(servers.map((server) => server.ask('KEYS', '*:v1:{[0-9a-f]*')));
      const index = names.findIndex(Boolean);
      return index >= 0 && { server: servers[index], name: names[index].split('\n').sort()[0] };
    };
    const { server, name } = await owner();
    assert.equal(await server.ask('PTTL', name), '-1');
    // The sweep of expired keys would name the balance too, perhaps before the node has read it.
    for (const each of servers) await each.ask('SET', 'penstock:v2:{ledger}:turn:sweep', '');
    await server.ask('CONFIG', 'SET', 'slowlog-log-slower-than', 0, 'slowlog-max-len', 10_000);
    await startPenstock(t, config);
    await until(
      async () => (await server.ask('SLOWLOG', 'GET', -1)).includes(name),
      'it to read the balance',
    );
    await Promise.all(servers.map((each) => each.ask('FLUSHALL')));
    await until(owner, 'the spending to be put back');

    const last = await startPenstock(t, config);
    await until(
      async () => (await readAdmin(last, '/v1/grants?key=acme')).grants?.length === 5,
      'the grants to be put back',
    );
    assert.equal((await grant(last, 'pay-1', 0.25)).status, 200);
    const { capacity, remaining } = await allowance(last);
    assert.deepEqual({ capacity, remaining }, { capacity: '0.35', remaining: '0.047' });
  });
}

test('on Redis, releasing a dead node’s hold gives a balance back that call and no more', async (t) => {
  const store = patient(await startRedis(t), { hold_ttl: '1s' });
  const { config, penstock, provider } = await startManaged(
    t,
    { ...prepaid, store },
    (call) => call.hangs && gate(),
  );
  await grant(penstock, 'pay-1', 1);
  await chat(penstock, 'acme-key');
  const cut = chat(penstock, 'acme-key', { hangs: true }).catch(() => {});
  await until(() => provider.calls.length === 2);
  await Promise.all([penstock.kill(), cut]);
  const other = await startPenstock(t, config);
  const { id } = await until(async () => (await readAdmin(other, '/v1/holds')).holds[0]);
  assert.ok((await callAdmin(other, `DELETE /v1/holds/${id}`)).status < 300);
  const after = await until(async () => {
    const now = await allowance(other);
    return Number(now.used) < 0.2 && now;
  });
  assert.equal(after.remaining, '0.899');
});

test('a tenant reads what it has left at the gateway, and nothing of others', async (t) => {
  const { penstock } = await startManaged(t, prepaid);
  await grant(penstock, 'pay-1', 1);
  await chat(penstock, 'acme-key');
  const read = (key, query = '') =>
    request(penstock.url(`/v1/allowance${query}`), { headers: { authorization: `Bearer ${key}` } });
  const left = async (key) =>
    (await read(key)).json().limits.map(({ limit, remaining }) => [limit, remaining]);
  assert.deepEqual(await left('acme-key'), [['credit', '0.899']]);
  // What everyone has spent together is the operator's business.
  assert.deepEqual(await left('ann-key'), [['budget', '0.15']]);
  assert.equal((await read('ann-key', '?key=acme')).status, 400);
  assert.equal((await read('wrong-key')).status, 401);
});
