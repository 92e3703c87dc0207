// Aliases, fallback to another upstream and model, and keys that are renewed in a file.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI, { AzureOpenAI } from 'openai';
import { runPenstock, startPenstock, temporaryDirectory, until, writeFiles } from './support/index.mjs';
import { callerOf, meteredConfig, monthly, tenantKey } from './support/metered.mjs';
import { chatBody, gate, providerKey, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';
import { dollarsByModel } from './support/usage.mjs';

const cloudKey = 'sk-cloud-0123456789abcdef';
/** Ten tokens of output cost a cent, or ten cents. */
const models = { small: { input: 0, output: 1000 }, large: { input: 0, output: 10_000 } };
const budget = monthly(5, 'usd');
const alias = { auth: true, when: { model: 'fast' }, upstream: 'provider', model: 'small' };
const direct = { auth: true, upstream: 'provider' };
const fast = { model: 'fast', max_tokens: 10 };

/** `fast` is `small` at `local`, which is down while `state.down`, and else `large` at `cloud`. */
async function startTwo(t, { state = {}, limits = { budget }, routes = [alias, direct], ...rest } = {}) {
  const local = await startProvider(t, {
    script: () => (state.down ? { status: 503 } : state.wait),
    models: ['small'],
  });
  const cloud = await startProvider(t, { key: cloudKey });
  const upstream = { fallback: [{ upstream: 'cloud', model: 'large' }] };
  const config = meteredConfig(local, { limits, models, routes, upstream, ...rest });
  config.upstreams.cloud = { url: cloud.url, api: 'openai', api_key: cloudKey };
  const penstock = await startPenstock(t, config);
  return { local, cloud, penstock, ...callerOf(penstock) };
}

test('an alias is listed, sent and booked as the model behind it', async (t) => {
  const { local, penstock } = await startTwo(t);
  const client = new OpenAI({ baseURL: penstock.url('/v1'), apiKey: tenantKey });
  for await (const chunk of await client.chat.completions.create(chatBody({ ...fast, stream: true })))
    assert.equal(chunk.usage ?? null, null);
  assert.deepEqual(local.calls[0].body, {
    ...chatBody({ ...fast, stream: true }),
    model: 'small',
    stream_options: { include_usage: true },
  });
  assert.deepEqual((await client.models.list()).data.map(({ id }) => id).sort(), ['fast', 'small']);
  assert.deepEqual(await dollarsByModel(penstock, 2), { small: 0.01 });
});

test("an alias also renames Azure's deployment, and the model whose tokens are counted", async (t) => {
  const provider = await startProvider(t);
  const start = (api, route) => startPenstock(t, meteredConfig(provider, { api, models, routes: [route] }));
  const endpoint = (await start('azure', alias)).url();
  await new AzureOpenAI({ endpoint, apiKey: tenantKey, apiVersion: '1' }).chat.completions.create(
    chatBody(fast),
  );
  assert.equal(provider.requests[0].url, '/openai/deployments/small/chat/completions?api-version=1');
  assert.equal(provider.calls[0].body.model, 'small');

  const baseURL = (await start('anthropic', { ...direct, model: 'small' })).url();
  await new Anthropic({ baseURL, apiKey: tenantKey, authToken: null }).messages.countTokens(chatBody());
  assert.equal(JSON.parse(provider.requests[1].body).model, 'small');
});

test('a call is held for the dearest model that it can reach, and booked as the one that served', async (t) => {
  const state = { wait: gate() };
  const { local, cloud, penstock, chat, standing } = await startTwo(t, { state });
  const first = chat(fast);
  await until(() => local.calls.length === 1);
  assert.equal((await standing({ model: 'fast' })).held, 0.1);
  state.wait.open();
  assert.equal((await first).status, 200);

  state.down = true;
  assert.equal((await chat(fast)).status, 200);
  assert.deepEqual(
    cloud.calls.map(({ body }) => body.model),
    ['large'],
  );
  assert.ok(!JSON.stringify(cloud.requests[0].headers).includes(providerKey));
  assert.deepEqual(await dollarsByModel(penstock, 2), { small: 0.01, large: 0.1 });
});

test("an upstream's limits count its own calls and those that fall back to it together", async (t) => {
  const local = await startProvider(t, { script: () => ({ status: 503 }) });
  const cloud = await startProvider(t, { key: cloudKey });
  const routes = [{ auth: true, when: { model: 'large' }, upstream: 'cloud' }, direct];
  const config = meteredConfig(local, { models, routes, upstream: { fallback: [{ upstream: 'cloud' }] } });
  const limits = { requests: '4/day' };
  config.upstreams.cloud = { url: cloud.url, api: 'openai', api_key: cloudKey, limits };
  const { chat } = callerOf(await startPenstock(t, config));
  const served = [];
  for (const model of ['small', 'large', 'small', 'large', 'small', 'large'])
    served.push((await chat({ model })).status === 200);
  assert.deepEqual([served, cloud.calls.length], [[true, true, true, true, false, false], 4]);
});

test("a denied model cannot be reached by an alias or a fallback, but a last route's denial is no bar", async (t) => {
  const deny = (model) => ({ auth: true, when: { model }, deny: true });
  const noAlias = await startTwo(t, { routes: [deny('small'), alias] });
  assert.equal((await noAlias.chat(fast)).status, 403);
  assert.equal(noAlias.local.requests.length, 0);

  const state = {};
  const { cloud, chat } = await startTwo(t, { state, routes: [alias, deny('large'), { deny: true }] });
  assert.equal((await chat(fast)).status, 200);
  assert.equal((await chat({ model: 'small' })).status, 403);
  state.down = true;
  assert.equal((await chat(fast)).status, 503);
  assert.equal(cloud.requests.length, 0);
});

test("a model's own limits count only the calls that it served", async (t) => {
  const limits = {
    dollars: monthly(0.25, 'usd', { when: { model: 'large' } }),
    calls: monthly(3, 'requests', { key: ['tenant', 'model'] }),
  };
  const state = {};
  const { chat, cloud } = await startTwo(t, { state, limits });
  for (const down of [false, false, true, true]) {
    state.down = down;
    const { status, body } = await chat(fast);
    assert.equal(status, 200, body);
  }
  // The fallback's budget is spent, which keeps the call from the fallback but not from its own model.
  assert.equal((await chat(fast)).status, 503);
  assert.equal(cloud.requests.length, 2);
  state.down = false;
  assert.match((await chat({ ...fast, model: 'large' })).body, /dollars.*\$0\.2 spent/);
});

for (const store of ['SQLite', 'Redis']) {
  test(`on ${store}, a fallback with no room is skipped for the next, and its price is not held`, async (t) => {
    const limits = {
      // Enough for the small model, but not for a hold at the large one's price.
      budget: monthly(0.05, 'usd'),
      none: monthly(0, 'usd', { when: { model: 'large' } }),
      spare: monthly(1, 'requests', { when: { model: 'spare' } }),
    };
    const fallback = ['large', 'spare'].map((model) => ({ upstream: 'cloud', model }));
    const state = {};
    const { chat, cloud, penstock } = await startTwo(t, {
      state,
      limits,
      upstream: { fallback },
      models: { ...models, spare: models.small },
      ...(store === 'Redis' && { store: { url: (await startRedis(t)).url, timeout: '5s' } }),
    });
    const statuses = [];
    for (const down of [false, true, false]) {
      state.down = down;
      statuses.push((await chat(fast)).status);
    }
    assert.deepEqual(statuses, [200, 200, 200]);
    assert.deepEqual(
      cloud.calls.map(({ body }) => body.model),
      ['spare'],
    );
    assert.deepEqual(await dollarsByModel(penstock, 3), { small: 0.02, spare: 0.01 });
  });
}

test('explain shows the models behind an alias, and their limits', async (t) => {
  const limits = { dollars: monthly(1, 'usd', { when: { model: 'large' } }) };
  const { penstock } = await startTwo(t, { limits });
  const { stdout, stderr } = await runPenstock([
    ...['explain', '/v1/chat/completions', '--config', penstock.configFile],
    ...['--header', `Authorization: Bearer ${tenantKey}`, '--body', JSON.stringify(chatBody(fast))],
  ]);
  assert.match(stdout, /model +small at provider\n +fallback +large at cloud\n/, stderr);
  assert.match(stdout, /^Limits\n +dollars /m);
});

test('a request that is no call to a model does not go to another service', async (t) => {
  const { local, cloud, send } = await startTwo(t);
  await local.close();
  assert.equal((await send('/v1/responses/resp_1')).status, 502);
  assert.equal(cloud.requests.length, 0);
});

test('a wrong alias, fallback or key file is an error that names the cause', async (t) => {
  const url = 'http://127.0.0.1:1';
  const upstreams = {
    a: {
      url,
      api: 'openai',
      fallback: [{ upstream: 'clod' }, { upstream: 'claude' }, { upstream: 'a' }, { upstream: 'app', url }],
    },
    claude: { url, api: 'anthropic', api_key_file: 'missing' },
    cloud: { url, api: 'openai', api_key_file: 'two-lines' },
    app: url,
  };
  const routes = [
    { path: '/a', upstream: 'a', model: 'gpt-*' },
    { upstream: 'app', model: 'small' },
  ];
  const directory = temporaryDirectory(t);
  writeFiles(directory, {
    'penstock.yaml': JSON.stringify({ upstreams, routes }, null, 1),
    'two-lines': 'secret-1\nsecret-2',
  });
  const { code, stderr } = await runPenstock(['validate', path.join(directory, 'penstock.yaml')]);
  assert.notEqual(code, 0);
  const causes = [
    /clod.*cloud/,
    /different APIs/,
    /same as its upstream/,
    /brings its own url/,
    /"missing"/,
    /one line/,
    /one model that serves/,
    /only a call to an LLM/,
  ];
  for (const cause of causes) assert.match(stderr, cause);
  assert.doesNotMatch(stderr, /secret-1/);
});

/** A Penstock whose key is in a file, and `renew(text)`, which waits until it has looked at the new file. */
async function startWithKeyFile(t, provider, upstream) {
  const config = meteredConfig(provider, {
    upstream: { api_key: undefined, api_key_file: 'token', ...upstream },
    workers: 1,
    watch: true,
  });
  const penstock = await startPenstock(t, config, { files: { token: 'first-token-0123456789\n' } });
  const renew = async (text) => {
    const looked = /took a new key|cannot take a key/;
    const before = penstock.matches(looked).length;
    const file = path.join(penstock.directory, 'token');
    fs.writeFileSync(`${file}.new`, text);
    fs.renameSync(`${file}.new`, file);
    await penstock.waitForLog(looked, before + 1);
  };
  return { penstock, renew, ...callerOf(penstock) };
}

test('a renewed key is used at once on the same connection, and the old one is still hidden', async (t) => {
  const held = gate();
  const script = ({ request }) =>
    held.then(() => ({
      status: 400,
      error: { message: request.headers['api-key'] ?? request.headers.authorization },
    }));
  const provider = await startProvider(t, { key: null, script });
  const { penstock, renew, chat } = await startWithKeyFile(t, provider, { api: 'azure' });
  const inFlight = chat();
  await until(() => provider.calls.length === 1);
  await renew('eyJ-second-token-0123456789');
  held.open();
  assert.doesNotMatch((await inFlight).body, /first-token/);
  assert.doesNotMatch((await chat()).body, /second-token/);
  await renew('');
  await chat();

  const sent = provider.requests.map(({ headers }) => headers['api-key'] ?? headers.authorization);
  assert.deepEqual(sent, ['first-token-0123456789', ...Array(2).fill('Bearer eyJ-second-token-0123456789')]);
  assert.equal(provider.connections, 1);
  assert.doesNotMatch(penstock.log, /config reloaded|-token-/);
});

test("an upstream's pacing carries on through a renewal, and a reload after it", async (t) => {
  const provider = await startProvider(t, { key: null });
  const { penstock, renew, chat } = await startWithKeyFile(t, provider, { limits: { requests: '1/hour' } });
  assert.equal((await chat()).status, 200);
  await renew('second-token-0123456789');
  assert.equal((await chat()).status, 429);
  assert.ok(await penstock.reload());
  assert.equal((await chat()).status, 429);
});
