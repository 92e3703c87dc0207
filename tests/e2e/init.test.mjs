import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { booked, outputOf, runThreeCommands, startProviders } from './support/billing/guide.mjs';
import { repeat, request, runPenstock, startUpstream, tally, temporaryDirectory } from './support/index.mjs';

const tokenIn = (folder) =>
  fs.readFileSync(path.join(folder, 'penstock.yaml'), 'utf8').match(/^ +token: (admin_\w{48})$/m)[1];

/** Runs `init`, and then the commands that it prints. */
async function followSteps(t, kind, surroundings) {
  const printed = await outputOf(['init', kind], temporaryDirectory(t));
  return runThreeCommands(
    t,
    [`penstock init ${kind}`, ...printed.match(/(?<=^ {2})penstock .*/gm)],
    surroundings,
  );
}

test('each config is valid as it is, with no variable set', async (t) => {
  const env = { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: undefined, GEMINI_API_KEY: undefined };
  for (const kind of ['agents', 'llm', 'api']) {
    const cwd = temporaryDirectory(t);
    await outputOf(['init', kind], cwd);
    const { code, stderr } = await runPenstock(['validate', 'penstock.yaml'], { cwd, env });
    assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  }
});

test('init overwrites no file, follows no link, and writes nothing for an unknown kind', async (t) => {
  const cwd = temporaryDirectory(t, { 'penstock.yaml': 'mine' });
  const file = path.join(cwd, 'penstock.yaml');
  const again = await runPenstock(['init', 'api'], { cwd });
  assert.deepEqual([again.code, again.stdout, fs.readFileSync(file, 'utf8')], [1, '', 'mine']);
  assert.match(again.stderr, /penstock\.yaml already exists/);

  fs.rmSync(file);
  const unknown = await runPenstock(['init', 'agent'], { cwd });
  assert.equal(unknown.code, 2);
  assert.match(unknown.stderr, /agents, llm or api/);
  fs.symlinkSync('elsewhere.yaml', file);
  assert.equal((await runPenstock(['init', 'api'], { cwd })).code, 1);
  assert.deepEqual(fs.readdirSync(cwd), ['penstock.yaml']);
});

test('init agents makes an admin token of its own, without which no budget can be raised', async (t) => {
  const { upstreams, env } = await startProviders(t);
  const { penstock, key, cwd, printed } = await followSteps(t, 'agents', { upstreams, env });
  const raise = async (headers) => {
    const json = { limits: [{ monthly: { rate: '5000/month' } }] };
    return (await request(penstock.url('/v1/tenants/alice', 'admin'), { method: 'PATCH', json, headers }))
      .status;
  };
  assert.equal(await raise({}), 401);
  assert.equal(await raise({ authorization: `Bearer ${key}` }), 401);
  assert.equal(await raise({ authorization: `Bearer ${tokenIn(cwd)}` }), 200);
  assert.ok(!printed.includes(tokenIn(cwd)));
  await outputOf(['usage'], cwd);
});

test('each config has a new admin token, which only its owner can read', async (t) => {
  const tokens = new Set();
  for (const kind of ['agents', 'llm', 'api']) {
    const cwd = temporaryDirectory(t);
    assert.match(
      await outputOf(['init', kind], cwd),
      /asks for the admin\stoken, which is in penstock\.yaml/,
    );
    tokens.add(tokenIn(cwd));
    assert.equal(fs.statSync(path.join(cwd, 'penstock.yaml')).mode & 0o077, 0);
  }
  assert.equal(tokens.size, 3);
});

test('an error in --limit names the limit as the config does', async (t) => {
  const cwd = temporaryDirectory(t);
  await outputOf(['init', 'api'], cwd);
  const file = path.join(cwd, 'penstock.yaml');
  fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replaceAll(/:(8080|9090)/g, ':0'));
  for (const size of ['cals=5/min', 'calls=5/fortnight', 'calls=many']) {
    const { code, stderr } = await runPenstock(['keys', 'set', 'acme', '--plan', 'free', '--limit', size], {
      cwd,
    });
    assert.notEqual(code, 0);
    assert.match(stderr, /acme\.limits/);
    assert.doesNotMatch(stderr, /merge_limits/);
  }
});

test("the steps of init llm serve each provider's SDK, and book exact prices", async (t) => {
  const { providers, ...surroundings } = await startProviders(t);
  const { penstock, key: apiKey, cwd } = await followSteps(t, 'llm', surroundings);
  const messages = [{ role: 'user', content: 'Hello' }];
  await new OpenAI({ baseURL: penstock.url('/v1'), apiKey }).responses.create({
    model: 'gpt-6-astra',
    input: messages,
  });
  await new Anthropic({ baseURL: penstock.url(), apiKey }).messages.create({
    model: 'claude-opus-5-5',
    max_tokens: 1000,
    messages,
  });
  const google = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: penstock.url() } });
  await google.models.generateContent({ model: 'gemini-3.5-flash-lite', contents: 'Hello' });
  const nanoUsd = Object.values(providers).reduce((sum, standIn) => sum + standIn.nanoUsd, 0);
  assert.deepEqual(await booked(cwd), { requests: 3, nanoUsd, estimatedNanoUsd: 0 });
});

test('the steps of init api admit visitors and clients with a key, and stop guessed passwords', async (t) => {
  const app = await startUpstream(t, ({ url }, response) =>
    response.writeHead(url === '/login' ? 401 : 200).end(),
  );
  const { penstock, key, cwd } = await followSteps(t, 'api', {
    upstreams: { 'http://127.0.0.1:3000': app.url },
  });
  assert.equal((await request(penstock.url('/'))).status, 200);
  assert.equal((await request(penstock.url('/api/things'))).status, 401);
  assert.equal(
    (await request(penstock.url('/api/things'), { headers: { authorization: `Bearer ${key}` } })).status,
    200,
  );
  assert.deepEqual(tally(await repeat(12, () => request(penstock.url('/login'), { body: '' }))), {
    401: 10,
    429: 2,
  });

  // The commands find the admin token by themselves, and the console's page loads without it.
  assert.match(await outputOf(['keys', 'list'], cwd), /acme/);
  assert.match(await outputOf(['why', '127.0.0.1'], cwd), /login/);
  const admin = async (target, headers) => (await request(penstock.url(target, 'admin'), { headers })).status;
  assert.deepEqual([await admin('/'), await admin('/v1/tenants')], [200, 401]);
  assert.equal(await admin('/v1/tenants', { authorization: `Bearer ${tokenIn(cwd)}` }), 200);
});
