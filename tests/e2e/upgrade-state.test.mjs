// What an upgrade or a restart carries besides counts: holds, credit, alerts and bans.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import path from 'node:path';
import test from 'node:test';
import { adminToken, callAdmin, chat, managedConfig, readAdmin } from './support/admin.mjs';
import {
  cleanUp,
  gatewayConfig,
  repeat,
  request,
  startPenstock,
  startUpstream,
  until,
} from './support/index.mjs';
import { monthly } from './support/metered.mjs';
import { stallReader } from './support/pipe.mjs';
import { gate, startProvider } from './support/provider.mjs';
import { anyPort, post } from './support/service.mjs';
import { startUpgradable } from './support/upgrades.mjs';

const admin = { address: anyPort, token: adminToken };
const allowance = async (node, key, limit) =>
  (await readAdmin(node, `/v1/allowance?key=${key}&limit=${limit}`)).limits[0];

const serviceConfig = {
  listen: { api: anyPort, admin },
  workers: 2,
  limits: { tokens: monthly(1_000_000, 'tokens'), slots: { algorithm: 'concurrency', capacity: 4 } },
};
const check = (node, key, cost, more) =>
  post(node, '/v1/check', { limits: ['tokens', 'slots'], key, cost: { tokens: cost }, ...more });
const hold = async (node, key, lifetime = '10m') =>
  (await check(node, key, 100, { hold: lifetime })).json().hold;
const settle = async (node, id, tokens) =>
  (await post(node, '/v1/settle', { hold: id, cost: { tokens } })).status;
const used = async (node, key, limit = 'tokens') => Number((await allowance(node, key, limit)).used);

test('a hold can be settled after its process has ended, and keeps its slot until then', async (t) => {
  const penstock = await startUpgradable(t, serviceConfig);
  const ids = await repeat(4, () => hold(penstock, 'a'));
  penstock.writeConfig({ ...serviceConfig, workers: 1 });
  assert.ok((await penstock.upgrade()) && (await penstock.upgrade()), penstock.log);
  await penstock.waitForLog(/the old process has ended/, 2);
  assert.equal((await check(penstock, 'a', 1)).status, 429);

  assert.equal(await settle(penstock, ids[0], 0.5), 400);
  assert.equal(await settle(penstock, ids[0], 7), 204);
  assert.equal(await settle(penstock, ids[0], 7), 404);
  assert.equal(await settle(penstock, ids[1], 250), 204);
  assert.equal((await post(penstock, '/v1/release', { hold: ids[2] })).status, 204);
  assert.deepEqual([await used(penstock, 'a'), await used(penstock, 'a', 'slots')], [357, 1]);

  await penstock.stop();
  const restarted = await startPenstock(t, serviceConfig, { directory: penstock.directory });
  assert.equal(await used(restarted, 'a'), 357);
});

for (const algorithm of ['fixed_window', 'token_bucket', 'sliding_log', 'sliding_counter']) {
  test(`a hold under a ${algorithm} stays open through restarts, and is settled once`, async (t) => {
    const rate = algorithm === 'fixed_window' ? '1000/month' : '1000/300day';
    const tokens = { algorithm, rate, unit: 'tokens' };
    const config = { ...serviceConfig, limits: { ...serviceConfig.limits, tokens } };
    let node = await startPenstock(t, config);
    const restartAfter = async (end) => {
      await node[end]();
      node = await startPenstock(t, config, { directory: node.directory });
    };
    const ids = await repeat(4, () => hold(node, 'a'));
    await restartAfter('stop');
    assert.equal((await check(node, 'a', 1)).status, 429);
    assert.equal(await settle(node, ids[0], 7), 204);
    await restartAfter('stop');
    assert.equal(await settle(node, ids[0], 7), 404);
    assert.equal(await settle(node, ids[1], 250), 204);
    assert.equal((await post(node, '/v1/release', { hold: ids[2] })).status, 204);
    assert.deepEqual([await used(node, 'a'), await used(node, 'a', 'slots')], [357, 1]);
    await restartAfter('kill');
    assert.equal(await settle(node, ids[1], 0), 404);
  });
}

test('the new process loads the tenants before it asks for a pause, and then reads what has changed', async (t) => {
  const penstock = await startUpgradable(t, serviceConfig);
  for (const name of ['ann', 'bob']) await callAdmin(penstock, `PATCH /v1/tenants/${name}`, {});
  const [old] = penstock.pids;
  const stall = stallReader(penstock.configFile);
  const upgraded = penstock.upgrade();
  await stall.reached();
  penstock.signal('SIGSTOP', old);
  try {
    stall.release();
    await penstock.waitForLog(/the new process has loaded 2 tenants/);
    // As if the old process had stored these just before its pause.
    execFileSync('sqlite3', [
      path.join(penstock.directory, 'penstock-data', 'penstock.db'),
      `PRAGMA busy_timeout = 10000; BEGIN; UPDATE progress SET records_version = records_version + 2;
       INSERT INTO records SELECT records_version - 1, kind, 'cy', value, expires, kept_until
         FROM records, progress WHERE name = 'ann';
       UPDATE records SET value = NULL, version = (SELECT records_version FROM progress) WHERE name = 'bob';
       COMMIT`,
    ]);
  } finally {
    penstock.signal('SIGCONT', old);
  }
  assert.ok(await upgraded, penstock.log);
  const { tenants } = await readAdmin(penstock, '/v1/tenants');
  assert.deepEqual(
    tenants.map(({ tenant }) => tenant),
    ['ann', 'cy'],
  );
});

test('a hold that expires after an upgrade keeps its cost, and frees its slot', async (t) => {
  const penstock = await startUpgradable(t, serviceConfig);
  const id = await hold(penstock, 'a', '1s');
  assert.ok(await penstock.upgrade());
  await until(async () => (await used(penstock, 'a', 'slots')) === 0);
  assert.equal(await settle(penstock, id, 1), 404);
  assert.equal(await used(penstock, 'a'), 100);
});

test('a hold that the old process makes while it drains is settled by the new one', async (t) => {
  const penstock = await startUpgradable(t, serviceConfig);
  const [first] = await repeat(4, () => hold(penstock, 'a'));
  const waiting = check(penstock, 'a', 100, { hold: '10m', wait: 60 });
  await until(async () =>
    (await callAdmin(penstock, 'GET /metrics')).body.includes('limit_waiting_requests{limit="slots"} 1'),
  );
  assert.ok(await penstock.upgrade());
  assert.equal(await settle(penstock, first, 1), 204);
  const { hold: last } = (await waiting).json();
  await penstock.waitForLog(/the old process has ended/);
  assert.equal(await used(penstock, 'a', 'slots'), 4);
  assert.equal(await settle(penstock, last, 2), 204);
  assert.equal(await used(penstock, 'a'), 303);
});

test('holds that are made and settled during upgrades cost exactly what was settled', async (t) => {
  const penstock = await startUpgradable(t, serviceConfig);
  let [settled, most] = [0, 100_000];
  const work = async () => {
    for (; settled < most; settled++) assert.equal(await settle(penstock, await hold(penstock, 'a'), 3), 204);
  };
  const workers = Promise.all([work(), work(), work()]);
  cleanUp(t, () => {
    most = 0;
  });
  for (let round = 0; round < 4; round++) assert.ok(await penstock.upgrade());
  most = 0;
  await workers;
  await penstock.waitForLog(/the old process has ended/, 4);
  assert.deepEqual([await used(penstock, 'a'), await used(penstock, 'a', 'slots')], [3 * settled, 0]);
});

test('a call that spans an upgrade spends its balance and its billing month, and alerts', async (t) => {
  const released = gate();
  const provider = await startProvider(t, { script: () => released.then(() => undefined) });
  const receiver = await startUpstream(t);
  const config = managedConfig(provider, {
    limits: {
      credit: { algorithm: 'balance', unit: 'usd', alerts: ['50%'] },
      budget: { algorithm: 'fixed_window', rate: '0.1/month', unit: 'usd', alerts: ['50%'] },
    },
    plans: { free: ['credit', 'budget'] },
    tenants: { acme: { plan: 'free', keys: ['acme-key'], billing_day: 17 } },
    alerts: { webhook: receiver.url, secret: `whsec_${btoa('a made-up secret for these alerts')}` },
  });
  const penstock = await startUpgradable(t, config);
  cleanUp(t, released.open);
  for (const [limit, amount] of Object.entries({ credit: '0.5', budget: '0.4' }))
    await callAdmin(penstock, 'POST /v1/grants', { key: 'acme', limit, amount, id: limit });

  // It holds about a cent, so only its settlement can reach a threshold.
  const call = chat(penstock, 'acme-key', { output: 100, input: 30_000 });
  await until(() => provider.calls.length === 1);
  assert.ok(await penstock.upgrade());
  released.open();
  assert.equal((await call).status, 200);

  await until(() => receiver.requests.length === 2, 'both alerts');
  const events = receiver.requests.map(({ body }) => JSON.parse(body));
  assert.deepEqual(events.map(({ limit, used, capacity }) => `${limit} ${used}/${capacity}`).sort(), [
    'budget 0.31/0.5',
    'credit 0.31/0.5',
  ]);
  assert.match(events.find(({ limit }) => limit === 'budget').resets_at, /-17T00:00:00Z$/);

  await penstock.stop();
  const restarted = await startPenstock(t, config, { directory: penstock.directory });
  for (const limit of ['credit', 'budget'])
    assert.equal(Number((await allowance(restarted, 'acme', limit)).remaining), 0.19);
});

test('bans and blocks last through an upgrade', async (t) => {
  const config = gatewayConfig(await startUpstream(t), {
    listen: { gateway: anyPort, admin },
    trusted_proxies: ['127.0.0.1'],
    limits: { few: { rate: '1/min', key: 'ip', ban: ['1h'] } },
  });
  const penstock = await startUpgradable(t, config);
  const from = (address) => request(penstock.url('/'), { headers: { 'x-forwarded-for': address } });
  await callAdmin(penstock, 'POST /v1/blocks', { target: '198.51.100.1' });
  await repeat(2, () => from('203.0.113.7'));
  assert.ok(await penstock.upgrade());
  assert.ok(Number((await from('203.0.113.7')).headers['retry-after']) > 3000);
  assert.equal((await from('198.51.100.1')).status, 403);
  assert.equal((await from('203.0.113.8')).status, 200);
});

test('a ban that the old process gives while it drains holds in the new one, and is stored', async (t) => {
  const config = {
    ...serviceConfig,
    limits: { few: { algorithm: 'sliding_log', rate: '1/50min', ban: ['2h'] } },
  };
  const penstock = await startUpgradable(t, config);
  const json = { limits: ['few'], key: 'a' };
  assert.equal((await post(penstock, '/v1/check', json)).status, 200);
  const late = http.request(penstock.url('/v1/check', 'api'), {
    method: 'POST',
    agent: false,
    headers: { 'content-type': 'application/json', expect: '100-continue' },
  });
  cleanUp(t, () => late.destroy());
  await once(late, 'continue');
  assert.ok(await penstock.upgrade());
  late.end(JSON.stringify(json));
  const [refusal] = await once(late, 'response');
  assert.equal(refusal.resume().statusCode, 429);
  await penstock.waitForLog(/the old process has ended/);

  const banned = async (node) => (await readAdmin(node, '/v1/blocks')).blocks.map(({ target }) => target);
  assert.deepEqual(await banned(penstock), ['tenant:a']);
  await penstock.stop();
  assert.deepEqual(await banned(await startPenstock(t, config, { directory: penstock.directory })), [
    'tenant:a',
  ]);
});
