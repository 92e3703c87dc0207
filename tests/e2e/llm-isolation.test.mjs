// Tenants share the operator's account at a provider, but not what it stores, nor their credentials.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { request, startPenstock, startUpstream } from './support/index.mjs';
import { issuerName, signWith } from './support/issuer.mjs';
import { meteredConfig } from './support/metered.mjs';
import { chatBody, providerKey } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

const ask = { model: 'test-model', input: 'Hi' };
const keyOf = (tenant) => `pk-${tenant}-0123456789abcdef`;
const clientOf = (penstock, tenant) =>
  new OpenAI({ baseURL: penstock.url('/v1'), apiKey: keyOf(tenant), maxRetries: 0 });

/** A provider that keeps each key's responses in `stored`. It fails the calls of the keys in `failing`. */
async function startKeeping(t, name = 'a') {
  const stored = new Map();
  const failing = new Set();
  const provider = await startUpstream(t, ({ method, url, headers, body }, response) => {
    const key = headers.authorization.slice('Bearer '.length);
    const send = (value, status = 200) => {
      const text = JSON.stringify(value, null, 2);
      response
        .writeHead(status, { 'content-type': 'application/json', 'content-length': text.length })
        .end(text);
    };
    const { previous_response_id = null, stream = url.includes('stream=true') } = JSON.parse(body || '{}');
    const named = url.match(/\/responses\/(resp_\w+)/)?.[1];
    if (failing.has(key)) return send({ error: { message: 'Overloaded' } }, 503);
    const id = named ?? previous_response_id;
    if (id && stored.get(id)?.key !== key) return send({ error: { message: 'The provider has none' } }, 404);
    if (!url.includes('/responses') || url.includes('/input_')) return send({ data: [] });
    if (method === 'DELETE') stored.delete(named);
    const usage = { input_tokens: 1, output_tokens: 1 };
    const made = {
      id: named ?? `resp_${name}${provider.requests.length}`,
      object: 'response',
      status: 'completed',
      output: [],
      previous_response_id,
      usage,
    };
    if (!named) stored.set(made.id, { key, made });
    const result = stored.get(made.id)?.made ?? made;
    if (!stream) return send(result);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const type of ['response.created', 'response.completed'])
      response.write(`event: ${type}\ndata: ${JSON.stringify({ type, response: result })}\n\n`);
    response.end();
  });
  return Object.assign(provider, { stored, failing });
}

function configFor(provider, options) {
  const tenants = Object.fromEntries(
    ['acme', 'globex'].map((name) => [name, { plan: 'team', keys: [keyOf(name)] }]),
  );
  return meteredConfig(provider, { tenants, limits: { rpm: { rate: '600/min' } }, ...options });
}

async function idsIn(stream) {
  const ids = [];
  for await (const event of await stream) ids.push(event.response.id);
  return ids;
}

/** Every way to use a response, with deletion last, and the status that another tenant gets. */
const uses = [
  [404, ({ responses }, id) => responses.retrieve(id)],
  [404, ({ responses }, id) => idsIn(responses.retrieve(id, { stream: true }))],
  [404, ({ responses }, id) => responses.inputItems.list(id)],
  [404, ({ responses }, id) => responses.cancel(id)],
  [400, ({ responses }, id) => responses.create({ ...ask, previous_response_id: id })],
  [
    400,
    ({ responses }, id) => responses.create({ ...ask, input: 'a'.repeat(300_000), previous_response_id: id }),
  ],
  [400, ({ responses }, id) => responses.compact({ ...ask, previous_response_id: id })],
  [400, ({ responses }, id) => responses.inputTokens.count({ ...ask, previous_response_id: id })],
  [404, ({ responses }, id) => responses.delete(id)],
];

test('what a provider stores', async (t) => {
  const provider = await startKeeping(t);
  const routes = ['/v1/batches', '/v1/chat/completions', '/'].map((path) => ({
    path,
    auth: true,
    upstream: 'provider',
  }));
  const config = configFor(provider, { routes });
  const penstock = await startPenstock(t, config);
  const [acme, globex] = ['acme', 'globex'].map((tenant) => clientOf(penstock, tenant));

  await t.test('a response is of use only to its tenant', async () => {
    const { id } = await acme.responses.create(ask);
    for (const [status, use] of uses) await assert.rejects(use(globex, id), { status });
    const altered = `${id.slice(0, 20)}${id[20] === 'A' ? 'B' : 'A'}${id.slice(21)}`;
    for (const wrong of [altered, id.slice(0, 12), id.slice(0, 30)])
      await assert.rejects(acme.responses.retrieve(wrong), { status: 404 });
    assert.equal(provider.requests.length, 1);
    for (const [, use] of uses) await use(acme, id);
    assert.ok(!provider.stored.has('resp_a1'));
  });

  await t.test("a response has one id wherever it shows, and that is not the provider's", async () => {
    const [id, last] = await idsIn(acme.responses.create({ ...ask, stream: true }));
    assert.match(id, /^resp_ps_[\w-]+$/);
    assert.deepEqual([last, ...(await idsIn(acme.responses.retrieve(id, { stream: true })))], [id, id, id]);
    const next = await request(penstock.url('/v1/responses'), {
      headers: { authorization: `Bearer ${keyOf('acme')}`, 'content-encoding': 'gzip' },
      body: gzipSync(JSON.stringify({ ...ask, input: id, previous_response_id: id })),
    });
    assert.equal(JSON.parse(provider.requests.at(-1).body).input, id);
    assert.doesNotMatch(next.body, /resp_a/);
    assert.equal((await acme.responses.retrieve(next.json().id)).previous_response_id, id);
  });

  await t.test("a provider's own id, as from before an upgrade, still works", async () => {
    provider.stored.set('resp_old', { key: providerKey });
    assert.equal((await acme.responses.retrieve('resp_old')).id, 'resp_old');
    for (const [, use] of uses) await use(acme, 'resp_old');
  });

  await t.test('other objects are closed, unless they have a route of their own', async () => {
    const before = provider.requests.length;
    for (const path of [
      '/files',
      '/%46iles/f/content',
      '/chat/completions',
      '/conversations/c',
      '/responses',
    ])
      await assert.rejects(acme.get(path), { status: 403, code: 'shared_endpoint' }, path);
    assert.equal(provider.requests.length, before);
    await acme.batches.list();
    await acme.images.generate({ prompt: 'a' });
  });

  await t.test('a response stays with its tenant after a restart', async () => {
    const { id } = await acme.responses.create(ask);
    await penstock.stop();
    const again = await startPenstock(t, config, { directory: penstock.directory });
    assert.equal((await clientOf(again, 'acme').responses.retrieve(id)).id, id);
    await assert.rejects(clientOf(again, 'globex').responses.retrieve(id), { status: 404 });
  });
});

test('every node finds a response at the fallback that made it', async (t) => {
  const [first, other, redis] = await Promise.all([startKeeping(t), startKeeping(t, 'b'), startRedis(t)]);
  const secondKey = `${providerKey}-2`;
  const config = configFor(first, {
    upstream: { retries: 0, fallback: [{ api_key: secondKey }, { upstream: 'other' }] },
    store: { url: redis.url, timeout: '10s' },
  });
  config.upstreams.other = { url: other.url, api: 'openai', api_key: providerKey };
  const maker = clientOf(await startPenstock(t, config), 'acme');
  const ids = [];
  for (const key of [providerKey, secondKey]) {
    first.failing.add(key);
    ids.push((await maker.responses.create(ask)).id);
  }
  assert.deepEqual([first.stored.size, other.stored.size], [1, 1]);
  first.failing.clear();

  const node = await startPenstock(t, config);
  for (const id of ids) {
    await assert.rejects(clientOf(node, 'globex').responses.retrieve(id), { status: 404 });
    for (const [, use] of uses) await use(clientOf(node, 'acme'), id);
  }
});

test("with isolate_tenants: false, tenants share the account and see the provider's ids", async (t) => {
  const penstock = await startPenstock(
    t,
    configFor(await startKeeping(t), { upstream: { isolate_tenants: false } }),
  );
  assert.equal((await clientOf(penstock, 'acme').responses.create(ask)).id, 'resp_a1');
  await clientOf(penstock, 'globex').responses.retrieve('resp_a1');
  await clientOf(penstock, 'globex').files.list();
});

test("a JWT that Penstock verified reaches one's own service, but never a provider", async (t) => {
  const provider = await startUpstream(t, (_, response) =>
    response.setHeader('content-type', 'application/json').end('{"data": []}'),
  );
  const secret = 'a-made-up-secret-of-thirty-two-bytes';
  const config = meteredConfig(provider, {
    upstream: { api_key: undefined },
    identity: { jwt: { secret, issuer: issuerName, audience: 'api' } },
    routes: [
      { path: '/own', auth: true, upstream: 'own' },
      { auth: true, upstream: 'provider' },
    ],
  });
  config.upstreams.own = provider.url;
  const penstock = await startPenstock(t, config);
  const token = await signWith(Buffer.from(secret), { sub: 'initech' }, { alg: 'HS256' });
  const defaultHeaders = { 'api-key': providerKey };
  const openai = new OpenAI({ baseURL: penstock.url('/v1'), apiKey: token, defaultHeaders });
  await openai.chat.completions.create(chatBody());
  await openai.chat.completions.create(chatBody({ input: 100_000 }));
  await openai.models.list();
  await openai.files.list();
  const anthropic = new Anthropic({
    baseURL: penstock.url(),
    apiKey: token,
    defaultHeaders,
  });
  await anthropic.messages.create(chatBody({ max_tokens: 1 }));
  assert.equal(provider.requests.length, 5);
  for (const sent of provider.requests.map(({ headers }) => JSON.stringify(headers)))
    assert.ok(sent.includes(providerKey) && !sent.includes(token), sent);

  await request(penstock.url('/own'), { headers: { authorization: `Bearer ${token}` } });
  assert.equal(provider.requests.at(-1).headers.authorization, `Bearer ${token}`);
});
