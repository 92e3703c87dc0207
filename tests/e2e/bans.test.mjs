// Bans and blocks: whom they refuse, whom they spare, and that they last and spread.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { exportSPKI } from 'jose';
import { adminToken, callAdmin, chat, readAdmin, runAdmin, startManaged } from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import {
  connectRaw,
  gatewayConfig,
  makeCertificate,
  repeat,
  request,
  runPenstock,
  startPenstock,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { bearer, issuerName, makeSigner } from './support/issuer.mjs';
import { startRedis } from './support/redis.mjs';

const anyPort = '127.0.0.1:0';
const listen = {
  gateway: anyPort,
  api: anyPort,
  resp: anyPort,
  admin: { address: anyPort, token: adminToken },
};

/** `/login` answers 401, and two of those use up an address's limit. The test is a trusted proxy. */
async function loginConfig(t, changes = {}) {
  const app = await startUpstream(t, ({ url }, response) =>
    response.writeHead(url === '/login' ? 401 : 200).end(),
  );
  return gatewayConfig(app, {
    listen,
    trusted_proxies: ['127.0.0.1'],
    limits: { stuffing: { rate: '2/min', key: 'ip', count: { status: [401] }, ban: ['5min', '1h'] } },
    tenants: { acme: { keys: ['acme-key'] } },
    routes: [
      { path: '/login', upstream: 'app', limits: ['stuffing'] },
      { path: '/', upstream: 'app' },
    ],
    ...changes,
  });
}

const from = (penstock, address, path = '/', headers = {}) =>
  request(penstock.url(path), { headers: { 'x-forwarded-for': address, ...headers } });
const statusFrom = async (...args) => (await from(...args)).status;
const earnBan = (penstock, address) => repeat(3, () => from(penstock, address, '/login'));
const listed = async (penstock) =>
  (await readAdmin(penstock, '/v1/blocks')).blocks.map(({ kind, target }) => `${kind} ${target}`);
const metric = async (penstock, name) =>
  Number((await callAdmin(penstock, 'GET /metrics')).body.split(`\npenstock_${name} `)[1].split('\n')[0]);

test('an address that asks again is refused on every route and by forward auth, unless it has a token', async (t) => {
  const signer = await makeSigner();
  const identity = { jwt: { issuer: issuerName, audience: 'api', key_file: 'key.pem' } };
  const penstock = await startPenstock(t, await loginConfig(t, { identity }), {
    files: { 'key.pem': await exportSPKI(signer.publicKey) },
  });
  const [, second, third] = await earnBan(penstock, '203.0.113.7');
  assert.deepEqual([second.status, third.status, third.headers['retry-after']], [401, 429, '300']);
  assert.match(third.json().detail, /address is banned/);

  const token = await signer.sign({ sub: 'ann' });
  for (const [headers, status] of [
    [{}, 429],
    [{ 'x-api-key': 'acme-key' }, 429],
    [bearer(`${token.slice(0, -8)}AAAAAAAA`), 429],
    [bearer(token), 200],
  ]) {
    assert.equal(await statusFrom(penstock, '203.0.113.7', '/', headers), status);
  }
  assert.equal(await statusFrom(penstock, '203.0.113.8'), 200);

  const asked = await request(penstock.url('/v1/auth/envoy/', 'api'), {
    headers: { 'x-forwarded-for': '203.0.113.7' },
  });
  assert.equal(asked.status, 429);
  assert.ok(asked.headers['retry-after'] > 200);
  assert.equal(await metric(penstock, 'bans_total'), 1);
  assert.equal(await metric(penstock, 'blocked_requests_total{kind="ban"}'), 5);
});

test('bans and blocks outlast a restart, and so does lifting them', async (t) => {
  const config = await loginConfig(t);
  let penstock = await startPenstock(t, config);
  const restart = async () => {
    await penstock.stop();
    penstock = await startPenstock(t, config, { directory: penstock.directory });
  };
  assert.equal(
    (await runAdmin(penstock, 'block', '198.51.100.0/24', '--for', '1h', '--reason', 'scraping')).code,
    0,
  );
  await earnBan(penstock, '2001:db8::1');
  await restart();
  assert.deepEqual(await listed(penstock), ['block 198.51.100.0/24', 'ban 2001:db8::/64']);
  assert.match((await runAdmin(penstock, 'blocks')).stdout, /198\.51\.100\.0\/24 +block .* scraping/);
  const blocked = await from(penstock, '198.51.100.9');
  assert.equal(blocked.status, 403);
  assert.doesNotMatch(blocked.body, /scraping/);
  assert.equal(await statusFrom(penstock, '2001:db8::2'), 429);

  const inside = await runAdmin(penstock, 'unblock', '198.51.100.9');
  assert.equal(inside.code, 1);
  assert.match(inside.stderr, /198\.51\.100\.0\/24/);
  for (const target of ['198.51.100.0/24', '2001:db8::1', '2001:db8::1'])
    assert.equal((await runAdmin(penstock, 'unblock', target)).code, 0);
  await restart();
  assert.deepEqual(await listed(penstock), []);

  await penstock.stop();
  assert.equal((await runPenstock(['block', 'tenant:acme', '--config', penstock.configFile])).code, 0);
  await restart();
  assert.equal(await statusFrom(penstock, '203.0.113.7', '/', { 'x-api-key': 'acme-key' }), 403);
});

test('they reach the other nodes of a store within a second, and a block ends by itself', async (t) => {
  const config = await loginConfig(t, { store: patient(await startRedis(t)) });
  const [one, other] = await repeat(2, () => startPenstock(t, config), 2);
  const otherGives = (address, status) =>
    until(async () => (await statusFrom(other, address)) === status, `${status} for ${address}`);
  const delays = await repeat(3, async (i) => {
    await earnBan(one, `203.0.113.${7 + i}`);
    const bannedAt = performance.now();
    await otherGives(`203.0.113.${7 + i}`, 429);
    return performance.now() - bannedAt;
  });
  // The median, since a busy machine may stall one.
  assert.ok(delays.sort((a, b) => a - b)[1] < 1000, `bans took ${delays} ms to spread`);
  await callAdmin(other, 'DELETE /v1/blocks?target=203.0.113.7');
  await until(async () => (await statusFrom(one, '203.0.113.7')) === 200, 'the ban to be lifted');

  await callAdmin(one, 'POST /v1/blocks', { target: '198.51.100.1' });
  await otherGives('198.51.100.1', 403);
  await callAdmin(one, 'POST /v1/blocks', { target: '198.51.100.1', for: '1s' });
  await otherGives('198.51.100.1', 200);
});

test('a wrong block fails, and says why', async (t) => {
  const penstock = await startPenstock(t, await loginConfig(t));
  for (const [body, status, cause] of [
    [{ target: 'acme' }, 400, /tenant:NAME/],
    [{ target: 'tenant:acne' }, 404, /no tenant/],
    [{ target: '127.0.0.1' }, 400, /trusted_proxies/],
    [{ target: '203.0.113.7', for: 'soon' }, 400, /soon/],
    [{ target: '203.0.113.7', for: '0' }, 400, /a second/],
    [{ target: '203.0.113.7', duration: '1h' }, 400, /no field "duration"/],
    [[], 400, /target/],
  ]) {
    const response = await callAdmin(penstock, 'POST /v1/blocks', body);
    assert.equal(response.status, status);
    assert.match(response.json().detail, cause);
  }
  assert.equal((await callAdmin(penstock, 'DELETE /v1/blocks')).status, 400);
  assert.deepEqual(await listed(penstock), []);
  await callAdmin(penstock, 'POST /v1/blocks', { target: '127.0.0.0/8' });
  assert.equal((await request(penstock.url('/'))).status, 200, 'a trusted proxy is never blocked');
});

test('unblock gives a banned client its whole allowance, and leaves the others as they are', async (t) => {
  const stuffing = { rate: '2/day', key: 'ip', ban: '1h' };
  for (const [limit, address, target, store] of [
    [stuffing, '203.0.113.7', '203.0.113.7', patient(await startRedis(t))],
    [{ ...stuffing, key: 'caller' }, '2001:db8::1', '2001:db8::1'],
    [{ ...stuffing, ip_prefix: { v4: 24 } }, '203.0.113.7', '203.0.113.0/24'],
  ]) {
    const penstock = await startPenstock(t, await loginConfig(t, { limits: { stuffing: limit }, store }));
    await repeat(2, () => from(penstock, '198.51.100.1', '/login'));
    await earnBan(penstock, address);
    assert.match((await runAdmin(penstock, 'unblock', target)).stdout, /under stuffing is full again/);
    assert.deepEqual(tally(await earnBan(penstock, address)), { 401: 2, 429: 1 });
    await runAdmin(penstock, 'unblock', '198.51.100.1');
    assert.equal(await statusFrom(penstock, '198.51.100.1', '/login'), 429, 'it was not banned');
  }
});

test("unblock refills a tenant's requests, but never its dollars", async (t) => {
  for (const [limit, refilled, status] of [
    [{ rate: '1/day' }, true, 200],
    [{ algorithm: 'fixed_window', rate: '0.105/month', unit: 'usd' }, false, 429],
  ]) {
    const { penstock } = await startManaged(t, {
      limits: { own: { ...limit, ban: '1h' } },
      plans: { free: ['own'], pro: ['own'] },
    });
    await repeat(2, () => chat(penstock, 'acme-key'));
    const { lifted } = (await callAdmin(penstock, 'DELETE /v1/blocks?target=tenant:acme')).json();
    assert.deepEqual([lifted[0].refilled, (await chat(penstock, 'acme-key')).status], [refilled, status]);
  }
});

test("a banned tenant's SDK is told not to retry, in its provider's words", async (t) => {
  const { penstock } = await startManaged(t, {
    limits: { rpm: { rate: '1/min', ban: '1h' } },
    plans: { free: ['rpm'], pro: ['rpm'] },
  });
  const [first, , third] = await repeat(3, () => chat(penstock, 'acme-key'));
  assert.deepEqual([first.status, third.status, third.headers['x-should-retry']], [200, 429, 'false']);
  assert.match(third.json().error.message, /tenant is banned/);
  assert.equal((await chat(penstock, 'globex-key')).status, 200);
});

test('checks ban their keys, and refuse a key that is banned or blocked', async (t) => {
  const penstock = await startPenstock(t, await loginConfig(t));
  const check = (key) => request(penstock.url('/v1/check', 'api'), { json: { limits: ['stuffing'], key } });
  const [, , , fourth] = await repeat(4, () => check('203.0.113.7'));
  assert.deepEqual([fourth.status, fourth.json().allowed, fourth.json().banned], [429, false, true]);
  assert.equal(await statusFrom(penstock, '203.0.113.7'), 429);

  await callAdmin(penstock, 'POST /v1/blocks', { target: '198.51.100.0/24' });
  const blocked = await check('198.51.100.1');
  assert.deepEqual([blocked.status, blocked.json().blocked], [403, true]);

  const redis = await connectRaw(t, penstock.ports.resp);
  redis.write('PENSTOCK.CHECK stuffing 198.51.100.1\r\n');
  await redis.waitFor(/"allowed":false,"blocked":true/);

  const envoy = (address) => {
    const entries = [
      { key: 'limit', value: 'stuffing' },
      { key: 'remote_address', value: address },
    ];
    return request(penstock.url('/json', 'api'), {
      json: { domain: 'penstock', descriptors: [{ entries }] },
    });
  };
  assert.equal((await envoy('198.51.100.1')).json().overallCode, 'OVER_LIMIT');
  await repeat(3, () => envoy('203.0.113.9'));
  assert.equal(await statusFrom(penstock, '203.0.113.9'), 429);
});

test('over TLS, a banned peer learns why and is then closed before the handshake', async (t) => {
  const { cert, certFile, keyFile } = await makeCertificate(t);
  const gateway = { address: anyPort, tls: { certificate: certFile, key: keyFile } };
  const penstock = await startPenstock(
    t,
    await loginConfig(t, { listen: { ...listen, gateway }, trusted_proxies: [] }),
  );
  const send = (path) =>
    request(penstock.url(path).replace('http', 'https'), { ca: cert }).catch(() => ({ status: 'closed' }));
  await repeat(3, () => send('/login'));
  const flood = tally(await repeat(60, () => send('/'), 10));
  assert.deepEqual(Object.keys(flood), ['429', 'closed']);
  assert.ok(flood[429] >= 20);
  assert.equal(await metric(penstock, 'blocked_connections_total'), flood.closed);

  await callAdmin(penstock, 'DELETE /v1/blocks?target=127.0.0.1');
  assert.equal((await send('/')).status, 200);
});

test('only a rate keyed by ip, tenant or caller can ban', async (t) => {
  const penstock = await startPenstock(t, await loginConfig(t));
  for (const [limit, cause] of [
    [{ rate: '1/s', key: 'body:email', ban: '1h' }, /ip, tenant or caller/],
    [{ rate: '1/s', key: ['ip', 'path'], ban: '1h' }, /ip, tenant or caller/],
    [{ algorithm: 'concurrency', capacity: 1, ban: '1h' }, /never used up/],
    [{ rate: '1/s', ban: [] }, /1 to 16 durations/],
  ]) {
    penstock.writeConfig({ limits: { limit } });
    assert.match((await runPenstock(['validate', penstock.configFile])).stderr, cause);
  }
});
