// Limits as callers of the gateway meet them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http2 from 'node:http2';
import { test } from 'node:test';
import {
  cleanUp,
  connectRaw,
  gatewayConfig,
  keepAliveAgent,
  remaining,
  repeat,
  request,
  sharedData,
  sleep,
  startHoldingUpstream,
  startPenstock,
  startRawServer,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { startRedis } from './support/redis.mjs';

const behindProxy = { trusted_proxies: ['127.0.0.1'] };
const from = (address) => ({ headers: { 'X-Forwarded-For': address } });

async function guard(t, config, upstream) {
  const app = upstream ?? (await startUpstream(t));
  const penstock = await startPenstock(t, gatewayConfig(app, config));
  const get = (target = '/', options = {}) => request(penstock.url(), { path: target, ...options });
  return { upstream: app, penstock, get };
}

const accessLog = sharedData('access.log');

test('real traffic through four workers is admitted exactly as a count says', {
  skip: accessLog.skip,
}, async (t) => {
  const clients = fs
    .readFileSync(accessLog.file, 'latin1')
    .trimEnd()
    .split('\n')
    .map((line) => line.split(' ')[0]);
  const countOf = (addresses, most) => {
    const counts = new Map();
    for (const address of addresses) counts.set(address, Math.min((counts.get(address) ?? 0) + 1, most));
    return counts;
  };
  const limits = { daily: { algorithm: 'sliding_log', rate: '20/day', key: 'ip' } };
  const { upstream, get } = await guard(t, { limits, workers: 4, ...behindProxy });
  const agent = keepAliveAgent(t, 32);
  const answers = await repeat(clients.length, (i) => get('/', { ...from(clients[i]), agent }), 32);

  const arrived = upstream.requests.map((each) => each.headers['x-forwarded-for'].split(',')[0]);
  assert.deepEqual(countOf(arrived, Number.POSITIVE_INFINITY), countOf(clients, 20));
  assert.deepEqual(tally(answers), { 200: arrived.length, 429: 10_000 - arrived.length });
});

test('every algorithm admits its allowance and no more, however many ask at once', async (t) => {
  const limits = {
    token_bucket: { rate: '10/min', capacity: 10 },
    sliding_log: { rate: '10/min' },
    sliding_counter: { rate: '10/300days' },
    fixed_window: { rate: '10/300days' },
  };
  for (const [algorithm, limit] of Object.entries(limits)) limit.algorithm = algorithm;
  limits.token_bucket.rate = '1/min';
  const routes = Object.keys(limits).map((name) => ({ path: `/${name}`, upstream: 'app', limits: [name] }));
  const { get } = await guard(t, { limits, routes, workers: 4 });
  for (const { path } of routes)
    assert.deepEqual(tally(await repeat(40, () => get(path), 40)), { 200: 10, 429: 30 }, path);
});

test('a refusal is a problem document with the standard fields, and Retry-After is enough', async (t) => {
  const { get } = await guard(t, { limits: { slow: { rate: '1/2s' } } });
  const refusal = await until(async () => {
    const answer = await get();
    return answer.status === 429 && answer;
  });
  const problem = refusal.json();
  assert.equal(refusal.headers['content-type'], 'application/problem+json');
  assert.deepEqual([problem.limit, problem.remaining, problem['violated-policies']], ['slow', 0, ['slow']]);
  assert.equal(refusal.headers['retry-after'], String(Math.ceil(problem.retry_after)));
  assert.equal(refusal.headers['ratelimit-policy'], '"slow";q=1;w=2');
  assert.equal(refusal.headers.ratelimit, `"slow";r=0;t=${refusal.headers['retry-after']}`);
  assert.equal(refusal.headers['x-ratelimit-limit'], undefined);
  await sleep(refusal.headers['retry-after'] * 1000);
  assert.equal((await get()).status, 200);
});

test('the fields describe the limit with the longest wait', async (t) => {
  const limits = {
    minute: { algorithm: 'sliding_log', rate: '1/min' },
    budget: { algorithm: 'sliding_log', rate: '1/3000s' },
    roomy: { rate: '60/min' },
  };
  const upstream = await startUpstream(t, (_, response) => response.setHeader('X-RateLimit-Limit', 7).end());
  const { get } = await guard(t, { limits, headers: { x_ratelimit: true } }, upstream);
  assert.equal((await get()).headers['x-ratelimit-limit'], '1');
  const { headers, json } = await get();
  assert.deepEqual(json()['violated-policies'], ['minute', 'budget']);
  assert.match(headers.ratelimit, /^"budget";r=0;t=(3000|29\d\d), /);
  assert.match(headers['retry-after'], /^(3000|29\d\d)$/);
  assert.deepEqual(
    [headers['x-ratelimit-remaining'], headers['x-ratelimit-reset']],
    ['0', headers['retry-after']],
  );
});

test("one caller's refusals cost the site nothing, in either order of the limits", async (t) => {
  const limits = {
    user: { algorithm: 'sliding_log', rate: '5/min', key: 'header:X-User' },
    site: { algorithm: 'sliding_log', rate: '100/min', key: 'global' },
  };
  for (const order of [
    ['user', 'site'],
    ['site', 'user'],
  ]) {
    const { get } = await guard(t, { limits, routes: [{ path: '/', upstream: 'app', limits: order }] });
    const as = (user) => () => get('/', { headers: { 'X-User': user } });
    assert.deepEqual(tally(await repeat(200, as('a'), 20)), { 200: 5, 429: 195 });
    assert.deepEqual(tally(await repeat(5, as('b'), 5)), { 200: 5 });
    assert.equal(remaining(await as('b')(), 'site'), 90);
  }
});

test('a request refused for want of a slot is not charged to the rate', async (t) => {
  const limits = {
    rate: { algorithm: 'sliding_log', rate: '2/min' },
    slot: { algorithm: 'concurrency', capacity: 1 },
  };
  const { upstream, get } = await guard(t, { limits }, await startHoldingUpstream(t));
  for (const turn of [0, 1]) {
    const open = get();
    await until(() => upstream.held[turn]);
    assert.equal((await get()).status, 429);
    upstream.held[turn].end();
    assert.equal((await open).status, 200);
  }
});

test('two concurrency limits on one route both get their slots back', async (t) => {
  const limits = {
    five: { algorithm: 'concurrency', capacity: 5 },
    two: { algorithm: 'concurrency', capacity: 2 },
  };
  const { get } = await guard(t, { limits });
  const answers = await repeat(100, () => get());
  assert.deepEqual(tally(answers), { 200: 100 });
  assert.deepEqual([remaining(answers[99], 'five'), remaining(answers[99], 'two')], [4, 1]);
});

test('a limit named by two routes is one allowance', async (t) => {
  const routes = ['/a', '/b'].map((path) => ({ path, upstream: 'app', limits: ['shared'] }));
  const { get } = await guard(t, { limits: { shared: { rate: '1/min', capacity: 10 } }, routes });
  assert.deepEqual(tally(await repeat(40, (i) => get(i % 2 ? '/a' : '/b'), 40)), { 200: 10, 429: 30 });
});

test('no spelling of an address earns a new allowance', async (t) => {
  const limits = { client: { algorithm: 'sliding_log', rate: '2/min', key: 'ip' } };
  const { get } = await guard(t, { limits, ...behindProxy });
  const many = (count, spell) => Array.from({ length: count }, (_, i) => spell(i + 1));
  const clients = [
    many(10, (i) => `203.0.113.7:${50_000 + i}`),
    many(10, (i) => `[2001:db8::1]:${50_000 + i}`),
    ['192.0.2.1', '::ffff:192.0.2.1', '::ffff:c000:201'],
    ['::ffff:c000:202', '192.0.2.2', '198.51.100.1, 192.0.2.2'],
    ['2001:db8:1:2::1', '2001:db8:1:2::ffff', '2001:db8:1:2::198.51.100.9'],
    many(100, (i) => `2001:db8:1:3::${i}`),
  ];
  for (const spellings of clients) {
    const answers = await repeat(spellings.length, (i) => get('/', from(spellings[i])));
    assert.deepEqual(tally(answers), { 200: 2, 429: spellings.length - 2 }, spellings[0]);
  }
});

test('an untrusted X-Forwarded-For earns nothing, and draws one warning with the remedy', async (t) => {
  const { penstock, get } = await guard(t, { limits: { client: { rate: '1/min', capacity: 2, key: 'ip' } } });
  assert.deepEqual(tally(await repeat(40, (i) => get('/', from(`192.0.2.${i}`)))), { 200: 2, 429: 38 });
  await penstock.stop();
  assert.equal(penstock.matches(/X-Forwarded-For.*trusted_proxies: \["127\.0\.0\.1"\]/).length, 1);
});

test('no spelling of a path gets past its route', async (t) => {
  const routes = [
    { path: '/v1/login', upstream: 'app', limits: ['login'] },
    { path: '/', upstream: 'app' },
  ];
  const { upstream, get } = await guard(t, {
    limits: { login: { algorithm: 'sliding_log', rate: '2/min' } },
    routes,
  });
  assert.deepEqual(tally(await repeat(2, () => get('/v1/login'))), { 200: 2 });
  const spellings =
    '/v1//login /v1/./login /v1/x/../login /v1/%6cogin /v1/login?a=1 /V1/Login /v1/login;a /v1/login/ /v1%2flogin http://a/v1/login';
  for (const path of spellings.split(' ')) assert.ok([400, 429].includes((await get(path)).status), path);
  assert.equal(upstream.requests.length, 2);
  assert.equal((await get('/v1/logins')).status, 200);
});

test('keys come from headers, queries and paths, and a missing one does not escape', async (t) => {
  const keys = { header: 'header:X-Team', query: 'query:team', path: 'path' };
  const limits = Object.fromEntries(
    Object.entries(keys).map(([name, key]) => [name, { rate: '1/min', key }]),
  );
  const routes = Object.keys(keys).map((name) => ({ path: `/${name}`, upstream: 'app', limits: [name] }));
  const { get } = await guard(t, { limits, routes });
  const callers = [
    ['/header', { 'X-Team': 'a' }],
    ['/header', { 'X-Team': 'b' }],
    ['/header'],
    ['/query?team=a'],
    ['/query?team=b'],
    ['/query'],
    ['/path/a'],
    ['/path/b'],
  ];
  for (const [path, headers] of callers) {
    assert.deepEqual(tally(await repeat(2, () => get(path, { headers }))), { 200: 1, 429: 1 }, path);
  }
  assert.equal((await get('/query?team=c&team=d')).status, 400);
});

test('tenants get their plans; others get 401, 403 or 404', async (t) => {
  const { upstream, get } = await guard(t, {
    limits: { rpm: { algorithm: 'sliding_log', rate: '2/min' } },
    plans: { free: ['rpm'], pro: [{ rpm: { rate: '4/min' } }] },
    tenants: {
      small: { plan: 'free', keys: ['key-small-0001'] },
      large: { plan: 'pro', keys: ['key-large-0001'] },
    },
    routes: [
      { path: '/api/admin', deny: true },
      { path: '/api', auth: true, upstream: 'app' },
    ],
  });
  const five = async (headers) => tally(await repeat(5, () => get('/api', { headers })));
  assert.deepEqual(await five({ Authorization: 'Bearer key-small-0001' }), { 200: 2, 429: 3 });
  assert.deepEqual(await five({ 'X-Api-Key': 'key-large-0001' }), { 200: 4, 429: 1 });
  assert.deepEqual(await five({ 'X-Api-Key': 'key-wrong' }), { 401: 5 });
  assert.equal((await get('/api')).headers['www-authenticate'], 'Bearer');
  assert.equal((await get('/api/admin')).json().status, 403);
  assert.equal((await get('/elsewhere')).json().status, 404);
  assert.equal(upstream.requests.length, 6);
});

test('a shadow limit never refuses or shows', async (t) => {
  const { get } = await guard(t, {
    limits: { trial: { rate: '1/min', shadow: true }, live: { rate: '1/min', capacity: 3 } },
  });
  const answers = await repeat(4, () => get());
  assert.deepEqual(tally(answers), { 200: 3, 429: 1 });
  assert.doesNotMatch(JSON.stringify(answers), /trial/);
});

test('wait holds requests, bodies and all, until they fit', async (t) => {
  const { upstream, get } = await guard(t, {
    limits: { paced: { rate: '10/s', capacity: 1 }, rare: { rate: '1/min' } },
    routes: [
      { path: '/rare', upstream: 'app', limits: ['rare'], wait: '10s' },
      { path: '/', upstream: 'app', limits: ['paced'], wait: '20s' },
    ],
  });
  const started = performance.now();
  assert.deepEqual(tally(await repeat(6, (i) => get('/', { body: `body ${i}` }), 6)), { 200: 6 });
  assert.ok(performance.now() - started >= 500);
  assert.deepEqual(
    upstream.requests.map((each) => each.body).sort(),
    [0, 1, 2, 3, 4, 5].map((i) => `body ${i}`),
  );
  assert.deepEqual(tally(await repeat(2, () => get('/rare'))), { 200: 1, 429: 1 });
});

test('a held caller who hangs up never reaches the upstream, and gives its turn back', async (t) => {
  const limits = { spaced: { algorithm: 'leaky_bucket', rate: '1/3s', capacity: 2 } };
  const routes = [
    { path: '/look', upstream: 'app', limits: [{ spaced: { cost: 0 } }] },
    { path: '/', upstream: 'app', limits: ['spaced'] },
  ];
  const { upstream, penstock, get } = await guard(t, { limits, routes });
  const room = async () => remaining(await get('/look'), 'spaced');
  const started = performance.now();
  await get('/a');
  const raw = await connectRaw(t, penstock.ports.gateway);
  raw.write('GET /b HTTP/1.1\r\nHost: a\r\n\r\n');
  await until(async () => (await room()) === 0);
  raw.socket.destroy();
  await until(async () => (await room()) > 0);

  assert.equal((await get('/c')).status, 200);
  const waited = performance.now() - started;
  assert.ok(waited >= 3000 && waited < 6000, `released after ${waited} ms, not in the second turn`);
  assert.deepEqual(
    upstream.requests.map((each) => each.url).filter((url) => url !== '/look'),
    ['/a', '/c'],
  );
});

const lockOut = {
  limits: { login: { algorithm: 'sliding_log', rate: '5/min', key: 'body:email', count: { status: [401] } } },
};

test('only the listed statuses count, and parallel guesses cannot pass the limit', async (t) => {
  const upstream = await startUpstream(t, ({ body }, response) =>
    response.writeHead(body.includes('right') ? 200 : 401).end(),
  );
  const { get } = await guard(t, lockOut, upstream);
  const signIn = (email, password) => get('/', { json: { email, password } });
  assert.deepEqual(tally(await repeat(20, () => signIn('ann@example.com', 'right'))), { 200: 20 });
  const spellings = ['ann@example.com', 'ANN@example.com', ' Ann@Example.com '];
  assert.deepEqual(tally(await repeat(20, (i) => signIn(spellings[i % 3], 'guess'), 20)), {
    401: 5,
    429: 15,
  });
  assert.equal((await signIn('bob@example.com', 'guess')).status, 401);
});

/** Sends five guesses and hangs up on each once `arrived(i)`. Any slots show when all have ended. */
async function abandonGuesses(t, upstream, arrived, charged = ['login', 'slots']) {
  const limits = { ...lockOut.limits, slots: { algorithm: 'concurrency', capacity: 9 } };
  const free = [{ login: { cost: 0 } }, { slots: { cost: 0 } }];
  const routes = [
    { path: '/look', upstream: 'plain', limits: free },
    { path: '/', upstream: 'app', limits: charged },
  ];
  const upstreams = { app: { url: upstream.url }, plain: { url: (await startUpstream(t)).url } };
  const access_log = 'access.log';
  const { penstock, get } = await guard(t, { limits, routes, upstreams, access_log }, upstream);
  const json = { email: 'ann@example.com' };
  for (let i = 0; i < 5; i++) {
    const caller = new AbortController();
    const answer = get('/', { json, signal: caller.signal });
    await until(() => arrived(i));
    caller.abort();
    await assert.rejects(answer);
  }
  const log = () => fs.readFileSync(`${penstock.directory}/${access_log}`, 'utf8');
  await until(() => log().split('\n').length > 5);
  return async () => {
    await until(async () => remaining(await get('/look', { json }), 'slots') === 9);
    return remaining(await get('/look', { json }), 'login');
  };
}

test('a guess whose caller hangs up counts by its status, and counts if none comes', async (t) => {
  const upstream = await startHoldingUpstream(t);
  const guessesLeft = await abandonGuesses(t, upstream, (i) => upstream.held[i], ['login']);
  upstream.held[0].writeHead(200).end();
  upstream.held[1].writeHead(200).write('a page that goes on');
  upstream.held[2].writeHead(401).end('wrong');
  upstream.held[3].writeHead(401).end();
  await until(() => upstream.held[4].destroyed);
  assert.equal(await guessesLeft(), 2);
});

test('a guess that the upstream never received is not counted', async (t) => {
  const silent = await startRawServer(t, () => {});
  const neverShakesHands = { url: `https://127.0.0.1:${silent.port}` };
  const guessesLeft = await abandonGuesses(t, neverShakesHands, (i) => silent.connections > i);
  assert.equal(await guessesLeft(), 5);
});

test('a body that a key needs is read whole, however it comes, up to a bound', async (t) => {
  const { upstream, penstock, get } = await guard(t, {
    limits: { login: { rate: '1/min', key: 'body:email' } },
  });
  const json = { padding: 'a'.repeat(1 << 20), email: 'ann@example.com' };
  assert.equal((await get('/', { json, headers: { 'Transfer-Encoding': 'chunked' } })).status, 200);
  assert.equal(upstream.requests[0].body, JSON.stringify(json));
  assert.equal((await get('/', { json: { email: json.email } })).status, 429);

  const head = 'POST / HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n';
  for (const rest of [
    'Content-Length: 5000000\r\n\r\n',
    `Transfer-Encoding: chunked\r\n\r\n500000\r\n${' '.repeat(0x500000)}`,
  ]) {
    const raw = await connectRaw(t, penstock.ports.gateway);
    raw.write(head + rest);
    await raw.waitFor(/^HTTP\/1.1 413 [\s\S]*4 MB/);
  }
  assert.equal(upstream.requests.length, 1);
});

test('an answer whose cost was given back does not show it as used', async (t) => {
  const upstream = await startUpstream(t, ({ url }, response) =>
    response.writeHead(Number(url.slice(1))).end(),
  );
  const limits = { login: { algorithm: 'sliding_log', rate: '5/min', count: { status: [401] } } };
  const { get } = await guard(t, { limits }, upstream);
  assert.equal((await get('/200')).headers.ratelimit, '"login";r=5;t=0');
  const left = await repeat(3, async (i) => remaining(await get(['/401', '/200', '/401'][i]), 'login'));
  assert.deepEqual(left, [4, 4, 3]);
});

async function holdLargeBodies(t, store) {
  const limits = { spaced: { algorithm: 'leaky_bucket', rate: '1/2s', capacity: 2 } };
  const routes = [
    { path: '/look', upstream: 'app', limits: [{ spaced: { cost: 0 } }] },
    { path: '/', upstream: 'app', limits: ['spaced'] },
  ];
  const { upstream, penstock, get } = await guard(t, { limits, routes, store });
  const room = async () => remaining(await get('/look'), 'spaced');
  const heads = [];
  upstream.server.on('request', ({ url }) => url === '/look' || heads.push(url));
  const body = '0123456789'.repeat(200_000);
  await get('/first');
  const raw = await connectRaw(t, penstock.ports.gateway);
  raw.write(`POST /gone HTTP/1.1\r\nHost: a\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
  await until(async () => (await room()) === 0);
  raw.socket.end();
  await raw.waitForClose();

  assert.equal((await get('/whole', { body })).status, 200);
  assert.ok(upstream.requests.at(-1).body === body);
  const slow = await connectRaw(t, penstock.ports.gateway);
  slow.write('POST /midway HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nearly\r\n');
  await until(() => heads.includes('/midway'));
  slow.write('4\r\nlate\r\n0\r\n\r\n');
  await slow.waitFor(/200 OK/);
  assert.equal(upstream.requests.at(-1).body, 'earlylate');
  assert.deepEqual(heads, ['/first', '/whole', '/midway']);
}

test('a held caller with a large body is seen to hang up, and one who stays is relayed whole', async (t) => {
  await t.test('in memory', (inner) => holdLargeBodies(inner));
  await t.test('on a store that answers late', async (inner) =>
    holdLargeBodies(inner, { url: (await startRedis(inner)).url, timeout: '5s' }),
  );
});

test('an address that has guessed too often learns nothing from a right key', async (t) => {
  const upstream = await startUpstream(t);
  const config = {
    ...behindProxy,
    listen: { gateway: '127.0.0.1:0', api: '127.0.0.1:0' },
    limits: { guesses: { rate: '2/h', key: 'ip' } },
    identity: { failed_sign_ins: ['guesses'] },
    tenants: { acme: { keys: ['the-right-key-0123456789'] } },
    upstreams: { app: { url: upstream.url }, provider: { url: upstream.url, api: 'openai' } },
    routes: [
      { path: '/open', upstream: 'app' },
      { path: '/v1', auth: true, upstream: 'provider' },
      { path: '/admin', auth: true, deny: true },
      { path: '/', auth: true, upstream: 'app' },
    ],
  };
  const { penstock, get } = await guard(t, config, upstream);
  const as = (key, address = '192.0.2.1') => ({ 'X-Api-Key': key, 'X-Forwarded-For': address });
  const right = as('the-right-key-0123456789');
  const status = async (path, headers) => (await get(path, { headers })).status;
  const forwarded = { 'X-Forwarded-Method': 'GET', 'X-Forwarded-Host': 'a', 'X-Forwarded-Uri': '/' };
  const asked = async (headers) =>
    (await request(penstock.url('/v1/auth', 'api'), { headers: { ...forwarded, ...headers } })).status;

  assert.deepEqual(await repeat(3, () => status('/', right)), [200, 200, 200]);
  assert.deepEqual([await status('/v1/usage', right), await asked(right)], [200, 200]);
  assert.deepEqual(await repeat(3, () => status('/', as('wrong'))), [401, 401, 429]);
  for (const path of ['/', '/admin', '/v1/usage']) assert.equal(await status(path, right), 429, path);
  assert.equal(await asked(right), 429);
  const shape = async (headers) => {
    const answer = await get('/', { headers });
    return [Object.keys(answer.headers), answer.body.replace(/[\d.]+/g, '')];
  };
  assert.deepEqual(await shape(right), await shape(as('wrong')));
  for (const headers of [right, as('wrong')]) {
    const answer = await get('/v1/chat/completions', { headers, json: { model: 'm' } });
    assert.deepEqual(
      [answer.status, answer.json().error.code, answer.headers['x-should-retry']],
      [429, 'rate_limit_exceeded', 'false'],
    );
  }
  assert.equal(await status('/open', right), 200);
  // An application's own credentials must not lock its users out of their keys.
  assert.deepEqual(await repeat(3, () => status('/open', as('a-session', '192.0.2.2'))), [200, 200, 200]);
  assert.equal(await status('/', as(right['X-Api-Key'], '192.0.2.2')), 200);
});

test('guesses sent together are counted and answered one by one', async (t) => {
  const right = 'the-right-key-0123456789';
  const { penstock } = await guard(t, {
    limits: { guesses: { algorithm: 'sliding_log', rate: '2/10min', key: 'ip' } },
    identity: { failed_sign_ins: ['guesses'] },
    tenants: { acme: { keys: [right] } },
    routes: [{ path: '/', auth: true, upstream: 'app' }],
  });
  const session = http2.connect(penstock.url());
  cleanUp(t, () => session.destroy());
  await once(session, 'remoteSettings');
  const heard = [];
  const guess = async (key) => {
    const [headers] = await once(session.request({ 'x-api-key': key }).resume(), 'response');
    heard.push(`${key} ${headers[':status']}`);
  };
  await Promise.all(['a', 'b', 'c', right, 'd'].map(guess));
  assert.deepEqual(heard, ['a 401', 'b 401', 'c 429', `${right} 429`, 'd 429']);
});

test('guesses at usage are limited even where no route covers it', async (t) => {
  const upstream = await startUpstream(t);
  const config = {
    limits: { guesses: { rate: '2/h', key: 'ip' } },
    identity: { failed_sign_ins: ['guesses'] },
    tenants: { acme: { keys: ['the-right-key-0123456789'] } },
    upstreams: { provider: { url: upstream.url, api: 'openai' } },
    routes: [{ path: '/v1', auth: true, when: { model: 'gpt-*' }, upstream: 'provider' }],
  };
  const { get } = await guard(t, config, upstream);
  const status = async (key) => (await get('/v1/usage', { headers: { 'X-Api-Key': key } })).status;
  assert.equal(await status('the-right-key-0123456789'), 200);
  assert.deepEqual(await repeat(3, () => status('wrong')), [401, 401, 429]);
  assert.equal(await status('the-right-key-0123456789'), 429);
});

test('guesses are limited where only a right key would find a route', async (t) => {
  const right = 'the-right-key-0123456789';
  const { get } = await guard(t, {
    limits: { guesses: { rate: '2/h', key: 'ip' } },
    identity: { failed_sign_ins: ['guesses'] },
    plans: { pro: [] },
    tenants: { acme: { plan: 'pro', keys: [right] } },
    routes: [
      { path: '/pro', auth: true, when: { plan: 'pro' }, upstream: 'app' },
      { path: '/own', unless: { tenant: 'acme' }, deny: true },
      { path: '/own', auth: true, upstream: 'app' },
    ],
  });
  const statuses = async (key) => {
    const headers = key ? { 'X-Api-Key': key } : {};
    return Promise.all(['/pro', '/own', '/other'].map(async (path) => (await get(path, { headers })).status));
  };
  assert.deepEqual(await statuses(), [404, 403, 404]);
  assert.deepEqual(await statuses(right), [200, 200, 404]);
  assert.deepEqual(await statuses('wrong'), [401, 401, 404]);
  for (const key of ['wrong', right]) assert.deepEqual(await statuses(key), [429, 429, 404]);
});

test("limiting guesses does not hold a tenant to the bound on a stranger's body", async (t) => {
  const { get } = await guard(t, {
    limits: {
      guesses: { rate: '2/h', key: 'ip' },
      senders: { rate: '5/min', key: 'body:email', unless: { tenant: 'acme' } },
    },
    identity: { failed_sign_ins: ['guesses'] },
    tenants: { acme: { keys: ['the-right-key-0123456789'] } },
    routes: [{ path: '/', upstream: 'app', limits: ['senders'] }],
  });
  const headers = { 'X-Api-Key': 'the-right-key-0123456789' };
  assert.equal((await get('/', { headers, json: { file: 'x'.repeat(5e6) } })).status, 200);
});

test('a key that is idle across a reload to a slower rate keeps what it has used', async (t) => {
  const { upstream, penstock, get } = await guard(t, { limits: { only: { rate: '1/2s' } } });
  assert.equal((await get('/')).status, 200);
  assert.ok(await penstock.reload(gatewayConfig(upstream, { limits: { only: { rate: '1/h' } } })));
  await sleep(4500);
  assert.equal((await get('/')).status, 429);
});
