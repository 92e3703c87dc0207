import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import zlib from 'node:zlib';
import { ModelKey } from './support/exact-model.mjs';
import { runPenstock, sharedData, temporaryDirectory } from './support/index.mjs';

const algorithms = ['token_bucket', 'leaky_bucket', 'sliding_log', 'sliding_counter', 'fixed_window'];
const micros = (seconds) => BigInt(Math.round(seconds * 1e6));
const linesOf = (text) => text.split(/\r?\n/).filter(Boolean);

/** Replays `trace`, a file's content, under `config`. */
async function replay(t, trace, config, ...args) {
  const directory = temporaryDirectory(t, { trace, 'penstock.yaml': JSON.stringify(config) });
  const result = await runPenstock(['replay', 'trace', '--config', 'penstock.yaml', ...args], {
    cwd: directory,
  });
  assert.deepEqual(fs.readdirSync(directory).sort(), ['penstock.yaml', 'trace']);
  return result;
}
const reportOf = async (...args) => JSON.parse((await replay(...args, '--json')).stdout);
const decisionsOf = async (...args) =>
  linesOf((await replay(...args, '--decisions')).stdout).map((line) => JSON.parse(line));

function assertAgrees(decisions, rows, rule) {
  const keys = new Map();
  const inOrder = [...rows].sort((a, b) => Number(a.time - b.time));
  assert.equal(decisions.length, rows.length);
  inOrder.forEach(({ line, time, key, cost }, i) => {
    if (!keys.has(key)) keys.set(key, new ModelKey(rule));
    const model = keys.get(key);
    const decision = decisions[i];
    const where = `${rule.algorithm}, line ${line}`;
    assert.equal(decision.line, line, where);
    assert.equal(decision.allowed, model.admits(time, cost), where);
    assert.ok(model.isFirstChance(time, cost, micros(decision.retry_after)), where);
    if (rule.algorithm === 'leaky_bucket' && decision.allowed) {
      assert.ok(model.isFirstChance(time, model.capacity, micros(decision.delay)), where);
    }
    if (decision.allowed) model.admit(time, cost);
    assert.equal(BigInt(decision.remaining), model.room(time).floor(), where);
    assert.ok(model.isFirstChance(time, model.capacity, micros(decision.reset_after)), where);
  });
  const refused = decisions.filter((decision) => !decision.allowed).length;
  assert.ok(refused > rows.length / 20 && refused < rows.length / 2, `${refused} refusals are a poor test`);
}

test('the summary has one of each thing in the singular', async (t) => {
  const config = { limits: { only: { rate: '1/s' } } };
  const { stdout } = await replay(t, 'time,key\n1,ann\nsoon,ann\n', config);
  assert.match(stdout, /^1 request from 1 client, .*\n.* from 0 clients; 1 row skipped\n/);
});

const accessLog = sharedData('access.log');
test('a real access log is decided as an exact model decides it', { skip: accessLog.skip }, async (t) => {
  const text = fs.readFileSync(accessLog.file, 'latin1');
  const rows = linesOf(text).map((entry, i) => {
    const [, key, date, clock] = entry.match(/^(\S+) .*?\[(.*?):(.*?)\]/);
    return {
      line: i + 1,
      key,
      cost: 1n,
      time: BigInt(Date.parse(`${date.replaceAll('/', ' ')} ${clock}`)) * 1000n,
    };
  });
  for (const algorithm of algorithms) {
    const config = { limits: { it: { algorithm, rate: '7/45s', key: 'ip' } } };
    assertAgrees(await decisionsOf(t, text, config, '--limits', 'it'), rows, {
      algorithm,
      amount: 7,
      period: 45e6,
    });
  }
});

const llmTrace = sharedData('llm-trace.csv');
test('a real LLM trace is decided as an exact model decides it', { skip: llmTrace.skip }, async (t) => {
  const text = fs.readFileSync(llmTrace.file, 'utf8');
  const rows = linesOf(text)
    .slice(1)
    .map((entry, i) => {
      const [, second, fraction, input, output] = entry.match(/^(.*)\.(\d{6})\d,(\d+),(\d+)$/);
      const time = BigInt(Date.parse(`${second}Z`)) * 1000n + BigInt(fraction);
      return { line: i + 2, key: '', time, cost: BigInt(input) + BigInt(output) };
    });
  for (const algorithm of algorithms) {
    const config = { limits: { it: { algorithm, rate: '350003/min', unit: 'tokens' } } };
    assertAgrees(await decisionsOf(t, text, config, '--limits', 'it'), rows, {
      algorithm,
      amount: 350003,
      period: 60e6,
    });
  }
  const priced = { limits: { it: { rate: '1M/s' } }, models: { m: { input: 2, output: 8 } } };
  const { spend } = await reportOf(t, text, priced, '--model', 'm');
  assert.deepEqual(spend, {
    input_tokens: 22_361_870,
    output_tokens: 4_088_665,
    usd: '77.43306',
    unpriced: 0,
  });
});

test('the report says who is hurt, when, and which rows were skipped', async (t) => {
  const trace = 'time,key\n60,a\n61,a\n62,a\nsoon,a\n63,b\n130,a\n';
  const config = {
    limits: { live: { algorithm: 'fixed_window', rate: '2/min' }, trial: { rate: '1/h', shadow: true } },
    store: { url: 'redis://127.0.0.1:1' },
  };
  const report = await reportOf(t, trace, config);
  assert.deepEqual([report.requests, report.admitted, report.refused, report.skipped], [5, 4, 1, 1]);
  assert.deepEqual(
    report.limits.map((each) => [each.limit, each.refused]),
    [
      ['live', 1],
      ['trial', 3],
    ],
  );
  const at = '1970-01-01T00:01:02Z';
  assert.deepEqual(report.most_refused, [
    { key: 'a', requests: 4, refused: 1, first_refused: at, last_refused: at },
  ]);
  assert.equal(report.worst_periods[0].from, '1970-01-01T00:01:00Z');

  const { stdout, stderr } = await replay(t, trace, config);
  assert.match(stdout, /4 admitted, 0 of them delayed; 1 refused \(20.0%\)/);
  assert.match(stderr, /Skipped line 5: time 'soon'/);
});

test('gzip and standard input give the same result', async (t) => {
  const trace = '{"time":1,"key":"a","cost":2}\n{"time":1,"key":"a","cost":2}\n';
  const zipped = await reportOf(t, zlib.gzipSync(trace), { limits: { rate: { rate: '3/s' } } });
  const piped = await runPenstock(['replay', '-', '--rate', '3/s', '--json'], { input: trace });
  assert.deepEqual(JSON.parse(piped.stdout), zipped);
  assert.equal(zipped.refused, 1);
});

test('through the routes, waits, statuses, durations and tenants all count', async (t) => {
  const config = {
    limits: {
      login: { algorithm: 'sliding_log', rate: '1/h', key: 'ip', count: { status: [401] } },
      paced: { rate: '1/2s' },
      parallel: { algorithm: 'concurrency', capacity: 1 },
    },
    plans: { free: ['parallel'] },
    tenants: { acme: { plan: 'free', keys: ['acme-secret-key-1'] } },
    routes: [
      { path: '/login', limits: ['login'] },
      { path: '/slow', limits: ['paced'], wait: '3s' },
      { path: '/api', auth: true },
    ],
  };
  const rows = [
    [1, '192.0.2.1', '/login', 200, 0, true],
    [2, '192.0.2.1', '/login', 401, 0, true],
    [3, '192.0.2.1', '/login', 200, 0, false],
    [10, '192.0.2.1', '/slow', 200, 0, true],
    [10, '192.0.2.1', '/slow', 200, 0, true],
    [10, '192.0.2.1', '/slow', 200, 0, false],
    [20, 'acme', '/api', 200, 5, true],
    [24, 'acme', '/api', 200, 5, false],
    [25, 'acme', '/api', 200, 5, true],
    [30, '192.0.2.1', '/api', 200, 0, false],
    [31, '192.0.2.1', '/other', 200, 0, false],
  ];
  const trace = ['time,key,path,status,duration', ...rows.map((row) => row.slice(0, 5).join())].join('\n');
  const decisions = await decisionsOf(t, trace, config);
  assert.deepEqual(
    decisions.map((each) => each.allowed),
    rows.map((row) => row[5]),
  );
  assert.equal(decisions[4].waited, 2);
  assert.deepEqual(
    decisions.slice(-2).map((each) => each.status),
    [401, 404],
  );
});

test('a suggestion is the tightest rate that leaves the share untouched', async (t) => {
  const rows = Array.from({ length: 10 }, (_, i) => Array(3 * (i + 1)).fill(`5,client-${i}`));
  const trace = ['time,key', ...rows.flat()].join('\n');
  const limit = (rate) => ({ limits: { it: { algorithm: 'sliding_log', rate } } });
  const { suggestions } = await reportOf(t, trace, limit('1/min'), '--suggest', '80%');
  assert.deepEqual(suggestions, [{ limit: 'it', rate: '24/min', capacity: '24', clients: 10, untouched: 8 }]);
  assert.equal((await reportOf(t, trace, limit('24/min'))).refused_clients, 2);
  assert.equal((await reportOf(t, trace, limit('23/min'))).refused_clients, 3);
});

test('dollars are counted exactly, and a call with no price is not free', async (t) => {
  const config = { limits: { budget: { algorithm: 'fixed_window', rate: '1/day', unit: 'usd' } } };
  const report = await reportOf(t, `time,key,cost\n${'1,a,0.30\n'.repeat(4)}`, config);
  assert.deepEqual([report.admitted, report.spend.usd], [3, '0.9']);
  const unpriced = await replay(t, 'time,key,model,input_tokens\n1,a,new,5\n', config);
  assert.equal(unpriced.code, 1);
  assert.match(unpriced.stderr, /the model 'new' no price/);
});

test('a request takes one slot, whatever it costs', async (t) => {
  const limits = { parallel: { algorithm: 'concurrency', capacity: 2 } };
  const rows = (cost) => `time,key,cost,duration\n${`1,a,${cost},5\n`.repeat(3)}`;
  const withTokens = { limits: { ...limits, tpm: { rate: '9000/min', unit: 'tokens' } } };
  const withDollars = { limits: { ...limits, budget: { rate: '1/day', unit: 'usd' } } };
  for (const report of [
    await reportOf(t, rows(500), withTokens),
    await reportOf(t, rows(0.01), withDollars),
  ]) {
    assert.deepEqual([report.admitted, report.refused], [2, 1]);
  }
});

test('through the routes, keys with no address stay separate clients, and ports are dropped', async (t) => {
  const config = { limits: { it: { rate: '1/h', key: 'ip' } }, routes: [{ path: '/', limits: ['it'] }] };
  const decisions = await decisionsOf(t, 'time,key\n1,a\n2,b\n3,a\n4,192.0.2.1:80\n5,192.0.2.1:81\n', config);
  assert.deepEqual(
    decisions.map((each) => each.allowed),
    [true, true, false, true, false],
  );
});

test('the plan that is asked for is tried, not the one that a row had', async (t) => {
  const config = { limits: { it: { rate: '1/h' } }, plans: { free: ['it'], pro: [{ it: { rate: '9/h' } }] } };
  const report = await reportOf(t, 'time,key,plan\n1,a,free\n2,a,free\n', config, '--plan', 'pro');
  assert.equal(report.admitted, 2);
});

test('an IPv6 /64 is one client, in the report and in a comparison', async (t) => {
  const input = 'time,key\n1,2001:db8::1\n1,2001:DB8::2\n1,2001:db8::3\n1,2001:db8:0:1::1\n';
  const report = await reportOf(t, input, { limits: { it: { rate: '1/h' } } });
  assert.deepEqual([report.admitted, report.clients, report.refused_clients], [2, 2, 1]);
  assert.equal(report.most_refused[0].key, '2001:db8::/64');
  const { stdout } = await runPenstock(['compare', '-', '--rate', '1/h', '--json'], { input });
  assert.equal(JSON.parse(stdout)[0].algorithms[0].admitted, 2);
});

test("Anthropic's cache reads and writes are parts of the input, at their own prices", async (t) => {
  const usage = {
    input_tokens: 10,
    cache_read_input_tokens: 1000,
    cache_creation_input_tokens: 100,
    output_tokens: 1,
  };
  const config = {
    limits: { it: { rate: '1/s' } },
    models: { m: { input: 3, cached_input: 0.3, output: 15 } },
  };
  const { spend } = await reportOf(t, JSON.stringify({ time: 1, key: 'a', model: 'm', usage }), config);
  assert.deepEqual([spend.input_tokens, spend.usd], [1110, '0.000945']);
});

test('a limit whose column is missing is named', async (t) => {
  const limits = { tpm: { rate: '9/min', unit: 'tokens' }, slots: { algorithm: 'concurrency', capacity: 1 } };
  const { stderr } = await replay(t, 'time,key,size\n1,a,500\n', { limits });
  assert.match(stderr, /'tpm' is not tested/);
  assert.match(stderr, /'slots' refuses nothing/);
  assert.equal((await replay(t, 'time,key,cost,duration\n1,a,5,1\n', { limits })).stderr, '');
});

test('a wrong call names its cause', async (t) => {
  const unknown = await replay(t, 'time\n1\n', { limits: { login: { rate: '1/s' } } }, '--limits', 'logn');
  assert.equal(unknown.code, 2);
  assert.match(unknown.stderr, /logn/);
  const absent = await runPenstock([
    'replay',
    path.join(temporaryDirectory(t), 'absent.log'),
    '--rate',
    '1/s',
  ]);
  assert.equal(absent.code, 1);
  assert.match(absent.stderr, /absent\.log.*No such file/);
});

test('JSON reports write ordinary numbers', async (t) => {
  const input = 'time,key\n1700000000,a\n1700000000,a\n';
  const limits = { plain: { rate: '4/s' }, shaped: { algorithm: 'leaky_bucket', rate: '4/s' } };
  const { stdout } = await replay(t, input, { limits }, '--limits', 'plain,shaped', '--json');
  assert.match(stdout, /"longest_delay":0}.*"longest_delay":0\.25}/);
  const compared = await runPenstock(['compare', '-', '--rate', '4/s', '--json'], { input });
  assert.match(compared.stdout, /"mean_delay":0,"longest_delay":0,/);
});
