import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import test from 'node:test';
import { callAdmin } from './support/admin.mjs';
import {
  binary,
  cleanUp,
  freePort,
  keepAliveAgent,
  long,
  Penstock,
  repeat,
  request,
  runPenstock,
  startHoldingUpstream,
  startUpstream,
  tally,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { poolConfig, poolStatus, startPool, untilServers, urlsOf } from './support/pools.mjs';

const three = (start) => Promise.all([0, 1, 2].map(start));
const counts = (servers) => servers.map(({ requests }) => requests.length);
const sum = (numbers) => numbers.reduce((a, b) => a + b);

test('a request goes to the server with the fewest in flight, also after a reload', async (t) => {
  const servers = await three(() => startHoldingUpstream(t));
  const gateway = await startPool(t, { url: urlsOf(servers.slice(0, 2)) });
  const responses = Array.from({ length: 4 }, () => request(gateway.url('/')));
  await untilServers(gateway, 'in_flight', [2, 2]);
  assert.ok(await gateway.reload(poolConfig({ url: urlsOf(servers) })));
  await untilServers(gateway, 'in_flight', [2, 2, 0]);
  responses.push(request(gateway.url('/')), request(gateway.url('/')));
  await until(() => sum(counts(servers)) === 6);
  assert.deepEqual(counts(servers), [2, 2, 2]);
  for (const { held } of servers) for (const response of held) response.end();
  assert.deepEqual(tally(await Promise.all(responses)), { 200: 6 });
  await untilServers(gateway, 'in_flight', [0, 0, 0]);
});

test('a server that refuses connections loses no request, and is used again when it is back', async (t) => {
  const port = await freePort();
  const working = await startUpstream(t, ({ body }, response) => response.end(body));
  const gateway = await startPool(t, { url: [`http://127.0.0.1:${port}`, `${working.url}/base/`] });
  for (const body of ['short', 'long'.repeat(100_000)])
    assert.equal((await request(gateway.url('/x'), { body })).body, body);
  assert.equal(working.requests[0].url, '/base/x');
  const metrics = (await callAdmin(gateway, 'GET /metrics')).body;
  assert.match(metrics, new RegExp(`server_healthy{upstream="app",server="http://127.0.0.1:${port}"} 0`));
  assert.match(metrics, /server_concurrency_limit{.*} \+Inf/);

  const back = await startUpstream(t, undefined, { port });
  await until(async () => (await request(gateway.url('/'))) && back.requests.length > 0);
  await untilServers(gateway, 'healthy', [true, true]);
});

test('a long body that a limit has read goes whole to the next server', async (t) => {
  const working = await startUpstream(t, ({ body }, response) => response.end(body));
  const gateway = await startPool(
    t,
    { url: [`http://127.0.0.1:${await freePort()}`, working.url] },
    {
      limits: { senders: { rate: '100/min', key: 'body:email' } },
      routes: [{ path: '/', upstream: 'app', limits: ['senders'] }],
    },
  );
  const json = { email: 'a@example.com', text: 'long'.repeat(100_000) };
  for (let i = 0; i < 2; ++i) assert.deepEqual((await request(gateway.url('/'), { json })).json(), json);
  await untilServers(gateway, 'healthy', [false, true]);
});

test('a hung server costs a few POSTs, and no GET', async (t) => {
  for (const body of ['order', undefined]) {
    const servers = await three((i) => (i === 0 ? startHoldingUpstream(t) : startUpstream(t)));
    const gateway = await startPool(t, { url: urlsOf(servers), timeout: '1s' });
    const agent = keepAliveAgent(t);
    const statuses = tally(await repeat(300, () => request(gateway.url('/'), { agent, body }), 6));
    assert.ok(statuses[200] >= (body ? 295 : 300), JSON.stringify(statuses));
    if (body) assert.equal(sum(counts(servers)), 300);
    await gateway.waitForLog(/is failing/);
  }
});

test('responses alone never take out more than half of a pool', async (t) => {
  const servers = await three(() => startUpstream(t, (_, response) => response.writeHead(503).end()));
  const gateway = await startPool(t, { url: urlsOf(servers) });
  assert.deepEqual(tally(await repeat(30, () => request(gateway.url('/')))), { 503: 30 });
  assert.equal(sum(counts(servers)), 30);
  assert.equal((await poolStatus(gateway)).servers.filter(({ healthy }) => !healthy).length, 1);
});

test('a server that fails its health checks gets no requests until it passes', async (t) => {
  let status = 503;
  const sick = await startUpstream(t, ({ url }, response) =>
    response.writeHead(url === '/up' ? status : 200).end(),
  );
  const well = await startUpstream(t);
  const gateway = await startPool(t, { url: urlsOf([sick, well]), health: { path: '/up', every: '20ms' } });
  const served = () => sick.requests.filter(({ url }) => url === '/').length;
  await untilServers(gateway, 'healthy', [false, true]);
  await repeat(6, () => request(gateway.url('/')));
  assert.equal(served(), 0);
  status = 200;
  await untilServers(gateway, 'healthy', [true, true]);
  await repeat(6, () => request(gateway.url('/')));
  assert.equal(served(), 3);
});

test('a POST that may have arrived is never sent again, and a GET may be', async (t) => {
  const fail = ({ url }, response) => (url === '/reset' ? response.destroy() : response.writeHead(500).end());
  for (const shape of [([url, ...fallback]) => ({ url, fallback }), (url) => ({ url, retries: 1 })]) {
    const servers = await three(() => startUpstream(t, fail));
    const gateway = await startPool(t, shape(urlsOf(servers)));
    assert.equal((await request(gateway.url('/charge'), { body: 'card' })).status, 500);
    assert.equal((await request(gateway.url('/reset'), { body: 'card' })).status, 502);
    assert.equal(sum(counts(servers)), 2);
    assert.equal((await request(gateway.url('/'))).status, 500);
    assert.ok(sum(counts(servers)) > 3);
  }
});

test('a GET that makes a server drop its connection is tried on only one more', async (t) => {
  const servers = await three(() => startUpstream(t, (_, response) => response.destroy()));
  const gateway = await startPool(t, { url: urlsOf(servers) });
  assert.equal((await request(gateway.url('/'))).status, 502);
  assert.equal(sum(counts(servers)), 2);
});

test('a rolling restart under load loses no request and repeats no POST', async (t) => {
  const seen = [];
  const stop = (server) =>
    new Promise((resolve) => {
      server.close(resolve);
      server.closeAllConnections();
    });
  // Each server fails its health checks before it stops. Without that, closing a socket can reset a POST that the
  // server has not read, which no proxy can tell from one that it has run.
  const start = async (port) => {
    const server = http.createServer((incoming, response) => {
      if (incoming.url === '/up') return response.writeHead(server.stopping ? 503 : 200).end();
      seen.push(incoming.url);
      server.served += 1;
      incoming.resume().on('end', () => setTimeout(() => response.end(), 2));
    });
    server.served = 0;
    await new Promise((resolve) => server.listen(port, '127.0.0.1', resolve));
    cleanUp(t, () => stop(server));
    return server;
  };
  const servers = await three(async () => start(await freePort()));
  const ports = servers.map((server) => server.address().port);
  const url = ports.map((port) => `http://127.0.0.1:${port}`);
  const gateway = await startPool(t, {
    url,
    limits: { concurrency: 'auto' },
    health: { path: '/up', every: '50ms' },
  });

  const agent = keepAliveAgent(t);
  const responses = [];
  let sent = 0;
  let restarting = true;
  const load = Array.from({ length: 8 }, async (_, client) => {
    const body = client % 4 ? 'order' : undefined;
    while (restarting)
      responses.push(await request(gateway.url(`/${body ?? 'page'}/${sent++}`), { agent, body }));
  });
  try {
    for (const [i, port] of ports.entries()) {
      await until(() => servers[i].served > 100);
      servers[i].stopping = true;
      await until(async () => {
        const { healthy, in_flight } = (await poolStatus(gateway)).servers[i];
        return !healthy && in_flight === 0;
      });
      await stop(servers[i]);
      servers[i] = await start(port);
      await until(() => servers[i].served > 0);
    }
  } finally {
    restarting = false;
  }
  await Promise.all(load);
  assert.deepEqual(tally(responses), { 200: sent });
  const posts = seen.filter((target) => target.startsWith('/order'));
  assert.equal(new Set(posts).size, posts.length);
});

const noNamespace =
  spawnSync('unshare', ['-rm', 'mount', '--bind', '/dev/null', '/etc/hosts']).status !== 0 &&
  'this needs a private mount namespace';

/** A gateway with a hosts file of its own, before servers at 127.0.0.2 and .3 that answer with their number. */
async function startWithName(t, upstream, addresses) {
  const port = await freePort();
  for (const last of ['2', '3']) {
    const server = http.createServer((_, response) => response.end(last));
    await new Promise((resolve) => server.listen(port, `127.0.0.${last}`, resolve));
    cleanUp(t, () => {
      server.close();
      server.closeAllConnections();
    });
  }
  const config = JSON.stringify(poolConfig({ url: `http://app.test:${port}`, ...upstream }));
  const directory = temporaryDirectory(t, { 'penstock.yaml': config });
  const point = (lasts) =>
    fs.writeFileSync(`${directory}/hosts`, lasts.map((last) => `127.0.0.${last} app.test\n`).join(''));
  point(addresses);
  fs.writeFileSync(`${directory}/nsswitch`, 'hosts: files\n');
  const script = `mount --bind "$1/hosts" /etc/hosts && mount --bind "$1/nsswitch" /etc/nsswitch.conf &&
    exec "$0" serve --config "$1/penstock.yaml"`;
  const gateway = new Penstock('unshare', ['-rm', 'sh', '-c', script, binary, directory], {
    env: { RESOLV_MULTI: 'on' },
  });
  cleanUp(t, () => gateway.stop());
  await gateway.ready();
  const answers = async () => [
    ...new Set(await repeat(6, async () => (await request(gateway.url('/'))).body)),
  ];
  return { point, answers: async () => `${(await answers()).sort()}` };
}

test('each address of a name is a server, until it leaves the name', { skip: noNamespace }, async (t) => {
  const { point, answers } = await startWithName(t, { each_address: true }, [2, 3]);
  await until(async () => (await answers()) === '2,3');
  point([3]);
  await until(async () => (await answers()) === '3');
});

test('steady traffic follows a name within a minute', { skip: noNamespace || !long }, async (t) => {
  const { point, answers } = await startWithName(t, {}, [2]);
  assert.equal(await answers(), '2');
  point([3]);
  await until(async () => (await answers()) === '3', 'the new address', 60_000);
});

test('mistakes in a pool are config errors', async (t) => {
  const url = 'http://127.0.0.1:1';
  for (const [upstream, cause] of [
    [{ url: [] }, /from 1 to 1,000 URLs/],
    [{ url: [url, `${url}/`] }, /listed twice/],
    [{ url: `${url},http://127.0.0.1:2` }, /not an http or https URL/],
    [{ url: 'http://a1,http://a2' }, /not an http or https URL/],
    [{ url: `${url}o` }, /not an http or https URL/],
    [{ url: [url, 'https://127.0.0.1:2'] }, /mix http and https/],
    [{ url, limits: { concurrency: 'many' } }, /a number, or auto/],
    [{ url, limits: { concurrency: 0 } }, /concurrency/],
    [{ url, health: { path: 'healthz' } }, /like \/healthz/],
  ]) {
    const directory = temporaryDirectory(t, { 'c.yaml': JSON.stringify(poolConfig(upstream)) });
    const { code, stderr } = await runPenstock(['serve', '--config', `${directory}/c.yaml`]);
    assert.equal(code, 2);
    assert.match(stderr, cause);
  }
});
