// Follows docs/guides/fleet.md, and moves data folders into a shared store.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { adminToken, callAdmin, chat, managedConfig, readAdmin } from './support/admin.mjs';
import {
  freePort,
  runPenstock,
  startCommand,
  startPenstock,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { blocks } from './support/pages.mjs';
import { providerKey, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

const allowanceOf = async (node, key, limit) =>
  (await readAdmin(node, `/v1/allowance?key=${key}&limit=${limit}`)).limits[0];

test('the guide to a fleet works as written', async (t) => {
  const [provider, redis] = await Promise.all([startProvider(t), startRedis(t)]);
  const [config, first, store, move, start, look] = blocks
    .filter(({ page }) => page === 'docs/guides/fleet.md')
    .map(({ text }) =>
      text.trim().replace('https://api.openai.com', provider.url).replace('6379', redis.port),
    );
  const env = { ADMIN_TOKEN: adminToken, OPENAI_API_KEY: providerKey };
  const machine = async () => {
    const text = config.replace('8080', await freePort()).replace('9090', await freePort());
    return { cwd: temporaryDirectory(t, { 'penstock.yaml': `${text}\n` }), env };
  };
  const addStore = ({ cwd }) => fs.appendFileSync(path.join(cwd, 'penstock.yaml'), store);
  const words = (line) => line.replace(/^(\$ )?penstock /, '').split(' ');
  const [here, there] = [await machine(), await machine()];
  const run = async (line) => {
    const { code, stdout, stderr } = await runPenstock(words(line), here);
    assert.equal(code, 0, stderr);
    return stdout;
  };

  const [serve, createKey] = first.split('\n');
  const alone = await startCommand(t, words(serve), here);
  const [key] = (await run(createKey)).match(/psk_\S+/);
  const call = async (node) => assert.equal((await chat(node, key, { model: 'gpt-5-mini' })).status, 200);
  await call(alone);
  const cost = Number((await allowanceOf(alone, 'ann', 'budget')).used);
  assert.ok(cost > 0);
  await alone.stop();

  addStore(here);
  const [command, shown] = move.split('\n');
  const printed = (await run(command)).trim();
  assert.ok(printed.startsWith(shown.split('...')[0]) && printed.endsWith(shown.split('...')[1]), printed);

  addStore(there);
  const nodes = [await startCommand(t, words(start), here), await startCommand(t, words(start), there)];
  for (const node of nodes) await call(node);
  const isThreeCalls = (usd) => Math.abs(usd - 3 * cost) < 1e-9;
  await until(async () => isThreeCalls((await allowanceOf(nodes[1], 'ann', 'budget')).used));
  await until(async () => isThreeCalls((await readAdmin(nodes[1], '/v1/usage')).usd));
  for (const line of look.split('\n')) assert.match(await run(line), /ann/);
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
