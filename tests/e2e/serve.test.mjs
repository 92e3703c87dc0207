// The life of a server: reloads, logs and stopping.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http2 from 'node:http2';
import path from 'node:path';
import { test } from 'node:test';
import {
  cleanUp,
  connectRaw,
  gatewayConfig,
  keepAliveAgent,
  repeat,
  request,
  runPenstock,
  sanitized,
  sendRaw,
  startCommand,
  startHoldingUpstream,
  startPenstock,
  startUpstream,
  tally,
  temporaryDirectory,
  until,
  writeFiles,
} from './support/index.mjs';

const allowing = (upstream, count, rest) =>
  gatewayConfig(upstream, {
    limits: { quota: { algorithm: 'sliding_log', rate: `${count}/10min` } },
    ...rest,
  });
const send = async (penstock, count) => tally(await repeat(count, () => request(penstock.url('/'))));

test('a reload keeps what was used, unless the limit changes its kind', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await startPenstock(t, allowing(upstream, 3));
  assert.deepEqual(await send(penstock, 4), { 200: 3, 429: 1 });
  assert.ok(await penstock.reload(allowing(upstream, 5)));
  assert.deepEqual(await send(penstock, 4), { 200: 2, 429: 2 });
  assert.ok(await penstock.reload(gatewayConfig(upstream, { limits: { quota: { rate: '3/10min' } } })));
  assert.deepEqual(await send(penstock, 4), { 200: 3, 429: 1 });
});

test('a bad file changes nothing, and the log says why', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await startPenstock(t, allowing(upstream, 2));
  const badFiles = [
    ['limits: {quota: {rat: 5/s}}', /penstock\.yaml:1.*rat/],
    [allowing(upstream, 9, { access_log: 'missing/folder/access.log' }), /missing\/folder/],
    ['', /penstock\.yaml|no listener/],
    ['limits: {quota: {rate: 5/s}}', /no listener/],
  ];
  for (const [config, cause] of badFiles) {
    penstock.writeConfig(config);
    assert.equal(await penstock.reload(), false);
    assert.match(penstock.log, cause);
  }
  assert.deepEqual(await send(penstock, 3), { 200: 2, 429: 1 });
});

test('a reload names the settings that need a restart, and applies the rest', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await startPenstock(t, allowing(upstream, 1));
  assert.ok(await penstock.reload(allowing(upstream, 2, { workers: 3, listen: { gateway: '127.0.0.2:0' } })));
  assert.match(penstock.log, /only a restart can change workers, listen\.gateway/);
  assert.deepEqual(await send(penstock, 3), { 200: 2, 429: 1 });
});

test('requests in flight end under the config that they began with', async (t) => {
  const [before, after] = [await startHoldingUpstream(t), await startUpstream(t)];
  const limits = { slot: { algorithm: 'concurrency', capacity: 1 } };
  const penstock = await startPenstock(t, gatewayConfig(before, { limits }));
  const open = request(penstock.url('/'));
  await until(() => before.held[0]);
  assert.ok(await penstock.reload(gatewayConfig(after, { limits })));
  assert.deepEqual(await send(penstock, 1), { 429: 1 });
  before.held[0].end('old');
  assert.equal((await open).body, 'old');
  assert.equal((await request(penstock.url('/'))).body, 'ok');
});

test('reloads under load lose no request and no count', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await startPenstock(t, allowing(upstream, 500));
  const agent = keepAliveAgent(t);
  const load = repeat(1000, () => request(penstock.url('/'), { agent }), 16);
  await repeat(10, async () => assert.ok(await penstock.reload()));
  assert.deepEqual(tally(await load), { 200: 500, 429: 500 });
});

test("watch follows a ConfigMap's swapped link, and a secret's file", async (t) => {
  const upstream = await startUpstream(t);
  const directory = temporaryDirectory(t, { key: 'first-key\n' });
  const publish = (version, count) => {
    const upstreams = { app: { url: upstream.url, api_key: `\${file:${directory}/key}` } };
    const config = allowing(upstream, count, { watch: true, upstreams });
    writeFiles(directory, { [`${version}/penstock.yaml`]: JSON.stringify(config) });
    fs.symlinkSync(version, path.join(directory, '..data_tmp'));
    fs.renameSync(path.join(directory, '..data_tmp'), path.join(directory, '..data'));
  };
  publish('..v1', 1);
  fs.symlinkSync('..data/penstock.yaml', path.join(directory, 'penstock.yaml'));
  const penstock = await startCommand(t, ['serve', '--config', path.join(directory, 'penstock.yaml')]);
  assert.deepEqual(await send(penstock, 2), { 200: 1, 429: 1 });

  publish('..v2', 2);
  fs.rmSync(path.join(directory, '..v1'), { recursive: true });
  await penstock.waitForLog(/config reloaded/);
  writeFiles(directory, { key: 'second-key\n' });
  await penstock.waitForLog(/config reloaded/, 2);
  assert.deepEqual(await send(penstock, 2), { 200: 1, 429: 1 });
  assert.deepEqual(
    upstream.requests.map((each) => each.headers.authorization),
    ['Bearer first-key', 'Bearer second-key'],
  );
});

test('SIGTERM finishes the requests in flight, closes idle connections and takes no new ones', async (t) => {
  const upstream = await startHoldingUpstream(t);
  const penstock = await startPenstock(t, allowing(upstream, 9));
  const idle = await connectRaw(t, penstock.ports.gateway);
  const open = request(penstock.url('/'), { agent: keepAliveAgent(t) });
  await until(() => upstream.held[0]);

  const stopped = penstock.stop();
  await penstock.waitForLog(/draining/);
  await idle.waitForClose();
  await assert.rejects(request(penstock.url('/')));
  upstream.held[0].end('finished');
  const { body, headers } = await open;
  assert.deepEqual([body, headers.connection], ['finished', 'close']);
  await stopped;
  assert.doesNotMatch(penstock.log, /closing the connections/);
});

test('draining ends at drain_timeout, or at a second signal', async (t) => {
  for (const drain_timeout of ['100ms', '1h']) {
    const upstream = await startHoldingUpstream(t);
    const penstock = await startPenstock(t, allowing(upstream, 9, { drain_timeout }));
    const cut = assert.rejects(request(penstock.url('/')));
    await until(() => upstream.held[0]);
    if (drain_timeout === '1h') {
      penstock.signal('SIGINT');
      await penstock.waitForLog(/draining/);
    }
    await penstock.stop();
    await cut;
    assert.match(penstock.log, /closing the connections/);
  }
});

test('the access log names the deciding limit, keeps text as text, and reopens on SIGHUP', async (t) => {
  const upstream = await startUpstream(t);
  const limits = { quota: { rate: '1/min', capacity: 2 }, trial: { rate: '1/min', shadow: true } };
  const penstock = await startPenstock(
    t,
    gatewayConfig(upstream, { limits, access_log: 'access.log', workers: 1 }),
  );
  const file = path.join(penstock.directory, 'access.log');
  await repeat(2, () =>
    request(penstock.url('/a?api_key=secret'), { headers: { 'User-Agent': 'say "hi"' } }),
  );
  fs.renameSync(file, `${file}.1`);
  await penstock.reload();
  await request(penstock.url('/b'));
  await penstock.stop();

  const rotated = fs.readFileSync(`${file}.1`, 'utf8').trimEnd().split('\n');
  assert.equal(rotated.length, 2);
  assert.match(
    rotated[0],
    /^127\.0\.0\.1 - - \[\d\d\/\w{3}\/\d{4}(:\d\d){3} \+0000\] "GET \/a HTTP\/1.1" 200 2 "-" "say \\"hi\\"" /,
  );
  assert.match(
    rotated[1],
    /decision="allowed" limit="quota" shadow="trial" cause="upstream" request_id="\w+" duration=[\d.]+$/,
  );
  assert.match(
    fs.readFileSync(file, 'utf8'),
    /^[^\n]*"GET \/b HTTP\/1.1" 429 .*decision="refused" limit="quota".*\n$/,
  );
});

test('the access log has each request’s version of HTTP', async (t) => {
  const config = gatewayConfig(await startUpstream(t), { access_log: 'access.log', workers: 1 });
  const penstock = await startPenstock(t, config);
  await sendRaw(t, Number(new URL(penstock.url()).port), 'GET /old HTTP/1.0\r\n\r\n');
  await request(penstock.url('/usual'));
  const session = http2.connect(penstock.url());
  cleanUp(t, () => session.destroy());
  await once(session.request({ ':path': '/new' }).resume(), 'end');
  session.close();
  await penstock.stop();
  const log = path.join(penstock.directory, 'access.log');
  assert.deepEqual(fs.readFileSync(log, 'utf8').match(/GET [^"]+/g), [
    'GET /old HTTP/1.0',
    'GET /usual HTTP/1.1',
    'GET /new HTTP/2.0',
  ]);
  const replayed = await runPenstock(['replay', log, '--rate', '2/h']);
  assert.match(replayed.stdout, /^3 requests from 1 client, .*\n.* from 1 client; 0 rows skipped\n/);
});

test('with JSON logs every line is JSON', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await startPenstock(
    t,
    allowing(upstream, 1, { log: { format: 'json' }, access_log: true, workers: 1 }),
  );
  await send(penstock, 2);
  await penstock.reload('limits: [');
  await penstock.stop();
  const parse = (text) =>
    text
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
  assert.ok(
    parse(penstock.stderr).some(({ level, message }) => level === 'error' && /not reloaded/.test(message)),
  );
  assert.deepEqual(
    parse(penstock.stdout).map(({ ip, status, decision, limit }) => [ip, status, decision, limit]),
    [
      ['127.0.0.1', 200, 'allowed', 'quota'],
      ['127.0.0.1', 429, 'refused', 'quota'],
    ],
  );
});

test('at max_keys, evictions are logged and an exhausted key stays refused', async (t) => {
  const limits = { quota: { rate: '1/10min', capacity: 5, key: 'header:X-Key' } };
  const penstock = await startPenstock(t, gatewayConfig(await startUpstream(t), { limits, max_keys: 1000 }));
  const agent = keepAliveAgent(t);
  const as = (key) => request(penstock.url('/'), { headers: { 'X-Key': key }, agent });
  assert.deepEqual(tally(await repeat(6, () => as('heavy'))), { 200: 5, 429: 1 });
  await repeat(3000, as, 16);
  await penstock.waitForLog(/max_keys reached: evicted [1-9]/);
  assert.equal((await as('heavy')).status, 429);
});

test('the memory of idle keys goes back to the system, with no traffic', { skip: sanitized }, async (t) => {
  const limits = { recent: { algorithm: 'sliding_log', rate: '5/8s' } };
  const penstock = await startPenstock(t, { listen: { api: '127.0.0.1:0' }, workers: 1, limits });
  const before = penstock.memory().resident;
  const check = (key, fields = '') => {
    const body = JSON.stringify({ limits: ['recent'], key: `user-${key}` });
    return `POST /v1/check HTTP/1.1\r\nHost: a\r\n${fields}Content-Length: ${body.length}\r\n\r\n${body}`;
  };
  const raw = await connectRaw(t, penstock.ports.api);
  raw.write(Array.from({ length: 400_000 }, (_, key) => check(key)).join(''));
  raw.write(check('last', 'Connection: close\r\n'));
  await raw.waitForClose();
  const grown = penstock.memory().resident - before;
  assert.ok(grown > 40e6, `the keys took only ${grown} bytes`);
  await until(() => penstock.memory().resident - before < grown / 2);
});
