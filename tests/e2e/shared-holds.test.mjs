// The decision service behind a balancer: a hold ends on whichever node its settlement reaches.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { patient } from './support/fleet.mjs';
import { repeat, request, sleep, startPenstock, tally, until } from './support/index.mjs';
import { startCluster, startRedis } from './support/redis.mjs';

const limits = {
  tokens: { algorithm: 'fixed_window', rate: '1000/month', unit: 'tokens' },
  site: { algorithm: 'fixed_window', rate: '100000/month', unit: 'tokens', key: 'global' },
  slots: { algorithm: 'concurrency', capacity: 1 },
};

async function startService(t, store) {
  const node = await startPenstock(t, { listen: { api: '127.0.0.1:0' }, workers: 2, store, limits });
  const post = (path, json) => request(node.url(`/v1/${path}`, 'api'), { json });
  const check = (key, more) => post('check', { limits: ['tokens', 'site', 'slots'], key, ...more });
  return Object.assign(node, {
    post,
    check,
    async hold(key, hold = '5m') {
      const response = await check(key, { cost: { tokens: 400 }, hold });
      assert.equal(response.status, 200, response.body);
      return response.json().hold;
    },
    settle: (hold, tokens) => post('settle', { hold, cost: { tokens } }),
    spent: async (key) => 1000 - (await post('check', { limits: ['tokens'], key, cost: 0 })).json().remaining,
  });
}

for (const [kind, start] of [
  ['one server', startRedis],
  ['a Cluster', async (t) => (await startCluster(t))[0]],
]) {
  test(`on ${kind}`, async (t) => {
    const store = patient(await start(t), { hold_ttl: '1s' });
    const [first, second, third] = await repeat(3, () => startService(t, store), 3);

    await t.test('of many calls that race to end a hold, one does, at its own cost', async () => {
      for (let round = 0; round < 10; round++) {
        const hold = await first.hold(`race-${round}`);
        const nodes = [first, second, third];
        const responses = await Promise.all([0, 1, 2, 3, 4, 5].map((i) => nodes[i % 3].settle(hold, i * 10)));
        assert.deepEqual(tally(responses), { 204: 1, 404: 5 });
        assert.equal(
          await second.spent(`race-${round}`),
          responses.findIndex(({ status }) => status === 204) * 10,
        );
        assert.equal((await third.check(`race-${round}`)).status, 200, 'the slot is free');
      }
    });

    await t.test('an id that no node gave out, or a bad cost, changes nothing', async () => {
      const hold = await first.hold('ann');
      const near = hold.slice(0, -1) + (hold.endsWith('0') ? '1' : '0');
      for (const id of [near, hold.slice(1), `0-${hold}`, `${hold}}`, 'ledger']) {
        assert.equal((await second.post('release', { hold: id })).status, 404);
      }
      assert.equal((await second.settle(hold, 1.5)).status, 400);
      assert.equal(await second.spent('ann'), 400);
      assert.equal((await second.post('release', { hold })).status, 204);
      assert.equal(await second.spent('ann'), 0);
    });

    await t.test('a hold that expires frees its slot and keeps its cost', async () => {
      const hold = await first.hold('bob', '100ms');
      await until(async () => (await second.post('check', { limits: ['slots'], key: 'bob' })).status === 200);
      assert.equal((await second.settle(hold, 1)).status, 404);
      assert.equal(await second.spent('bob'), 400);
    });

    await t.test('a hold outlives the node that made it', async () => {
      const holds = [await first.hold('cy'), await second.hold('di')];
      await Promise.all([first.kill(), second.stop()]);
      await until(async () => (await third.post('check', { limits: ['slots'], key: 'cy' })).status === 200);
      for (const hold of holds) assert.equal((await third.settle(hold, 25)).status, 204);
      assert.deepEqual([await third.spent('cy'), await third.spent('di')], [25, 25]);
    });
  });
}

test("a dead node's hold is settled at a higher cost after its bucket has refilled", async (t) => {
  const redis = await startRedis(t);
  const config = {
    listen: { api: '127.0.0.1:0' },
    store: patient(redis, { hold_ttl: '1s' }),
    limits: { tokens: { rate: '1/s', capacity: 1000, unit: 'tokens' } },
  };
  const [first, second] = await repeat(2, () => startPenstock(t, config), 2);
  const post = (node, path, json) => request(node.url(`/v1/${path}`, 'api'), { json });
  const check = (node, more) => post(node, 'check', { limits: ['tokens'], key: 'ann', ...more });
  const { hold } = (await check(first, { cost: { tokens: 1 }, hold: '5m' })).json();
  await first.kill();
  // A second to refill, one of `hold_ttl`, and one by which any key outlasts its use.
  await sleep(3200);
  assert.equal((await post(second, 'settle', { hold, cost: { tokens: 900 } })).status, 204);
  assert.equal((await check(second, { cost: { tokens: 500 } })).status, 429);
});

test('a slot stays taken for as long as its hold, and not once another node has ended it', async (t) => {
  const redis = await startRedis(t);
  const [first, second] = await repeat(2, () => startService(t, patient(redis, { hold_ttl: '2s' })), 2);
  const hold = await first.hold('ann');
  await sleep(2500);
  assert.equal((await second.check('ann')).status, 429);
  assert.equal((await second.settle(hold, 5)).status, 204);
  await until(async () => (await redis.ask('KEYS', '*:open')) === '');
  assert.equal((await second.check('ann')).status, 200);
});

test('a settlement made while the store is away arrives later, and a hold made then stays on its node', async (t) => {
  const redis = await startRedis(t);
  const node = await startService(t, patient(redis));
  const shared = await node.hold('ann');
  await redis.ask('SAVE');
  await redis.kill();
  assert.equal((await node.settle(shared, 30)).status, 503);
  const local = await node.hold('bob');
  assert.equal((await node.settle(local, 20)).status, 204);

  await redis.restart();
  await node.waitForLog(/store recovered/);
  await until(async () => (await node.spent('ann')) === 30 && (await node.spent('bob')) === 20);
});
