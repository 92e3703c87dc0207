// A thousand calls at once on three nodes, under key, tenant, team and global ceilings. The call records, the
// usage and the limits are checked against what the stand-in provider says that it served.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callAdmin, managedConfig, readAdmin } from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import { cleanUp, long, repeat, request, startPenstock, tally, until } from './support/index.mjs';
import { monthly } from './support/metered.mjs';
import { chatBody, gate, standIn, startProvider } from './support/provider.mjs';
import { startCluster, startRedis } from './support/redis.mjs';

const callCount = 1000;
/** Nano-dollars for a token. */
const price = { input: 1237, output: 100_003 };
const ceilings = { api_key: '0.6', tenant: '1.5', team: '2.5', global: '7.5' };
/** Each has two keys, one of which has a ceiling of its own. */
const teamOf = { ann: 'search', bob: 'search', cy: 'search', dee: 'ads', eve: '', fay: '', gus: '' };

const nanos = (dollars) => {
  const [whole, fraction = ''] = dollars.split('.');
  return Number(whole + fraction.padEnd(9, '0'));
};
const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);
const billed = (call) => call.input * price.input + call.output * price.output;
/** Each call names a model of its own. */
const numberOf = (record) => Number(record.model.replace('call-', ''));
const recorded = (record) => nanos(record.usd);

async function setUp(t, startStore, script) {
  const provider = await startProvider(t, { script });
  const config = managedConfig(provider, {
    store: patient(await startStore(t), { hold_ttl: '3s' }),
    limits: Object.fromEntries(
      Object.entries(ceilings).map(([key, dollars]) => [key, monthly(dollars, 'usd', { key })]),
    ),
    plans: { staff: ['tenant', 'team', 'global'] },
    teams: { search: {}, ads: {} },
    tenants: {},
    models: { '*': { input: price.input / 1000, output: price.output / 1000, max_input: 1000 } },
    routes: [{ path: '/v1', auth: true, upstream: 'llm', wait: '0s' }],
  });
  const nodes = await repeat(3, () => startPenstock(t, config), 3);
  const callers = [];
  for (const [tenant, team] of Object.entries(teamOf)) {
    await callAdmin(nodes[0], `PATCH /v1/tenants/${tenant}`, { plan: 'staff', team });
    for (const limits of [['api_key'], undefined]) {
      const { key, id } = (await callAdmin(nodes[0], `POST /v1/tenants/${tenant}/keys`, { limits })).json();
      callers.push({ key, id, tenant, team, isCapped: Boolean(limits) });
    }
  }
  for (const node of nodes) await callAdmin(node, 'GET /v1/tenants');

  // Each answer is shorter than its cap, by an amount of its own, so no hold is the true cost.
  const send = (i, more) =>
    request(nodes[i % nodes.length].url('/v1/chat/completions'), {
      headers: {
        authorization: `Bearer ${callers[i % callers.length].key}`,
        ...standIn({ i, input: 20 + (i % 17), output: 950 + (i % 47), ...more }),
      },
      json: chatBody({ model: `call-${i}`, input: 40, max_tokens: 1000 }),
    });
  return { provider, nodes, callers, send };
}

/** Each allowance, with the test of whether a caller's calls count in it. */
function allowancesOf(callers) {
  const allowance = (limit, query, counts) => ({ limit, query: `limit=${limit}&${query}`, counts });
  return [
    allowance('global', 'key=ann', () => true),
    ...['search', 'ads'].map((name) => allowance('team', `key=${name}`, ({ team }) => team === name)),
    ...Object.keys(teamOf).map((name) => allowance('tenant', `key=${name}`, ({ tenant }) => tenant === name)),
    ...callers
      .filter(({ isCapped }) => isCapped)
      .map((caller) => allowance('api_key', `shown_key=api_key:${caller.id}`, (other) => other === caller)),
  ];
}

/**
 * Waits until the records of every call that the provider served are in, and returns all records. The limits
 * need not have a record that `mayBeUncharged`.
 */
async function checkBooks(node, provider, callers, mayBeUncharged = () => false) {
  const agrees = (used, some) =>
    used <= sum(some, recorded) &&
    used >= sum(some, (record) => (mayBeUncharged(record) ? 0 : recorded(record)));
  const callerOf = (i) => callers[i % callers.length];
  let records;
  let usage;
  await until(
    async () => {
      records = (await readAdmin(node, '/v1/calls?limit=10000')).calls;
      usage = await readAdmin(node, '/v1/usage?by=team,tenant,key');
      const [global] = (await readAdmin(node, '/v1/allowance?limit=global&key=ann')).limits;
      const numbers = new Set(records.map(numberOf));
      const isWhole = provider.calls.every(({ i }) => numbers.has(i)) && usage.requests === records.length;
      return isWhole && global.held === '0' && agrees(nanos(global.used), records);
    },
    () => `the books to close: ${provider.calls.length} served, ${records.length} records, $${usage.usd}`,
  );
  assert.equal(new Set(records.map(numberOf)).size, records.length);

  const served = new Map(provider.calls.map((call) => [call.i, call]));
  for (const record of records) {
    const { id, tenant, team } = callerOf(numberOf(record));
    assert.deepEqual([record.key_id, record.tenant, record.team ?? ''], [id, tenant, team]);
    if (record.exact) assert.equal(recorded(record), billed(served.get(numberOf(record))));
  }
  assert.equal(nanos(usage.usd), sum(records, recorded));
  const inexact = records.filter(({ exact }) => !exact);
  assert.equal(nanos(usage.estimated.usd) + nanos(usage.kept_holds.usd), sum(inexact, recorded));
  for (const row of usage.rows) {
    const own = records.filter(({ key_id }) => key_id === row.key);
    assert.equal(nanos(row.usd), sum(own, recorded));
  }

  for (const { limit, query, counts } of allowancesOf(callers)) {
    const byProvider = sum(provider.calls, (call) => (counts(callerOf(call.i)) ? billed(call) : 0));
    assert.ok(byProvider <= nanos(ceilings[limit]), `${query} is passed: ${byProvider}`);
    const own = records.filter((record) => counts(callerOf(numberOf(record))));
    const used = async () => nanos((await readAdmin(node, `/v1/allowance?${query}`)).limits[0].used);
    await until(async () => agrees(await used(), own), `${query} to equal its records`);
  }
  return records;
}

for (const [where, startStore] of [
  ['one Redis', startRedis],
  ['a Cluster', async (t) => (await startCluster(t))[0]],
]) {
  test(`parallel calls pass no level on ${where}, and the books agree to the nano-dollar`, async (t) => {
    const { provider, nodes, callers, send } = await setUp(t, startStore);
    const responses = await Promise.all(Array.from({ length: callCount }, (_, i) => send(i)));
    const served = provider.calls.length;
    assert.deepEqual(tally(responses), { 200: served, 429: callCount - served });
    assert.ok(served > 0);
    // The burst may be refused for room that other calls held briefly. None of that room is lost.
    await repeat(8 * callers.length, (i) => send(callCount + i));
    assert.ok(sum(provider.calls, billed) > nanos(ceilings.global) - 1100 * price.output);

    const records = await checkBooks(nodes[1], provider, callers);
    assert.ok(records.every(({ exact }) => exact));
    assert.equal(sum(records, recorded), sum(provider.calls, billed));
  });

  const skip = where === 'a Cluster' && !long;
  test(`after kill -9 on ${where}, only calls marked as inexact differ`, { skip }, async (t) => {
    const released = gate();
    const isDoomed = ({ i }) => i % 3 === 0;
    const script = async (call) => call.waits && (await released);
    const { provider, nodes, callers, send } = await setUp(t, startStore, script);
    // Or a failure would leave the nodes waiting for these calls until their `drain_timeout`.
    cleanUp(t, released.open);
    // Some of the doomed node's calls are settled, and some are at the provider when it dies. One of those goes
    // ahead of the burst, in which the other nodes may win the whole budget.
    await repeat(12, (i) => send(i, { waits: false }), 12);
    const begin = (i) => send(i, { waits: i % 2 === 0 }).catch(() => {});
    const burst = [begin(12)];
    await until(() => provider.calls.some((call) => isDoomed(call) && call.waits));
    for (let i = 13; i < 12 + callCount; i++) burst.push(begin(i));
    await until(() => provider.calls.some(({ i }) => i > 12), 'the burst to reach the provider');
    await nodes[0].kill();
    released.open();
    await Promise.all(burst);

    const served = new Set(provider.calls.map(({ i }) => i));
    // In a Cluster the node may die when only some of the servers have charged a call, or given it back.
    const mayBeUncharged = (record) => where === 'a Cluster' && !served.has(numberOf(record));
    const records = await checkBooks(nodes[1], provider, callers, mayBeUncharged);
    const inexact = records.filter(({ exact }) => !exact).map((record) => ({ i: numberOf(record) }));
    assert.ok(inexact.length > 0 && inexact.every(isDoomed));

    // Once they are released, the budget has exactly what the exact records have.
    const exactly = sum(records, (record) => (record.exact ? recorded(record) : 0));
    await until(async () => {
      for (const { id } of (await readAdmin(nodes[1], '/v1/holds')).holds)
        await callAdmin(nodes[1], `DELETE /v1/holds/${id}`);
      const [global] = (await readAdmin(nodes[1], '/v1/allowance?limit=global&key=ann')).limits;
      return (
        nanos(global.used) === exactly && nanos((await readAdmin(nodes[1], '/v1/usage')).usd) === exactly
      );
    }, 'the released holds to leave the budget and the usage');
  });
}
