import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { adminToken, readAdmin } from './support/admin.mjs';
import {
  freePort,
  keepAliveAgent,
  repeat,
  sharedData,
  sleep,
  startPenstock,
  tally,
  until,
} from './support/index.mjs';
import { callerOf, meteredConfig, monthly, startMetered } from './support/metered.mjs';
import { chatBody, gate, startProvider } from './support/provider.mjs';

const tokens = monthly(50_000, 'tokens');
const budget = monthly(1, 'usd');

for (const [name, limit, cap] of [
  ['token', monthly(1000, 'tokens'), 200],
  ['dollar', budget, 300],
]) {
  test(`of twenty calls at once, only the three that fit a ${name} limit reach the provider`, async (t) => {
    const finish = gate();
    const { chat, provider } = await startMetered(t, { limits: { limit }, script: () => finish });
    const refused = [];
    const calls = repeat(
      20,
      () => chat({ input: 100, max_tokens: cap }).then((answer) => refused.push(answer)),
      20,
    );
    await until(() => refused.length + provider.calls.length === 20);
    assert.equal(provider.calls.length, 3);
    // Only holds are in the way, so the advice is to come back soon, not next month.
    assert.deepEqual(
      ['x-should-retry', 'retry-after', 'retry-after-ms'].map((field) => refused[0].headers[field]),
      ['true', '1', '1000'],
    );
    finish.open();
    await calls;
  });
}

test('a stream is charged its usage whether or not the caller asks for it', async (t) => {
  const { chat, spent } = await startMetered(t, { limits: { tokens } });
  const call = { input: 100, max_tokens: 400, stream: true };
  for (const stream_options of [undefined, { include_usage: false }]) {
    const { body } = await chat({ ...call, stream_options }, { script: { input: 100 } });
    assert.equal(body.match(/"tok "/g).length, 400);
    assert.doesNotMatch(body, /total_tokens|"choices":\[\]/);
    assert.ok(body.endsWith('data: [DONE]\n\n'));
  }
  assert.equal(await spent(), 1000);
});

test('an answer that reports no usage is charged an estimate', async (t) => {
  const { chat, spent } = await startMetered(t, {
    limits: { tokens },
    script: () => ({ usage: false, output: 400 }),
  });
  for (const stream of [true, false]) await chat({ input: 100, max_tokens: 2000, stream });
  const estimate = await spent();
  assert.ok(estimate > 950 && estimate < 1050, `${estimate}`);
});

test('a compressed answer is charged its usage', async (t) => {
  const { chat, spent } = await startMetered(t, {
    limits: { tokens },
    script: () => ({ gzip: true, input: 70 }),
  });
  assert.equal((await chat({ max_tokens: 30 })).json().usage.total_tokens, 100);
  assert.match((await chat({ max_tokens: 30, stream: true })).body, /"tok ".*\[DONE\]/s);
  assert.equal(await spent(), 200);
});

test('a caller who leaves mid-stream is charged once, for about what was generated', async (t) => {
  const { hangUpAfter, spent, provider } = await startMetered(t, { limits: { tokens } });
  await hangUpAfter(300, { input: 100, max_tokens: 1000 });
  const estimate = await spent();
  assert.ok(estimate >= 400 && estimate < 420, `${estimate}`);
  await until(() => provider.requests[0].socket.destroyed);
});

test('under a ceiling, a stream is read to its end after the caller leaves', async (t) => {
  const resume = gate();
  const script = () => ({ resume, output: 50 });
  const { hangUpAfter, standing, spent } = await startMetered(t, { limits: { budget }, script });
  await hangUpAfter(1, { max_tokens: 300 });
  await sleep(1500);
  assert.deepEqual(await standing(), { spent: 0, held: 0.3 });
  resume.open();
  assert.equal(await spent(), 0.05);
});

test('a plain answer is read to its end after the caller leaves', async (t) => {
  const finish = gate();
  const { chat, spent, provider } = await startMetered(t, { limits: { tokens }, script: () => finish });
  const abort = new AbortController();
  const call = chat({ max_tokens: 1000 }, { signal: abort.signal, script: { input: 7, output: 11 } });
  await until(() => provider.calls.length === 1);
  abort.abort();
  await assert.rejects(call);
  await sleep(1500);
  finish.open();
  assert.equal(await spent(), 18);
});

test('dropped streams give their slots back', async (t) => {
  const limits = { parallel: { algorithm: 'concurrency', capacity: 2 }, tokens };
  const { hangUpAfter, chat, spent } = await startMetered(t, { limits });
  for (let pair = 0; pair < 5; pair++) {
    await repeat(2, () => hangUpAfter(1));
    await spent();
  }
  const { status, headers } = await chat();
  assert.equal(status, 200);
  assert.match(headers.ratelimit, /"parallel";r=1/);
});

test('calls that fail cost no money', async (t) => {
  const provider = await startProvider(t, { port: await freePort() });
  const { chat, standing } = callerOf(
    await startPenstock(t, meteredConfig(provider, { limits: { budget } })),
  );
  const call = { max_tokens: 300, stream: true };
  for (const status of [401, 500, 429, 401, 500, 400, 503]) {
    assert.equal((await chat(call, { script: { status, headers: { connection: 'close' } } })).status, status);
  }
  await provider.close();
  assert.deepEqual(tally(await repeat(3, () => chat(call))), { 502: 3 });
  await startProvider(t, { port: provider.port });
  assert.equal((await chat(call, { script: { output: 100 } })).status, 200);
  assert.deepEqual(await standing(), { spent: 0.1, held: 0 });
});

test('under a ceiling, a call cut short or never answered keeps its hold', async (t) => {
  const { chat, spent } = await startMetered(t, {
    limits: { budget },
    upstream: { timeout: '2s' },
    script: ({ silent }) => silent && gate(),
  });
  await assert.rejects(chat({ max_tokens: 100, stream: true }, { script: { cutAfter: 5 } }));
  assert.equal((await chat({ max_tokens: 200 }, { script: { cutAfter: 0 } })).status, 502);
  assert.equal((await chat({ max_tokens: 400 }, { script: { silent: true } })).status, 504);
  assert.equal(await spent(), 0.7);
});

test('a large image is not sized as text', async (t) => {
  const { chat, spent } = await startMetered(t, { limits: { tokens } });
  const content = [{ type: 'image_url', image_url: { url: `data:image/png;base64,${'A'.repeat(2e6)}` } }];
  const answer = await chat(
    { messages: [{ role: 'user', content }] },
    { script: { input: 1000, output: 100 } },
  );
  assert.equal(answer.status, 200);
  assert.equal(await spent(), 1100);
});

test('an image in a prompt needs no price of its own under a dollar limit', async (t) => {
  const models = {
    'gpt-4.1*': { input: 2, cached_input: 0.5, output: 8, max_input: 1047576, max_output: 32768 },
  };
  const { chat, spent } = await startMetered(t, { limits: { budget: monthly(25, 'usd') }, models });
  const content = [
    { type: 'text', text: 'Is this an audio cable?' },
    { type: 'image_url', image_url: { url: 'https://example.com/audio.png' } },
  ];
  const answer = await chat(
    { model: 'gpt-4.1', modalities: ['text'], messages: [{ role: 'user', content }] },
    { script: { input: 1000, output: 100 } },
  );
  assert.equal(answer.status, 200);
  assert.equal(await spent({ model: 'gpt-4.1' }), 0.0028);
});

test('an excess becomes debt, in which only a free model is admitted', async (t) => {
  const models = { 'test-model': { input: 0, output: 1000 }, free: { input: 0, output: 0 } };
  const { chat, spent } = await startMetered(t, { limits: { budget }, models });
  await chat({ max_tokens: 10 }, { script: { output: 1500 } });
  assert.equal(await spent(), 1.5);
  assert.equal((await chat({ max_tokens: 1 })).json().error.code, 'insufficient_quota');
  assert.equal((await chat({ model: 'free' })).status, 200);
});

/** Answers take 100 to 1,000 tokens, and a little while. Input costs $2 a million, and output $8. */
const crowd = {
  limits: { budget },
  models: { 'test-model': { input: 2, output: 8 } },
  script: async ({ body }) => ({ output: await sleep(20, 100 + ((body.seed * 7919) % 901)) }),
};
const billOf = ({ used }) => (used.input * 2 + used.output * 8) / 1e6;

/** Two hundred callers, each of whom keeps calling until told not to retry. */
function spendEverything(t, currentPenstock) {
  const agent = keepAliveAgent(t, 200);
  let seed = 0;
  const keepCalling = async () => {
    for (;;) {
      const call = { input: 100, max_tokens: 1000, seed: seed++, stream: seed % 8 === 0 };
      const answer = await callerOf(currentPenstock())
        .chat(call, { agent })
        .catch(() => ({ headers: {} }));
      if (answer.headers['x-should-retry'] === 'false') return;
      if (answer.status !== 200) await sleep(100);
    }
  };
  return repeat(200, keepCalling, 200);
}

test('two hundred parallel callers spend nearly all of a budget, and no more', async (t) => {
  const { penstock, provider, spent } = await startMetered(t, crowd);
  await spendEverything(t, () => penstock);
  assert.ok(billOf(provider) >= 0.9 && billOf(provider) <= 1, `${billOf(provider)}`);
  assert.equal(await spent(), billOf(provider));
  t.diagnostic(`$${billOf(provider)} in ${provider.calls.length} calls`);
});

test('a crash in the middle lets them spend no more', async (t) => {
  let first;
  const script = (call) => {
    if (first.provider.calls.length === 60) first.penstock.kill();
    return crowd.script(call);
  };
  first = await startMetered(t, { ...crowd, script });
  let { penstock } = first;
  const spending = spendEverything(t, () => penstock);
  await penstock.ended;
  penstock = await startPenstock(t, first.config, { directory: penstock.directory });
  await spending;
  assert.ok(billOf(first.provider) <= (await callerOf(penstock).spent()));
  assert.ok(billOf(first.provider) <= 1, `${billOf(first.provider)}`);
  t.diagnostic(`$${billOf(first.provider)} in ${first.provider.calls.length} calls`);
});

const trace = sharedData('llm-trace.csv');

test('an hour of real calls settles to exactly its tokens', { skip: trace.skip }, async (t) => {
  const { send, standing, penstock } = await startMetered(t, {
    listen: { gateway: '127.0.0.1:0', admin: { address: '127.0.0.1:0', token: adminToken } },
    // A probe with a long prompt finds the first limit too small, and one with a large cap the second.
    limits: { input: monthly(3e7, 'input_tokens'), output: monthly(5e6, 'output_tokens') },
  });
  const rows = fs.readFileSync(trace.file, 'utf8').trim().split('\n').slice(1);
  const agent = keepAliveAgent(t, 32);
  const play = async (i) => {
    const [, input, output] = rows[i].split(',').map(Number);
    const json = chatBody({ input: 50, stream: i % 50 === 0 });
    return {
      status: (await send('/v1/chat/completions', { json, script: { input, output }, agent })).status,
    };
  };
  assert.deepEqual(tally(await repeat(rows.length, play, 32)), { 200: 19_366 });
  assert.deepEqual(await standing(), { spent: 4_088_665, held: 0 });
  const images = Array(30_001).fill({ image_url: '' });
  const longPrompt = { max_tokens: 1, messages: [{ content: images }] };
  assert.deepEqual(await standing(longPrompt), { spent: 22_361_870, held: 0 });
  const usage = await until(async () => {
    const totals = await readAdmin(penstock, '/v1/usage?tenant=acme');
    return totals.requests === 19_366 && totals;
  });
  assert.deepEqual([usage.input_tokens, usage.output_tokens, usage.usd], [22_361_870, 4_088_665, '4088.665']);
});
