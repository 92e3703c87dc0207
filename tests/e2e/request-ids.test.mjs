// What ties a request to its tenant, its log line and its trace.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import http2 from 'node:http2';
import path from 'node:path';
import test from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { chat, startManaged } from './support/admin.mjs';
import {
  cleanUp,
  gatewayConfig,
  keepAliveAgent,
  repeat,
  request,
  startPenstock,
  startUpstream,
} from './support/index.mjs';
import { startMetered, tenantKey } from './support/metered.mjs';
import { chatBody } from './support/provider.mjs';

const idOf = ({ headers }) => headers['penstock-request-id'];
const own = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /^penstock/.test(name)));
const forged = {
  'Penstock-Tenant': 'globex',
  Penstock_Plan: 'gold',
  'penstock-team': 'root',
  'Penstock-Request-Id': 'mine',
};

test('every response has an id of its own, over HTTP/1.1 and HTTP/2, whoever wrote it', async (t) => {
  const echo = await startUpstream(t, ({ headers }, response) =>
    response.writeHead(200, own({ headers })).end(),
  );
  const limits = { quota: { rate: '300/day' } };
  const penstock = await startPenstock(t, gatewayConfig(echo, { limits }));
  const agent = keepAliveAgent(t);
  const responses = await repeat(600, () => request(penstock.url('/'), { agent }), 4);
  assert.equal(new Set(responses.map(idOf)).size, 600);
  for (const response of responses) assert.match(idOf(response), /^[0-9a-f]{24}$/);
  assert.deepEqual(
    new Set(echo.requests.map(idOf)),
    new Set(responses.filter(({ status }) => status === 200).map(idOf)),
  );

  const session = http2.connect(penstock.url());
  cleanUp(t, () => session.destroy());
  const headers = await new Promise((resolve) =>
    session.request({ ':path': '/' }).on('response', resolve).resume(),
  );
  assert.match(idOf({ headers }), /^[0-9a-f]{24}$/);
});

test('only a trusted proxy chooses the id, and only one that is plain text', async (t) => {
  const app = await startUpstream(t);
  const penstock = await startPenstock(t, gatewayConfig(app, { trusted_proxies: ['127.0.0.2'] }));
  const send = (id, localAddress) =>
    request(penstock.url('/'), { headers: { 'X-Request-Id': id }, localAddress });
  assert.equal(idOf(await send('Root=1-67891233-abcdef', '127.0.0.2')), 'Root=1-67891233-abcdef');
  for (const [id, from] of [
    ['abc', '127.0.0.1'],
    ['a" status=200', '127.0.0.2'],
    ['a'.repeat(129), '127.0.0.2'],
  ]) {
    const given = idOf(await send(id, from));
    assert.match(given, /^[0-9a-f]{24}$/);
    assert.deepEqual([idOf(app.requests.at(-1)), app.requests.at(-1).headers['x-request-id']], [given, id]);
  }
});

test('the service learns the tenant, plan and team, and never a client’s own', async (t) => {
  const app = await startUpstream(t);
  const penstock = await startPenstock(
    t,
    gatewayConfig(app, {
      trusted_proxies: ['127.0.0.2'],
      plans: { pro: [] },
      teams: { search: {} },
      tenants: { 'Zoë 100%': { plan: 'pro', team: 'search', keys: ['a-key-for-the-tenant'] } },
    }),
  );
  for (const localAddress of ['127.0.0.1', '127.0.0.2']) {
    const known = await request(penstock.url('/'), {
      headers: { ...forged, 'x-api-key': 'a-key-for-the-tenant' },
      localAddress,
    });
    assert.deepEqual(own(app.requests.at(-1)), {
      'penstock-request-id': idOf(known),
      'penstock-tenant': 'Zo%C3%AB 100%25',
      'penstock-plan': 'pro',
      'penstock-team': 'search',
    });
    const stranger = await request(penstock.url('/'), { headers: forged, localAddress });
    assert.deepEqual(own(app.requests.at(-1)), { 'penstock-request-id': idOf(stranger) });
  }
});

test('another company’s server learns none of them', async (t) => {
  const partner = await startUpstream(t);
  const penstock = await startPenstock(t, {
    ...gatewayConfig(partner),
    tenants: { acme: { keys: ['a-key-for-the-tenant'] } },
    upstreams: {
      app: { url: partner.url, api_key: 'a-made-up-key' },
      llm: { url: partner.url, api: 'openai' },
    },
    routes: [
      { path: '/v1', upstream: 'llm', auth: true },
      { path: '/', upstream: 'app', auth: true },
    ],
  });
  const headers = { ...forged, 'x-api-key': 'a-key-for-the-tenant' };
  await request(penstock.url('/'), { headers });
  await request(penstock.url('/v1/moderations'), { headers, json: { input: 'a' } });
  assert.deepEqual(
    partner.requests.map((seen) => [own(seen), seen.headers['x-request-id']]),
    Array(2).fill([{}, undefined]),
  );
});

test('the SDKs’ errors carry the id of a refused call', async (t) => {
  const { penstock } = await startManaged(t, {
    limits: { rpm: { rate: '1/day' } },
    plans: { free: ['rpm'], pro: [] },
  });
  await chat(penstock, 'acme-key');
  const call = { model: 'test-model', max_tokens: 1, messages: [{ role: 'user', content: 'a' }] };
  const openai = new OpenAI({ baseURL: penstock.url('/v1'), apiKey: 'acme-key', maxRetries: 0 });
  const anthropic = new Anthropic({ baseURL: penstock.url(), apiKey: 'a-wrong-key', maxRetries: 0 });
  for (const error of [
    await openai.chat.completions.create(call).catch((refusal) => refusal),
    await anthropic.messages.create(call).catch((refusal) => refusal),
  ]) {
    assert.match(error.requestID, /^[0-9a-f]{24}$/);
    assert.equal(error.requestID, error.headers.get('penstock-request-id'));
  }
});

test('so does the error for a call that an upstream’s queue refuses', async (t) => {
  const { penstock } = await startMetered(t, { upstream: { limits: { tokens: '10/min' } } });
  const openai = new OpenAI({ baseURL: penstock.url('/v1'), apiKey: tenantKey, maxRetries: 0 });
  const error = await openai.chat.completions
    .create(chatBody({ max_tokens: 1000 }))
    .catch((refusal) => refusal);
  assert.match(error.message, /too large for the provider/);
  assert.match(error.requestID, /^[0-9a-f]{24}$/);
  assert.equal(error.requestID, error.headers.get('penstock-request-id'));
});

test('the access log has the id, the cause and a valid traceparent’s trace id', async (t) => {
  const app = await startUpstream(t);
  const config = gatewayConfig(app, {
    limits: { quota: { rate: '1/day' } },
    access_log: { file: 'access.log', format: 'json' },
    workers: 1, // So that the lines are in the order of the responses.
  });
  const penstock = await startPenstock(t, config);
  const trace = '0af7651916cd43dd8448eb211c80319c';
  const parents = [trace, '0'.repeat(32), 'x'.repeat(32)].map((id) => `00-${id}-b7ad6b7169203331-01`);
  const responses = await repeat(3, (i) =>
    request(penstock.url('/'), { headers: { traceparent: parents[i] } }),
  );
  await penstock.stop();
  assert.equal(app.requests[0].headers.traceparent, parents[0]);
  const lines = fs.readFileSync(path.join(penstock.directory, 'access.log'), 'utf8').trimEnd().split('\n');
  assert.deepEqual(
    lines.map((line) => JSON.parse(line)).map((entry) => [entry.request_id, entry.cause, entry.trace_id]),
    [
      [idOf(responses[0]), 'upstream', trace],
      [idOf(responses[1]), 'limit', undefined],
      [idOf(responses[2]), 'limit', undefined],
    ],
  );
});
