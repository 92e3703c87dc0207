// Teams, keys with limits of their own, and changes to them at run time.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { Webhook } from 'standardwebhooks';
import { callAdmin, chat, managedConfig, readAdmin, runAdmin, startManaged } from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import {
  long,
  repeat,
  request,
  runProgram,
  startPenstock,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { chatBody, standIn, startProvider } from './support/provider.mjs';
import { newReader } from './support/reader.mjs';
import { startCluster, startRedis } from './support/redis.mjs';

const monthly = (rate, key) => ({
  algorithm: 'fixed_window',
  rate: `${rate}/month`,
  unit: 'usd',
  hold: 'ceiling',
  key,
});
const company = {
  limits: {
    'per-key': monthly(1, 'api_key'),
    person: monthly(1, 'tenant'),
    team: monthly(1, 'team'),
    company: monthly(100, 'global'),
  },
  plans: { developer: ['person', 'team', 'company'] },
  teams: { search: { limits: [{ team: { rate: '0.25/month' } }] } },
  tenants: {
    ann: { plan: 'developer', team: 'search', keys: ['ann-key'] },
    bob: { plan: 'developer', team: 'search', keys: ['bob-key'] },
    eve: { plan: 'developer', keys: ['eve-key'] },
  },
};

const makeKey = async (node, tenant, json) =>
  (await callAdmin(node, `POST /v1/tenants/${tenant}/keys`, json)).json();
const statusOf = async (node, key, options) => (await chat(node, key, options)).status;
const allowances = async (node, query) => (await readAdmin(node, `/v1/allowance?${query}`)).limits;
const keys = (node, ...args) => runAdmin(node, 'keys', ...args);

test('members share their team’s budget, which changes at run time and outlasts kill -9', async (t) => {
  const { config, penstock } = await startManaged(t, company);
  assert.deepEqual([await statusOf(penstock, 'ann-key'), await statusOf(penstock, 'bob-key')], [200, 200]);
  const refused = await chat(penstock, 'ann-key');
  assert.equal(refused.status, 429);
  assert.match(refused.json().error.message, /"team" of the team search/);
  assert.equal((await allowances(penstock, 'key=ann&limit=person'))[0].used, '0.101');
  const [team] = await allowances(penstock, 'key=search&limit=team');
  assert.deepEqual([team.key, team.used, team.capacity], ['team:search', '0.202', '0.25']);
  assert.deepEqual(
    (await allowances(penstock, 'key=eve')).map(({ limit }) => limit),
    ['person', 'company'],
  );

  assert.equal((await keys(penstock, 'team', 'search', '--limit', 'team=0.35/month')).code, 0);
  assert.deepEqual([await statusOf(penstock, 'ann-key'), await statusOf(penstock, 'ann-key')], [200, 429]);
  assert.equal(await statusOf(penstock, 'eve-key'), 200);
  assert.equal((await keys(penstock, 'set', 'eve', '--team', 'search')).code, 0);
  assert.equal(await statusOf(penstock, 'eve-key'), 429);
  assert.ok(await penstock.reload());
  assert.equal(await statusOf(penstock, 'eve-key'), 429);

  await penstock.kill();
  const next = await startPenstock(t, config, { directory: penstock.directory });
  const shown = await readAdmin(next, '/v1/teams/search');
  assert.deepEqual([shown.members, shown.limits[0].rate], [3, '0.35/month']);
  await callAdmin(next, 'PATCH /v1/teams/ads', {});
  await callAdmin(next, 'PATCH /v1/tenants/eve', { team: 'ads' });
  assert.equal(await statusOf(next, 'eve-key'), 200);

  for (const [call, body, status, cause] of [
    ['PATCH /v1/tenants/eve', { team: 'serch' }, 400, /no team "serch"/],
    ['PATCH /v1/tenants/eve', { limits: [{ team: { rate: '9/month' } }] }, 400, /shared by a team/],
    ['PATCH /v1/teams/ads', { limits: ['taem'] }, 400, /taem/],
    ['PATCH /v1/teams/ads', { merge_limits: [7] }, 400, /merge_limits/],
    ['POST /v1/tenants/eve/keys', { limits: ['person'] }, 400, /key: api_key/],
    ['POST /v1/tenants/eve/keys', { expires: '2020-01-01' }, 400, /must expire/],
    ['POST /v1/tenants/eve/keys', { expires: '2090-01-01T25:00:00Z' }, 400, /not a time/],
    ['POST /v1/tenants/eve/keys', { models: [] }, 400, /needs names/],
    ['DELETE /v1/teams/ads', undefined, 409, /has members/],
    ['GET /v1/teams/none', undefined, 404, /no team/],
  ]) {
    const answer = await callAdmin(next, call, body);
    assert.equal(answer.status, status, call);
    assert.match(answer.json().detail, cause);
  }
});

test('a key has its own budget and expiry, keeps them when rotated, and shows its last use', async (t) => {
  const tenants = {
    eve: { plan: 'developer', keys: ['eve-key', { key: 'old-key', expires: '2020-01-01' }] },
  };
  const { penstock } = await startManaged(t, { ...company, tenants });
  assert.match((await chat(penstock, 'old-key')).json().error.message, /has expired/);
  const made = await makeKey(penstock, 'eve', {
    expires: '30day',
    limits: [{ 'per-key': { rate: '0.15/month' } }],
  });
  assert.equal(made.last_used, null);
  assert.equal(await statusOf(penstock, made.key), 200);
  assert.match((await chat(penstock, made.key)).json().error.message, /"per-key" of this API key/);
  assert.equal(await statusOf(penstock, 'eve-key'), 200);
  const own = (await allowances(penstock, `key=eve&api_key=${made.id}`)).find(
    ({ limit }) => limit === 'per-key',
  );
  assert.deepEqual([own.key, own.used, own.capacity], [`api_key:${made.id}`, '0.101', '0.15']);
  await until(async () => (await readAdmin(penstock, '/v1/tenants/eve')).keys[0].last_used);

  const rotated = (await callAdmin(penstock, `POST /v1/tenants/eve/keys/${made.id}/rotate`)).json();
  assert.deepEqual([rotated.expires, rotated.limits], [made.expires, made.limits]);
  const brief = await makeKey(penstock, 'eve', { expires: '1s' });
  await until(async () => (await statusOf(penstock, brief.key, { output: 1 })) === 401);
});

test('a revoked key stays dead though its tenant’s earlier record comes back', async (t) => {
  const { config, penstock } = await startManaged(t);
  const [revoked, kept] = [await makeKey(penstock, 'acme'), await makeKey(penstock, 'acme')];
  const database = `${penstock.directory}/penstock-data/penstock.db`;
  const read = await runProgram('sqlite3', [
    '-readonly',
    database,
    "SELECT value FROM records WHERE kind = 'tenant'",
  ]);
  assert.ok(read.stdout.includes(revoked.id));
  await callAdmin(penstock, `DELETE /v1/tenants/acme/keys/${revoked.id}`);
  await penstock.stop();
  const putBack = `UPDATE records SET value = '${read.stdout.trim()}' WHERE kind = 'tenant'`;
  assert.equal((await runProgram('sqlite3', [database, putBack])).code, 0);

  const next = await startPenstock(t, config, { directory: penstock.directory });
  assert.deepEqual([await statusOf(next, revoked.key), await statusOf(next, kept.key)], [401, 200]);
  assert.equal((await readAdmin(next, '/v1/tenants/acme')).keys.length, 1);
});

test('only allowed models are served or listed', async (t) => {
  const provider = await startProvider(t);
  const config = managedConfig(provider, {
    plans: { free: { limits: ['rpm'], models: ['small-*', 'medium'] } },
    tenants: {
      acme: { plan: 'free', keys: ['acme-key', { key: 'narrow-key', models: ['medium', 'large'] }] },
    },
  });
  const route = (name, more) => ({
    path: '/v1',
    auth: true,
    upstream: 'llm',
    when: { model: name },
    ...more,
  });
  config.routes.unshift(route('small-print', { model: 'large' }), route(['small-1', 'medium', 'large']));
  const penstock = await startPenstock(t, config);
  const statuses = (key) =>
    Promise.all(
      ['Small-1', 'medium', 'large', 'small-print'].map((model) => statusOf(penstock, key, { model })),
    );
  assert.deepEqual(await statuses('acme-key'), [200, 200, 403, 403]);
  assert.deepEqual(await statuses('narrow-key'), [403, 200, 403, 403]);
  assert.match(
    (await chat(penstock, 'acme-key', { model: 'large' })).json().error.message,
    /only small-\*, medium/,
  );

  const headers = { authorization: 'Bearer acme-key' };
  const json = chatBody({ input: 10, model: 'medium', models: ['large'] });
  assert.equal((await request(penstock.url('/v1/chat/completions'), { headers, json })).status, 403);
  assert.equal((await request(penstock.url('/v1/batches'), { headers, json: {} })).status, 403);
  const listed = (await request(penstock.url('/v1/models'), { headers })).json();
  assert.deepEqual(listed.data.map(({ id }) => id).sort(), ['medium', 'small-1']);
});

test('a call falls back only to a model that its caller may use', async (t) => {
  const provider = await startProvider(t, {
    script: ({ body }) => (body.model === 'small' ? { status: 503 } : {}),
  });
  const config = managedConfig(provider, { plans: { free: { models: ['small'] }, pro: [] } });
  Object.assign(config.upstreams.llm, { retries: 0, fallback: [{ model: 'large' }] });
  const penstock = await startPenstock(t, config);
  assert.notEqual(await statusOf(penstock, 'acme-key', { model: 'small' }), 200);
  assert.equal(await statusOf(penstock, 'globex-key', { model: 'small' }), 200);
});

test('end users are told apart by letter case and by tenant', async (t) => {
  const { penstock } = await startManaged(t, {
    limits: { each: { rate: '1/day', key: 'user' } },
    plans: { free: ['each'], pro: ['each'] },
  });
  const as = async (key, fields) => {
    const headers = { authorization: `Bearer ${key}`, ...standIn({ input: 10 }) };
    const json = chatBody({ input: 10, ...fields });
    return (await request(penstock.url('/v1/chat/completions'), { headers, json })).status;
  };
  assert.equal(await as('acme-key', { user: 'aB3x' }), 200);
  assert.equal(await as('acme-key', { user: 'Ab3X' }), 200);
  assert.equal(await as('globex-key', { user: 'aB3x' }), 200);
  assert.equal(await as('acme-key', { safety_identifier: 'aB3x' }), 429);
  assert.equal(await as('acme-key', { metadata: { user_id: 'Ab3X' } }), 429);

  const call = JSON.stringify(chatBody({ input: 10 })).slice(1, -1);
  /** @param {string | Buffer} body */
  const send = async (body, more = {}) => {
    const headers = { authorization: 'Bearer acme-key', 'content-type': 'application/json', ...more };
    return (await request(penstock.url('/v1/chat/completions'), { method: 'POST', headers, body })).status;
  };
  for (const body of [
    `{ "user" : "aB3x" , ${call}}`,
    `{${call}, "User": "aB3x" } `,
    `{"\\u0075ser": "a\\u00423x", "\\"": ",}", ${call}}`,
    `{${'"other": 1,'.repeat(40)} ${call}, "user": "aB3x"}`,
  ]) {
    assert.equal(await send(body), 429, body);
  }
  assert.equal(await send(gzipSync(`{${call}, "user": "aB3x"}`), { 'content-encoding': 'gzip' }), 429);
  assert.equal(await send(`{${call}, "user": "new"}`, { 'content-encoding': ['identity', 'gzip'] }), 400);
  assert.equal(await send(`{"user": "new", ${call}, "USER": "aB3x"}`), 400);
});

test('a proxy can name the team, and changes to tenants keep upstream connections', async (t) => {
  const ports = new Set();
  const upstream = await startUpstream(t, (incoming, response) => {
    ports.add(incoming.socket.remotePort);
    response.end();
  });
  const { penstock } = await startManaged(t, {
    workers: 1,
    trusted_proxies: ['127.0.0.1'],
    identity: { tenant: 'header:X-Tenant', team: 'header:X-Team' },
    limits: { team: { rate: '1/day', key: 'team' } },
    plans: { free: [], pro: [] },
    upstreams: { app: { url: upstream.url } },
    routes: [{ auth: true, upstream: 'app', limits: ['team'] }],
  });
  const as = async (tenant, more) =>
    (await request(penstock.url('/'), { headers: { 'x-tenant': tenant, ...more } })).status;
  const inAds = { 'x-team': 'ads' };
  assert.deepEqual(
    [await as('ann', inAds), await as('bob', inAds), await as('bob'), await as('bob')],
    [200, 429, 200, 200],
  );
  await callAdmin(penstock, 'PATCH /v1/tenants/new', { plan: 'free' });
  await makeKey(penstock, 'new');
  await callAdmin(penstock, 'PATCH /v1/teams/ads', { limits: [{ team: { rate: '5/day' } }] });
  assert.equal(await as('bob', inAds), 200);
  assert.equal(ports.size, 1);
});

test('lists come in pages, `keys set` merges, and `keys remove` needs consent', async (t) => {
  const { penstock } = await startManaged(t);
  await Promise.all(
    ['b', 'c', 'z'].map((name) => callAdmin(penstock, `PATCH /v1/tenants/${name}`, { plan: 'free' })),
  );
  const page = async (query) => {
    const { tenants, next } = await readAdmin(penstock, `/v1/tenants?limit=2${query}`);
    return [...tenants.map(({ tenant }) => tenant), next];
  };
  assert.deepEqual(await page(''), ['acme', 'b', 'b']);
  assert.deepEqual(await page('&after=b'), ['c', 'globex', 'globex']);
  assert.deepEqual(await page('&after=globex'), ['z', null]);

  const rates = async () => (await readAdmin(penstock, '/v1/tenants/b')).limits.map(({ rate }) => rate);
  const usual = await rates();
  await keys(penstock, 'set', 'b', '--limit', 'budget=7/month');
  await keys(penstock, 'set', 'b', '--limit', 'rpm=9/min');
  assert.deepEqual(await rates(), ['9/min', '7/month']);
  await keys(penstock, 'set', 'b', '--reset-limits');
  assert.deepEqual(await rates(), usual);

  const { key } = await makeKey(penstock, 'b');
  assert.match((await keys(penstock, 'remove', 'b')).stderr, /--yes/);
  assert.equal(await statusOf(penstock, key), 200);
  assert.equal((await keys(penstock, 'remove', 'b', '--yes')).code, 0);
  assert.equal(await statusOf(penstock, key), 401);
});

test('the guide’s config and commands give the budgets that it promises', async (t) => {
  const receiver = await startUpstream(t);
  const secret = `whsec_${btoa('the guide is signed with this')}`;
  const reader = await newReader(t, {
    guide: 'teams',
    standIns: { 'https://api.openai.com': (await startProvider(t)).url },
    env: { ALERT_URL: receiver.url, ALERT_SECRET: secret },
  });
  await reader.follow();
  const { penstock } = reader;
  const [own, job] = reader.keys;
  const statuses = (key) =>
    Promise.all(['gpt-5-mini', 'gpt-5', 'o3'].map((model) => statusOf(penstock, key, { model })));
  assert.deepEqual(
    [await statuses(own), await statuses(job)],
    [
      [200, 200, 403],
      [200, 403, 403],
    ],
  );
  assert.deepEqual(
    (await allowances(penstock, 'key=ann')).map(({ capacity }) => capacity),
    ['80', '900', '5000', '10'],
  );

  // At $1.25 for a million tokens in and $10 out, these calls bring Ann's spending to $64.50.
  await callAdmin(penstock, 'DELETE /v1/allowance?key=ann&limit=person');
  const headers = { authorization: `Bearer ${own}`, ...standIn({ input: 8000 }) };
  const json = chatBody({ model: 'gpt-5', max_tokens: 106_500 });
  await repeat(60, () => request(penstock.url('/v1/chat/completions'), { headers, json }));
  const { body, headers: signed } = await until(() => receiver.requests[0]);
  assert.equal(new Webhook(secret).verify(body, signed).text, reader.sample('text'));
});

for (const [where, nodeCount, startStore] of [
  ['one node', 1, undefined],
  ['three nodes on one Redis', 3, startRedis],
  ['three nodes on a Cluster', 3, async (t) => (await startCluster(t))[0]],
]) {
  test(`parallel calls pass no level's ceiling on ${where}`, async (t) => {
    const provider = await startProvider(t);
    const store = startStore && patient(await startStore(t));
    // In calls of $0.101: 2 for the key, 4 for a person, 6 for the team and 9 for everyone.
    const limits = {
      'per-key': monthly(0.25, 'api_key'),
      person: monthly(0.45, 'tenant'),
      team: monthly(1, 'team'),
      company: monthly(0.95, 'global'),
    };
    const config = managedConfig(provider, { ...company, limits, store });
    const nodes = await repeat(nodeCount, () => startPenstock(t, config), nodeCount);
    await callAdmin(nodes[0], 'PATCH /v1/teams/search', { limits: [{ team: { rate: '0.65/month' } }] });
    const { key } = await makeKey(nodes[0], 'ann', { limits: ['per-key'] });
    for (const node of nodes) await callAdmin(node, 'GET /v1/tenants/ann');

    const size = long ? 250 : 24;
    const served = async (secret) => {
      const calls = Array.from({ length: size }, (_, i) => chat(nodes[i % nodeCount], secret));
      const counts = tally(await Promise.all(calls));
      assert.equal(counts[200] + counts[429], size);
      return counts[200];
    };
    // Each burst is stopped by the next level up.
    assert.deepEqual(
      [await served(key), await served('ann-key'), await served('bob-key'), await served('eve-key')],
      [2, 2, 2, 3],
    );
    assert.equal(provider.calls.length, 9);
    const used = async () => (await allowances(nodes[0], 'key=ann')).map((each) => each.used).join(' ');
    await until(async () => (await used()) === '0.404 0.606 0.909 0.202');
  });
}
