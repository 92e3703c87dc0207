import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { callAdmin, chat, startManaged } from './support/admin.mjs';
import { patient, perUser, startFleet } from './support/fleet.mjs';
import {
  freePort,
  gatewayConfig,
  long,
  makeCertificate,
  repeat,
  request,
  runPenstock,
  sleep,
  startHoldingUpstream,
  startPenstock,
  tally,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { callerOf, meteredConfig, monthly } from './support/metered.mjs';
import { startProvider } from './support/provider.mjs';
import { startCluster, startRedis } from './support/redis.mjs';

const algorithms = ['token_bucket', 'sliding_log', 'sliding_counter', 'fixed_window'];
const eachAlgorithm = (limit) =>
  Object.fromEntries(algorithms.map((algorithm) => [algorithm, { algorithm, ...limit }]));

test('three gateways under flood admit exactly the limit', async (t) => {
  const limits = eachAlgorithm({ rate: '200/month', key: 'global' });
  const { get, upstream } = await startFleet(t, { size: 3, store: patient(await startRedis(t)), limits });
  for (const name of algorithms) {
    assert.deepEqual(tally(await repeat(600, () => get(`/${name}`), 48)), { 200: 200, 429: 400 }, name);
  }
  assert.equal(upstream.requests.length, 800);
});

test('with leases they admit nearly all of it under skewed load, and never more', async (t) => {
  const redis = await startRedis(t);
  // A loan that is not repaid within one more lease counts as spent, so a slow machine needs a long one.
  const leaseMs = 1000;
  const limits = eachAlgorithm({ rate: '1000/month', key: 'global', lease: `${leaseMs}ms` });
  const { get } = await startFleet(t, { size: 3, store: patient(redis), limits });
  const skewed = (i) => (i % 50 === 0 ? 2 : Number(i % 10 === 1));
  const admitted = Object.fromEntries(algorithms.map((name) => [name, 0]));
  const flood = async (count) => {
    for (const name of algorithms) {
      admitted[name] += tally(await repeat(count, (i) => get(`/${name}`, 'ann', skewed(i)), 32))[200] ?? 0;
    }
    return Object.values(admitted).every((sum) => sum >= 950);
  };
  await flood(1200);
  // The load goes on while what the quiet gateways borrowed comes back.
  await until(
    () => flood(60),
    () => `95% of each limit: ${JSON.stringify(admitted)}`,
  );
  await sleep(1.2 * leaseMs);
  await flood(120);
  for (const name of algorithms) assert.ok(admitted[name] <= 1000, `${name} admitted ${admitted[name]}`);
});

test('200 parallel LLM calls on three gateways spend at most their budget, and all report it', async (t) => {
  const provider = await startProvider(t, { script: () => sleep(50) });
  const config = meteredConfig(provider, {
    listen: { gateway: '127.0.0.1:0', admin: '127.0.0.1:0' },
    store: patient(await startRedis(t)),
    limits: { budget: monthly(1, 'usd') },
    models: { 'test-model': { input: 0, output: 15 } },
  });
  const gateways = await repeat(3, () => startPenstock(t, config), 3);
  const answers = await repeat(200, (i) => callerOf(gateways[i % 3]).chat({ max_tokens: 1000 }), 200);
  assert.deepEqual(tally(answers), { 200: 66, 429: 134 });
  assert.equal(provider.used.output, 66_000);
  for (const gateway of gateways) {
    const usage = async () => (await request(gateway.url('/v1/usage?tenant=acme', 'admin'))).json();
    await until(async () => (await usage()).requests === 66);
    assert.equal((await usage()).usd, '0.99');
    const folder = path.join(gateway.directory, 'penstock-data');
    for (const name of fs.existsSync(folder) ? fs.readdirSync(folder) : []) assert.match(name, /^nodes-/);
  }
});

test('a key made on one gateway works on another, and the usage command reads the store', async (t) => {
  const { penstock: first, config } = await startManaged(t, { store: patient(await startRedis(t)) });
  const second = await startPenstock(t, config);
  const { key } = (await callAdmin(first, 'POST /v1/tenants/globex/keys')).json();
  await until(async () => (await chat(second, key)).status === 200);
  // A clean stop loses nothing.
  await second.stop();
  const { stdout, stderr } = await runPenstock(['usage', '--config', first.configFile]);
  assert.match(stdout, /globex.*0\.10/, stderr);
});

test('a slot lasts as long as its request, and expires when its gateway dies', async (t) => {
  const upstream = await startHoldingUpstream(t);
  const store = patient(await startRedis(t), { hold_ttl: '2s' });
  const limits = { slots: { algorithm: 'concurrency', capacity: 1, key: 'global' } };
  const { gateways, get } = await startFleet(t, { size: 2, store, limits, upstream });
  get('/slots', 'ann', 0).catch(() => {});
  await until(() => upstream.held.length === 1);
  await sleep(2500);
  assert.equal((await get('/slots', 'ann', 1)).status, 429);

  await gateways[0].kill();
  const admitted = until(async () => (await get('/slots', 'ann', 1)).status === 200);
  await until(() => upstream.held.length === 2);
  upstream.held[1].end();
  await admitted;
});

test('every windowed key expires, even when a gateway is killed', async (t) => {
  const redis = await startRedis(t);
  const limits = eachAlgorithm({ rate: '5/s', key: 'header:X-User' });
  const routes = [{ path: '/', upstream: 'app', limits: algorithms }];
  const { gateways, get } = await startFleet(t, { size: 2, store: patient(redis), limits, routes });
  const count = long ? 10_000 : 1500;
  await repeat(
    count,
    (i) => (i === count / 2 ? gateways[0].kill() : get('/', `user-${i % 300}`).catch(() => {})),
    20,
  );
  const lasting = `local names = {}
    for _, name in ipairs(redis.call('KEYS', '*')) do
      if redis.call('PTTL', name) == -1 then table.insert(names, name) end
    end
    return names`;
  const ofLimits = (names) => names.split('\n').filter((name) => name && !name.includes(':{ledger}:'));
  assert.deepEqual(ofLimits(await redis.ask('EVAL', lasting, 0)), []);
  await until(async () => ofLimits(await redis.ask('KEYS', '*')).every((name) => name.includes(':receipt:')));
});

test('a reload to a slower rate keeps idle keys, on every server of a Cluster, even after a failure', async (t) => {
  const nodes = await startCluster(t);
  const site = (rate) => ({
    store: patient(nodes[0]),
    limits: { a: { rate, key: 'header:X-User' } },
    routes: [{ path: '/', upstream: 'app', limits: ['a'] }],
  });
  const { gateways, upstream, get } = await startFleet(t, site('1/10min'));
  await repeat(30, (i) => get('/', `user-${i}`));
  await nodes[2].ask('ACL', 'SETUSER', 'default', '-scan');
  assert.ok(await gateways[0].reload(gatewayConfig(upstream, site('1/h'))));
  await gateways[0].waitForLog(/idle keys of limits that a reload has slowed/);
  assert.ok(await gateways[0].reload(gatewayConfig(upstream, site('1/day'))));
  for (const node of nodes) {
    await node.ask('ACL', 'SETUSER', 'default', '+scan');
    for (const key of (await node.ask('KEYS', 'penstock:v1:{[0-9a-f]*')).split('\n')) {
      await until(
        async () => Math.round(Number(await node.ask('TTL', key)) / 3600) === 24,
        `${key} to be kept`,
      );
    }
  }
});

test('prefixes keep two fleets apart on one store', async (t) => {
  const redis = await startRedis(t);
  for (const prefix of ['shop', 'blog:']) {
    const { get } = await startFleet(t, { store: patient(redis, { prefix }), limits: { a: perUser(2) } });
    assert.deepEqual(tally(await repeat(3, () => get('/a'))), { 200: 2, 429: 1 });
  }
});

test('TLS checks the store, and a password reaches it but not the log', async (t) => {
  const { certFile, keyFile } = await makeCertificate(t);
  const port = await freePort();
  const files = [`tls-cert-file ${certFile}`, `tls-key-file ${keyFile}`, `tls-ca-cert-file ${certFile}`];
  await startRedis(t, [`tls-port ${port}`, ...files, 'requirepass hunter2']);
  const store = patient(
    { url: `rediss://:hunter2@localhost:${port}` },
    { certificate_file: certFile, key_file: keyFile },
  );
  const limits = { a: perUser(2) };

  const trusting = await startFleet(t, { store: { ...store, ca_file: certFile }, limits });
  assert.deepEqual(tally(await repeat(3, () => trusting.get('/a'))), { 200: 2, 429: 1 });
  const wary = await startFleet(t, { store, limits });
  assert.equal((await wary.get('/a', 'bob')).status, 503);
  await wary.gateways[0].waitForLog(/store unavailable.*certificate/);
  assert.doesNotMatch(trusting.gateways[0].log + wary.gateways[0].log, /hunter2/);
});

test('Sentinels and the primary each get their own password', async (t) => {
  const primary = await startRedis(t, ['requirepass data-secret']);
  const lines = [
    `sentinel monitor main 127.0.0.1 ${primary.port} 1`,
    'sentinel auth-pass main data-secret',
    'requirepass watch-secret',
    'user watcher on >user-secret +ping +sentinel|get-master-addr-by-name',
  ];
  const { url } = await startRedis(t, lines, { sentinel: true });
  const start = (login) =>
    startFleet(t, {
      store: patient({ url: `${url}/2` }, { sentinel: 'main', password: 'data-secret', ...login }),
      limits: { a: perUser(2) },
    });

  const byPassword = await start({ sentinel_password: 'watch-secret' });
  const byUser = await start({ sentinel_username: 'watcher', sentinel_password: 'user-secret' });
  assert.equal((await byPassword.get('/a')).status, 200);
  assert.deepEqual(tally(await repeat(2, () => byUser.get('/a'))), { 200: 1, 429: 1 });
  const wrong = await start({ sentinel_password: 'wrong-secret' });
  assert.equal((await wrong.get('/a')).status, 503);
  await wrong.gateways[0].waitForLog(/store unavailable.*WRONGPASS/);
  for (const { gateways } of [byPassword, byUser, wrong]) assert.doesNotMatch(gateways[0].log, /-secret/);
});

test('a wrong store section names its line and no secret', async (t) => {
  for (const [section, message] of [
    ['url: "http://:hunter2@db"', /:3\b.*redis:\/\//s],
    ['url: "redis://:hunter2@db"\n  timeout: 0ms', /:4\b.*1ms/s],
    ['url: "redis://:hunter2@db"\n  prefix: "{a}"', /:4\b.*braces/s],
    ['timeout: 50ms', /url/],
  ]) {
    const directory = temporaryDirectory(t, { 'a.yaml': `limits: {a: {rate: 1/s}}\nstore:\n  ${section}\n` });
    const { code, stderr } = await runPenstock(['validate', path.join(directory, 'a.yaml')]);
    assert.equal(code, 2);
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /hunter2/);
  }
});
