import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import { binary, runPenstock, startProgram, temporaryDirectory, until } from './support/index.mjs';
import { chatBody, gate, providerKey, startProvider } from './support/provider.mjs';
import { nearlySpent } from './support/provider-limits.mjs';
import { startRedis } from './support/redis.mjs';

const env = { OPENAI_API_KEY: providerKey };
const row = (id, fields = {}) =>
  JSON.stringify({
    custom_id: id,
    method: 'POST',
    url: '/v1/chat/completions',
    body: chatBody({ user: id, ...fields }),
  });
const ids = (count) => Array.from({ length: count }, (_, i) => `r${i}`);
const rows = (count, fields) =>
  ids(count)
    .map((id) => `${row(id, fields)}\n`)
    .join('');
const asked = (provider) => provider.calls.map(({ body }) => body.user);

/** A batch of `text` for `provider`, in a folder of its own. */
function batchOf(t, provider, text) {
  const directory = temporaryDirectory(t);
  const [input, out] = ['in', 'out.jsonl'].map((name) => path.join(directory, name));
  fs.writeFileSync(input, text);
  const args = ['batch', input, '--out', out, '--base-url', `${provider.url}/v1`];
  const lines = () => (fs.existsSync(out) ? fs.readFileSync(out, 'utf8').split('\n').slice(0, -1) : []);
  const results = () => lines().map((line) => JSON.parse(line));
  return {
    input,
    out,
    lines,
    results,
    ids: () =>
      results()
        .map((result) => result.custom_id)
        .sort(),
    run: (...more) => runPenstock([...args, ...more], { env }),
    start: (...more) => startProgram(t, binary, [...args, ...more], { env }),
  };
}

test('each row gets one line in the form of a batch output', async (t) => {
  const provider = await startProvider(t, { script: () => ({ headers: { 'x-request-id': 'q1' } }) });
  const embedding = { custom_id: 'e', url: '/v1/embeddings', body: { model: 'test-model', input: 'abcd' } };
  const batch = batchOf(
    t,
    provider,
    `\uFEFF${row('a', { temperature: 0.7 })}\r\n\r\n${JSON.stringify(embedding)}`,
  );
  const { code, stderr } = await batch.run('--price', '2/8', '--parallel', '1');
  assert.equal(code, 0, stderr);
  assert.deepEqual(
    provider.requests.map(({ url }) => url),
    ['/v1/chat/completions', '/v1/embeddings'],
  );
  assert.match(provider.requests[0].body, /"temperature":0\.7}/);
  const [{ response, ...first }] = batch.results();
  const { request } = first.penstock;
  assert.match(request, /^[0-9a-f]{16}$/);
  const penstock = { format: 2, request, input_tokens: 5, output_tokens: 5, usd: '0.00005' };
  assert.deepEqual(first, { custom_id: 'a', error: null, penstock });
  assert.deepEqual(
    [response.status_code, response.request_id, response.body.usage.total_tokens],
    [200, 'q1', 10],
  );
});

test('bad rows are reported by line and the rest run', async (t) => {
  const provider = await startProvider(t);
  const absolute = row('x').replace('/v1/chat', `${provider.url}/v1/chat`);
  const lines = [
    'oops',
    row('a'),
    '{"custom_id": "b"',
    row('a'),
    '{"body": {}}',
    row('s', { stream: true }),
    absolute,
    row('c'),
  ];
  const batch = batchOf(t, provider, lines.join('\n'));
  const { code, stderr } = await batch.run();
  assert.equal(code, 1);
  assert.deepEqual(
    [...stderr.matchAll(/: line (\d+):/g)].map(([, line]) => Number(line)),
    [1, 3, 4, 5, 6, 7],
  );
  assert.match(stderr, /duplicate custom_id "a", first used on line 2/);
  assert.deepEqual(batch.ids(), ['a', 'c']);
});

test('a table runs alike however it was saved', async (t) => {
  const sent = [];
  for (const text of [
    'prompt,max_tokens\n"Hello, ""you""",2\n"två\nrader; x",\n',
    '\uFEFFMy prompts;\r\n;\r\nPrompt;Max Tokens\r\n"Hello, ""you""";2\r\n\r\n"två\r\nrader; x";\r\n;\r\n',
  ]) {
    const provider = await startProvider(t);
    const batch = batchOf(t, provider, text);
    const { code, stderr } = await batch.run('--model', 'm', '--max-tokens', '7', '--parallel', '1');
    assert.equal(code, 0, stderr);
    sent.push({
      ids: batch.ids(),
      calls: provider.calls.map(({ body }) => [body.messages[0].content, body.max_tokens]),
    });
  }
  assert.deepEqual(sent[0].calls, [
    ['Hello, "you"', 2],
    ['två\nrader; x', 7],
  ]);
  assert.deepEqual(sent[1], sent[0]);
});

test('max_tokens may be written as a spreadsheet writes numbers', async (t) => {
  const caps = ['1200', '1200.0', '1.2E+03', '1,2E+03', '1,200', '1200,00', '1.2k'];
  const provider = await startProvider(t);
  const table = ['prompt,max_tokens', ...[...caps, '1.2345E+03'].map((cap) => `Hello,"${cap}"`)].join('\n');
  const { stderr } = await batchOf(t, provider, table).run('--model', 'm');
  assert.match(stderr, /line 9: max_tokens/);
  assert.deepEqual(
    provider.calls.map(({ body }) => body.max_tokens),
    caps.map(() => 1200),
  );
});

test('after kill -9 and a torn line, a rerun makes only the calls that are missing', async (t) => {
  const released = gate();
  const provider = await startProvider(t, {
    script: ({ body }) => (Number(body.user.slice(1)) < 10 ? {} : released),
  });
  const batch = batchOf(t, provider, rows(30));
  const first = batch.start('--parallel', '4');
  await until(() => batch.lines().length === 10 && provider.calls.length === 14);
  assert.match((await batch.run()).stderr, /another penstock batch is writing/);
  await first.kill();
  fs.appendFileSync(batch.out, '{"custom_id":"r10","response":{"status_co');
  released.open();
  provider.calls.length = 0;

  assert.equal((await batch.run()).code, 0);
  assert.deepEqual(asked(provider).sort(), ids(30).slice(10));
  assert.deepEqual(batch.ids(), ids(30).sort());
});

test('an interrupt keeps the answers that are on their way and starts no more', async (t) => {
  const released = gate();
  const provider = await startProvider(t, { script: () => released });
  const batch = batchOf(t, provider, rows(10));
  const program = batch.start('--rpm', '1');
  await until(() => provider.calls.length === 1);
  program.signal('SIGINT');
  released.open();
  await program.waitForLog(/stopped early: interrupted/);
  await program.waitForLog(/^1 request, /m);
  assert.deepEqual(batch.ids(), ['r0']);
});

test('after an interrupt, a call that is refused does not wait to go again', async (t) => {
  const released = gate();
  const provider = await startProvider(t, { script: () => released });
  const program = batchOf(t, provider, rows(1)).start();
  await until(() => provider.calls.length === 1);
  program.signal('SIGINT');
  await new Promise((resolve) => setTimeout(resolve, 500));
  released.open({ status: 429, headers: { 'retry-after': '55' } });
  await program.waitForLog(/stopped early: interrupted/);
  assert.equal(provider.calls.length, 1);
});

test('a timeout is for the answer, not for the wait behind other rows', async (t) => {
  const provider = await startProvider(t, { script: ({ body }) => (body.user === 'r0' ? gate() : {}) });
  const batch = batchOf(t, provider, rows(8));
  const { stderr } = await batch.run('--rpm', '60', '--timeout', '3s', '--retries', '0');
  assert.match(stderr, /line 1: no response.*7 done, 0 done earlier, 1 failed/s);
});

test('results that an editor saved without a last line end are not run together', async (t) => {
  const batch = batchOf(t, await startProvider(t), rows(2));
  await batch.run();
  fs.writeFileSync(batch.out, batch.lines().join('\r\n'));
  fs.writeFileSync(batch.input, rows(3));
  assert.equal((await batch.run()).code, 0);
  assert.deepEqual(batch.ids(), ids(3));
});

test('a failed row runs again on a rerun, and still has one line', async (t) => {
  let empty = true;
  const failure = { status: 429, error: { code: 'insufficient_quota' } };
  const provider = await startProvider(t, {
    script: ({ body }) => (empty && body.user === 'r1' ? failure : {}),
  });
  const batch = batchOf(t, provider, rows(3));
  assert.equal((await batch.run('--parallel', '1')).code, 1);
  assert.deepEqual(
    batch.results().map(({ error }) => error?.code),
    [undefined, 'out_of_credit', undefined],
  );
  empty = false;
  assert.equal((await batch.run()).code, 0);
  assert.deepEqual(asked(provider), ['r0', 'r1', 'r2', 'r1']);
  assert.deepEqual(batch.ids(), ids(3));
});

test('a run stops when every call fails for one cause', async (t) => {
  const provider = await startProvider(t, { key: 'another' });
  const { stderr } = await batchOf(t, provider, rows(500)).run('--parallel', '2');
  assert.match(stderr, /stopped early: 20 calls in a row failed/);
  assert.ok(provider.requests.length < 25);
});

test('a file that is not a results file is left alone', async (t) => {
  const batch = batchOf(t, await startProvider(t), rows(2));
  for (const text of ['notes', rows(2)]) {
    fs.writeFileSync(batch.out, text);
    assert.equal((await batch.run()).code, 2);
    assert.equal(fs.readFileSync(batch.out, 'utf8'), text);
  }
});

// At these prices a call of 1,000 tokens out costs a cent.
const budget = ['--price', '0/10', '--budget', '1'];

test('--prices reads only the models of a config, so needs none of its secrets', async (t) => {
  const folder = temporaryDirectory(t, {
    'config.yaml': `listen: \${UNSET}\nmodels: {"*": {input: 0, output: 10}}`,
  });
  const batch = batchOf(t, await startProvider(t), rows(3, { max_tokens: 1000 }));
  const { code, stdout, stderr } = await batch.run('--prices', path.join(folder, 'config.yaml'), '--dry-run');
  assert.equal(code, 0, stderr);
  assert.match(stdout, /about \$0\.03\n/);
});

test('parallel calls use a budget up and never pass it', async (t) => {
  const provider = await startProvider(t, { script: () => ({ output: 500 }) });
  const batch = batchOf(t, provider, rows(300, { max_tokens: 1000 }));
  for (let run = 0; run < 2; run += 1) {
    const { code, stderr } = await batch.run(...budget, '--parallel', '200');
    assert.equal(code, 1);
    assert.match(stderr, /budget is used up/);
    assert.equal(provider.used.output, 99_500);
  }
  assert.equal(fs.existsSync(`${batch.out}.holds`), false);
});

test('calls lost to a crash or a cut connection still count against the budget', async (t) => {
  const released = gate();
  const script = ({ body }) => (body.user === 'r0' ? { cutAfter: 0 } : released);
  const provider = await startProvider(t, { script });
  const batch = batchOf(t, provider, rows(300, { max_tokens: 1000 }));
  const first = batch.start(...budget, '--parallel', '40', '--rpm', '60k');
  await until(() => provider.calls.length === 41);
  await first.kill();
  released.open();
  await batch.run(...budget);
  assert.equal(provider.used.output, 100_000);
});

test('a call with no bound on its cost is not made under a budget', async (t) => {
  const provider = await startProvider(t);
  assert.match((await batchOf(t, provider, rows(1)).run(...budget)).stderr, /line 1: .*max_tokens/);
  assert.equal(provider.requests.length, 0);
});

test('a dry run estimates cost and duration, and sends and writes nothing', async (t) => {
  const provider = await startProvider(t);
  const batch = batchOf(t, provider, rows(120, { max_tokens: 100 }));
  const { code, stdout } = await batch.run('--dry-run', '--price', '0/10', '--tier', 'free');
  assert.equal(code, 0);
  assert.match(stdout, /120 to run.*12000 out.*\$0\.12\n.*2m 00s/s);
  assert.equal(provider.requests.length, 0);
  assert.equal(fs.existsSync(batch.out), false);
});

for (const refill of ['bucket', 'window']) {
  test(`a ${refill}'s limits are learned from its headers`, async (t) => {
    const limits = nearlySpent(refill);
    const batch = batchOf(t, await startProvider(t, { script: limits.script }), rows(80));
    assert.equal((await batch.run()).code, 0);
    assert.deepEqual([limits.calls, limits.refused], [80, 0]);
  });
}

test('processes on one store share one quota', async (t) => {
  const redis = await startRedis(t);
  const times = [];
  const provider = await startProvider(t, { script: () => void times.push(performance.now()) });
  const flags = ['--rpm', '1200', '--store', redis.url];
  const started = performance.now();
  const runs = await Promise.all([1, 2, 3].map(() => batchOf(t, provider, rows(30)).run(...flags)));
  for (const { code, stderr } of runs) assert.equal(code, 0, stderr);
  // 21 go at once and 69 at 20 a second. Each process by itself would need half a second.
  assert.ok(times.at(-1) - started > 3000, `90 calls took ${times.at(-1) - started} ms`);
});

test('a batch can be a filter, and an empty one is an error', async (t) => {
  const args = ['batch', '-', '--out', '-', '--base-url', (await startProvider(t)).url];
  assert.equal(JSON.parse((await runPenstock(args, { env, input: rows(1) })).stdout).custom_id, 'r0');
  const { code, stderr } = await runPenstock(args, { env, input: '\n' });
  assert.equal(code, 1);
  assert.match(stderr, /standard input is empty/);
});

test('rows from a pipe start as they come, and one signal stops the wait for more', async (t) => {
  const provider = await startProvider(t);
  const { out, lines } = batchOf(t, provider, '');
  const run = startProgram(t, binary, ['batch', '-', '--out', out, '--base-url', provider.url], { env });
  for (const [i, id] of ids(2).entries()) {
    run.child.stdin.write(`${row(id)}\n`);
    await until(() => lines().length === i + 1);
  }
  run.child.stdin.write('{"custom_id": "half a r');
  run.signal('SIGINT');
  assert.deepEqual(await until(() => run.ending), { code: 1, signal: null });
  assert.match(run.stderr, /2 done, 0 done earlier, 0 failed, 0 unreadable.*stopped early: interrupted/s);
});

test('a model with no price has no cost in its result, and a free one costs nothing', async (t) => {
  const provider = await startProvider(t);
  const costUnder = async (/** @type {string[]} */ ...flags) => {
    const batch = batchOf(t, provider, row('a', { model: 'my-own-model' }));
    await batch.run(...flags);
    assert.equal((await batch.run(...flags)).code, 0);
    return batch.results()[0].penstock.usd;
  };
  assert.equal(await costUnder(), null);
  assert.equal(await costUnder('--price', '0/0'), '0');
  assert.equal(provider.requests.length, 2);
});
