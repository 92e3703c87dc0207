// Script calls that are shared between the slots of a Cluster's server.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { patient, perUser, startFleet } from './support/fleet.mjs';
import { long, repeat, request, tally, until } from './support/index.mjs';
import { beginMove, moveSlot, startCluster } from './support/redis.mjs';

const ceiling = (amount, key) => ({
  algorithm: 'fixed_window',
  rate: `${amount}/month`,
  key,
  on_failure: 'deny',
});
const limits = {
  plain: perUser(3),
  log: { algorithm: 'sliding_log', rate: '20/month', key: 'header:X-User', on_failure: 'deny' },
  slots: { algorithm: 'concurrency', capacity: 100, key: 'header:X-User', on_failure: 'deny' },
  key: ceiling(12, 'header:X-Key'),
  tenant: ceiling(30, 'header:X-Tenant'),
  team: ceiling(100, 'header:X-Team'),
  all: ceiling(250, 'global'),
};
const routes = [
  { path: '/plain', upstream: 'app', limits: ['plain'] },
  { path: '/sets', upstream: 'app', limits: ['log', 'slots'] },
  { path: '/levels', upstream: 'app', limits: ['key', 'tenant', 'team', 'all'] },
];

test('a Cluster under three gateways', async (t) => {
  const nodes = await startCluster(t);
  const { get, gateways } = await startFleet(t, { size: 3, store: patient(nodes[0]), limits, routes });
  const keysLike = async (pattern) =>
    (await Promise.all(nodes.map((node) => node.ask('KEYS', pattern))))
      .join('\n')
      .split('\n')
      .filter(Boolean);
  const states = () => keysLike('*}:????????????????');

  /** Sends 40 users' requests for as long as `work` lasts, and then until each must have been refused. */
  async function assertExactDuring(group, work) {
    const everyone = () => repeat(40, (i) => get('/sets', `${group}-${i}`), 40);
    const responses = await everyone();
    let working = true;
    const done = work().finally(() => {
      working = false;
    });
    for (let round = 0; working || round < 20; round++) responses.push(...(await everyone()));
    await done;
    assert.deepEqual(tally(responses), { 200: 800, 429: responses.length - 800 });
  }

  await t.test('keeps every key exact while a slot stays half moved', async () => {
    await get('/plain', 'user-0');
    const move = await beginMove(nodes, (await states())[0]);
    const everyone = async () => tally(await repeat(60, (i) => get('/plain', `user-${i}`), 60));
    assert.deepEqual(await everyone(), { 200: 60 }, 'with the key still on the old server');
    await move.moveKey();
    assert.deepEqual(await everyone(), { 200: 60 }, 'with the key on the new one');
    await move.finish();
    assert.deepEqual(await everyone(), { 200: 59, 429: 1 });
    assert.deepEqual(await everyone(), { 429: 60 });
  });

  await t.test('keeps logs and slots exact while their slots move', () =>
    assertExactDuring('moved', async () => {
      for (const key of (await keysLike('*:log')).slice(0, long ? 40 : 4)) await moveSlot(nodes, key);
    }),
  );

  await t.test('passes no level of key, tenant, team and global ceilings', async () => {
    const admitted = new Map();
    const call = async (i) => {
      const names = { 'x-key': `key-${i % 36}`, 'x-tenant': `tenant-${i % 12}`, 'x-team': `team-${i % 3}` };
      const { status } = await request(gateways[(i >> 2) % 3].url('/levels'), { headers: names });
      assert.ok(status === 200 || status === 429, `status ${status}`);
      for (const name of status === 200 ? [...Object.values(names), 'all'] : []) {
        admitted.set(name, (admitted.get(name) ?? 0) + 1);
      }
    };
    const moving = (async () => {
      for (const key of (await states()).slice(0, 2)) await moveSlot(nodes, key);
    })();
    await repeat(1000, call, 200);
    await moving;
    // What refused requests took on other servers has come back, so the last of the allowance can be had.
    let next = 0;
    await until(async () => admitted.get('all') >= 250 || void (await call(next++)));
    await repeat(36, call);
    const most = { key: 12, tenant: 30, team: 100, all: 250 };
    for (const [name, count] of admitted) assert.ok(count <= most[name.split('-')[0]], `${name}: ${count}`);
  });

  const movesRanges = (await nodes[0].ask('CLUSTER', 'HELP')).includes('MIGRATESLOTS');
  await t.test(
    'stays exact while a range of slots moves at once',
    { skip: !movesRanges && 'needs Valkey 9' },
    () =>
      assertExactDuring('range', async () => {
        const [from, to] = nodes;
        const owned = (await from.ask('CLUSTER', 'NODES'))
          .split('\n')
          .find((line) => line.includes('myself'));
        const ranges = owned
          .split(' ')
          .slice(8)
          .map((range) => range.split('-').map(Number));
        const [first, last] = [...ranges].sort((a, b) => a.at(-1) - a[0] - (b.at(-1) - b[0])).at(-1);
        assert.equal(
          await from.ask('CLUSTER', 'MIGRATESLOTS', 'SLOTSRANGE', first + 1, last, 'NODE', to.id),
          'OK',
        );
        await until(async () => (await from.ask('CLUSTER', 'GETSLOTMIGRATIONS')).includes('success'));
      }),
  );
});
