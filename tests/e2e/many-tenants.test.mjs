// Finding tenants among many, and changing many at once.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callAdmin, chat, readAdmin, startManaged } from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import { startPenstock, tally } from './support/index.mjs';
import { stallReader } from './support/pipe.mjs';
import { startRedis } from './support/redis.mjs';

const makeKey = async (node, tenant) => (await callAdmin(node, `POST /v1/tenants/${tenant}/keys`)).json();

test('tenants are found by part of a name, by team, and by the start of a key or its id', async (t) => {
  const { penstock } = await startManaged(t, { teams: { Search: {}, research: {}, ads: {} } });
  for (const [name, team] of Object.entries({ 'Ann Lee': 'ads', joanna: 'Search', hannah: 'ads' }))
    await callAdmin(penstock, `PATCH /v1/tenants/${encodeURIComponent(name)}`, { plan: 'free', team });
  const found = async (query) => {
    const { tenants, next, total } = await readAdmin(penstock, `/v1/tenants?${query}`);
    return [tenants.map(({ tenant }) => tenant), next, total];
  };
  assert.deepEqual(await found('search=aNN&limit=2'), [['Ann Lee', 'hannah'], 'hannah', 5]);
  assert.deepEqual(await found('search=aNN&limit=2&after=hannah'), [['joanna'], null, 5]);
  assert.deepEqual(await found('team=ads'), [['Ann Lee', 'hannah'], null, 2]);
  await callAdmin(penstock, 'PATCH /v1/tenants/hannah', { team: 'Search' });
  assert.deepEqual(await found('team=Search&search=nah'), [['hannah'], null, 2]);
  assert.deepEqual(await found('team=none'), [[], null, 0]);
  const { teams } = await readAdmin(penstock, '/v1/teams?search=search');
  assert.deepEqual(
    teams.map(({ team }) => team),
    ['Search', 'research'],
  );

  const { id, key, starts_with } = await makeKey(penstock, 'joanna');
  assert.equal(starts_with, key.slice(0, 10));
  assert.ok(await penstock.reload());
  for (const text of [id, id.slice(0, 6), starts_with])
    assert.deepEqual((await found(`search=${text}`))[0], ['joanna']);
  assert.deepEqual((await found(`search=${id}&team=ads`))[0], []);
  await callAdmin(penstock, `DELETE /v1/tenants/joanna/keys/${id}`);
  for (const text of [id, starts_with]) assert.deepEqual((await found(`search=${text}`))[0], []);
});

test('a run-time tenant follows its plan through reloads that resize, move and remove it', async (t) => {
  const { config, penstock } = await startManaged(t, { tenants: {} });
  await callAdmin(penstock, 'PATCH /v1/tenants/ann', { plan: 'pro' });
  const { key } = await makeKey(penstock, 'ann');
  const pro = (dollars) => [{ budget: { rate: `${dollars}/month` } }];
  assert.ok(await penstock.reload({ ...config, plans: { free: [], pro: pro(0.01) } }));
  assert.equal((await chat(penstock, key)).status, 429);
  assert.ok(await penstock.reload({ ...config, plans: { pro: pro(9), free: pro(0.01) } }));
  assert.equal((await chat(penstock, key)).status, 200);
  assert.equal(await penstock.reload({ ...config, plans: { free: [] } }), false);
});

test('health checks and changes go on during a reload, and one asked for meanwhile follows it', async (t) => {
  const { config, penstock } = await startManaged(t, { tenants: {} });
  const stall = stallReader(penstock.configFile);
  const first = callAdmin(penstock, 'POST /v1/reload');
  await stall.reached();
  try {
    for (const probe of ['/healthz', '/readyz'])
      assert.equal((await callAdmin(penstock, `GET ${probe}`)).status, 200);
    assert.equal((await callAdmin(penstock, 'PATCH /v1/tenants/ann', { plan: 'pro' })).status, 200);
    penstock.writeConfig({ ...config, tenants: { bob: { plan: 'free' } } });
    penstock.signal('SIGHUP');
  } finally {
    stall.release();
  }
  assert.equal((await first).status, 200);
  await penstock.waitForLog(/config reloaded/, 2);
  const { tenants } = await readAdmin(penstock, '/v1/tenants');
  assert.deepEqual(
    tenants.map(({ tenant }) => tenant),
    ['ann', 'bob'],
  );
});

test('changes that share a write are all kept, though two nodes race for the same tenants', async (t) => {
  const { config, penstock } = await startManaged(t, { store: patient(await startRedis(t)), tenants: {} });
  const nodes = [penstock, await startPenstock(t, config)];
  const names = Array.from({ length: 30 }, (_, i) => `tenant-${i}`);
  const onBoth = (call, body) =>
    Promise.all(names.flatMap((name) => nodes.map((node) => callAdmin(node, call(name), body))));
  assert.deepEqual(tally(await onBoth((name) => `PATCH /v1/tenants/${name}`, { plan: 'free' })), { 200: 60 });
  assert.deepEqual(tally(await onBoth((name) => `POST /v1/tenants/${name}/keys`)), { 201: 60 });
  for (const node of nodes) {
    const { tenants } = await readAdmin(node, '/v1/tenants');
    assert.deepEqual(
      tenants.map(({ keys }) => keys.length),
      names.map(() => 2),
    );
  }
});
