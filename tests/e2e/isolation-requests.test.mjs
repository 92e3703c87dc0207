// One client's large or invalid bodies must not cost the others time or room.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import test from 'node:test';
import zlib from 'node:zlib';
import { cleanUp, until } from './support/index.mjs';
import { monthly, startMetered, tenantKey } from './support/metered.mjs';
import { chatBody } from './support/provider.mjs';

const otherKey = 'pk-other-0123456789abcdef';
const asOther = { headers: { authorization: `Bearer ${otherKey}` } };
const megabyte = 1 << 20;

function start(t, requests, options) {
  return startMetered(t, {
    workers: 1,
    limits: { calls: monthly(requests, 'requests'), plenty: monthly(1e6, 'requests') },
    plans: { team: ['calls'], other: ['plenty'] },
    tenants: { acme: { plan: 'team', keys: [tenantKey] }, other: { plan: 'other', keys: [otherKey] } },
    ...options,
  });
}

/** Sends the head of a call by `acme`, and `sent` bytes of its body. `status` is set when a response comes. */
async function upload(t, penstock, length, sent) {
  const socket = net.connect(penstock.ports.gateway, '127.0.0.1').on('error', () => {});
  cleanUp(t, () => socket.destroy());
  const state = {};
  socket.once('data', (bytes) => {
    state.status = Number(bytes.toString().split(' ')[1]);
  });
  await once(socket, 'connect');
  socket.write(
    `POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${tenantKey}\r\nContent-Length: ${length}\r\n\r\n`,
  );
  await new Promise((resolve) => socket.write(Buffer.alloc(sent, ' '), resolve));
  return state;
}

/** A few dozen KB that inflate to `size`, and prove invalid only at their end. */
const gzipBomb = (size) => ({
  method: 'POST',
  headers: { 'content-encoding': 'gzip' },
  body: zlib.gzipSync(`{"model":"test-model","messages":[{"role":"user","content":"${'a'.repeat(size)}"}]`),
});

const routings = {
  'one route': undefined,
  'routes by model': [
    { path: '/', auth: true, when: { model: 'banned' }, deny: true },
    { path: '/', auth: true, when: { model: 'test-*' }, upstream: 'provider' },
  ],
};

for (const [name, routes] of Object.entries(routings)) {
  test(`a tenant over its request limit is refused before its body comes, with ${name}`, async (t) => {
    const { penstock, chat, send } = await start(t, 1, routes && { routes });
    assert.equal((await chat()).status, 200);

    const unsent = await upload(t, penstock, 60 * megabyte, 0);
    assert.equal(await until(() => unsent.status, 'a response'), 429);
    const refused = await send('/v1/chat/completions', gzipBomb(megabyte));
    assert.equal(refused.status, 429);
    assert.equal(JSON.parse(refused.body).error.type, 'rate_limit_error');
  });
}

test('each invalid body costs one request, compressed or not', async (t) => {
  const { send, chat } = await start(t, 3);
  const invalid = [
    gzipBomb(megabyte),
    { method: 'POST', body: '{' },
    { method: 'POST', body: '['.repeat(megabyte) },
  ];
  for (const options of invalid) assert.equal((await send('/v1/chat/completions', options)).status, 400);
  assert.equal((await chat()).status, 429);
});

test("a worker serves others, large bodies too, while it works through one tenant's huge ones", async (t) => {
  const { send, chat } = await start(t, 100);
  const bomb = gzipBomb(60 * megabyte);
  // They are many seconds of work, so that no pause of this process outlasts them.
  const callers = Array.from({ length: 60 }, () => new AbortController());
  const statuses = [];
  const bombs = Promise.allSettled(
    callers.map(async ({ signal }) =>
      statuses.push((await send('/v1/chat/completions', { ...bomb, signal })).status),
    ),
  );
  await until(() => statuses.length > 0, 'the first response');

  const messages = [{ role: 'user', content: 'a'.repeat(300_000) }];
  for (const fields of [{}, { messages }]) assert.equal((await chat(fields, asOther)).status, 200);
  assert.ok(statuses.length < callers.length, 'the other tenant did not wait for them');
  await until(() => statuses.length >= 4, 'more responses');
  for (const caller of callers) caller.abort();
  await bombs;
  assert.deepEqual([...new Set(statuses)], [400]);
});

test('a large call, plain or compressed, reaches the provider whole', async (t) => {
  const { send, provider } = await start(t, 100);
  const content = 'a'.repeat(2 * megabyte);
  const body = JSON.stringify(chatBody({ messages: [{ role: 'user', content }], stream: true }));
  for (const options of [{ body }, { body: zlib.gzipSync(body), headers: { 'content-encoding': 'gzip' } }]) {
    assert.equal((await send('/v1/chat/completions', { method: 'POST', ...options })).status, 200);
    assert.equal(provider.calls.at(-1).body.messages[0].content, content);
  }
});

test('a large call keeps its edits through an alias and a retry', async (t) => {
  let attempts = 0;
  const { chat, provider } = await start(t, 100, {
    route: { model: 'test-model' },
    upstream: { retries: 1 },
    script: () => (++attempts === 1 ? { status: 429, headers: { 'retry-after-ms': '1' } } : {}),
  });
  const messages = [{ role: 'user', content: 'a'.repeat(2 * megabyte) }];
  assert.equal((await chat({ model: 'fast', messages, stream: true })).status, 200);
  const sent = chatBody({ messages, stream: true, stream_options: { include_usage: true } });
  assert.deepEqual(
    provider.calls.map(({ body }) => body),
    [sent, sent],
  );
});

test("one tenant's unfinished uploads leave room for the others' prompts", async (t) => {
  const { penstock, chat, send } = await start(t, 1);
  const uploads = [];
  for (let i = 0; i < 21; ++i) uploads.push(await upload(t, penstock, 60 * megabyte, 50 * megabyte));
  await until(() => uploads.filter(({ status }) => status === 503).length >= 16, 'a share of 256 MB to hold');

  const messages = [{ role: 'user', content: 'a'.repeat(200_000) }];
  assert.equal((await chat({ messages }, asOther)).status, 200);

  await t.test('and a body that it has no room to inflate costs it a request', async () => {
    const content = 'a'.repeat(58 * megabyte);
    const body = zlib.gzipSync(JSON.stringify(chatBody({ messages: [{ role: 'user', content }] })));
    const options = { method: 'POST', headers: { 'content-encoding': 'gzip' }, body };
    assert.equal((await send('/v1/chat/completions', options)).status, 503);
    assert.equal((await send('/v1/chat/completions', options)).status, 429);
  });
});
