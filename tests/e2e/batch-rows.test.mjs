// The shapes of a batch's rows, changed rows, and the table of answers.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {
  binary,
  runPenstock,
  startProgram,
  startUpstream,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { gate, providerKey, startProvider } from './support/provider.mjs';
import { newReader } from './support/reader.mjs';

const env = { OPENAI_API_KEY: providerKey, ANTHROPIC_API_KEY: providerKey };
const jsonLines = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');
const messages = (content) => [{ role: 'user', content }];
const prompts = (provider) => provider.calls.map(({ body }) => body.messages.at(-1).content);
const added = 'answer,finish_reason,error,input_tokens,output_tokens,usd';

/** A folder whose file `in` holds `text`. Calls go one at a time, so in the input's order. */
function folderOf(t, provider, text, out = 'out.jsonl') {
  const cwd = temporaryDirectory(t, { in: text });
  const args = ['batch', 'in', '--out', out, '--base-url', `${provider.url}/v1`, '--parallel', '1'];
  const read = (name = out) => fs.readFileSync(path.join(cwd, name), 'utf8');
  return {
    cwd,
    read,
    write: (name, content) => fs.writeFileSync(path.join(cwd, name), content),
    results: () =>
      read()
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line)),
    table: () =>
      read()
        .replace(/^\uFEFF/, '')
        .split('\r\n')
        .slice(0, -1),
    run: (...more) => runPenstock([...args, ...more], { cwd, env }),
    start: (...more) => startProgram(t, binary, [...args, ...more], { cwd, env }),
  };
}

/** A provider whose choices `choicesFor(prompt)` gives. */
function startChooser(t, choicesFor) {
  return startUpstream(t, (request, response) => {
    const choices = choicesFor(JSON.parse(request.body).messages.at(-1).content);
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ choices, usage: { prompt_tokens: 8, completion_tokens: 2 } }));
  });
}
const choice = (content, fields) => ({ index: 0, message: { content }, finish_reason: 'stop', ...fields });

test('rows of both providers and of plain scripts reach their endpoints', async (t) => {
  const provider = await startProvider(t);
  const rows = [
    [{ custom_id: 'a', params: { model: 'm', max_tokens: 3, messages: messages('1') } }, '/v1/messages'],
    [{ custom_id: 'b', body: { messages: messages('2') } }, '/v1/chat/completions'],
    [{ model: 'm', messages: messages('3') }, '/v1/chat/completions'],
    [{ id: 4, model: 'text-embedding-3-small', input: '4', metadata: { row: 4 } }, '/v1/embeddings'],
    [{ id: 5, model: 'm', input: '5' }, '/v1/responses'],
    [{ id: 6, prompt: '6', label: 'kept back' }, '/v1/chat/completions'],
  ];
  const batch = folderOf(t, provider, jsonLines(...rows.map(([row]) => row)));
  const { code, stderr } = await batch.run('--model', 'm', '--max-tokens', '2');
  assert.equal(code, 0, stderr);
  assert.deepEqual(
    provider.requests.map(({ url }) => url),
    rows.map(([, url]) => url),
  );
  assert.deepEqual(
    provider.calls.map(({ body }) => body),
    [
      { model: 'm', max_tokens: 3, messages: messages('1') },
      { model: 'm', max_tokens: 2, messages: messages('2') },
      { model: 'm', max_tokens: 2, messages: messages('3') },
      { model: 'text-embedding-3-small', input: '4' },
      { model: 'm', max_output_tokens: 2, input: '5' },
      { model: 'm', max_tokens: 2, messages: messages('6') },
    ],
  );
  assert.match(
    batch
      .results()
      .map((result) => result.custom_id)
      .join(),
    /^a,b,row-3-\w{8},4,5,6$/,
  );
  assert.match(stderr, /give --api anthropic/);
});

test('a row that says nothing to ask is told which columns it has', async (t) => {
  const provider = await startProvider(t);
  for (const text of ['ticket,review\n1,Fine\n', jsonLines({ ticket: 1, review: 'Fine' })]) {
    const batch = folderOf(t, provider, text);
    assert.match(
      (await batch.run('--model', 'm')).stderr,
      /"prompt" \(there are: ticket, review\).*--prompt/,
    );
    assert.match(
      (await batch.run('--model', 'm', '--prompt', '{reviw}')).stderr,
      /no column is named "reviw"/,
    );
    assert.match(
      (await batch.run('--model', 'm', '--prompt', '{review}', '--id', 'no')).stderr,
      /named "no"/,
    );
  }
  assert.equal(provider.requests.length, 0);
});

test('a fault of every row is counted, but not listed for each', async (t) => {
  const batch = folderOf(t, await startProvider(t), '{"question": "Why?"}\n'.repeat(50));
  const { stderr } = await batch.run('--model', 'm');
  assert.equal(stderr.match(/: line /g).length, 11);
  assert.match(stderr, /50 unreadable/);
});

test('rows may end in CR while a cell holds an LF', async (t) => {
  const provider = await startProvider(t);
  await folderOf(t, provider, 'model,prompt\rm,"two\nlines"\rm,one\r').run();
  assert.deepEqual(prompts(provider), ['two\nlines', 'one']);
});

test('a template takes cells as they are, and leaves JSON alone', async (t) => {
  const provider = await startProvider(t);
  const batch = folderOf(t, provider, 'Review Text,stars\n{stars} is a field,5\n');
  await batch.run('--model', 'm', '--prompt', '{review_text} ({stars}) {{stars}} {"a": {"b": {stars}}}');
  assert.deepEqual(prompts(provider), ['{stars} is a field (5) {stars} {"a": {"b": 5}}']);
});

test('a point in a cap groups thousands beside semicolons, and is not guessed at beside commas', async (t) => {
  const provider = await startProvider(t);
  const table = 'id;prompt;max_tokens\nq1;A river;1.000\nq2;A lake;4.000\n';
  await folderOf(t, provider, table).run('--model', 'm');
  const { stderr } = await folderOf(t, provider, table.replaceAll(';', ',')).run('--model', 'm');
  assert.match(stderr, /line 2: max_tokens: "1.000" could be 1 or 1000/);
  assert.deepEqual(
    provider.calls.map(({ body }) => body.max_tokens),
    [1000, 4000],
  );
});

test('a column beats its flag only after saying so, and can be ignored', async (t) => {
  const provider = await startProvider(t);
  const cars = () => folderOf(t, provider, 'model,prompt\nCorolla,Describe it\n');
  assert.match((await cars().run('--model', 'm')).stderr, /^the column "model" is used .* --column model= /);
  assert.doesNotMatch((await cars().run('--model', 'm', '--column', 'model=')).stderr, /column/);
  assert.deepEqual(
    provider.calls.map(({ body }) => body.model),
    ['Corolla', 'm'],
  );
});

test('a reasoning model behind a proxy gets max_completion_tokens, whatever its name', async (t) => {
  const refusal = { status: 400, error: { message: "Use 'max_completion_tokens' instead." } };
  const provider = await startProvider(t, { script: ({ body }) => ('max_tokens' in body ? refusal : {}) });
  const batch = folderOf(t, provider, 'model,prompt\no3,a\nopenai/gpt-5-mini,b\nalias,c\nalias,d\n');
  const flags = ['--max-tokens', '9', '--price', '0/10', '--budget', '1'];
  const { code, stderr } = await batch.run(...flags);
  assert.equal(code, 0, stderr);
  assert.deepEqual(
    provider.calls.map(({ body }) => body.max_completion_tokens),
    [9, 9, undefined, 9, 9],
  );
  assert.equal(fs.existsSync(path.join(batch.cwd, 'out.jsonl.holds')), false);
  assert.match((await batch.run(...flags)).stderr, /^0 done, 4 done earlier/);
});

test('a choice that failed is a failure, and runs again', async (t) => {
  const error = { code: 502, message: 'The provider went away' };
  const failures = {
    first: [choice('Half of', { finish_reason: 'error', error })],
    second: [choice('Whole'), choice('', { index: 1, finish_reason: 'error' })],
  };
  const provider = await startChooser(t, (prompt) => failures[prompt] ?? [choice('Whole')]);
  const batch = folderOf(t, provider, 'prompt\nfirst\nsecond\n');
  assert.match(
    (await batch.run('--model', 'm')).stderr,
    /line 2: .*went away.*0 done, 0 done earlier, 2 failed/s,
  );
  assert.equal(batch.results()[0].error.code, 'server_error');
  failures.first = undefined;
  assert.match((await batch.run('--model', 'm')).stderr, /1 done, 0 done earlier, 1 failed/);
});

for (const [kind, table] of [
  ['with ids', (second) => `id,prompt\na,One\nb,${second}\n`],
  ['without ids', (second) => `prompt\nOne\n${second}\n`],
]) {
  test(`a changed row ${kind} stops the run until it may be redone`, async (t) => {
    const provider = await startProvider(t);
    const batch = folderOf(t, provider, table('Two'));
    await batch.run('--model', 'm');
    const saved = batch.read();
    assert.match((await batch.run('--model', 'n')).stderr, /line 2: the request has changed.*1 more.*--redo/);
    batch.write('in', table('Deux'));
    for (const more of [[], ['--dry-run']]) {
      const { code, stderr } = await batch.run('--model', 'm', ...more);
      assert.equal(code, 1);
      assert.match(stderr, /line 3: the request has changed/);
    }
    const args = ['batch', '-', '--out', 'out.jsonl', '--base-url', provider.url, '--model', 'm'];
    const piped = await runPenstock(args, { cwd: batch.cwd, env, input: table('Deux') });
    assert.match(piped.stderr, /line 3: the request has changed/);
    assert.equal(batch.read(), saved);

    assert.equal((await batch.run('--model', 'm', '--redo')).code, 0);
    assert.deepEqual(prompts(provider), ['One', 'Two', 'Deux']);
    assert.equal(batch.results().length, 2);
    batch.write('in', table('').replace('b,', ''));
    assert.match((await batch.run('--model', 'm')).stderr, /belong to no row of the input, and are kept: 1/);
  });
}

test('a digest is the same in every version, however the body is laid out', async (t) => {
  const batch = folderOf(
    t,
    await startProvider(t),
    jsonLines(
      { id: 'a', model: 'm', temperature: 0.7, max_tokens: 1, messages: messages('é') },
      { id: 'b', messages: messages('é'), max_completion_tokens: 1, temperature: 0.7, model: 'm' },
    ),
  );
  await batch.run();
  assert.deepEqual(
    batch.results().map(({ penstock }) => penstock.request),
    Array(2).fill('ba8e91ae8a11b8c9'),
  );
});

test('what redone rows cost still counts against the budget', async (t) => {
  const provider = await startProvider(t);
  const batch = folderOf(t, provider, 'prompt\nOne\n');
  const flags = ['--max-tokens', '1000', '--price', '0/10', '--budget', '0.025', '--redo'];
  const codes = [];
  for (const model of ['a', 'b', 'c']) codes.push((await batch.run('--model', model, ...flags)).code);
  assert.deepEqual([codes, provider.calls.length], [[0, 0, 1], 2]);
});

test('a table comes back in its order, with a reason for each missing answer', async (t) => {
  const provider = await startProvider(t, {
    script: ({ body }) => body.messages[0].content === 'bad' && { status: 400 },
  });
  const batch = folderOf(
    t,
    provider,
    'ticket,answer,text\n3,x,"a, ""b"""\n1,y,bad\n2,z,\n4,w,later\n',
    'out.csv',
  );
  const flags = [
    '--id',
    'ticket',
    '--prompt',
    '{text}',
    '--model',
    'm',
    '--max-tokens',
    '1',
    '--price',
    '0/10',
  ];
  await batch.run(...flags, '--first', '2');
  assert.deepEqual(batch.table(), [
    `ticket,answer,text,${added.replace('answer', 'answer_2')}`,
    '3,x,"a, ""b""",tok ,stop,,2,1,0.00001',
    '1,y,bad,,,the provider returned 400: status 400,0,0,0',
    '2,z,,,,line 4: the cells that --prompt names are empty,,,',
    '4,w,later,,,not run yet,,,',
  ]);
  await batch.run(...flags);
  assert.deepEqual(prompts(provider), ['a, "b"', 'bad', 'bad', 'later']);
  await batch.run(...flags, '--system', 'Be brief', '--first', '1', '--redo');
  assert.equal(batch.table().at(-1), '4,w,later,,,"the request has changed; run it with --redo",,,');
});

test('no cell of a table is a formula, and numbers stay numbers', async (t) => {
  const provider = await startChooser(t, (prompt) => [choice(prompt)]);
  const cells = ['=1+1', '@SUM(A1)', '-2+3', '+cmd', '-5', 'två'];
  const batch = folderOf(t, provider, `prompt;n\n${cells.join('\n')}\n`, 'out.csv');
  await batch.run('--model', 'm', '--price', '0/10');
  assert.ok(batch.read().startsWith('\uFEFFprompt;n;answer;'));
  assert.deepEqual(
    batch.table().slice(1),
    ["'=1+1", "'@SUM(A1)", "'-2+3", "'+cmd", '-5', 'två'].map(
      (cell) => `${cell};;${cell};stop;;8;2;"0,00002"`,
    ),
  );
});

test('JSON Lines give a table of their fields, with the text of any endpoint', async (t) => {
  const rows = jsonLines(
    { id: 1, prompt: 'a' },
    { model: 'm', id: 2, input: 'b' },
    { id: 3, model: 'embed', input: 'c' },
  );
  const batch = folderOf(t, await startProvider(t), rows, 'out.csv');
  await batch.run('--model', 'm', '--max-tokens', '1');
  assert.deepEqual(batch.table(), [
    `id,prompt,model,input,${added}`,
    '1,a,,,tok ,stop,,1,1,',
    '2,,m,b,tok ,completed,,1,1,',
    '3,,embed,c,"[0.5,0.25]",,,1,0,',
  ]);
});

test('a table is whole after kill -9, and when it cannot be replaced', async (t) => {
  const released = gate();
  const provider = await startProvider(t, {
    script: ({ body }) => body.messages[0].content === 'c' && released,
  });
  const batch = folderOf(t, provider, 'model,prompt\nm,a\nm,b\nm,c\n', 'out.csv');
  await batch.run('--first', '1');
  const before = batch.read();
  const program = batch.start();
  await until(() => provider.calls.length === 3);
  await program.kill();
  released.open();
  assert.equal(batch.read(), before);

  fs.mkdirSync(path.join(batch.cwd, 'out.csv.writing', 'in the way'), { recursive: true });
  const { code, stderr } = await batch.run();
  assert.match(stderr, /the table was not written.*safe in out\.csv\.jsonl/s);
  assert.deepEqual([code, batch.read()], [1, before]);
  fs.rmSync(path.join(batch.cwd, 'out.csv.writing'), { recursive: true });
  assert.equal((await batch.run()).code, 0);
  assert.equal(batch.table().filter((line) => line.includes(',stop,')).length, 3);
  assert.deepEqual(prompts(provider), ['a', 'b', 'c', 'c']);
});

test('a table that was edited is kept under another name, and one that was not is replaced', async (t) => {
  const batch = folderOf(t, await startProvider(t), 'model,prompt\nm,a\nm,b\n', 'out.csv');
  const kept = () => fs.readdirSync(batch.cwd).filter((name) => name.includes('edited'));
  await batch.run('--first', '1');
  await batch.run();
  assert.deepEqual(kept(), []);
  const table = batch.read();
  for (const name of ['out.edited.csv', 'out.edited-2.csv']) {
    batch.write('out.csv', `${table}${name}\r\n`);
    const { code, stderr } = await batch.run();
    assert.ok(stderr.includes(`/${name}.\n`), stderr);
    assert.deepEqual([code, batch.read()], [0, table]);
  }
  await batch.run();
  assert.equal(kept().length, 2);
  for (const name of kept()) assert.equal(batch.read(name), `${table}${name}\r\n`);
});

test("another's table is left alone, and results in format 1 under a table's name resume", async (t) => {
  const provider = await startProvider(t);
  const batch = folderOf(t, provider, 'id,model,prompt\na,m,One\nb,m,Two\n', 'out.csv');
  batch.write('out.csv', 'my,notes\n');
  assert.deepEqual([(await batch.run()).code, batch.read()], [2, 'my,notes\n']);

  const response = { status_code: 200, body: { choices: [choice('Saved')] } };
  batch.write(
    'out.csv',
    jsonLines({ custom_id: 'a', response, error: null, penstock: { format: 1, usd: '0.5' } }),
  );
  assert.equal((await batch.run()).code, 0);
  assert.deepEqual([prompts(provider), batch.table()[1]], [['Two'], 'a,m,One,Saved,stop,,,,0.5']);
});

test('the guide leads from its spreadsheet to a spreadsheet of answers', async (t) => {
  const provider = await startProvider(t, { key: null });
  const reader = await newReader(t, { guide: 'batch', standIns: { 'https://api.openai.com': provider.url } });
  const { cwd } = reader;
  fs.writeFileSync(path.join(cwd, 'reviews.csv'), reader.sample('csv'));
  await reader.follow();
  assert.equal(provider.calls.length, 5);
  assert.match(prompts(provider).at(-1), /for this Blender: Exactly what I wanted$/);
  assert.match(
    fs.readFileSync(path.join(cwd, 'answers.csv'), 'utf8'),
    /^\uFEFFticket,product,review,answer,.*\r\n(10[123],.*,(tok )+,stop,,\d+,20,0\.\d+\r\n){3}$/,
  );
});
