// Alerts by webhook, checked with the Standard Webhooks library.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Webhook } from 'standardwebhooks';
import { callAdmin, chat, managedConfig, readAdmin } from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import {
  freePort,
  long,
  repeat,
  request,
  sleep,
  startHoldingUpstream,
  startPenstock,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { gate, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

const secret = `whsec_${Buffer.from('a made-up secret for alerts ~~~???').toString('base64')}`;
const hookPath = '/hooks/T0KEN-1n-the-path';

/** Calls cost $0.101, so the second passes 50% and the fourth 100%. */
const budget = { algorithm: 'fixed_window', rate: '0.404/month', unit: 'usd', alerts: ['50%', '100%'] };

function alertingConfig(provider, receiverUrl, limit, more) {
  return managedConfig(provider, {
    limits: { budget: limit },
    plans: { free: ['budget'], pro: ['budget'] },
    alerts: { webhook: receiverUrl + hookPath, secret },
    log: { level: 'debug' },
    ...more,
  });
}

async function setUp(t, limit, { script, answer, ...more } = {}) {
  const [provider, receiver] = [await startProvider(t, { script }), await startUpstream(t, answer)];
  const config = alertingConfig(provider, receiver.url, limit, more);
  return { provider, receiver, config, penstock: await startPenstock(t, config) };
}

/** Waits for `count` posts, and returns all so far, verified, the lowest threshold first. */
async function eventsAt(receiver, count) {
  await until(() => receiver.requests.length >= count, `${count} alerts`, 60_000);
  const events = receiver.requests.map(({ url, body, headers }) => {
    const event = new Webhook(secret).verify(body, headers);
    assert.deepEqual([url, headers['webhook-id']], [hookPath, event.id]);
    return event;
  });
  return events.sort((a, b) => a.threshold - b.threshold);
}

async function undelivered(node) {
  return Number((await callAdmin(node, 'GET /metrics')).body.match(/^penstock_alerts_undelivered (\d+)/m)[1]);
}

const brief = ({ key, threshold, used, capacity }) => `${key} ${threshold}% ${used}/${capacity}`;

test('settled spending alerts once at each threshold, and again under a larger budget', async (t) => {
  const released = gate();
  const script = async ({ waits }) => waits && (await released);
  const { provider, receiver, penstock } = await setUp(t, budget, { script });
  // It holds all but a cent of the budget, and will use a tenth of a cent.
  const held = chat(penstock, 'globex-key', { output: 3900, waits: true, status: 400 });
  await until(() => provider.calls.length === 1);
  await repeat(2, () => chat(penstock, 'acme-key'));
  const [first] = await eventsAt(receiver, 1);
  const { id, timestamp, resets_at, ...fields } = first;
  assert.deepEqual(fields, {
    type: 'limit.threshold_reached',
    limit: 'budget',
    key: 'tenant:acme',
    threshold: 50,
    unit: 'usd',
    used: '0.202',
    capacity: '0.404',
    text: 'tenant:acme has reached 50% of "budget": $0.202 spent of $0.404, and $0.202 left.',
  });
  assert.match(resets_at, /-01T00:00:00Z$/);
  released.open();
  await held;

  await chat(penstock, 'acme-key');
  await chat(penstock, 'acme-key', { output: 900 });
  // It can never be spent to the last cent, so the refusal is what says that it is used up.
  assert.deepEqual(tally(await repeat(3, () => chat(penstock, 'acme-key'))), { 429: 3 });
  await eventsAt(receiver, 2);
  await callAdmin(penstock, 'PATCH /v1/tenants/acme', { limits: [{ budget: { rate: '0.9/month' } }] });
  await chat(penstock, 'acme-key');
  assert.deepEqual((await eventsAt(receiver, 3)).map(brief), [
    'tenant:acme 50% 0.202/0.404',
    'tenant:acme 50% 0.495/0.9',
    'tenant:acme 100% 0.394/0.404',
  ]);
  await penstock.stop();
  assert.equal(receiver.requests.length, 3);
});

for (const where of ['SQLite', 'Redis']) {
  test(`on ${where}, a threshold alerts again after each reset, under a new id`, async (t) => {
    const store = where === 'Redis' ? patient(await startRedis(t)) : undefined;
    const { receiver, penstock } = await setUp(t, { ...budget, alerts: '50%' }, { store });
    for (let count = 1; count <= 3; count++) {
      await repeat(2, () => chat(penstock, 'acme-key'));
      await eventsAt(receiver, count);
      assert.equal((await callAdmin(penstock, 'DELETE /v1/allowance?key=acme&limit=budget')).status, 200);
    }
    await penstock.stop();
    const events = await eventsAt(receiver, 3);
    assert.deepEqual(events.map(brief), Array(3).fill('tenant:acme 50% 0.202/0.404'));
    assert.equal(new Set(events.map(({ id }) => id)).size, 3);
  });
}

// A prompt of this many bytes needs more than a third of the budget, and one ten times as long more than all of it.
for (const [hold, bytes] of [
  ['auto', 48_000],
  ['ceiling', 12_000],
]) {
  test(`under hold: ${hold}, the first call refused because of spending alerts, however much is left`, async (t) => {
    const limit = { ...budget, rate: '0.3/month', hold, alerts: ['80%', '100%'] };
    const { receiver, penstock } = await setUp(t, limit);
    const spendAndAsk = async (key, length) => {
      await repeat(2, () => chat(penstock, key));
      const json = {
        model: 'test-model',
        max_tokens: 10,
        messages: [{ role: 'user', content: 'word '.repeat(length / 5) }],
      };
      const headers = { authorization: `Bearer ${key}` };
      return (await request(penstock.url('/v1/chat/completions'), { headers, json })).status;
    };
    assert.notEqual(await spendAndAsk('globex-key', bytes * 10), 200);
    assert.equal(await spendAndAsk('acme-key', bytes), 429);
    const [{ threshold, text }] = await eventsAt(receiver, 1);
    assert.deepEqual(
      [threshold, text],
      [100, 'tenant:acme has had a request refused by "budget": $0.202 spent of $0.3, and $0.098 left.'],
    );
    await penstock.stop();
    assert.equal(receiver.requests.length, 1);
  });
}

test('a balance alerts by its latest grant, and not for credit that came during a call', async (t) => {
  const released = gate();
  const script = async ({ waits }) => waits && (await released);
  const limit = { algorithm: 'balance', unit: 'usd', alerts: ['50%', '100%'] };
  const { provider, receiver, penstock } = await setUp(t, limit, { script });
  const grant = (id, amount) =>
    callAdmin(penstock, 'POST /v1/grants', { key: 'acme', limit: 'budget', amount, id });
  await grant('first', '0.404');
  await repeat(2, () => chat(penstock, 'acme-key'));
  await eventsAt(receiver, 1);
  const lastOfTheGrant = chat(penstock, 'acme-key', { output: 1900, input: 1200, waits: true });
  await until(() => provider.calls.length === 3);
  await grant('second', '0.3');
  released.open();
  await lastOfTheGrant;
  await repeat(2, () => chat(penstock, 'acme-key'));
  assert.deepEqual((await eventsAt(receiver, 2)).map(brief), [
    'tenant:acme 50% 0.202/0.404',
    'tenant:acme 50% 0.606/0.704',
  ]);
});

test('a client’s own key stays text, and a reload can add alerts and move the webhook', async (t) => {
  const limit = { rate: '2/day', key: 'header:X-User' };
  const { provider, receiver, penstock } = await setUp(t, limit);
  const other = await startUpstream(t);
  assert.ok(await penstock.reload(alertingConfig(provider, other.url, { ...limit, alerts: '100%' })));
  const headers = { authorization: 'Bearer acme-key', 'x-user': '<!channel> "&' };
  await repeat(2, () => request(penstock.url('/v1/models'), { headers }));
  const [event] = await eventsAt(other, 1);
  assert.deepEqual([event.used, event.resets_at, receiver.requests.length], [2, null, 0]);
  assert.match(event.key, /<!channel> "&$/);
  assert.match(event.text, /&lt;!channel&gt; "&amp; has used up/);
});

for (const where of ['SQLite', 'Redis']) {
  test(`on ${where}, a node that starts makes the event that a dead one did not, with no request`, async (t) => {
    const store = where === 'Redis' ? patient(await startRedis(t)) : undefined;
    const { provider, receiver, penstock } = await setUp(t, { ...budget, alerts: '100%' }, { store });
    await chat(penstock, 'globex-key');
    await repeat(2, () => chat(penstock, 'acme-key'));
    await until(
      async () => Number((await readAdmin(penstock, '/v1/allowance?key=acme')).limits[0].held) === 0,
    );
    await penstock.kill();
    const config = alertingConfig(provider, receiver.url, budget, { store });
    const next = await startPenstock(t, config, { directory: penstock.directory });
    assert.deepEqual((await eventsAt(receiver, 1)).map(brief), ['tenant:acme 50% 0.202/0.404']);
    await next.stop();
    assert.equal(receiver.requests.length, 1);
  });
}

test('a webhook that hangs delays no request', async (t) => {
  const receiver = await startHoldingUpstream(t);
  const limit = { ...budget, rate: '10/month', alerts: ['1%', '2%'] };
  const penstock = await startPenstock(t, alertingConfig(await startProvider(t), receiver.url, limit));
  await chat(penstock, 'acme-key');
  await until(() => receiver.held.length === 1);
  assert.deepEqual(tally(await repeat(20, () => chat(penstock, 'acme-key'))), { 200: 20 });
  await until(() => receiver.held.length === 2);
  assert.ok(receiver.held.every(({ destroyed }) => !destroyed));
  assert.equal(await undelivered(penstock), 2);
  for (const response of receiver.held) response.end();
  await until(async () => (await undelivered(penstock)) === 0);
});

test('a refused event is sent again with the same id and body', async (t) => {
  let posts = 0;
  const answer = (_, response) => response.writeHead(++posts === 1 ? 500 : 204).end();
  const { receiver, penstock } = await setUp(t, budget, { answer });
  await repeat(2, () => chat(penstock, 'acme-key'));
  const [first, second] = await eventsAt(receiver, 2);
  assert.deepEqual(second, first);
  assert.match(penstock.log, /responded with 500/);
});

test('a hold of the decision service alerts when another node settles it', async (t) => {
  const listen = { ...managedConfig({}).listen, api: '127.0.0.1:0' };
  const limit = { algorithm: 'fixed_window', rate: '100/month', alerts: '80%' };
  const { receiver, config, penstock } = await setUp(t, limit, {
    listen,
    store: patient(await startRedis(t)),
  });
  const other = await startPenstock(t, config);
  const json = { limits: ['budget'], key: 'acme', cost: 10, hold: '1min' };
  const { hold } = (await request(penstock.url('/v1/check', 'api'), { json })).json();
  assert.equal((await request(other.url('/v1/settle', 'api'), { json: { hold, cost: 85 } })).status, 204);
  assert.deepEqual((await eventsAt(receiver, 1)).map(brief), ['tenant:acme 80% 85/100']);
});

for (const [where, nodeCount] of [
  ['SQLite', 1],
  ['Redis', 3],
]) {
  test(`each threshold gives one event on ${where}, with the receiver down and a node killed`, async (t) => {
    const port = await freePort();
    const store = nodeCount > 1 ? patient(await startRedis(t)) : undefined;
    const limit = { ...budget, rate: '0.42/month' };
    const config = alertingConfig(await startProvider(t), `http://127.0.0.1:${port}`, limit, { store });
    const nodes = await repeat(nodeCount, () => startPenstock(t, config), nodeCount);
    const calls = () => repeat(12, (i) => chat(nodes[i % nodeCount], 'acme-key'), 3);
    assert.deepEqual(tally(await calls()), { 200: 4, 429: 8 });
    await until(async () => (await undelivered(nodes[0])) === 2);
    const killed = await until(() => nodes.find(({ log }) => log.includes('could not be reached')));
    // This waits its turn behind the note of the failed try. Without that note, the next try is 20 s away.
    await callAdmin(killed, 'PATCH /v1/tenants/globex', { plan: 'free' });
    await killed.kill();
    nodes[nodes.indexOf(killed)] = await startPenstock(t, config, { directory: killed.directory });
    assert.equal((await readAdmin(nodes[0], '/v1/allowance?key=acme')).limits[0].used, '0.404');
    if (long) await sleep(60_000);

    const receiver = await startUpstream(t, undefined, { port });
    await eventsAt(receiver, 2);
    for (const node of nodes) await until(async () => (await undelivered(node)) === 0);
    await calls();
    await Promise.all(nodes.map((node) => node.stop()));
    assert.deepEqual(
      (await eventsAt(receiver, 2)).map(({ threshold }) => threshold),
      [50, 100],
    );
    for (const { log } of [killed, ...nodes]) {
      for (const hidden of ['T0KEN', `:${port}`, secret.slice(6, 30)]) assert.ok(!log.includes(hidden), log);
    }
  });
}
