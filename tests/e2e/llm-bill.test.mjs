// What calls hold and cost under the default, `hold: auto`, through the real gateway.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import { adminToken, allowanceOf, callAdmin, readAdmin, runAdmin } from './support/admin.mjs';
import {
  repeat,
  runPenstock,
  startPenstock,
  startUpstream,
  tally,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { callerOf, meteredConfig, tenantKey } from './support/metered.mjs';
import { gate, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

const event = (value) => `event: ${value.type ?? 'message'}\ndata: ${JSON.stringify(value)}\n\n`;
const opening = event({
  type: 'message_start',
  message: { usage: { input_tokens: 1000, output_tokens: 1 } },
});
const overloaded = event({ type: 'error', error: { type: 'overloaded_error', message: 'Busy' } });
const text = event({ type: 'content_block_delta', delta: { type: 'text_delta', text: 'Hi' } });
const ending =
  event({ type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 100 } }) +
  event({ type: 'message_stop' });

/** A provider that gives each call the next of these streams. */
const startStreaming = (t, ...streams) =>
  startUpstream(t, (_, response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(streams.shift()),
  );

/** A tenant on $25 a month, with default holds and waits. Tokens cost $2 a million in, and $10 out. */
async function start(t, provider, options) {
  const config = meteredConfig(provider, {
    listen: { gateway: '127.0.0.1:0', admin: { address: '127.0.0.1:0', token: adminToken } },
    limits: { budget: { algorithm: 'fixed_window', rate: '25/month', unit: 'usd' } },
    models: { '*': { input: 2, output: 10, max_input: 1_000_000, max_output: 128_000 } },
    route: { wait: undefined },
    ...options,
  });
  const penstock = await startPenstock(t, config);
  const caller = callerOf(penstock);
  const budget = () => allowanceOf(penstock, 'acme', 'budget');
  const spent = async () => {
    const settled = await until(async () => {
      const now = await budget();
      return Number(now.held) === 0 && now;
    }, 'every hold to be settled');
    return Number(settled.used);
  };
  const message = (fields) =>
    caller.send('/v1/messages', {
      json: { model: 'test-model', max_tokens: 32_000, stream: true, messages: [], ...fields },
    });
  return { ...caller, config, penstock, budget, spent, message };
}

test('a call that only another call’s hold keeps out waits for it, and is served', async (t) => {
  const finish = gate();
  const provider = await startProvider(t, { script: () => finish.then(() => ({ output: 10 })) });
  const { chat, penstock } = await start(t, provider);
  // The worst case of each is $40.
  const calls = repeat(3, () => chat({ max_tokens: 4_000_000 }), 3);
  await until(async () =>
    /^penstock_\w*(queue|wait)\w*\{.*budget.*\} 2$/m.test((await callAdmin(penstock, 'GET /metrics')).body),
  );
  // The others begin to wait while the first call's hold is still on its way to the disk.
  await until(() => provider.calls.length > 0);
  assert.equal(provider.calls.length, 1);
  finish.open();
  assert.deepEqual(tally(await calls), { 200: 3 });
});

test('a tenant who hangs up pays for the whole response', async (t) => {
  const resume = gate();
  const provider = await startProvider(t, { script: () => ({ resume, input: 1000 }) });
  const { hangUpAfter, spent, penstock } = await start(t, provider);
  await hangUpAfter(5, { max_tokens: 2000 });
  // Longer than the second for which any stream is read on.
  setTimeout(resume.open, 1300);
  assert.equal(await spent(), 0.022);
  assert.deepEqual((await readAdmin(penstock, '/v1/holds')).holds, []);
});

for (const store of ['SQLite', 'Redis']) {
  test(`on ${store}, 95 calls that are reset cost under a dollar, and all can be released`, async (t) => {
    const provider = await startProvider(t, { script: () => ({ cutAfter: 0 }) });
    const shared = store === 'Redis' && { store: { url: (await startRedis(t)).url, timeout: '5s' } };
    const { chat, spent, penstock } = await start(t, provider, shared || {});
    assert.deepEqual(tally(await repeat(95, () => chat(), 5)), { 502: 95 });
    const lost = await spent();
    assert.ok(lost > 0.2 && lost < 1, `${lost}`);

    await until(async () => (await readAdmin(penstock, '/v1/holds')).holds.length === 95);
    assert.equal(Number((await readAdmin(penstock, '/v1/usage?tenant=acme')).estimated.usd), lost);
    const run = await runAdmin(penstock, 'keys', 'release', 'all');
    assert.match(run.stdout, /Released the 95/, run.stderr);
    assert.equal(await spent(), 0);
    assert.equal(Number((await readAdmin(penstock, '/v1/usage?tenant=acme')).usd), 0);
  });
}

test('a call that a drain cuts off is booked at its estimate, and can be released', async (t) => {
  const provider = await startProvider(t, { script: () => gate() });
  const { chat, penstock, config } = await start(t, provider, { drain_timeout: '100ms' });
  const cut = chat().catch(() => {});
  await until(() => provider.calls.length === 1);
  await penstock.stop();
  await cut;
  const next = await startPenstock(t, config, { directory: penstock.directory });
  const { holds } = await readAdmin(next, '/v1/holds');
  assert.ok(holds.length === 1 && holds[0].usd < 0.01, JSON.stringify(holds));
});

test('by default, an overload that opens a stream is a 529, which an SDK retries', async (t) => {
  const provider = await startStreaming(t, overloaded, overloaded, opening + text + ending);
  const { message, spent, penstock } = await start(t, provider, { api: 'anthropic' });
  const refused = await message();
  assert.deepEqual([refused.status, refused.json().error.type, await spent()], [529, 'overloaded_error', 0]);

  const client = new Anthropic({ baseURL: penstock.url(), apiKey: tenantKey, authToken: null });
  const stream = await client.messages.create({
    model: 'test-model',
    max_tokens: 200,
    stream: true,
    messages: [],
  });
  const types = [];
  for await (const { type } of stream) types.push(type);
  assert.deepEqual([types.at(-1), await spent()], ['message_stop', 0.003]);
});

test('with no retry to make, a later overload is passed on, and costs what was reported', async (t) => {
  const { message, spent } = await start(t, await startStreaming(t, opening + overloaded), {
    api: 'anthropic',
  });
  assert.equal((await message()).body, opening + overloaded);
  assert.equal(await spent(), 0.00201);
});

test('an overload inside a stream falls back before any output, and not after', async (t) => {
  const first = await startStreaming(t, opening + overloaded);
  const whole = opening + text + ending;
  const second = await startStreaming(t, whole);
  const { message, spent } = await start(t, first, {
    api: 'anthropic',
    upstream: { fallback: [second.url] },
  });
  assert.equal((await message()).body, whole);
  assert.equal(await spent(), 0.003);

  const broken = opening + text + overloaded;
  const late = await start(t, await startStreaming(t, broken, whole), {
    api: 'anthropic',
    upstream: { retries: 1 },
  });
  assert.equal((await late.message()).body, broken);
});

test('OpenAI’s errors inside a stream are retried too, and the last one becomes a status', async (t) => {
  const failed =
    event({ type: 'response.created', response: {} }) +
    event({ type: 'response.failed', response: { error: { code: 'server_error', message: 'Oops' } } });
  const chunk =
    event({ choices: [{ delta: { role: 'assistant' } }] }) + event({ error: { code: 502, message: 'Gone' } });
  const { send, spent } = await start(t, await startStreaming(t, failed, chunk), {
    upstream: { retries: 1 },
  });
  const last = await send('/v1/responses', { json: { model: 'test-model', stream: true } });
  assert.deepEqual([last.status, last.json().error.message], [503, 'Gone']);
  assert.equal(await spent(), 0);
});

const emptyAccounts = {
  400: { type: 'invalid_request_error', message: 'Your credit balance is too low.' },
  429: { type: 'rate_limit_error', message: 'No.', details: { error_code: 'enforced_spend_limit_reached' } },
};
for (const [status, error] of Object.entries(emptyAccounts)) {
  const startEmpty = (t) =>
    startProvider(t, { key: null, script: () => ({ status: Number(status), error }) });

  test(`a ${status} that says the account is empty is not retried, and falls back`, async (t) => {
    const empty = await startEmpty(t);
    const alone = await start(t, empty, { api: 'anthropic', upstream: { retries: 3 } });
    const refused = await alone.message();
    assert.deepEqual([refused.status, refused.json().error.message], [Number(status), error.message]);
    assert.deepEqual([empty.calls.length, await alone.spent()], [1, 0]);

    const funded = await startProvider(t);
    const both = await start(t, empty, { api: 'anthropic', upstream: { fallback: [funded.url] } });
    for (const _ of [1, 2]) assert.equal((await both.message({ max_tokens: 5 })).status, 200);
    assert.deepEqual([empty.calls.length, funded.calls.length], [2, 2]);
  });

  test(`batch stops at a ${status} that says the account is empty`, async (t) => {
    const empty = await startEmpty(t);
    const rows = Array.from({ length: 300 }, (_, i) => `Row ${i}\n`);
    const cwd = temporaryDirectory(t, { 'rows.csv': `prompt\n${rows.join('')}` });
    const args = `batch rows.csv --model gpt-5.4 --out out.jsonl --parallel 4 --base-url ${empty.url}/v1`;
    const { code, stderr } = await runPenstock(args.split(' '), { cwd });
    assert.equal(code, 1, stderr);
    assert.ok(stderr.includes(error.message), stderr);
    const prompts = empty.calls.map(({ body }) => body.messages.at(-1).content);
    assert.ok(prompts.length < 50, `${prompts.length} rows were sent`);
    assert.equal(new Set(prompts).size, prompts.length);
  });
}

test('a server that refuses stream_options gets the stream as the client sent it', async (t) => {
  const refusal = { status: 422, error: { message: 'Extra inputs are not permitted: stream_options' } };
  const provider = await startProvider(t, {
    key: null,
    script: ({ body }) => body.stream_options && refusal,
  });
  const { chat, spent } = await start(t, provider);
  const served = await chat({ stream: true, max_tokens: 20 });
  assert.equal(served.body.match(/"tok "/g).length, 20);
  assert.ok((await spent()) > 0.0002);
  assert.equal((await chat({ stream: true, stream_options: { include_usage: true } })).status, 422);
  assert.equal(provider.calls.length, 3);

  const run = await runPenstock(['chat', '--base-url', `${provider.url}/v1`, '--model', 'test-model', 'Hi']);
  assert.match(run.stdout, /tok tok/, run.stderr);
  assert.deepEqual(
    provider.calls.slice(3).map(({ body }) => 'stream_options' in body),
    [true, false],
  );
});

test('a model that a route denies cannot be reached as an advisor', async (t) => {
  const provider = await startProvider(t);
  const routes = [
    { path: '/', auth: true, when: { model: 'dear*' }, deny: true },
    { path: '/', auth: true, upstream: 'provider' },
  ];
  const { message } = await start(t, provider, { api: 'anthropic', routes });
  const advised = (model) =>
    message({ max_tokens: 5, tools: [{ type: 'advisor_20260301', name: 'advisor', model }] });
  for (const refused of [await advised('dear-1'), await message({ model: 'dear-1' })]) {
    assert.equal(refused.status, 403);
    assert.match(refused.json().error.message, /the model "dear-1"/);
  }
  assert.equal((await advised('other')).status, 200);
});

test('a part with no price is logged once, and the call is marked as estimated', async (t) => {
  const body = JSON.stringify({
    usage: { prompt_tokens: 1000, completion_tokens: 100 },
    service_tier: 'gold',
  });
  const provider = await startUpstream(t, (_, response) =>
    response.writeHead(200, { 'content-type': 'application/json' }).end(body),
  );
  const { chat, penstock } = await start(t, provider);
  await repeat(3, () => chat(), 1);
  assert.equal((await readAdmin(penstock, '/v1/usage?tenant=acme')).estimated.usd, '0.009');
  assert.equal((await until(() => penstock.log.match(/no price for the tier "gold"/g))).length, 1);
});
