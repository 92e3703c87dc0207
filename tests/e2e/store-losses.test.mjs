// A shared store that loses data, or is away, and what the nodes do about it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { test } from 'node:test';
import { callAdmin, chat, managedConfig, readAdmin } from './support/admin.mjs';
import {
  repeat,
  request,
  runPenstock,
  sleep,
  startPenstock,
  tally,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { chatBody, startProvider } from './support/provider.mjs';
import { startRedis, startReplica } from './support/redis.mjs';
import { listen } from './support/upstream.mjs';

/** A store and a provider. `start(directory)` starts a node on them. */
async function setUp(t, { lines, store, script, ...changes } = {}) {
  const redis = await startRedis(t, lines);
  const provider = await startProvider(t, { script });
  const config = managedConfig(provider, { store: { url: redis.url, timeout: '5s', ...store }, ...changes });
  return { redis, provider, start: (directory) => startPenstock(t, config, { directory }) };
}

const makeKey = async (node) => (await callAdmin(node, 'POST /v1/tenants/acme/keys')).json();
const statusWith = async (node, { key }) =>
  (await request(node.url('/v1/usage'), { headers: { authorization: `Bearer ${key}` } })).status;
const usedOf = async (node, limit = 'budget') =>
  (await readAdmin(node, `/v1/allowance?key=acme&limit=${limit}`)).limits?.[0].used;
const spentBy = async (node) => (await readAdmin(node, '/v1/usage')).usd;

test('a revoked key, a budget and the usage outlast a snapshot, and then an empty store', async (t) => {
  const { redis, start } = await setUp(t);
  const first = await start();
  const [revoked, kept] = [await makeKey(first), await makeKey(first)];
  await chat(first, kept.key);
  await redis.ask('SAVE');
  await chat(first, kept.key);
  await callAdmin(first, `DELETE /v1/tenants/acme/keys/${revoked.id}`);

  const losses = [() => redis.kill().then(redis.restart), () => redis.ask('FLUSHALL')];
  for (const lose of losses) {
    await lose();
    // This node knows only what the first puts back, with no traffic.
    const fresh = await start();
    await until(async () => (await statusWith(fresh, revoked)) === 401);
    await until(async () => (await statusWith(fresh, kept)) === 200);
    await until(async () => (await spentBy(fresh)) === '0.202' && (await usedOf(fresh)) === '0.202');
    await fresh.stop();
  }
  assert.match(first.log, /error the store has lost data/);
  assert.ok((await readAdmin(first, '/v1/status')).store.rollbacks >= 1);
  assert.match((await callAdmin(first, 'GET /metrics')).body, /^penstock_store_rollbacks_total [1-9]/m);
});

test('idle budgets outlast an empty store, though the node that charged them is gone', async (t) => {
  const monthly = (key) => ({ algorithm: 'fixed_window', rate: '1/month', unit: 'usd', key });
  const limits = {
    ofTenant: monthly('tenant'),
    ofTeam: monthly('team'),
    ofKey: monthly('api_key'),
    ofAll: monthly('global'),
  };
  // More than a node reads at once come before the key that is used.
  const keys = Array.from({ length: 70 }, (_, i) => `acme-key-${i}`);
  const { redis, start } = await setUp(t, {
    limits,
    plans: { free: Object.keys(limits) },
    teams: { research: {} },
    tenants: { able: { plan: 'free', keys }, acme: { plan: 'free', team: 'research', keys: ['acme-key'] } },
  });
  const first = await start();
  assert.equal((await chat(first, 'acme-key')).status, 200);
  await first.stop();
  const levels = async () => (await redis.ask('KEYS', '*:v1:{[0-9a-f]*')).split('\n').filter(Boolean);
  const names = await levels();
  assert.equal(names.length, 4, names.join());

  await redis.ask('CONFIG', 'SET', 'slowlog-log-slower-than', 0, 'slowlog-max-len', 10_000);
  await start();
  await until(async () => {
    // A decision reads with MGET. The sweep of expired keys names them too.
    const reads = (await redis.ask('SLOWLOG', 'GET', -1)).match(/^MGET(\npenstock:.*)+/gm)?.join() ?? '';
    return names.every((name) => reads.includes(name));
  }, 'it to read the budgets');
  await redis.ask('FLUSHALL');
  await until(async () => (await levels()).length === 4, 'the spending to be put back');
  const last = await start();
  for (const limit of Object.keys(limits)) assert.equal(await usedOf(last, limit), '0.101', limit);
});

test('so do idle keys that the config cannot name, if their rate is known', async (t) => {
  const key = 'header:x-user';
  const limits = {
    bucket: { rate: '1/day', capacity: 5, key },
    window: { algorithm: 'fixed_window', rate: '5/month', key },
    log: { algorithm: 'sliding_log', rate: '5/day', key },
    ofPlan: { rate: '1/day', capacity: 5, key },
    ofTenant: { rate: '1/day', capacity: 5, key },
  };
  const faster = { rate: '2/day' };
  const { redis, start } = await setUp(t, {
    limits,
    plans: {
      free: Object.keys(limits),
      paid: { limits: { window: { rate: '9/month' }, log: { rate: '9/day' }, ofPlan: faster } },
    },
    tenants: {
      able: { plan: 'free', limits: { ofTenant: faster } },
      acme: { plan: 'free', keys: ['acme-key'] },
    },
  });
  const first = await start();
  const headers = { authorization: 'Bearer acme-key', 'x-user': 'ann' };
  const json = chatBody({});
  assert.equal((await request(first.url('/v1/chat/completions'), { headers, json })).status, 200);
  await first.stop();

  await redis.ask('CONFIG', 'SET', 'slowlog-log-slower-than', 0, 'slowlog-max-len', 10_000);
  const second = await start();
  // The sweep of expired keys reads them too, but in a script, which the log shows with no client's address.
  const reads = async () =>
    (await redis.ask('SLOWLOG', 'GET', -1)).match(/^GET\npenstock:v1:\{[0-9a-f]{24}.*\n127\./gm) ?? [];
  await until(async () => (await reads()).length >= 3, 'it to find the keys');
  await readAdmin(second, '/v1/status'); // By now it has had the replies too.
  await redis.ask('FLUSHALL');
  const used = async (limit) =>
    (await readAdmin(second, `/v1/allowance?key=ann&limit=${limit}`)).limits?.[0].used;
  for (const limit of ['bucket', 'window', 'log'])
    await until(async () => (await used(limit)) === 1, `${limit} to be put back`);
  assert.deepEqual([await used('ofPlan'), await used('ofTenant')], [0, 0]);
});

test('a store that is emptied on purpose stays empty', async (t) => {
  const { redis, start } = await setUp(t);
  const node = await start();
  const key = await makeKey(node);
  await chat(node, key.key);
  assert.equal((await runPenstock(['store', 'accept', '--config', node.configFile])).code, 0);
  await redis.ask('FLUSHALL');
  await until(async () => (await statusWith(node, key)) === 401);
  assert.equal((await chat(node, 'acme-key')).status, 200);
  await until(async () => (await spentBy(node)) === '0.101');
  assert.equal(await usedOf(node), '0.101');
  assert.doesNotMatch(node.log, /putting back/);
});

test('an admin change says whether a replica has it, and succeeds either way', async (t) => {
  const { redis, start } = await setUp(t);
  const node = await start();
  assert.equal((await makeKey(node)).replicated, false);
  const replica = await startReplica(t, redis);
  await until(async () => (await makeKey(node)).replicated);
  const key = await makeKey(node);
  replica.signal('SIGSTOP');
  const revoked = await callAdmin(node, `DELETE /v1/tenants/acme/keys/${key.id}`);
  replica.signal('SIGCONT');
  assert.deepEqual([revoked.status, revoked.headers['penstock-replicated']], [204, 'false']);
});

test("a flood that fills the store evicts no tenant's budget", async (t) => {
  const { redis, start } = await setUp(t, { lines: ['maxmemory 3mb', 'maxmemory-policy volatile-lru'] });
  const node = await start();
  await chat(node, 'acme-key');
  await node.stop();
  const flood = "for i = 1, 20000 do redis.call('SET', ARGV[1] .. i, 'x', 'EX', 9999999) end";
  for (const name of 'abcd') await redis.ask('EVAL', flood, 0, name);
  assert.match(await redis.ask('INFO', 'stats'), /evicted_keys:[1-9]/);
  await redis.ask('CONFIG', 'SET', 'maxmemory', '0');
  const next = await start();
  assert.deepEqual([await usedOf(next), await spentBy(next)], ['0.101', '0.101']);
});

test('settings under which the store loses data draw a warning', async (t) => {
  const { start } = await setUp(t, { lines: ['maxmemory-policy allkeys-lru'] });
  const node = await start();
  await node.waitForLog(/maxmemory-policy is allkeys-lru/);
  await node.waitForLog(/no persistence/);
  assert.equal((await readAdmin(node, '/v1/status')).store.warnings.length, 2);
});

test('on default settings, a dollar call waits out a short pause', async (t) => {
  const { redis, start } = await setUp(t, { store: { timeout: undefined } });
  const node = await start();
  await until(async () => (await chat(node, 'acme-key')).status === 200);
  redis.signal('SIGSTOP');
  const calls = repeat(4, () => chat(node, 'acme-key'), 4);
  await sleep(300);
  redis.signal('SIGCONT');
  assert.deepEqual(tally(await calls), { 200: 4 });
});

for (const end of ['stop', 'kill']) {
  test(`usage and costs from an outage arrive after a ${end} and a restart`, async (t) => {
    const budget = { algorithm: 'fixed_window', rate: '1/month', unit: 'usd', on_failure: 'local' };
    const { redis, start } = await setUp(t, { limits: { rpm: { rate: '1000/min' }, budget }, workers: 1 });
    const node = await start();
    await chat(node, 'acme-key');
    await redis.ask('SAVE');
    await redis.kill();
    assert.deepEqual(tally(await repeat(3, () => chat(node, 'acme-key'), 3)), { 200: 3 });
    const unsent = path.join(node.directory, 'penstock-data/unsent');
    await node[end]();

    await redis.restart();
    const next = await start(node.directory);
    await until(() => fs.readdirSync(unsent).length === 0);
    assert.deepEqual([await usedOf(next), await spentBy(next)], ['0.404', '0.404']);
  });
}

test('a call in flight when its node is killed in an outage counts against the budget', async (t) => {
  const budget = { algorithm: 'fixed_window', rate: '1/month', unit: 'usd', on_failure: 'local' };
  let node;
  const script = () => node.kill().then(() => ({}));
  const { redis, start } = await setUp(t, { limits: { rpm: { rate: '1000/min' }, budget }, script });
  node = await start();
  await redis.kill();
  await assert.rejects(chat(node, 'acme-key'));
  await redis.restart();
  const next = await start(node.directory);
  await until(async () => Number(await usedOf(next)) > 0);
  await until(async () => (await usedOf(next)) === (await spentBy(next)));
});

test('changes to one tenant on both sides of a rollback are all kept', async (t) => {
  const { redis, start } = await setUp(t);
  const first = await start();
  const revoked = await makeKey(first);
  await callAdmin(first, 'PATCH /v1/tenants/gone', { plan: 'free' });
  await redis.ask('SAVE');
  const made = await makeKey(first);
  await callAdmin(first, 'PATCH /v1/tenants/globex', { plan: 'free' });
  assert.equal((await callAdmin(first, 'DELETE /v1/tenants/gone')).status, 204);

  // The second node never saw those changes, and makes its own before the first can put them back.
  first.signal('SIGSTOP');
  await redis.kill().then(redis.restart);
  const second = await start();
  await callAdmin(second, 'PATCH /v1/tenants/acme', { plan: 'pro' });
  await callAdmin(second, `DELETE /v1/tenants/acme/keys/${revoked.id}`);
  const later = (await callAdmin(second, 'POST /v1/tenants/globex/keys')).json();
  assert.equal((await callAdmin(second, 'PATCH /v1/tenants/gone', { plan: 'pro' })).status, 200);
  first.signal('SIGCONT');

  for (const node of [second, first]) {
    await until(async () => (await statusWith(node, made)) === 200);
    await until(async () => (await readAdmin(node, '/v1/tenants/globex')).plan === 'free');
    await until(async () => (await callAdmin(node, 'GET /v1/tenants/gone')).status === 404);
    assert.equal((await readAdmin(node, '/v1/tenants/acme')).plan, 'pro');
    assert.deepEqual([await statusWith(node, later), await statusWith(node, revoked)], [200, 401]);
  }
});

test('costs from an outage are charged once, though a later part of their folder is damaged', async (t) => {
  const monthly = { algorithm: 'fixed_window', rate: '1000/month' };
  const { redis, start } = await setUp(t, {
    limits: { rpm: monthly, budget: { rate: '1000/s' } },
    workers: 1,
  });
  const node = await start();
  await redis.kill();
  assert.equal((await chat(node, 'acme-key')).status, 200);
  await node.stop();
  const unsent = path.join(node.directory, 'penstock-data/unsent');
  const folder = path.join(
    unsent,
    fs.readdirSync(unsent).find((name) => name.startsWith('costs')),
  );
  const bytes = fs.readFileSync(path.join(folder, 'journal-1'));
  bytes[12] ^= 0xff;
  fs.writeFileSync(path.join(folder, 'journal-2'), bytes);

  await redis.restart();
  const next = await start(node.directory);
  await next.waitForLog(/journal-2 is damaged/);
  // A node looks for such folders every two seconds.
  await sleep(2600);
  assert.equal(Number(await usedOf(next, 'rpm')), 1);
  assert.equal(next.matches(/journal-2 is damaged/).length, 1);
});

test('after a node is killed under load, usage and holds explain all of the budget', async (t) => {
  const { provider, start } = await setUp(t, {
    store: { hold_ttl: '1s' },
    limits: {
      rpm: { rate: '100000/min' },
      budget: { algorithm: 'fixed_window', rate: '9999/month', unit: 'usd' },
    },
  });
  const [doomed, survivor] = await Promise.all([start(), start()]);
  const load = repeat(2000, () => doomed.ending || chat(doomed, 'acme-key').catch(() => {}), 32);
  await until(() => provider.calls.length > 100);
  await doomed.kill();
  await load;
  const holds = async () => (await readAdmin(survivor, '/v1/holds')).holds;
  let figures;
  await until(
    async () => {
      for (const { id } of await holds()) await callAdmin(survivor, `DELETE /v1/holds/${id}`);
      figures = [await usedOf(survivor), await spentBy(survivor)];
      return figures[0] === figures[1];
    },
    () => `the budget to equal the usage: ${figures}`,
  );
});

test('a node that starts while the store is away is not ready, and turns no key down', async (t) => {
  const { redis, start } = await setUp(t, {
    listen: { ...managedConfig({}).listen, api: '127.0.0.1:0' },
    plans: { free: ['rpm'], pro: ['rpm'] },
  });
  const first = await start();
  const { key } = await makeKey(first);
  await first.stop();
  await redis.ask('SAVE');
  await redis.kill();

  const node = await start();
  const statuses = async () => [
    (await request(node.url('/readyz', 'admin'))).status,
    (await chat(node, key)).status,
    (await chat(node, 'acme-key')).status,
    (await request(node.url('/v1/check', 'api'), { json: { key: 'acme' } })).status,
  ];
  assert.deepEqual(await statuses(), [503, 503, 503, 503]);
  await redis.restart();
  await until(async () => (await statuses()).every((status) => status === 200));
});

test('validate contacts no store', async (t) => {
  let connections = 0;
  const { port } = await listen(
    t,
    net.createServer(() => connections++),
  );
  const config = managedConfig(
    { url: 'http://127.0.0.1:1' },
    { store: { url: `redis://127.0.0.1:${port}` } },
  );
  const cwd = temporaryDirectory(t, { 'penstock.yaml': JSON.stringify(config) });
  assert.equal((await runPenstock(['validate', 'penstock.yaml'], { cwd })).code, 0);
  assert.equal(connections, 0);
});
