// A single node's prepaid credit, on its way into a Cluster.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callAdmin, chat, readAdmin, startManaged } from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import { runPenstock, startPenstock } from './support/index.mjs';
import { startCluster } from './support/redis.mjs';

test('a node does not start until its data is imported, and balances then go on from where they were', async (t) => {
  const names = ['ann', 'bob', 'cy', 'dee'];
  const [[server], { config, penstock: alone }] = await Promise.all([
    startCluster(t),
    startManaged(t, {
      limits: { credit: { algorithm: 'balance', unit: 'usd' } },
      plans: { prepaid: ['credit'] },
      tenants: Object.fromEntries(names.map((name) => [name, { plan: 'prepaid', keys: [`${name}-key`] }])),
    }),
  ]);
  const grant = (node, key) =>
    callAdmin(node, 'POST /v1/grants', { key, limit: 'credit', amount: 1, id: key });
  for (const name of names) {
    await grant(alone, name);
    await chat(alone, `${name}-key`);
  }
  await alone.stop();

  const shared = { ...config, store: patient(server) };
  alone.writeConfig(shared);
  const run = (...words) => runPenstock([...words, '--config', alone.configFile], { cwd: alone.directory });
  const early = await run('serve');
  assert.equal(early.code, 1);
  assert.match(early.stderr, /penstock-data has a single node's .* run penstock store import first/);
  const imported = await run('store', 'import');
  assert.equal(imported.code, 0, imported.stderr);

  const node = await startPenstock(t, shared, { directory: alone.directory });
  for (const name of names) {
    assert.equal((await grant(node, name)).status, 200);
    const { limits } = await readAdmin(node, `/v1/allowance?key=${name}&limit=credit`);
    assert.equal(limits[0].remaining, '0.899', name);
  }
  assert.equal((await readAdmin(node, '/v1/usage')).usd, '0.404');
});
