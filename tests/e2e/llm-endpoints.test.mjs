// The endpoints around a call that agents and SDKs use: stored and background responses, and single models.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import WebSocket from 'ws';
import { startPenstock, startUpstream, until } from './support/index.mjs';
import { callerOf, meteredConfig, monthly, tenantKey } from './support/metered.mjs';
import { chatBody, providerKey } from './support/provider.mjs';
import { usageAfter } from './support/usage.mjs';

const model = 'test-model';
const models = { [model]: { input: 0, output: 1000, max_input: 1e6, max_output: 1000 } };
const usage = { input_tokens: 90_000, output_tokens: 70, total_tokens: 90_070 };
const inBackground = { model, input: 'Hi', background: true, max_output_tokens: 500 };

/** A provider with one stored response, `stored`, which the test changes. Without a status it is gone. */
async function startStoring(t, options) {
  const stored = { id: 'resp_1', object: 'response', status: 'queued', output: [], usage: null };
  const provider = await startUpstream(t, ({ url, body }, response) => {
    const send = (value, status = 200) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    if (url.endsWith('/compact')) return send({ object: 'response.compaction', output: [], usage });
    if (!url.includes('/responses') || url.endsWith('/input_items')) return send({ data: [], url });
    if (url.endsWith('/cancel')) stored.status = 'cancelled';
    if (!body.includes('"stream":true')) return send(stored, stored.status ? 200 : 404);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.write(`data: ${JSON.stringify({ type: 'response.created', response: stored })}\n\n`);
    stored.dropStream = () => response.destroy();
  });
  const limits = { budget: monthly(5, 'usd', { hold: 'auto' }) };
  const penstock = await startPenstock(
    t,
    meteredConfig(provider, { limits, models, drain_timeout: '100ms', ...options }),
  );
  const client = new OpenAI({ baseURL: penstock.url('/v1'), apiKey: tenantKey, maxRetries: 0 });
  const fetches = () => provider.requests.filter(({ method }) => method === 'GET');
  return { provider, stored, penstock, client, fetches, ...callerOf(penstock) };
}

test('stored responses and moderation cost a request, compaction its tokens, and other objects are closed', async (t) => {
  const { penstock, client } = await startStoring(t);
  await client.responses.retrieve('resp_1');
  await client.responses.inputItems.list('resp_1');
  await client.responses.cancel('resp_1');
  await client.responses.delete('resp_1');
  await client.moderations.create({ input: 'Hi' });
  await client.responses.compact({ model, input: 'Hi' });
  const used = await usageAfter(penstock, 6);
  assert.deepEqual(
    [used.requests, used.input_tokens, used.usd, used.estimated.requests],
    [6, 90_000, '0.07', 0],
  );

  await assert.rejects(client.files.list(), { status: 403 });
  await assert.rejects(client.conversations.retrieve('conv_1'), { status: 403 });
  await assert.rejects(client.models.delete('ft:model'), { status: 403 });
  await assert.rejects(client.get('/responses'), { status: 403 });
});

test('a background call keeps its hold until Penstock has fetched its usage, though the tenant never asks', async (t) => {
  const { stored, penstock, client, fetches, standing } = await startStoring(t, {
    limits: { budget: monthly(5, 'usd') },
  });
  assert.equal((await client.responses.create(inBackground)).status, 'queued');
  Object.assign(stored, { status: 'in_progress', usage: { input_tokens: 5, output_tokens: 1 } });
  await until(() => fetches().length >= 2);
  assert.deepEqual(await standing(), { spent: 0, held: 0.5 });
  assert.equal(fetches()[0].url, '/v1/responses/resp_1');
  assert.equal(fetches()[0].headers.authorization, `Bearer ${providerKey}`);

  Object.assign(stored, { status: 'completed', usage });
  const used = await usageAfter(penstock, 1);
  assert.deepEqual(
    [used.requests, used.usd, used.estimated.requests, used.kept_holds.requests],
    [1, '0.07', 0, 0],
  );
});

test("a background call leaves its upstream's slot to the next call", async (t) => {
  const { client } = await startStoring(t, {
    upstream: { limits: { concurrency: 1 }, queue: { wait: '5s' } },
  });
  await client.responses.create(inBackground);
  assert.equal((await client.responses.retrieve('resp_1')).status, 'queued');
});

test('a background stream that is cut is still booked at its usage', async (t) => {
  const { stored, penstock, client } = await startStoring(t);
  const stream = await client.responses.create({ ...inBackground, stream: true });
  await assert.rejects(async () => {
    for await (const _ of stream) stored.dropStream();
  });
  Object.assign(stored, { status: 'completed', usage });
  assert.equal((await usageAfter(penstock, 1)).usd, '0.07');
});

test('a background call that is cancelled is estimated, and one that is deleted keeps its hold', async (t) => {
  const { stored, penstock, client } = await startStoring(t);
  await client.responses.cancel((await client.responses.create(inBackground)).id);
  const cancelled = await usageAfter(penstock, 2);
  assert.equal(cancelled.estimated.requests, 1);
  assert.ok(cancelled.usd > 0 && cancelled.usd <= 0.5, cancelled.usd);

  stored.status = 'queued';
  await client.responses.create(inBackground);
  stored.status = undefined;
  assert.equal((await usageAfter(penstock, 3)).kept_holds.usd, '0.5');
});

test('a background call that outlives Penstock is charged at its hold', async (t) => {
  const { provider, penstock, client } = await startStoring(t);
  await client.responses.create(inBackground);
  await penstock.stop();
  const config = meteredConfig(provider, { limits: { budget: monthly(5, 'usd', { hold: 'auto' }) }, models });
  const again = await startPenstock(t, config, { directory: penstock.directory });
  assert.equal((await usageAfter(again, 1)).kept_holds.usd, '0.5');
});

test('a WebSocket on /responses gets 426, whatever the limits and routes', async (t) => {
  const byModel = [{ auth: true, when: { model }, upstream: 'provider' }];
  for (const options of [{}, { limits: { rpm: { rate: '60/min' } } }, { routes: byModel }]) {
    const { provider, penstock } = await startStoring(t, options);
    const socket = new WebSocket(penstock.url('/v1/responses'), {
      headers: { authorization: `Bearer ${tenantKey}` },
    });
    const [error] = await once(socket, 'error');
    assert.match(error.message, /426/);
    assert.equal(provider.requests.length, 0);
  }
});

test('with routes by model, one model is described by its own provider, and a response is found', async (t) => {
  const claude = await startUpstream(t, (_, response) =>
    response.setHeader('content-type', 'application/json').end('{}'),
  );
  const openai = await startUpstream(t, (_, response) =>
    response.setHeader('content-type', 'application/json').end('{}'),
  );
  const routes = [
    { auth: true, when: { model: 'org/secret' }, deny: true },
    { auth: true, when: { model: 'claude-*' }, upstream: 'claude' },
    { auth: true, when: { model: ['gpt-*', 'org/*'] }, upstream: 'provider' },
  ];
  const config = meteredConfig(openai, { limits: { budget: monthly(5, 'usd', { hold: 'auto' }) }, routes });
  config.upstreams.claude = { url: claude.url, api: 'anthropic', api_key: providerKey };
  const penstock = await startPenstock(t, config);
  const client = new OpenAI({ baseURL: penstock.url('/v1'), apiKey: tenantKey });
  await new Anthropic({ baseURL: penstock.url(), apiKey: tenantKey, authToken: null }).models.retrieve(
    'claude-x',
  );
  await client.models.retrieve('org/open');
  await client.responses.retrieve('resp_1');
  await assert.rejects(client.models.retrieve('org/secret'), { status: 403 });
  await assert.rejects(client.models.retrieve('other'), { status: 404 });
  assert.deepEqual(
    claude.requests.map(({ url }) => url),
    ['/v1/models/claude-x'],
  );
  assert.deepEqual(
    openai.requests.map(({ url }) => url),
    ['/v1/models/org%2Fopen', '/v1/responses/resp_1'],
  );
});

test('a request for a response goes to the upstream that made it', async (t) => {
  const startKeeping = (id) =>
    startUpstream(t, ({ url }, response) =>
      response
        .writeHead(url === '/v1/responses' || url.includes(id) ? 200 : 404, {
          'content-type': 'application/json',
        })
        .end(JSON.stringify({ object: 'response', id, status: 'completed', output: [] })),
    );
  const routes = [
    { auth: true, when: { model: 'other-*' }, upstream: 'other' },
    { auth: true, upstream: 'provider' },
  ];
  const config = meteredConfig(await startKeeping('resp_1'), { routes });
  config.upstreams.other = { url: (await startKeeping('resp_2')).url, api: 'openai', api_key: providerKey };
  const penstock = await startPenstock(t, config);
  const { responses } = new OpenAI({ baseURL: penstock.url('/v1'), apiKey: tenantKey });
  for (const model of ['test-model', 'other-model']) {
    const { id } = await responses.create({ model, input: 'Hi' });
    assert.equal((await responses.retrieve(id)).id, id);
    assert.equal((await responses.cancel(id)).id, id);
  }
});

test("a tenant's project and workspace are dropped with its key, and kept if the key is its own", async (t) => {
  for (const api_key of [providerKey, undefined]) {
    const { provider, penstock } = await startStoring(t, { upstream: { api_key } });
    const defaultHeaders = { 'anthropic-workspace-id': 'w', 'x-goog-user-project': 'g' };
    const options = {
      baseURL: penstock.url('/v1'),
      apiKey: tenantKey,
      organization: 'o',
      project: 'p',
      defaultHeaders,
    };
    await new OpenAI(options).chat.completions.create(chatBody());
    const names = ['openai-organization', 'openai-project', ...Object.keys(defaultHeaders)];
    assert.deepEqual(
      names.filter((name) => name in provider.requests[0].headers),
      api_key ? [] : names,
    );
  }
});
