// A single node's prepaid credit, on its way into a Cluster.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callAdmin, chat, readAdmin, startManaged } from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import { runPenstock, startPenstock } from './support/index.mjs';
import { startCluster } from './support/redis.mjs';

test('a node warns until its data is imported, and balances then go on from where they were', async (t) => {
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

  const start = () => startPenstock(t, { ...config, store: patient(server) }, { directory: alone.directory });
  const early = await start();
  await early.waitForLog(/warning .*penstock store import/);
  await early.stop();
  const imported = await runPenstock(['store', 'import', '--config', early.configFile], {
    cwd: early.directory,
  });
  assert.equal(imported.code, 0, imported.stderr);

  const node = await start();
  assert.doesNotMatch(node.log, /store import/);
  for (const name of names) {
    assert.equal((await grant(node, name)).status, 200);
    const { limits } = await readAdmin(node, `/v1/allowance?key=${name}&limit=credit`);
    assert.equal(limits[0].remaining, '0.899', name);
  }
  assert.equal((await readAdmin(node, '/v1/usage')).usd, '0.404');
});
