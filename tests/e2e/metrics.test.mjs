// Every response is in the metrics once, and the examples' queries find them on a real Prometheus.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import { adminToken, callAdmin, chat, startManaged } from './support/admin.mjs';
import { patient } from './support/fleet.mjs';
import {
  connectRaw,
  freePort,
  repeat,
  request,
  root,
  sendRaw,
  startPenstock,
  startProgram,
  startUpstream,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { startRedis } from './support/redis.mjs';

const anyPort = '127.0.0.1:0';
const admin = { address: anyPort, token: adminToken };

/** `{ 'ROUTE STATUS CAUSE': count }` */
async function responseCounts(penstock) {
  const { body } = await callAdmin(penstock, 'GET /metrics');
  const rows = body.matchAll(/^penstock_responses_total{route="(.*)",status="(\d+)",cause="(\w+)"} (\d+)$/gm);
  return Object.fromEntries([...rows].map((row) => [row.slice(1, 4).join(' '), Number(row[4])]));
}

async function assertCounts(penstock, expected) {
  const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);
  await until(
    async () => total(await responseCounts(penstock)) >= total(expected),
    'the last response',
  ).catch(() => {});
  assert.deepEqual(await responseCounts(penstock), expected);
}

test('each response is counted once, with what caused it', async (t) => {
  const app = await startUpstream(t, ({ url }, response) => {
    if (url === '/app/broken') response.writeHead(200).write('half', () => response.destroy());
    else if (url.startsWith('/app')) response.writeHead(url === '/app/busy' ? 429 : 200).end();
  });
  const penstock = await startPenstock(t, {
    listen: { gateway: anyPort, api: anyPort, admin },
    workers: 2,
    limits: { two: { rate: '2/day' }, strict: { rate: '1/day', key: 'ip', ban: ['1h'] } },
    upstreams: {
      app: { url: app.url },
      hung: { url: app.url, timeout: '50ms' },
      gone: { url: `http://127.0.0.1:${await freePort()}` },
      full: { url: app.url, limits: { concurrency: 1 }, queue: { wait: '20ms' } },
      paced: { url: `${app.url}/app`, limits: { requests: '1/day' }, queue: { wait: '20ms' } },
    },
    routes: [
      ...['app', 'hung', 'gone', 'full', 'paced'].map((name) => ({ path: `/${name}`, upstream: name })),
      { path: '/limited', upstream: 'gone', limits: ['two'] },
      { path: '/strict', upstream: 'gone', limits: ['strict'] },
      { path: '/private', upstream: 'app', auth: true },
      { path: '/denied', deny: true },
    ],
    tenants: { acme: { keys: ['a-key-for-the-tenant'] } },
  });
  const get = (target, localAddress) => request(penstock.url(target), { localAddress }).catch(() => {});
  for (const target of ['/app', '/app', '/app/busy', '/app/broken', '/hung', '/gone', '/paced', '/paced'])
    await get(target);
  for (const target of ['/limited', '/limited', '/limited', '/private', '/denied', '/nowhere'])
    await get(target);
  await repeat(3, () => get('/strict', '127.0.0.2'));
  await callAdmin(penstock, 'POST /v1/blocks', { target: '127.0.0.3', for: '1h' });
  await get('/app', '127.0.0.3');
  await sendRaw(t, penstock.ports.gateway, 'NONSENSE\r\n\r\n');
  await sendRaw(
    t,
    penstock.ports.gateway,
    'POST /app HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n',
  );

  const leaver = await connectRaw(t, penstock.ports.gateway);
  leaver.write('GET /full HTTP/1.1\r\nHost: a\r\n\r\n');
  await until(() => app.requests.some(({ url }) => url === '/full'), 'the slot to be taken');
  await get('/full');
  leaver.socket.resetAndDestroy();

  const check = (json) => request(penstock.url('/v1/check', 'api'), { json });
  await repeat(3, () => check({ limits: ['two'], key: 'a' }));
  await check({ limits: ['none'] });
  await request(penstock.url('/v1/auth/nginx', 'api'), {
    headers: { 'x-forwarded-method': 'GET', 'x-forwarded-host': 'a', 'x-forwarded-uri': '/limited' },
  });

  await assertCounts(penstock, {
    '/app 200 upstream': 2,
    '/app 429 upstream': 1,
    '/app 200 upstream_error': 1,
    '/app 400 invalid': 1,
    '/hung 504 upstream_timeout': 1,
    '/gone 502 upstream_error': 1,
    '/paced 200 upstream': 1,
    '/paced 429 queue': 1,
    '/full 503 shed': 1,
    '/full 499 client_left': 1,
    '/limited 502 upstream_error': 2,
    '/limited 429 limit': 1,
    '/limited 403 limit': 1,
    '/strict 502 upstream_error': 1,
    '/strict 429 ban': 1,
    '/private 401 unauthorized': 1,
    '/denied 403 forbidden': 1,
    '(none) 429 ban': 1,
    '(none) 403 block': 1,
    '(none) 404 not_found': 1,
    '(none) 400 invalid': 1,
    '(api) 200 ok': 2,
    '(api) 429 limit': 1,
    '(api) 400 invalid': 1,
  });
  const { body } = await callAdmin(penstock, 'GET /metrics');
  assert.match(body, /^penstock_upstream_duration_seconds_bucket{upstream="hung",le="0.025"} 0$/m);
  assert.match(body, /^penstock_upstream_duration_seconds_count{upstream="hung"} 1$/m);
  assert.match(
    body,
    /^penstock_request_duration_seconds_bucket{route="\/app",cause="upstream",le="\+Inf"} 3$/m,
  );
});

test('refusals in a store outage are counted as the store’s', async (t) => {
  const redis = await startRedis(t);
  const { penstock } = await startManaged(t, { store: patient(redis) });
  await chat(penstock, 'acme-key');
  await redis.kill();
  await repeat(3, () => chat(penstock, 'acme-key'));
  await assertCounts(penstock, { '/v1 200 upstream': 1, '/v1 503 store': 3 });
});

test('every query of the Grafana dashboard and of the alerts runs on a real Prometheus', async (t) => {
  const app = await startUpstream(t);
  const { penstock, config } = await startManaged(t);
  config.limits.rpm.rate = '3/min';
  config.upstreams.app = { url: app.url, limits: { concurrency: 4 } };
  config.routes.push({ path: '/', upstream: 'app' });
  assert.ok(await penstock.reload(config));

  const examples = path.join(root, 'examples/prometheus');
  const port = await freePort();
  const cwd = temporaryDirectory(t, {
    'prometheus.yml': JSON.stringify({
      global: { scrape_interval: '200ms', evaluation_interval: '200ms' },
      rule_files: [path.join(examples, 'alerts.yml')],
      scrape_configs: [
        {
          job_name: 'penstock',
          authorization: { credentials: adminToken },
          static_configs: [{ targets: [`127.0.0.1:${penstock.ports.admin}`] }],
        },
      ],
    }),
  });
  const options = [
    '--config.file=prometheus.yml',
    '--storage.tsdb.path=data',
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  const prometheus = startProgram(t, 'prometheus', options, { cwd });
  const ask = async (target) => (await request(`http://127.0.0.1:${port}/api/v1/${target}`)).json();
  const query = async (expr, time = '') => {
    const filled = expr.replaceAll('$__rate_interval', '1m').replace(/\$(job|instance)/g, '.*');
    const { status, error, data } = await ask(`query?query=${encodeURIComponent(filled)}&time=${time}`);
    assert.equal(status, 'success', `${expr}: ${error}`);
    return data.result.map(({ value }) => Number(value[1]));
  };

  await repeat(4, () => chat(penstock, 'acme-key'));
  // A scrape that times out leaves a gap in every series, so the panels are read as of one that did not.
  const scrapedAt = await until(
    async () => {
      await request(penstock.url('/'));
      await chat(penstock, 'acme-key');
      const [time] = await query('timestamp(up) and up == 1').catch(() => []);
      const rate = 'rate(penstock_responses_total{cause="limit"}[1m])';
      return time && (await query(rate, time))[0] > 0 && time;
    },
    () => `Prometheus to scrape twice:\n${prometheus.log}`,
  );

  const { panels } = JSON.parse(fs.readFileSync(path.join(examples, 'grafana.json'), 'utf8'));
  const shown = {};
  for (const { title, targets = [] } of panels) {
    for (const { expr } of targets) {
      shown[title] = await query(expr, scrapedAt);
      assert.ok(shown[title].some(Number.isFinite), `"${title}" has no data: ${expr}`);
    }
  }
  assert.ok(shown.Refused[0] > 0 && shown.Refused[0] < 1, `${shown.Refused}`);
  assert.deepEqual([shown.Failed, shown['Slots in use, and the limit']], [[0], [4]]);

  const rules = async () => (await ask('rules')).data.groups[0].rules;
  const pending = async () =>
    (await rules()).filter(({ state }) => state !== 'inactive').map(({ name }) => name);
  await until(async () => (await pending()).length > 0, 'an alert');
  assert.deepEqual(await pending(), ['PenstockLimitRefusesMany']);
  assert.deepEqual(
    (await rules()).filter(({ health }) => health !== 'ok'),
    [],
  );
});
