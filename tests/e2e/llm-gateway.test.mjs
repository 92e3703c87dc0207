import assert from 'node:assert/strict';
import http from 'node:http';
import { test } from 'node:test';
import zlib from 'node:zlib';
import { connectRaw, startPenstock, startUpstream } from './support/index.mjs';
import { callerOf, meteredConfig, monthly, startMetered, tenantKey } from './support/metered.mjs';
import { chatBody, providerKey, startProvider } from './support/provider.mjs';

const tokens = monthly(50_000, 'tokens');
const budget = monthly(1, 'usd');
const chatPath = '/v1/chat/completions';

test('the provider gets the body byte for byte, with its own key', async (t) => {
  const { send, provider } = await startMetered(t, { limits: { tokens } });
  const body =
    '{ "model":"test-model", "temperature": 1.50, "seed":12345678901234567890, "prompt":"\\u00e9" }';
  assert.equal((await send(chatPath, { body })).status, 200);
  assert.equal(provider.requests[0].body, body);
  assert.doesNotMatch(JSON.stringify(provider.requests[0].headers), new RegExp(tenantKey));
});

test("a provider with no key in the config gets the client's own for it, and never the tenant's", async (t) => {
  const provider = await startUpstream(t, (_, response) => response.end('{"data": []}'));
  const penstock = await startPenstock(t, meteredConfig(provider, { upstream: { api_key: undefined } }));
  const { send } = callerOf(penstock);
  for (const headers of [
    { authorization: `bearer ${tenantKey}`, 'x-api-key': providerKey },
    { authorization: `Bearer ${providerKey}`, 'x-api-key': tenantKey },
    { authorization: `Bearer ${providerKey}`, 'api-key': tenantKey },
  ]) {
    await send(chatPath, { headers, json: chatBody() });
    await send('/v1/files', { headers });
    await send('/v1/models', { headers });
  }
  assert.equal(provider.requests.length, 9);
  for (const sent of provider.requests.map(({ headers }) => JSON.stringify(headers)))
    assert.ok(sent.includes(providerKey) && !sent.includes(tenantKey), sent);
});

test('a compressed request is sized by what it holds', async (t) => {
  const { send, provider } = await startMetered(t, { limits: { tokens } });
  const sendPacked = (text, coding = 'gzip') =>
    send(chatPath, { body: zlib.gzipSync(text), headers: { 'content-encoding': coding } });
  assert.equal((await sendPacked(JSON.stringify(chatBody({ stream: true })))).status, 200);
  assert.equal((await sendPacked(JSON.stringify(chatBody({ input: 60_000 })))).status, 429);
  assert.match(
    (await sendPacked(Buffer.alloc(65 << 20))).json().error.message,
    /too large once decompressed/,
  );
  assert.equal((await sendPacked('{}', 'br')).status, 400);
  assert.equal(provider.calls.length, 1);
});

test('a body that a provider could read differently never reaches it', async (t) => {
  const { send, provider } = await startMetered(t, { limits: { tokens } });
  for (const body of [
    '{"model":"a","mod\\u0065l":"b"}',
    '{"max_tokens":1,"max_tokens":9}',
    '{"n":"9"}',
    'hello',
    '',
  ]) {
    const answer = await send(chatPath, { body });
    assert.equal(answer.status, 400, body);
    assert.equal(answer.json().error.type, 'invalid_request_error');
  }
  assert.equal(provider.requests.length, 0);
});

test('a provider is told that the body is JSON, whatever the caller says', async (t) => {
  const { send, provider } = await startMetered(t, { limits: { tokens } });
  for (const type of ['application/x-www-form-urlencoded', 'application/json; charset=utf-7']) {
    await send(chatPath, { body: JSON.stringify(chatBody()), headers: { 'content-type': type } });
    assert.equal(provider.requests.at(-1).headers['content-type'], 'application/json');
  }
});

test("except on Azure, a deployment in the path cannot lend its price to the body's model", async (t) => {
  const { send, provider } = await startMetered(t, { limits: { budget } });
  const call = (model) =>
    send('/v1/deployments/test-model/chat/completions', { json: chatBody({ model, max_tokens: 1 }) });
  assert.equal((await call('dear')).status, 400);
  assert.equal(provider.requests.length, 0);
  assert.equal((await call('test-model')).status, 200);
});

test('a call whose cost has no bound is refused with the remedy', async (t) => {
  const { chat, provider } = await startMetered(t, { limits: { budget } });
  for (const [fields, remedy] of [
    [{ model: 'other', max_tokens: 1 }, /no price.*models/],
    [{}, /max_tokens/],
    [{ max_tokens: 1, tools: [{ type: 'web_search' }] }, /hold: auto/],
  ]) {
    const answer = await chat(fields);
    assert.equal(answer.status, 400);
    assert.match(answer.json().error.message, remedy);
  }
  assert.equal(provider.requests.length, 0);
});

test('an endpoint with no meter is no way around a token or dollar limit', async (t) => {
  for (const limits of [{ tokens }, { budget }]) {
    const { send, provider } = await startMetered(t, { limits });
    const json = chatBody({ max_tokens: 1 });
    for (const path of ['/v1/images/generations', '/v1/batches', '/v1/Chat/Completions', '/api/generate']) {
      assert.equal((await send(path, { json })).status, 403, path);
    }
    assert.equal((await send('/v1/batches;/messages/count_tokens', { json })).status, 400);
    const upgrade = { connection: 'Upgrade', upgrade: 'websocket' };
    for (const path of ['/v1/realtime', '/v1/models/x'])
      assert.equal((await send(path, { headers: upgrade })).status, 403);
    assert.equal(provider.requests.length, 0);
  }
});

test('a route may state what such an endpoint costs', async (t) => {
  const routes = [
    { path: '/v1/images', auth: true, upstream: 'provider', limits: [{ budget: { cost: 0.04 } }] },
    { path: '/', auth: true, upstream: 'provider' },
  ];
  const { send, spent, provider } = await startMetered(t, { limits: { budget }, routes });
  await send('/v1/images/generations', { json: {} });
  assert.equal(provider.requests.length, 1);
  assert.equal(await spent(), 0.04);
});

test('listing models and counting tokens cost one request and nothing else', async (t) => {
  const { send } = await startMetered(t, {
    limits: { requests: monthly(2, 'requests'), budget: monthly(0, 'usd') },
  });
  assert.equal((await send('/v1/models')).json().data[0].id, 'test-model');
  assert.equal((await send('/v1/messages/count_tokens', { json: chatBody() })).status, 200);
  assert.equal((await send('/v1/models')).status, 429);
});

test("answers describe the caller's limits, not the provider's account", async (t) => {
  const headers = { 'x-ratelimit-limit-tokens': '9999999', 'x-ratelimit-limit-project-tokens': '5' };
  const limits = { rpm: { rate: '60/min' }, tokens, input: monthly(900, 'input_tokens', { shadow: true }) };
  const { chat, send } = await startMetered(t, { limits, script: () => ({ headers }) });
  const ours = (await chat()).headers;
  assert.equal(ours['x-ratelimit-limit-tokens'], '50000');
  assert.equal(ours['x-ratelimit-remaining-requests'], '59');
  assert.equal(ours['x-ratelimit-limit-project-tokens'], undefined);

  const refusal = await send('/v1/messages', { json: chatBody({ max_tokens: 60_000 }) });
  assert.equal(refusal.headers['anthropic-ratelimit-tokens-limit'], '50000');
  assert.equal(refusal.headers['x-should-retry'], 'false');
  assert.equal(refusal.headers['retry-after'], undefined);
  assert.equal(refusal.json().error.type, 'rate_limit_error');
  assert.match(refusal.json().error.message, /^Request too large/);
});

test("the provider's key is in no answer and no log, however the provider quotes it", async (t) => {
  const message = `Incorrect API key provided: ${providerKey}`;
  const answers = [
    (response) => response.writeHead(401, { 'x-debug': message }).end(message),
    (response) => response.writeHead(401, { 'content-encoding': 'gzip' }).end(zlib.gzipSync(message)),
    (response) => response.writeHead(500, { 'content-encoding': 'br' }).end(message),
    (response) => response.writeHead(302, { location: `/?key=${providerKey}` }).end(),
    (response) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(`data: {"error":{"message":"${message.slice(0, -9)}`);
      setTimeout(() => response.end(`${message.slice(-9)}"}}\n\n`), 50);
    },
  ];
  const echo = await startUpstream(t, ({ headers }, response) => answers[headers['x-answer']](response));
  const penstock = await startPenstock(t, meteredConfig(echo, { limits: { rpm: { rate: '600/min' } } }));
  const seen = [];
  for (const path of [chatPath, '/v1/messages', '/v1/images/edits']) {
    for (const i of answers.keys()) {
      const options = { json: chatBody({ stream: true }), headers: { 'x-answer': i } };
      seen.push(await callerOf(penstock).send(path, options));
    }
  }
  assert.equal(seen[1].body, `Incorrect API key provided: ${'*'.repeat(providerKey.length)}`);
  assert.doesNotMatch(JSON.stringify(seen) + penstock.log, /sk-provider/);
});

test("the provider's key is in no early hint and no trailer", async (t) => {
  const quoted = { 'x-debug': providerKey };
  const echo = await startUpstream(t, (_, response) => {
    response.writeEarlyHints({ link: '</a>; rel=preload', ...quoted });
    response.writeHead(401).write('no');
    response.addTrailers(quoted);
    response.end();
  });
  const penstock = await startPenstock(t, meteredConfig(echo, { limits: { tokens } }));
  const seen = [];
  const headers = { authorization: `Bearer ${tenantKey}`, te: 'trailers' };
  const answer = await new Promise((resolve, reject) => {
    http
      .request(penstock.url(chatPath), { method: 'POST', headers, agent: false })
      .on('information', (hint) => seen.push(hint.headers))
      .on('response', (response) => response.on('end', () => resolve(response)).resume())
      .on('error', reject)
      .end(JSON.stringify(chatBody()));
  });
  assert.equal(answer.statusCode, 401);
  assert.doesNotMatch(JSON.stringify([seen, answer.trailers]), /sk-provider/);
});

async function startTwoProviders(t) {
  const first = await startProvider(t, { models: ['gpt-a', 'gpt-unpriced', 'o3', 'other'] });
  const second = await startProvider(t, { models: ['claude-a', 'gpt-b'] });
  const price = { input: 1, output: 1, max_output: 100 };
  const config = meteredConfig(first, {
    limits: { budget },
    models: { 'gpt-a': price, 'gpt-b': price, 'o3*': price, 'claude-*': price, other: price },
    routes: [
      { path: '/v1', auth: true, when: { plan: 'team', model: 'o3*' }, deny: true },
      { path: '/v1', auth: true, when: { model: ['gpt-*', 'o3*'] }, upstream: 'provider' },
      { path: '/v1', auth: true, when: { model: ['claude-a', 'claude-unlisted'] }, upstream: 'second' },
    ],
  });
  config.upstreams.second = { url: second.url, api: 'anthropic', api_key: providerKey };
  return { first, second, ...callerOf(await startPenstock(t, config)) };
}

test('the model chooses the provider', async (t) => {
  const { first, second, chat, send } = await startTwoProviders(t);
  assert.equal((await chat({ model: 'gpt-a' })).status, 200);
  assert.equal(
    (await send('/v1/messages', { json: chatBody({ model: 'claude-a', input: 50_000 }) })).status,
    200,
  );
  assert.deepEqual([first.calls.length, second.calls.length], [1, 1]);
  assert.equal((await chat({ model: 'other' })).json().error.type, 'invalid_request_error');
});

test('a denied model stays denied however the request is dressed', async (t) => {
  const { first, send } = await startTwoProviders(t);
  const body = JSON.stringify(chatBody({ model: 'o3' }));
  for (const [path, options] of [
    [chatPath, { body }],
    [chatPath, { body: body.replace('o3', 'O\\u0033') }],
    [chatPath, { body, headers: { 'content-type': 'application/x-www-form-urlencoded' } }],
    [chatPath, { body: zlib.gzipSync(body), headers: { 'content-encoding': 'gzip' } }],
    ['/v1/openai/deployments/o3/chat/completions', { json: chatBody({ model: 'gpt-a' }) }],
  ]) {
    assert.equal((await send(path, options)).status, 403, `${path} ${options.body}`);
  }
  assert.equal(first.requests.length, 0);
});

test('the list of models has what the tenant may use, from every provider', async (t) => {
  const { first, send } = await startTwoProviders(t);
  const listed = async () => (await send('/v1/models')).json().data.map(({ id }) => id);
  assert.deepEqual((await listed()).sort(), ['claude-a', 'claude-unlisted', 'gpt-a']);
  assert.equal((await send('/v1/models', { headers: { authorization: 'Bearer wrong' } })).status, 401);
  await first.close();
  assert.deepEqual(await listed(), ['claude-a', 'claude-unlisted']);
});

test('a body over the bound is refused before it is read', async (t) => {
  const { penstock, provider } = await startMetered(t, { limits: { tokens } });
  const raw = await connectRaw(t, penstock.ports.gateway);
  raw.write(
    `POST ${chatPath} HTTP/1.1\r\nHost: a\r\nx-api-key: ${tenantKey}\r\nContent-Length: ${65 << 20}\r\n\r\n`,
  );
  await raw.waitFor(/^HTTP\/1.1 413 .*64 MB.*invalid_request_error/s);
  assert.equal(provider.requests.length, 0);
});

test('a model to fall back on escapes neither the allow-list nor its price', async (t) => {
  const { chat, provider } = await startMetered(t, {
    limits: { budget: monthly(100, 'usd', { hold: 'estimate' }) },
    models: {
      'test-*': { input: 1, output: 1 },
      'test-dear': { input: 1, output: 9 },
      other: { input: 1, output: 1 },
    },
    route: { when: { model: 'test-*' } },
  });
  for (const fields of [
    { models: ['test-small', 'other'] },
    { fallbacks: [{ model: 'other' }] },
    { fallbacks: 'default' },
    { context_window_fallbacks: [{ 'test-model': ['other'] }] },
    { models: ['test-dear'] },
  ]) {
    const answer = await chat(fields);
    assert.deepEqual([answer.status, answer.json().error?.code], [403, 'fallback_not_allowed'], answer.body);
  }
  assert.equal(provider.calls.length, 0);
  assert.equal((await chat({ models: ['test-model', 'test-small'] })).status, 200);
});
