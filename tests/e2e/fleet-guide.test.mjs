// Follows docs/guides/fleet.md, and moves data folders into a shared store.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { allowanceOf, callAdmin, chat, managedConfig, readAdmin } from './support/admin.mjs';
import { runPenstock, startPenstock, until } from './support/index.mjs';
import { startProvider } from './support/provider.mjs';
import { newReader } from './support/reader.mjs';
import { startRedis } from './support/redis.mjs';

test('the guide to a fleet works as written', async (t) => {
  const [provider, redis] = await Promise.all([startProvider(t), startRedis(t)]);
  const standIns = { 'https://api.openai.com': provider.url, '127.0.0.1:6379': `127.0.0.1:${redis.port}` };
  const here = await newReader(t, { guide: 'fleet', standIns });
  const call = async (node) =>
    assert.equal((await chat(node, here.keys[0], { model: 'gpt-5-mini' })).status, 200);

  await here.follow({ before: '2. Add a store' });
  await call(here.penstock);
  const cost = Number((await allowanceOf(here.penstock, 'ann', 'budget')).used);
  assert.ok(cost > 0);
  await here.penstock.stop();
  await here.follow();
  for (const output of here.printed.slice(-2)) assert.match(output, /ann/);

  const there = await newReader(t, { guide: 'fleet', standIns });
  for (const kind of ['yaml', 'yaml fragment']) await there.save(`${there.sample(kind)}\n`);
  await there.run('penstock serve --config penstock.yaml');
  for (const { penstock } of [here, there]) await call(penstock);
  const isThreeCalls = (usd) => Math.abs(usd - 3 * cost) < 1e-9;
  await until(async () => isThreeCalls((await allowanceOf(there.penstock, 'ann', 'budget')).used));
  await until(async () => isThreeCalls((await readAdmin(there.penstock, '/v1/usage')).usd));
});

test('an import keeps every kind of level and what the fleet has changed, and can be repeated', async (t) => {
  const [provider, redis] = await Promise.all([startProvider(t), startRedis(t)]);
  const algorithms = ['token_bucket', 'fixed_window', 'sliding_log', 'sliding_counter'];
  const config = managedConfig(provider, {
    limits: Object.fromEntries(algorithms.map((algorithm) => [algorithm, { algorithm, rate: '100/day' }])),
    plans: { free: algorithms, pro: algorithms },
  });
  const makeKey = async (node) => (await callAdmin(node, 'POST /v1/tenants/acme/keys')).json();
  const alone = await startPenstock(t, config);
  const [kept, revoked] = [await makeKey(alone), await makeKey(alone)];
  for (const { key } of [kept, revoked]) await chat(alone, key);
  await callAdmin(alone, `DELETE /v1/tenants/acme/keys/${revoked.id}`);

  const node = await startPenstock(t, { ...config, store: { url: redis.url, timeout: '5s' } });
  await callAdmin(node, 'PATCH /v1/tenants/acme', { plan: 'pro' });
  const folder = path.join(alone.directory, 'penstock-data');
  const runImport = () => runPenstock(['store', 'import', '--config', node.configFile, '--data-dir', folder]);
  assert.match((await runImport()).stderr, /in use by another server/);
  await alone.kill();
  for (let i = 0; i < 2; i++) assert.equal((await runImport()).code, 0);

  assert.equal((await readAdmin(node, '/v1/usage')).usd, '0.202');
  for (const limit of algorithms)
    assert.equal(Number((await allowanceOf(node, 'acme', limit)).used), 2, limit);
  await until(async () => (await chat(node, kept.key)).status === 200);
  assert.equal((await chat(node, revoked.key)).status, 401);
  assert.equal((await readAdmin(node, '/v1/tenants/acme')).plan, 'pro');
});
