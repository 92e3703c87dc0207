import assert from 'node:assert/strict';
import test from 'node:test';
import {
  connectRaw,
  keepAliveAgent,
  remaining,
  repeat,
  request,
  sleep,
  startCommand,
  startHoldingUpstream,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { poolConfig, poolStatus, startPool, untilServers, untilWaiting, urlsOf } from './support/pools.mjs';
import { chatBody, gate, providerKey, standIn, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

const one = { concurrency: 1 };
const as = (tenant) => ({ authorization: `Bearer key-of-${tenant}-0123456789` });
const tenantsOn = (plans) =>
  Object.fromEntries(
    Object.entries(plans).map(([name, plan]) => [name, { plan, keys: [`key-of-${name}-0123456789`] }]),
  );
const ask = (gateway, tenant, fields = {}, headers = {}) =>
  request(gateway.url('/v1/chat/completions'), {
    headers: { ...as(tenant), ...headers },
    json: chatBody({ user: tenant, ...fields }),
  });
const llm = { api: 'openai', api_key: providerKey };
const twoPriorities = {
  plans: { bulk: { priority: 'low' }, chat: {} },
  tenants: tenantsOn({ batch: 'bulk', person: 'chat' }),
  routes: [{ path: '/', auth: true, upstream: 'app' }],
};

test('a short burst waits and is served', async (t) => {
  const upstream = await startUpstream(t);
  const gateway = await startPool(t, { url: upstream.url, limits: one });
  assert.deepEqual(tally(await repeat(10, () => request(gateway.url('/'), { body: 'x' }), 10)), { 200: 10 });
});

test('a standing queue sheds with 503, free of charge and without showing the capacity', async (t) => {
  const upstream = await startHoldingUpstream(t);
  const gateway = await startPool(
    t,
    { url: upstream.url, limits: one },
    { limits: { daily: { rate: '10/day' } }, routes: [{ path: '/', upstream: 'app', limits: ['daily'] }] },
  );
  const first = request(gateway.url('/'));
  await until(() => upstream.held.length === 1);
  for (const shed of await repeat(4, () => request(gateway.url('/')), 2)) {
    assert.deepEqual(
      [shed.status, shed.headers['retry-after'], shed.headers['content-type']],
      [503, '1', 'application/problem+json'],
    );
    assert.doesNotMatch(shed.json().detail, /\d/);
  }
  const { shed, servers } = await poolStatus(gateway);
  assert.deepEqual(
    [shed, servers],
    [4, [{ server: upstream.url, healthy: true, in_flight: 1, limit: 1, latency_ms: null }]],
  );
  upstream.held[0].end();
  await first;
  const next = request(gateway.url('/'));
  (await until(() => upstream.held[1])).end();
  assert.equal(remaining(await next, 'daily'), 8);
});

test("a route's priority wins over the plan's, and a full queue sheds the lowest", async (t) => {
  const opened = gate();
  const provider = await startProvider(t, { script: () => opened });
  const routes = [
    { path: '/', when: { model: 'urgent' }, auth: true, upstream: 'app', priority: 'high' },
    ...twoPriorities.routes,
  ];
  const gateway = await startPool(
    t,
    { url: provider.url, ...llm, limits: one, queue: { size: 2 } },
    { ...twoPriorities, routes },
  );
  const calls = [ask(gateway, 'person')];
  await until(() => provider.calls.length === 1);
  const low = ask(gateway, 'batch');
  calls.push(ask(gateway, 'person'));
  await untilWaiting(gateway, 2);
  calls.push(ask(gateway, 'batch', { model: 'urgent' }));
  const shed = await low;
  assert.deepEqual(
    [shed.status, shed.headers['retry-after'], shed.json().error.code],
    [503, '1', 'overloaded'],
  );
  opened.open();
  assert.deepEqual(tally(await Promise.all(calls)), { 200: 3 });
  assert.deepEqual(
    provider.calls.map(({ body }) => body.user),
    ['person', 'batch', 'person'],
  );
});

test('LLM servers each get their number of calls, and interactive ones go ahead of a batch', async (t) => {
  const held = [];
  let holding = true;
  const script = ({ body }) => holding && new Promise((open) => held.push({ user: body.user, open }));
  const providers = await repeat(3, () =>
    startProvider(t, { script: async (call) => void (await script(call)) }),
  );
  const gateway = await startPool(
    t,
    { url: urlsOf(providers), ...llm, limits: { concurrency: 16 } },
    twoPriorities,
  );
  const batch = repeat(240, () => ask(gateway, 'batch'), 240);
  await untilWaiting(gateway, 192);
  const interactive = repeat(5, () => ask(gateway, 'person'), 5);
  await untilWaiting(gateway, 197);
  await until(() => held.length === 48);
  assert.deepEqual(
    providers.map(({ calls }) => calls.length),
    [16, 16, 16],
  );
  for (const { open } of held.slice(0, 5)) open();
  await until(() => held.length === 53);
  assert.deepEqual(
    held.slice(48).map(({ user }) => user),
    Array(5).fill('person'),
  );
  holding = false;
  for (const { open } of held) open();
  assert.deepEqual(tally([...(await batch), ...(await interactive)]), { 200: 245 });
});

test("an LLM's slot lasts to the end of its stream, and a full server overflows to its fallback", async (t) => {
  const resume = gate();
  const [first, second] = await repeat(2, () => startProvider(t, { script: () => ({ resume }) }));
  const gateway = await startPool(
    t,
    { url: first.url, ...llm, limits: one, fallback: [second.url] },
    twoPriorities,
  );
  const calls = repeat(3, () => ask(gateway, 'person', { stream: true }, standIn({ stallAfter: 1 })), 3);
  await until(() => first.calls.length + second.calls.length === 2);
  await untilWaiting(gateway, 1);
  await untilServers(gateway, 'in_flight', [1, 1]);
  resume.open();
  assert.deepEqual(tally(await calls), { 200: 3 });
});

test("a plain upstream's slot is not held by a long response or a slow upload", async (t) => {
  const upstream = await startUpstream(t, ({ url }, response) =>
    url === '/events' ? response.write('tick') : response.end('ok'),
  );
  const gateway = await startPool(t, { url: upstream.url, limits: one });
  const [events, short, chunked] = await repeat(3, () => connectRaw(t, gateway.ports.gateway));
  events.write('GET /events HTTP/1.1\r\nHost: a\r\n\r\n');
  await events.waitFor(/tick/);
  short.write('POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nab');
  chunked.write('POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n');
  await until(() => upstream.connections === 2);
  assert.equal((await request(gateway.url('/'))).status, 200);
  short.write('cd');
  chunked.write('0\r\n\r\n');
  await Promise.all([short, chunked].map((raw) => raw.waitFor(/200 OK/)));
  assert.deepEqual(
    upstream.requests
      .slice(2)
      .map(({ body }) => body)
      .sort(),
    ['ab', 'abcd'],
  );
  await untilServers(gateway, 'in_flight', [0]);
});

test('slow uploads that end together reach a full server one at a time', async (t) => {
  const work = { open: 0, most: 0 };
  const upstream = await startUpstream(t, async (_, response) => {
    work.most = Math.max(work.most, ++work.open);
    await sleep(30);
    work.open -= 1;
    response.end('ok');
  });
  const gateway = await startPool(t, { url: upstream.url, limits: one });
  const long = 'a'.repeat(70_000);
  const chunked = ['Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n', '0\r\n\r\n'];
  const withLength = [`Content-Length: ${long.length + 1}\r\n\r\n${long}`, 'z'];
  const uploads = [];
  for (const [start, end] of [chunked, withLength, chunked, withLength]) {
    const raw = await connectRaw(t, gateway.ports.gateway);
    raw.write(`POST / HTTP/1.1\r\nHost: a\r\n${start}`);
    uploads.push({ raw, end });
    await until(() => upstream.connections === uploads.length);
    await untilServers(gateway, 'in_flight', [0]);
  }
  for (const { raw, end } of uploads) raw.write(end);
  await Promise.all(uploads.map(({ raw }) => raw.waitFor(/200 OK/)));
  assert.equal(work.most, 1);
  assert.deepEqual(upstream.requests.map(({ body }) => body).sort(), [`${long}z`, `${long}z`, 'ab', 'ab']);
  assert.equal((await request(gateway.url('/'))).status, 200);
});

test('an upload whose client leaves while it waits for a slot keeps no one out', async (t) => {
  const upstream = await startHoldingUpstream(t);
  const gateway = await startPool(t, { url: upstream.url, limits: one }, { access_log: true });
  const upload = await connectRaw(t, gateway.ports.gateway);
  upload.write('POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n');
  await until(() => upstream.connections === 1);
  await untilServers(gateway, 'in_flight', [0]);
  const first = request(gateway.url('/'));
  await until(() => upstream.held.length === 1);
  upload.write('0\r\n\r\n');
  await sleep(50); // Lets the end be read before the reset.
  upload.socket.resetAndDestroy();
  await gateway.waitForLog(/" 499 /);
  upstream.held[0].end();
  const second = request(gateway.url('/'));
  await until(() => upstream.held.length === 2);
  upstream.held[1].end();
  assert.deepEqual(tally(await Promise.all([first, second])), { 200: 2 });
});

for (const [kind, upstreamLimits, limits, status] of [
  ["an upstream's", { limits: one }, {}, 503],
  ["a concurrency limit's", {}, { slots: { algorithm: 'concurrency', capacity: 1 } }, 429],
]) {
  test(`${kind} slot outlasts a hang-up, until the service responds`, async (t) => {
    const upstream = await startHoldingUpstream(t);
    const routes = [{ path: '/', upstream: 'app', limits: Object.keys(limits) }];
    const gateway = await startPool(
      t,
      { url: upstream.url, ...upstreamLimits },
      { limits, routes, access_log: true },
    );
    const leaver = await connectRaw(t, gateway.ports.gateway);
    leaver.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
    await until(() => upstream.held.length === 1);
    leaver.socket.resetAndDestroy();
    await gateway.waitForLog(/" 499 /);
    assert.deepEqual(tally(await repeat(9, () => request(gateway.url('/')), 9)), { [status]: 9 });
    assert.equal(upstream.held.length, 1);

    upstream.held[0].end();
    const answering = setInterval(() => upstream.held[1]?.end(), 5);
    t.after(() => clearInterval(answering));
    await until(async () => (await request(gateway.url('/'))).status === 200);
  });
}

test("a service's own 429 reaches only that client, and a rate's queue refuses with a problem", async (t) => {
  const upstream = await startUpstream(t, ({ url }, response) =>
    response.writeHead(url === '/greedy' ? 429 : 200, { 'retry-after': '50' }).end(),
  );
  for (const settings of [
    { queue: { size: 10 } },
    { limits: { concurrency: 4 }, retries: 0, fallback: [`${upstream.url}/`] },
  ]) {
    const gateway = await startPool(t, { url: upstream.url, ...settings });
    assert.equal((await request(gateway.url('/greedy'))).status, 429);
    assert.equal((await request(gateway.url('/'))).status, 200);
  }
  const gateway = await startPool(t, { url: upstream.url, limits: { requests: '1/min', concurrency: 4 } });
  assert.equal((await request(gateway.url('/'))).status, 200);
  const { status, headers } = await request(gateway.url('/'));
  assert.deepEqual([status, headers['content-type']], [429, 'application/problem+json']);
  assert.ok(Number(headers['retry-after']) > 30);
});

test('with a store, a number is for the whole fleet, and no node is starved', async (t) => {
  let active = 0;
  let peak = 0;
  const order = [];
  const provider = await startProvider(t, {
    script: async ({ body }) => {
      order.push(body.user);
      peak = Math.max(peak, ++active);
      await until(() => peak >= 2, 'a second call beside the first');
      await sleep(10);
      active -= 1;
    },
  });
  const store = { url: (await startRedis(t)).url, timeout: '5s' };
  const upstream = { url: provider.url, ...llm, limits: { concurrency: 2 } };
  const [busy, other] = await repeat(2, () => startPool(t, upstream, { ...twoPriorities, store }));
  let flooding = true;
  const flood = repeat(
    8,
    async () => {
      while (flooding) await ask(busy, 'batch');
    },
    8,
  );
  await until(() => order.length > 10);
  const responses = await repeat(10, () => ask(other, 'person'), 5);
  flooding = false;
  await flood;
  assert.deepEqual([tally(responses), peak], [{ 200: 10 }, 2]);
});

test('a new number applies at a reload, to those who wait too', async (t) => {
  const opened = gate();
  const provider = await startProvider(t, { script: () => opened });
  const upstream = (concurrency) => ({ url: provider.url, ...llm, limits: { concurrency } });
  const gateway = await startPool(t, upstream(1), twoPriorities);
  const calls = repeat(3, () => ask(gateway, 'person'), 3);
  await untilWaiting(gateway, 2);
  assert.ok(await gateway.reload(poolConfig(upstream(2), twoPriorities)));
  await untilServers(gateway, 'in_flight', [2]);
  await untilWaiting(gateway, 1);
  opened.open();
  assert.deepEqual(tally(await calls), { 200: 3 });
});

test('serve --upstream alone limits no client', async (t) => {
  const upstream = await startUpstream(t);
  const gateway = await startCommand(t, ['serve', '--upstream', upstream.url, '--listen', '127.0.0.1:0']);
  const agent = keepAliveAgent(t);
  const responses = await repeat(200, () => request(gateway.url('/'), { agent }), 4);
  assert.deepEqual(tally(responses), { 200: 200 });
  assert.equal(responses[0].headers.ratelimit, undefined);
});
