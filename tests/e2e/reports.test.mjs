// Usage by team, key and tag, and the record of each call, on both stores.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import http2 from 'node:http2';
import path from 'node:path';
import { test } from 'node:test';
import { callAdmin, chat, readAdmin, startManaged } from './support/admin.mjs';
import { root, until } from './support/environment.mjs';
import { writeHistory } from './support/history.mjs';
import { request, runPenstock, startPenstock, temporaryDirectory } from './support/index.mjs';
import { chatBody, gate, standIn } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';
import { keepAliveAgent, repeat } from './support/requests.mjs';

const company = {
  teams: { search: {}, ads: {} },
  tenants: { acme: { team: 'search', keys: ['acme-key'] }, globex: { team: 'ads', keys: ['globex-key'] } },
  usage: { tags: { project: 'header:X-Project', user: 'user' } },
};
const described = JSON.parse(fs.readFileSync(path.join(root, 'docs/admin-openapi.json'), 'utf8'));
const stores = { SQLite: async () => ({}), Redis: async (t) => ({ store: (await startRedis(t)).url }) };

const usage = (penstock, ...args) => runPenstock(['usage', '--config', penstock.configFile, ...args]);

/** A call that costs $0.001, and $0.0001 for each token of `output`. */
function call(penstock, tenant, { project, user, model = 'test-model', output = 10, agent, ...script } = {}) {
  return request(penstock.url('/v1/chat/completions'), {
    agent: agent ?? false,
    headers: {
      authorization: `Bearer ${tenant}-key`,
      ...(project && { 'x-project': project }),
      ...standIn({ input: 100, ...script }),
    },
    json: chatBody({ model, max_tokens: output, user }),
  });
}

async function sums(penstock, query, ...names) {
  const { rows } = await readAdmin(penstock, `/v1/usage?${query}`);
  return rows.map((row) => [...names.map((name) => row[name]), row.usd]);
}

for (const [name, storeOf] of Object.entries(stores)) {
  test(`on ${name}, calls are summed and listed by team, key and tag, as they were at the time`, async (t) => {
    const { penstock } = await startManaged(t, { ...company, ...(await storeOf(t)) });
    const first = await call(penstock, 'acme', {
      project: 'Apollo',
      user: 'Zoë',
      headers: { 'x-request-id': 'req_1' },
    });
    await call(penstock, 'acme', { project: '=SUM(A1)', output: 990 });
    await call(penstock, 'globex', { project: 'Apollo', output: 90 });
    await callAdmin(penstock, 'PATCH /v1/tenants/acme', { team: 'ads' });
    await call(penstock, 'acme', { output: 40 });
    await call(penstock, 'acme', { status: 400 });

    assert.deepEqual(await sums(penstock, 'by=project,team', 'team', 'project'), [
      ['ads', '', '0.005'],
      ['ads', 'Apollo', '0.01'],
      ['search', '=SUM(A1)', '0.1'],
      ['search', 'Apollo', '0.002'],
    ]);
    assert.deepEqual(await sums(penstock, 'by=tenant&team=ads&order=usd', 'tenant'), [
      ['globex', '0.01'],
      ['acme', '0.005'],
    ]);
    const pageAfter = (after) => readAdmin(penstock, `/v1/usage?by=project&order=usd&limit=1&after=${after}`);
    const page = await pageAfter((await pageAfter('')).next);
    assert.equal((await pageAfter(page.next)).next, null);
    assert.deepEqual(
      [page.usd, page.total_rows, page.next, page.tags, page.rows.map((row) => row.project)],
      ['0.117', 3, '2', ['project', 'user'], ['Apollo']],
    );

    const { calls, next } = await readAdmin(penstock, '/v1/calls');
    assert.deepEqual([calls.map((each) => each.usd), next], [['0', '0.005', '0.01', '0.1', '0.002'], null]);
    assert.equal(calls[0].status, 400);
    const { time, duration, key_id, ...fields } = calls[4];
    assert.deepEqual(fields, {
      request_id: first.headers['penstock-request-id'],
      provider_request_id: 'req_1',
      tenant: 'acme',
      team: 'search',
      model: 'test-model',
      tags: { project: 'Apollo', user: 'Zoë' },
      input_tokens: 100,
      cached_input_tokens: 0,
      cache_write_tokens: 0,
      output_tokens: 10,
      usd: '0.002',
      exact: true,
      status: 200,
    });
    assert.deepEqual(new Set(Object.keys(calls[4])), new Set(described.components.schemas.Call.required));
    assert.ok(duration > 0 && Math.abs(Date.now() - Date.parse(time)) < 600_000);
    assert.deepEqual(await sums(penstock, `by=key&key=${key_id}`, 'key'), [[key_id, '0.107']]);

    const costs = async (query) =>
      (await readAdmin(penstock, `/v1/calls?${query}`)).calls.map((each) => each.usd);
    assert.deepEqual(await costs('tenant=acme&over=0.002'), ['0.005', '0.1']);
    assert.deepEqual(await costs('team=ads&order=usd&limit=2'), ['0.01', '0.005']);
    assert.deepEqual(await costs(`request_id=${fields.request_id}`), ['0.002']);
    assert.deepEqual(await costs('request_id=req_1'), ['0.002']);
    assert.deepEqual(await costs('month=2020-01'), []);
    for (const order of ['time', 'usd']) {
      const paged = [];
      for (let after = ''; after !== null; ) {
        const some = await readAdmin(penstock, `/v1/calls?order=${order}&limit=2&after=${after}`);
        paged.push(...some.calls.map((each) => each.usd));
        after = some.next;
      }
      assert.deepEqual(paged, await costs(`order=${order}`));
    }

    const csv = await callAdmin(penstock, 'GET /v1/calls?format=csv');
    assert.equal(csv.headers['content-disposition'], 'attachment; filename="calls.csv"');
    assert.match(csv.body, /^\uFEFFtime,.*,tags\.project,tags\.user,other_tags\n/);
    assert.match(csv.body, /,0\.1,true,200,[\d.]+,"'=SUM\(A1\)","",""\n/);
    assert.equal((await usage(penstock, '--calls', '--csv')).stdout, csv.body);
    assert.deepEqual(JSON.parse((await usage(penstock, '--calls', '--json')).stdout).calls, calls);
    assert.equal(
      (await usage(penstock, '--by', 'team,project', '--csv')).stdout,
      (await callAdmin(penstock, 'GET /v1/usage?by=team,project&format=csv')).body,
    );
    for (const [list, last] of [
      [['--by', 'project'], /Apollo/],
      [['--calls', '--order', 'usd'], / 0\.005$/m],
    ]) {
      const firstPage = (await usage(penstock, ...list, '--limit', '2')).stdout;
      const [, after] = firstPage.match(/^For more, add --after (\S+)$/m);
      assert.doesNotMatch(firstPage, last);
      assert.match((await usage(penstock, ...list, '--limit', '1', '--after', after)).stdout, last);
    }
    const table = (await usage(penstock, '--calls', '--over', '$0.05')).stdout.trim().split('\n');
    assert.equal(table.length, 2);
    assert.match(table[1], /acme +search +test-model +project==SUM\(A1\) +200 .* 0\.1$/);
  });

  test(`on ${name}, invented models and tag values are bounded`, async (t) => {
    const { penstock } = await startManaged(t, { ...company, ...(await storeOf(t)) });
    const agent = keepAliveAgent(t);
    const invent = (i) =>
      call(penstock, 'acme', { model: `m${i}`, user: `u${i}`, project: 'x', status: 404, agent });
    await repeat(1020, invent, 16);
    for (const by of ['model', 'user']) {
      const { rows, requests } = await readAdmin(penstock, `/v1/usage?by=${by}`);
      assert.deepEqual([requests, rows.length, rows[0][by], rows[0].requests], [1020, 1001, '(other)', 20]);
    }
    assert.deepEqual(await sums(penstock, 'by=project', 'project'), [['x', '0']]);
    const { calls } = await readAdmin(penstock, '/v1/calls?limit=10000');
    assert.equal(new Set(calls.map((each) => each.model)).size, 1020);
  });
}

test('bad parameters and settings are refused by name, and calls are for the operator alone', async (t) => {
  const { penstock, config } = await startManaged(t, company);
  for (const [target, cause] of [
    ['usage?by=projet', /project, user/],
    ['usage?order=cost', /name or usd/],
    ...['usage', 'calls', 'tenants', 'teams', 'budgets', 'refusals', 'audit'].map((list) => [
      `${list}?limit=0`,
      /limit must/,
    ]),
    ...['usage', 'budgets', 'refusals', 'audit'].map((list) => [`${list}?after=x`, /after must/]),
    ['usage?format=xml', /json or csv/],
    ['calls?over=lots', /lots/],
    ['calls?after=1', /after must/],
    ['calls?limit=10001', /limit must/],
    ['calls?by=team', /no parameter/],
  ]) {
    const response = await callAdmin(penstock, `GET /v1/${target}`);
    assert.equal(response.status, 400, target);
    assert.match(response.json().detail, cause);
  }
  assert.equal(
    (await callAdmin(penstock, 'GET /v1/calls', undefined, { authorization: 'Bearer acme-key' })).status,
    401,
  );
  assert.match((await usage(penstock, '--over', '1')).stderr, /--over needs --calls/);
  for (const tags of [{ model: 'user' }, { 'My Tag': 'user' }, { project: 'heder:X' }])
    assert.equal(await penstock.reload({ ...config, usage: { tags } }), false);
});

test('a tag keeps no secret and refuses no call, and keep_calls: 0s keeps only the sums', async (t) => {
  const tags = { credential: 'header:Authorization', project: 'header:X-Project' };
  const { penstock, config } = await startManaged(t, { ...company, usage: { tags } });
  assert.equal((await call(penstock, 'acme', { project: ['a', 'b'] })).status, 200);
  await call(penstock, 'acme', { project: 'x'.repeat(5000) });
  const [long, twice] = (await readAdmin(penstock, '/v1/calls')).calls;
  assert.match(JSON.stringify(twice.tags), /^{"credential":"sha256:\w{16}"}$/);
  assert.match(long.tags.project, /^x{128}\.\.\.sha256:\w{16}$/);
  assert.ok(await penstock.reload({ ...config, usage: { keep_calls: '0s' } }));
  await call(penstock, 'globex');
  assert.deepEqual((await readAdmin(penstock, '/v1/calls?tenant=globex')).calls, []);
  assert.equal((await readAdmin(penstock, '/v1/usage?by=project')).requests, 3);
});

test("the JSON access log has a call's fields, even if its client left before the cost was known", async (t) => {
  const [arrived, left] = [gate(), gate()];
  const file = path.join(temporaryDirectory(t), 'access.log');
  const { penstock } = await startManaged(
    t,
    { usage: company.usage, access_log: { file, format: 'json' } },
    ({ body }) => {
      if (body.user !== 'hasty') return undefined;
      arrived.open();
      return left;
    },
  );
  await call(penstock, 'acme', { project: 'Apollo' });
  const agent = keepAliveAgent(t);
  const abandoned = call(penstock, 'acme', { user: 'hasty', output: 90, agent }).catch(() => {});
  await arrived;
  agent.destroy();
  await abandoned;
  await until(
    async () => /status="499"/.test((await callAdmin(penstock, 'GET /metrics')).body),
    'the hang-up',
  );
  left.open();
  const read = () => fs.readFileSync(file, 'utf8').split('\n').slice(0, -1);
  const lines = await until(() => read().length === 2 && read().map((line) => JSON.parse(line)), 'two lines');
  const calls = (await readAdmin(penstock, '/v1/calls')).calls.reverse();
  assert.deepEqual(
    lines.map((line) => [line.status, line.usd]),
    [
      [200, '0.002'],
      [499, '0.01'],
    ],
  );
  for (const [i, { time, duration, status, team, ...fields }] of calls.entries())
    for (const [field, value] of Object.entries(fields)) assert.deepEqual(lines[i][field], value, field);
});

test('replay reads an export of calls, as JSON and as CSV', async (t) => {
  const { penstock } = await startManaged(t, company);
  for (const output of [990, 990, 990]) await call(penstock, 'acme', { output, user: 'Zoë', project: 'a,b' });
  await call(penstock, 'globex');
  const folder = temporaryDirectory(t, {
    'calls.json': (await usage(penstock, '--calls', '--json')).stdout,
    'calls.csv': (await callAdmin(penstock, 'GET /v1/calls?format=csv')).body,
    'tighter.yaml': 'limits: {budget: {algorithm: fixed_window, rate: 0.20/month, unit: usd}}',
  });
  for (const file of ['calls.json', 'calls.csv']) {
    const replayed = await runPenstock(
      ['replay', file, '--config', 'tighter.yaml', '--limits', 'budget', '--json'],
      { cwd: folder },
    );
    assert.equal(replayed.code, 0, replayed.stderr);
    const { requests, skipped, admitted, refused, spend } = JSON.parse(replayed.stdout);
    assert.deepEqual([spend.usd, spend.output_tokens], ['0.202', 1990]);
    assert.deepEqual(
      { requests, skipped, admitted, refused },
      { requests: 4, skipped: 0, admitted: 3, refused: 1 },
      replayed.stdout,
    );
  }
});

/** A server whose store already has this much usage, from the start of March 2025. */
async function startWithHistory(t, size, changes = {}) {
  const { penstock, config } = await startManaged(t, changes);
  await penstock.stop();
  await writeHistory(path.join(penstock.directory, 'penstock-data/penstock.db'), {
    first: '2025-03-01',
    ...size,
  });
  return startPenstock(t, config, { directory: penstock.directory });
}

test('a tenant that reads none of its reports gets no more, until it hangs up', async (t) => {
  const changes = {
    workers: 1,
    tenants: { 'tenant-0': { keys: ['first-key'] }, acme: { keys: ['acme-key'] } },
  };
  const penstock = await startWithHistory(t, { days: 11, tenants: 1, models: 1000 }, changes);
  const url = penstock.url('/v1/usage?month=2025-03&by=model,day');
  const headers = { 'x-api-key': 'first-key' };
  const page = (await request(url, { headers })).json();
  assert.deepEqual([page.rows.length, page.total_rows, page.next], [10_000, 11_000, '10000']);

  // A client of HTTP/2 that never opens its window leaves nothing in the system's buffers.
  const session = http2.connect(penstock.url(), { settings: { initialWindowSize: 1024 } });
  t.after(() => session.destroy());
  const unread = () =>
    new Promise((resolve) => {
      const stream = session.request({ ':path': '/v1/usage?month=2025-03&by=model,day', ...headers });
      stream.on('response', (head) => resolve(head[':status'])).on('error', () => {});
    });
  assert.deepEqual(await repeat(9, unread), [...Array(8).fill(200), 429]);
  assert.equal((await request(url, { headers: { 'x-api-key': 'acme-key' } })).status, 200);
  session.destroy();
  await until(
    async () => (await request(penstock.url('/v1/usage'), { headers })).status === 200,
    'a free slot',
  );
});

test("a report's memory follows its answer and not the history", async (t) => {
  const penstock = await startWithHistory(t, { days: 60, tenants: 200, models: 10 });
  const peak = () =>
    Number(fs.readFileSync(`/proc/${penstock.pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1]);
  await readAdmin(penstock, '/v1/usage');
  const before = peak();
  const { rows, usd } = await readAdmin(penstock, '/v1/usage?from=2025-03-01&to=2025-12-31&by=day');
  assert.deepEqual([rows.length, usd], [60, '120']);
  assert.ok(peak() - before < 20_000, `it grew by ${peak() - before} kB`);
  const csv = await callAdmin(
    penstock,
    'GET /v1/usage?from=2025-03-02&to=2025-12-31&by=tenant,model&format=csv',
  );
  assert.equal(
    csv.body.split('\n').filter((line) => line.endsWith(',59,5900,0,0,590,0.059,0,0')).length,
    2000,
  );
});

test('on Redis, a report and the budgets read no day outside their period', async (t) => {
  const redis = await startRedis(t);
  const { penstock } = await startManaged(t, { store: redis.url });
  await chat(penstock, 'acme-key');
  // A year of earlier days, whose keys make any command that reads them fail.
  const days = await redis.ask('KEYS', '*:days');
  const today = Math.floor(Date.now() / 86_400_000);
  const spoil =
    "for day = ARGV[2] - 400, ARGV[2] - 35 do redis.call('ZADD', KEYS[1], day, day) redis.call('SET', ARGV[1] .. day, '') end";
  await redis.ask('EVAL', spoil, 1, days, days.replace(/days$/, 'usage:'), today);
  assert.equal((await readAdmin(penstock, '/v1/usage')).usd, '0.101');
  assert.equal((await readAdmin(penstock, '/v1/budgets')).usd, '0.101');
  assert.equal((await callAdmin(penstock, 'GET /v1/usage?from=2020-01-01')).status, 503);
});
