// In most files under logs/, 203.0.113.7 makes four requests and 198.51.100.9 two, within a second.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {
  binary,
  gatewayConfig,
  long,
  root,
  runPenstock,
  runProgram,
  startPenstock,
  startUpstream,
  temporaryDirectory,
  until,
} from './support/index.mjs';

const sample = (name) => path.join(root, 'tests/e2e/logs', name);

async function replay(...args) {
  const { code, stdout, stderr } = await runPenstock(['replay', ...args, '--json']);
  assert.equal(code, 0, stderr);
  return { ...JSON.parse(stdout), stderr };
}

function files(t, contents) {
  const directory = temporaryDirectory(t, contents);
  return Object.keys(contents).map((name) => path.join(directory, name));
}

function assertUsualResult(report) {
  assert.deepEqual([report.requests, report.clients, report.refused, report.skipped], [6, 2, 2, 0]);
  assert.equal(report.most_refused[0].key, '203.0.113.7');
  assert.equal(report.stderr, '');
}

for (const [file, format] of Object.entries({
  'syslog-prefix.log': 'access log',
  'forwarded-list.log': 'access log',
  'caddy-json.log': 'Caddy',
  'traefik-json.log': 'Traefik',
  'cloudflare-json.log': 'Cloudflare',
  'aws-alb.log': 'AWS ALB',
  'w3c.log': 'IIS',
  'haproxy.log': 'HAProxy',
  'envoy.log': 'Envoy',
})) {
  test(`${file} is read as ${format}, with its real clients`, async () => {
    const report = await replay(sample(file), '--rate', '2/min');
    assertUsualResult(report);
    assert.deepEqual(
      report.formats.map((each) => each.name),
      [format],
    );
  });
}

test('a proxy is trusted by the option or the config, and named if it is not', async (t) => {
  const log = sample('forwarded-last.log');
  assertUsualResult(await replay(log, '--rate', '2/min', '--trusted-proxies', '10.0.0.0/8'));
  const [config] = files(t, {
    'penstock.yaml':
      'trusted_proxies: [10.0.0.0/8]\nlimits: {it: {rate: 2/min, key: ip}}\nroutes: [{path: /a, limits: [it]}]',
  });
  assertUsualResult(await replay(log, '--config', config));
  assert.match((await replay(log, '--rate', '2/min')).stderr, /If 10\.0\.0\.2 is your proxy, give --trusted/);
});

test('the report names the format, the fields and the unit', async () => {
  const { stdout } = await runPenstock(['replay', sample('traefik-json.log'), '--rate', '2/min']);
  assert.match(stdout, /^Read as Traefik: time=StartUTC, ip=ClientHost, duration=Duration in ns, /m);
});

test('several files are one trace, and a skipped line names its file', async (t) => {
  const [empty, torn] = files(t, { empty: '', torn: `${fs.readFileSync(sample('envoy.log'), 'utf8')}cut\n` });
  const report = await replay(sample('haproxy.log'), empty, torn, '--rate', '2/min');
  assert.deepEqual([report.requests, report.clients, report.refused], [12, 2, 8]);
  assert.deepEqual([report.skipped_rows[0].file, report.skipped_rows[0].line], [torn, 7]);
  const compared = await runPenstock(['compare', sample('haproxy.log'), torn, '--rate', '2/min', '--json']);
  assert.equal(JSON.parse(compared.stdout)[0].requests, 12);
  assert.match((await runPenstock(['replay', torn, torn, '--rate', '2/min'])).stderr, /is given twice/);
});

test('durations are read in the unit of their format', async (t) => {
  const line = (second) =>
    `192.0.2.1 - - [05/Jan/2026:13:00:0${second} +0000] "GET / HTTP/1.1" 200 5 "-" "-" 80 3.000 [app] []\n`;
  const [config, ingress] = files(t, {
    'penstock.yaml': 'limits: {open: {algorithm: concurrency, capacity: 1}}',
    ingress: [3, 5, 6].map(line).join(''),
  });
  const envoy = await replay(sample('envoy-json-durations.log'), '--config', config);
  assert.deepEqual([envoy.requests, envoy.refused], [3, 0]);
  assert.equal((await replay(ingress, '--config', config)).refused, 1);
});

test('times from the start of a trace need their unit', async (t) => {
  const [config] = files(t, { 'penstock.yaml': 'limits: {tpm: {rate: 2000/min, unit: tokens}}' });
  const args = [sample('relative-times.jsonl'), '--config', config];
  const asked = await runPenstock(['replay', ...args]);
  assert.equal(asked.code, 1);
  assert.match(asked.stderr, /line 1: time '0' .* give --numeric-time s, ms, us or ns/);
  const report = await replay(...args, '--numeric-time', 'ms');
  assert.deepEqual([report.refused, report.spend.input_tokens, report.spend.output_tokens], [1, 1700, 300]);
});

for (const format of ['text', 'json']) {
  test(`the gateway's own ${format} log replays to the decisions that it made`, async (t) => {
    const directory = temporaryDirectory(t);
    const config = gatewayConfig(await startUpstream(t), {
      limits: { it: { rate: '2/h', key: 'ip' } },
      access_log: { file: 'access.log', format },
    });
    const penstock = await startPenstock(t, config, { directory });
    for (let i = 0; i < 3; i++) await (await fetch(penstock.url('/'))).text();
    const log = path.join(directory, 'access.log');
    await until(() => fs.readFileSync(log, 'utf8').split('\n').length > 3);
    const { requests, refused, formats } = await replay(
      log,
      '--config',
      path.join(directory, 'penstock.yaml'),
    );
    assert.deepEqual([requests, refused], [3, 1]);
    assert.deepEqual([formats[0].name, formats[0].duration_unit], ['Penstock access log', 's']);
  });
}

test('a long replay shows its progress, only on a terminal', { skip: !long }, async (t) => {
  const cwd = temporaryDirectory(t, { trace: `time,key\n${'1,a\n'.repeat(200_000)}` });
  const command = `'${binary}' replay trace --rate 1/s`;
  const { stdout } = await runProgram('script', ['-qec', command, '/dev/null'], { cwd });
  assert.match(stdout, /Reading: 100000 rows.*Deciding: 50% of 200000 rows.*200000 requests/s);
  assert.equal((await runPenstock(['replay', 'trace', '--rate', '1/s'], { cwd })).stderr, '');
});

test('a suggested concurrency is the smallest that leaves the share untouched', async (t) => {
  // Client n starts a request each second, and each takes n seconds.
  const rows = [1, 2, 3, 4, 5].flatMap((n) => Array.from({ length: 9 }, (_, i) => `${i},client-${n},${n}`));
  const limit = (capacity) => `limits: {open: {algorithm: concurrency, capacity: ${capacity}}}`;
  const [trace, three, four] = files(t, {
    trace: ['time,key,duration', ...rows].join('\n'),
    'three.yaml': limit(3),
    'four.yaml': limit(4),
  });
  const sized = { rate: null, capacity: '4', clients: 5, untouched: 4 };
  const tight = await replay(trace, '--config', three, '--suggest', '80%');
  assert.deepEqual(tight.suggestions, [{ limit: 'open', ...sized }]);
  assert.equal(tight.refused_clients, 2);
  assert.equal((await replay(trace, '--config', four)).refused_clients, 1);
  const beside = await replay(trace, '--rate', '1/s', '--suggest', '80%');
  assert.deepEqual(beside.suggestions[1], { limit: 'concurrency', ...sized });
});

test('a copy in S3 counts as one request, though its log has two records', async () => {
  const record = (operation, request) =>
    `owner bucket [16/Nov/2023:18:15:46 +0000] 192.0.2.1 - ID ${operation} a ${request} 200 - 5 - 20 - "-" "x" -\n`;
  const input = record('REST.COPY.OBJECT_GET', '-') + record('REST.COPY.OBJECT', '"PUT /b HTTP/1.1"');
  const { stdout, stderr } = await runPenstock(['replay', '-', '--rate', '1/min', '--json'], { input });
  const { requests, refused } = JSON.parse(stdout);
  assert.deepEqual({ requests, refused }, { requests: 1, refused: 0 });
  assert.match(stderr, /second record of a request/);
});
