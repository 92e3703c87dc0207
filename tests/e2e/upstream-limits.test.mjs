import assert from 'node:assert/strict';
import test from 'node:test';
import {
  freePort,
  gatewayConfig,
  runPenstock,
  startPenstock,
  startUpstream,
  temporaryDirectory,
  until,
  writeFiles,
} from './support/index.mjs';
import { chatBody, providerKey, startProvider } from './support/provider.mjs';
import { nearlySpent } from './support/provider-limits.mjs';
import { startRedis } from './support/redis.mjs';

function configFor(provider, upstream) {
  return {
    listen: { gateway: '127.0.0.1:0' },
    workers: 2,
    limits: { tpm: { rate: '100000k/min', unit: 'tokens' } },
    plans: { small: ['tpm'], large: { weight: 3, limits: ['tpm'] } },
    tenants: {
      ann: { plan: 'small', keys: ['key-of-ann-0123456789'] },
      bob: { plan: 'large', keys: ['key-of-bob-0123456789'] },
    },
    upstreams: { llm: { url: provider.url, api: 'openai', api_key: providerKey, ...upstream } },
    routes: [{ path: '/v1', auth: true, upstream: 'llm' }],
  };
}

async function ask(gateway, tenant, { signal, ...fields } = {}) {
  const response = await fetch(gateway.url('/v1/chat/completions'), {
    method: 'POST',
    headers: { authorization: `Bearer key-of-${tenant}-0123456789`, 'content-type': 'application/json' },
    body: JSON.stringify(chatBody({ user: tenant, max_tokens: 5, ...fields })),
    signal,
  });
  return { status: response.status, headers: response.headers, text: await response.text() };
}

const many = (count, call) => Promise.all(Array.from({ length: count }, call));
const order = (provider) => provider.calls.map(({ body }) => body.user);

test('busy tenants share a limited upstream by weight', async (t) => {
  const provider = await startProvider(t);
  const gateway = await startPenstock(t, configFor(provider, { limits: { requests: '20/s' } }));
  const answers = await many(120, (_, i) => ask(gateway, i % 2 ? 'ann' : 'bob'));
  assert.ok(answers.every(({ status }) => status === 200));
  const last = order(provider).lastIndexOf('bob');
  const bobs = order(provider)
    .slice(last - 31, last + 1)
    .filter((tenant) => tenant === 'bob').length;
  assert.ok(Math.abs(bobs - 24) <= 2, `bob had ${bobs} of 32 calls`);
});

test('a light tenant goes ahead of a flood, even one that fills the queue', async (t) => {
  const provider = await startProvider(t);
  const gateway = await startPenstock(
    t,
    configFor(provider, { limits: { requests: '2/s' }, queue: { size: 20 } }),
  );
  const hangUp = new AbortController();
  const flood = Array.from({ length: 40 }, () =>
    ask(gateway, 'bob', { signal: hangUp.signal }).catch(() => ({})),
  );
  const refused = await Promise.any(
    flood.map(async (answer) => ((await answer).status === 429 ? answer : Promise.reject())),
  );
  assert.equal(refused.headers.get('retry-after'), '1');
  assert.equal(JSON.parse(refused.text).error.code, 'rate_limit_exceeded');

  assert.equal((await ask(gateway, 'ann')).status, 200);
  assert.ok(order(provider).indexOf('ann') < 10, `${order(provider)}`);
  hangUp.abort();
  await Promise.all(flood);
  assert.equal((await ask(gateway, 'bob')).status, 200);
  assert.ok(provider.calls.length < 16, 'callers who left must not reach the provider');
});

test('a call whose turn is too far off is refused at once, also after a reload', async (t) => {
  const provider = await startProvider(t);
  const gateway = await startPenstock(t, configFor(provider, { limits: { requests: '1/min' } }));
  assert.equal((await ask(gateway, 'ann')).status, 200);
  assert.ok(await gateway.reload());
  const { status, headers } = await ask(gateway, 'ann');
  assert.equal(status, 429);
  assert.ok(Number(headers.get('retry-after')) > 30);
  assert.equal(provider.calls.length, 1);
});

test("nodes on one store share an upstream's limits", async (t) => {
  const provider = await startProvider(t);
  const store = { url: (await startRedis(t)).url, timeout: '5s' };
  const config = { ...configFor(provider, { limits: { requests: '1/min' } }), store };
  const [one, other] = await many(2, () => startPenstock(t, config));
  assert.equal((await ask(one, 'ann')).status, 200);
  assert.equal((await ask(other, 'bob')).status, 429);
  assert.equal(provider.calls.length, 1);
});

test('limits are learned from the provider', async (t) => {
  const limits = nearlySpent('window');
  const provider = await startProvider(t, { script: limits.script });
  const gateway = await startPenstock(t, configFor(provider, { limits: 'learn', retries: 2 }));
  assert.ok((await many(80, () => ask(gateway, 'ann'))).every(({ status }) => status === 200));
  assert.deepEqual([limits.calls, limits.refused], [80, 0]);
});

test('a 429 moves calls to the next key, which answers never show', async (t) => {
  const second = 'sk-second-key-0123456789';
  const script = ({ request, body }) => {
    if (request.headers.authorization.endsWith(providerKey))
      return { status: 429, headers: { 'retry-after': '50' } };
    return body.bad ? { status: 400, error: { message: `bad call from ${second}` } } : {};
  };
  const provider = await startProvider(t, { key: null, script });
  const gateway = await startPenstock(t, configFor(provider, { fallback: [{ api_key: second }] }));
  assert.match((await ask(gateway, 'ann', { stream: true })).text, /\[DONE\]/);
  assert.match((await ask(gateway, 'ann', { bad: true })).text, /bad call from \*+"/);
  assert.deepEqual(
    provider.calls.map(({ status }) => status),
    [429, 200, 400],
  );
});

test('a call that may have been served is not repeated', async (t) => {
  const [first, second] = [
    await startProvider(t, { script: () => ({ cutAfter: 1 }) }),
    await startProvider(t),
  ];
  const gateway = await startPenstock(t, configFor(first, { fallback: [second.url] }));
  await assert.rejects(ask(gateway, 'ann', { stream: true }));
  assert.equal((await ask(gateway, 'ann')).status, 502);
  assert.equal(second.calls.length, 0);
});

async function plainGateway(t, url, fallback) {
  return startPenstock(t, gatewayConfig({ url }, { upstreams: { app: { url, fallback } } }));
}

test('an idempotent request falls back on no connection and on 5xx, with its whole body', async (t) => {
  const failing = await startUpstream(t, (_, response) => response.writeHead(503).end('busy'));
  const working = await startUpstream(t, ({ body }, response) => response.end(body));
  const gateway = await plainGateway(t, `http://127.0.0.1:${await freePort()}`, [
    failing.url,
    `${working.url}/base`,
  ]);
  const body = 'abcdefg'.repeat(100_000);
  assert.equal(await (await fetch(gateway.url('/x'), { method: 'PUT', body })).text(), body);
  assert.deepEqual(
    [failing, working].map(({ requests }) => requests.map(({ url }) => url)),
    [['/x'], ['/base/x']],
  );
});

test('the last error is passed on, and a very large body is sent only once', async (t) => {
  const failing = (text) => startUpstream(t, (_, response) => response.writeHead(500).end(text));
  const [first, second] = [await failing('first'), await failing('x'.repeat(200_000))];
  const gateway = await plainGateway(t, first.url, [second.url]);
  const response = await fetch(gateway.url('/'));
  assert.deepEqual([response.status, (await response.text()).length], [500, 200_000]);
  await (await fetch(gateway.url('/'), { method: 'PUT', body: 'x'.repeat(3 << 20) })).text();
  await until(() => first.requests.length + second.requests.length === 3);
});

test("with callers' own credentials, one caller's 429 holds nobody else up", async (t) => {
  const answer = ({ url }, response) =>
    response.writeHead(url === '/greedy' ? 429 : 200, { 'retry-after': '50' }).end();
  const [first, second] = [await startUpstream(t, answer), await startUpstream(t, answer)];
  const gateway = await plainGateway(t, first.url, [second.url]);
  assert.equal((await fetch(gateway.url('/greedy'))).status, 429);
  assert.equal((await fetch(gateway.url('/'))).status, 200);
});

test('mistakes in pacing are config errors', async (t) => {
  const directory = temporaryDirectory(t);
  for (const [upstream, cause] of [
    [{ limits: { requests: '0/s' } }, /no request could be sent/],
    [{ limits: ['tpm'] }, /upstream's own limits/],
    [{ api: 'none', limits: { tokens: '5/s' } }, /have tokens/],
    [{ fallback: ['http://localhost:1'] }, /key would go to another host/],
  ]) {
    writeFiles(directory, { 'c.yaml': JSON.stringify(configFor({ url: 'http://127.0.0.1:1' }, upstream)) });
    const { code, stderr } = await runPenstock(['serve', '--config', `${directory}/c.yaml`]);
    assert.equal(code, 2);
    assert.match(stderr, cause);
  }
});
