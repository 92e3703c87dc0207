// Call records and usage at their bounds, and exports on their way back into replay.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';
import { callAdmin, chat, readAdmin, startManaged } from './support/admin.mjs';
import { runPenstock, startPenstock, temporaryDirectory, until } from './support/index.mjs';
import { runProgram } from './support/program.mjs';
import { startRedis } from './support/redis.mjs';

const listCalls = async (penstock) => (await readAdmin(penstock, '/v1/calls')).calls;

test('on Redis, records go after keep_calls, 0s stores none, and the usage stays', async (t) => {
  const redis = await startRedis(t);
  const { penstock, config } = await startManaged(t, {
    store: { url: redis.url, timeout: '5s', hold_ttl: '3s' },
  });
  const keepFor = async (span) =>
    assert.ok(await penstock.reload({ ...config, usage: { keep_calls: span } }));
  await chat(penstock, 'acme-key');
  assert.equal((await listCalls(penstock)).length, 1);
  await keepFor('1ms');
  await until(async () => (await listCalls(penstock)).length === 0, 'the record to go');

  await keepFor('0s');
  await redis.ask('CONFIG', 'RESETSTAT');
  await chat(penstock, 'acme-key');
  assert.equal((await readAdmin(penstock, '/v1/usage')).usd, '0.202');
  assert.doesNotMatch(await redis.ask('INFO', 'commandstats'), /cmdstat_xadd/);
});

test("on Redis, a tenant's day stops growing at 10,000 rows, and its total stays exact", async (t) => {
  const redis = await startRedis(t);
  const { penstock } = await startManaged(t, { store: { url: redis.url, timeout: '5s' } });
  await chat(penstock, 'acme-key');
  // Far fewer than 1,000 models, so that only the bound on rows can apply.
  const fill = `local function text(value) return struct.pack('<d', #value) .. value end
    local start = redis.call('HKEYS', KEYS[1])[1]:sub(1, 17)
    for i = 1, 9998 do
      local row = start .. text('model' .. i % 10) .. text('') .. text('key' .. i) .. text('')
      redis.call('HSET', KEYS[1], row, struct.pack('<dddddd', 1, 0, 0, 0, 0, 0))
    end`;
  const rows = await redis.ask('KEYS', '*:usage:*:acme');
  await redis.ask('EVAL', fill, 1, rows);
  for (const model of ['last', 'late', 'later', 'test-model']) await chat(penstock, 'acme-key', { model });

  const report = await readAdmin(penstock, '/v1/usage?by=model&order=usd&limit=3');
  assert.deepEqual(Object.fromEntries(report.rows.map((row) => [row.model, row.usd])), {
    '(other)': '0.202',
    'test-model': '0.202',
    last: '0.101',
  });
  assert.deepEqual([report.usd, Number(await redis.ask('HLEN', rows))], ['0.505', 10_001]);
});

test('an export of several pages has each call once, and is marked as UTF-8 for a name on its last', async (t) => {
  const { penstock: first, config } = await startManaged(t);
  await first.stop();
  const count = 10_003;
  const { code, stderr } = await runProgram('sqlite3', [
    path.join(first.directory, 'penstock-data/penstock.db'),
    `INSERT INTO calls
     SELECT ${Date.now() * 1000} + value, iif(value = 1, 'Zoë', 'acme'), 'm', 0, value, 1, 0, 0, 0, 0, value % 7,
       '', '', '', 'call-' || value, '', 200, 1000
     FROM generate_series(1, ${count})`,
  ]);
  assert.equal(code, 0, stderr);
  const penstock = await startPenstock(t, config, { directory: first.directory });
  for (const order of ['time', 'usd']) {
    const { body } = await callAdmin(penstock, `GET /v1/calls?format=csv&order=${order}`);
    const ids = body.match(/call-\d+/g);
    assert.deepEqual([ids.length, new Set(ids).size], [count, count]);
    assert.ok(body.startsWith('\uFEFFtime,') && body.includes('"Zoë"'), body.slice(0, 20));
  }
});

test('replay knows a tenant whose name is a number, and says that it does not read teams', async (t) => {
  const { penstock } = await startManaged(t, {
    teams: { search: {} },
    tenants: { 1001: { team: 'search', keys: ['first-key'] }, acme: { team: 'search', keys: ['acme-key'] } },
  });
  for (const key of ['first-key', 'first-key', 'acme-key']) await chat(penstock, key);
  const cwd = temporaryDirectory(t, {
    'calls.csv': (await callAdmin(penstock, 'GET /v1/calls?format=csv')).body,
    'next.yaml': `
limits:
  person: {algorithm: fixed_window, rate: 0.15/month, unit: usd, key: tenant}
  team: {algorithm: fixed_window, rate: 0.25/month, unit: usd, key: team}
tenants: {"1001": {limits: [{person: {rate: 1/month}}]}}`,
  });
  const replay = async (...args) => {
    const { code, stdout, stderr } = await runPenstock(
      ['replay', 'calls.csv', '--config', 'next.yaml', ...args],
      { cwd },
    );
    assert.equal(code, 0, stderr);
    return stdout + stderr;
  };
  assert.match(await replay('--limits', 'person'), /^3 admitted/m);
  assert.match(await replay('--limits', 'team'), /'team' counts by team, which is not read/);
  const byTeam = await replay('--limits', 'team', '--column', 'key=team');
  assert.match(byTeam, /^2 admitted/m);
  assert.doesNotMatch(byTeam, /is not read/);
});

test('a change to a misspelt tenant says that there is none', async (t) => {
  const { penstock } = await startManaged(t);
  const response = await callAdmin(penstock, 'PATCH /v1/tenants/acne', { billing_day: 17 });
  assert.deepEqual(
    [response.status, response.json().detail],
    [400, 'There is no tenant "acne", and a new one needs a plan.'],
  );
});
