// A shared store that release 0.1.0 wrote or still uses, and a node that dies while it moves that to the new format.
import assert from 'node:assert/strict';
import net from 'node:net';
import { test } from 'node:test';
import { callAdmin, chat, managedConfig, readAdmin } from './support/admin.mjs';
import { startPenstock, until } from './support/index.mjs';
import { startProvider } from './support/provider.mjs';
import { startForwarder, startRedis } from './support/redis.mjs';
import { listen } from './support/upstream.mjs';

const oldKey = (name) => `penstock:v1:{ledger}:${name}`;
const newKey = (name) => `penstock:v2:{ledger}:${name}`;

/** Runs a node until the store's second reply that has `marker`, and kills it. `start()` starts another. */
async function interrupt(t, redis, marker) {
  const provider = await startProvider(t);
  const startOn = ({ url }) => startPenstock(t, managedConfig(provider, { store: { url, timeout: '5s' } }));
  const forwarder = await startForwarder(t, redis);
  const deadEnd = await listen(
    t,
    net.createServer((socket) => socket.destroy()),
  );
  let seen = 0;
  forwarder.loses = (bytes) => {
    if (bytes.includes(marker)) seen++;
    if (seen >= 2) forwarder.target = deadEnd;
    return seen >= 2;
  };
  const node = await startOn(forwarder);
  await until(() => seen >= 2, 'the move to be under way');
  await node.kill();
  return () => startOn(redis);
}

test('usage whose move was interrupted is reported once, during the rest of the move and after it', async (t) => {
  const redis = await startRedis(t);
  // Each of two tenants has a call of $0.001 for each of 450 models.
  const fill = `for _, tenant in ipairs({ 'acme', 'globex' }) do
    redis.call('SADD', KEYS[1], tenant)
    for i = 1, 450 do
      local row = struct.pack('<ddBd', ARGV[1], 0, 0, #('model' .. i)) .. 'model' .. i
      redis.call('HSET', KEYS[1] .. ':' .. tenant, row, struct.pack('<dddddd', 1, 10, 0, 0, 20, 1e6))
    end
  end`;
  await redis.ask('EVAL', fill, 1, oldKey('usage'), Date.parse('2026-03-10') / 86_400_000);
  const start = await interrupt(t, redis, '*200\r\n');
  assert.equal(await redis.ask('GET', newKey('usage:moved')), '200');

  const nodes = await Promise.all([start(), start()]);
  const checkUsage = async () => {
    for (const node of nodes) {
      const { requests, usd } = await readAdmin(node, '/v1/usage?from=2026-03-10&to=2026-03-10');
      assert.deepEqual({ requests, usd: Number(usd) }, { requests: 900, usd: 0.9 });
    }
  };
  await until(async () => {
    await checkUsage();
    return (await redis.ask('KEYS', oldKey('usage*'))) === '';
  }, 'the usage to leave the old format');
  await checkUsage();
});

test('tenants whose move was interrupted all arrive', async (t) => {
  const redis = await startRedis(t);
  const count = 1500;
  const fill = `for i = 1, ARGV[1] do redis.call('HSET', KEYS[1], 'old-' .. i, ARGV[2]) end
    redis.call('SET', KEYS[2], ARGV[1])`;
  const record = JSON.stringify({ format: 1, made_here: true, plan: 'pro', keys: [] });
  await redis.ask('EVAL', fill, 2, oldKey('tenants'), oldKey('tenants-version'), count, record);
  const start = await interrupt(t, redis, 'tenant:old-');
  const countTenants = async () =>
    (await redis.ask('HKEYS', newKey('records'))).split('\n').filter((name) => name.startsWith('tenant:'))
      .length;
  const moved = await countTenants();
  assert.ok(moved > 0 && moved < count, `${moved} tenants had moved`);

  const node = await start();
  await until(async () => (await callAdmin(node, 'GET /readyz')).status === 200);
  assert.equal(await countTenants(), count);
  for (const number of [1, 700, count]) {
    assert.equal((await readAdmin(node, `/v1/tenants/old-${number}`)).plan, 'pro');
  }
});

test("a call's holds are all of the kind that an old node can expire", async (t) => {
  const redis = await startRedis(t);
  const kindsOfEntries = `local kinds = {}
    for _, key in ipairs(redis.call('KEYS', '*:open')) do
      for _, entry in ipairs(redis.call('ZRANGE', key, 0, -1)) do kinds[#kinds + 1] = entry:byte(17) end
    end
    return kinds`;
  let kinds;
  const provider = await startProvider(t, {
    script: async () => {
      kinds = await redis.ask('EVAL', kindsOfEntries, 0);
      return {};
    },
  });
  const node = await startPenstock(t, managedConfig(provider, { store: { url: redis.url, timeout: '5s' } }));
  assert.equal((await chat(node, 'acme-key', { output: 4000 })).status, 200);
  // One for the likely cost, and one for the rest of the worst case.
  assert.deepEqual(kinds.split('\n'), ['0', '0']);
});
