import assert from 'node:assert/strict';
import test from 'node:test';
import { startIsolated } from './support/applications.mjs';
import {
  findProgram,
  freePort,
  repeat,
  request,
  startPenstock,
  startUpstream,
  tally,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { anyPort, example, nginxConfig } from './support/service.mjs';

const token = 'a-token-for-the-proxy';
const page = 'https://shop.example';

/** Each starts a real proxy on the example's config. */
const proxies = {
  nginx(t, command, ports) {
    const directory = temporaryDirectory(t, {
      'nginx.conf': nginxConfig(
        example('forward-auth/nginx.conf', ports).replace('Token ""', `Token ${token}`),
      ),
    });
    return startIsolated(t, command, ['-e', 'stderr', '-p', directory, '-c', 'nginx.conf']);
  },
  caddy(t, command, ports) {
    const cwd = temporaryDirectory(t, { Caddyfile: example('forward-auth/Caddyfile', ports) });
    const env = { HOME: cwd, XDG_CONFIG_HOME: cwd, XDG_DATA_HOME: cwd, PENSTOCK_TOKEN: token };
    return startIsolated(t, command, ['run', '--config', 'Caddyfile'], { cwd, env });
  },
  traefik(t, command, ports) {
    const cwd = temporaryDirectory(t, { 'routes.yaml': example('forward-auth/traefik.yaml', ports) });
    const args = [
      '--global.checkNewVersion=false',
      '--global.sendAnonymousUsage=false',
      `--entryPoints.web.address=127.0.0.1:${ports[8080]}`,
      '--providers.file.filename=routes.yaml',
    ];
    return startIsolated(t, command, args, { cwd, env: { PENSTOCK_TOKEN: token } });
  },
};

for (const [name, start] of Object.entries(proxies)) {
  const command = findProgram(name);
  // Debian has no package of Traefik.
  const skip = name === 'traefik' && !command && 'Traefik is not installed';

  test(`${name} gives its client a 429 with Retry-After`, { skip }, async (t) => {
    const app = await startUpstream(t);
    const config = example('forward-auth/penstock.yaml')
      .replace('127.0.0.1:8081', `{address: "${anyPort}", token: ${token}}`)
      .replace(
        'routes:\n',
        `cors: {origins: ["${page}"]}\ntenants: {acme: {keys: [a-key-for-the-tenant-acme]}}\nroutes:\n  - {path: /private, auth: true}\n`,
      );
    const penstock = await startPenstock(t, config);
    const ports = { 8080: await freePort(), 8081: penstock.ports.api, 3000: app.port };
    const proxy = start(t, command ?? name, ports);
    const send = (path, options) => request(`http://127.0.0.1:${ports[8080]}`, { path, ...options });
    await until(
      async () => (await send('/').catch(() => ({}))).status === 200,
      () => `${name} to serve:\n${proxy.log}`,
    );

    // What a client says of itself earns it nothing.
    const logIn = (i) =>
      send(['/login', '/LOGIN?a=1', '/%6cogin'][i % 3], {
        body: 'name=a',
        headers: { 'x-forwarded-for': `203.0.113.${i}`, 'x-forwarded-uri': '/', 'x-forwarded-method': 'GET' },
      });
    const responses = await repeat(8, logIn);
    assert.deepEqual(tally(responses), { 200: 5, 429: 3 });
    assert.match(responses[7].headers['retry-after'], /^[1-6]\d$/);
    assert.match(responses[7].headers.ratelimit, /^"login";r=0/);
    assert.deepEqual(
      app.requests.filter(({ method }) => method === 'POST').map(({ body }) => String(body)),
      Array(5).fill('name=a'),
    );

    assert.equal((await send('/login')).status, 200);
    assert.equal((await send('/login', { body: '', localAddress: '127.0.0.2' })).status, 200);
    assert.equal((await send('/internal')).status, 403);

    await t.test('a preflight needs no credentials, and a page can read a refusal', async () => {
      const preflight = (path, origin) =>
        send(path, { method: 'OPTIONS', headers: { origin, 'access-control-request-method': 'POST' } });
      assert.equal((await preflight('/private', page)).status, 200);
      assert.equal((await preflight('/private', 'https://other.example')).status, 403);
      assert.equal((await preflight('/internal', page)).status, 403);
      assert.equal((await send('/private', { method: 'OPTIONS' })).status, 401);
      const refusal = await send('/login', { body: '', headers: { origin: page } });
      assert.deepEqual([refusal.status, refusal.headers['access-control-allow-origin']], [429, page]);
    });

    await t.test('the application learns the tenant and the id, and no client can forge them', async () => {
      const forged = { 'penstock-tenant': 'globex', 'penstock-team': 'root', 'penstock-request-id': 'mine' };
      const told = async (path, headers) => {
        assert.equal((await send(path, { headers, localAddress: '127.0.0.3' })).status, 200);
        const seen = app.requests.at(-1).headers;
        assert.match(seen['penstock-request-id'], /^[0-9a-f]{24,32}$/);
        return [seen['penstock-tenant'] ?? '', seen['penstock-team'] ?? ''];
      };
      assert.deepEqual(await told('/private', { ...forged, 'x-api-key': 'a-key-for-the-tenant-acme' }), [
        'acme',
        '',
      ]);
      assert.deepEqual(await told('/', forged), ['', '']);
    });

    await t.test('the listener’s token never reaches the application', () => {
      assert.deepEqual(
        app.requests.filter(({ headers }) => 'penstock-token' in headers),
        [],
      );
    });
  });
}

test('nginx charges a request once, however often it redirects it internally', async (t) => {
  const app = await startUpstream(t);
  const penstock = await startPenstock(t, {
    listen: { api: anyPort },
    limits: { daily: { algorithm: 'sliding_log', rate: '4/day', key: 'ip' } },
    tenants: { acme: { keys: ['a-key-for-the-tenant-acme'] } },
    routes: [{ path: '/ready' }, { path: '/', limits: ['daily'] }],
  });
  const ports = { 8080: await freePort(), 8081: penstock.ports.api, 3000: app.port };
  const site = example('forward-auth/nginx.conf', ports);
  const [protection] = site.match(/auth_request \/_penstock;.*?@refused;/s);
  const locations = `
    location /tried { ${protection} try_files /none /app; }
    location /indexed/ { ${protection} index /tried; }
    location /missing { ${protection} error_page 404 = /indexed/; }
    location /sorry { ${protection.replace('@refused', '/app')} }
    location / {`;
  const directory = temporaryDirectory(t, {
    'nginx.conf': nginxConfig(site.replace('location / {', locations)),
  });
  startIsolated(t, findProgram('nginx'), ['-e', 'stderr', '-p', directory, '-c', 'nginx.conf']);
  const headers = {
    'x-api-key': 'a-key-for-the-tenant-acme',
    'x-request-id': 'the-same',
    'penstock-answer': '200',
    'penstock-tenant': 'globex',
  };
  const send = (path) => request(`http://127.0.0.1:${ports[8080]}${path}?penstock_answer=200`, { headers });
  await until(async () => (await send('/ready').catch(() => ({}))).status === 200);

  for (const [i, path] of ['/tried', '/indexed/', '/missing', '/app'].entries()) {
    const response = await send(path);
    assert.equal(response.status, 200, path);
    assert.match(response.headers.ratelimit, new RegExp(`^"daily";r=${3 - i};t=\\d+$`));
    assert.equal(app.requests.at(-1).headers['penstock-tenant'], 'acme');
  }
  assert.equal((await send('/tried')).status, 429);
  // A refusal that is redirected to the application is still a refusal.
  const redirected = await send('/sorry');
  assert.equal(redirected.status, 403);
  assert.ok(Number(redirected.headers['retry-after']) <= 86_400);
  assert.equal(app.requests.length, 5);
});

test('nginx is understood when it describes a request as ingress-nginx does', async (t) => {
  const app = await startUpstream(t);
  const penstock = await startPenstock(t, example('forward-auth/penstock.yaml', { 8081: 0 }));
  const port = await freePort();
  const site = `server {
    listen 127.0.0.1:${port};
    location / { auth_request /ask; proxy_pass ${app.url}; }
    location = /ask {
      internal;
      proxy_pass ${penstock.url('/v1/auth/ingress-nginx', 'api')};
      proxy_pass_request_body off;
      proxy_set_header Content-Length "";
      proxy_set_header X-Original-URL $scheme://$http_host$request_uri;
      proxy_set_header X-Original-Method $request_method;
      proxy_set_header X-Forwarded-For $remote_addr;
    }
  }`;
  const directory = temporaryDirectory(t, { 'nginx.conf': nginxConfig(site) });
  startIsolated(t, findProgram('nginx'), ['-e', 'stderr', '-p', directory, '-c', 'nginx.conf']);
  const send = (path, options) => request(`http://127.0.0.1:${port}`, { path, ...options });
  await until(async () => (await send('/').catch(() => ({}))).status === 200);
  const headers = { 'x-forwarded-uri': '/', 'x-original-url': 'http://a/' };
  assert.deepEqual(tally(await repeat(7, () => send('/login?a=1', { body: '', headers }))), {
    200: 5,
    403: 2,
  });
  assert.equal((await send('/internal')).status, 403);
});

test('forward auth', async (t) => {
  const penstock = await startPenstock(t, {
    listen: { api: anyPort },
    trusted_proxies: ['192.0.2.0/24'],
    limits: {
      once: { rate: '1/day' },
      quick: { rate: '20/s', capacity: 1 },
      account: { rate: '5/day', key: 'body:email' },
      failures: { rate: '1/day', count: { status: [401] } },
      trial: { rate: '1/day', count: { status: [401] }, shadow: true },
      slots: { algorithm: 'concurrency', capacity: 5 },
      tokens: { rate: '1000/min', unit: 'tokens' },
    },
    plans: { free: ['once'] },
    tenants: { acme: { plan: 'free', keys: ['a-key-for-the-tenant-acme'] } },
    routes: [
      { path: '/once', methods: ['DELETE'], when: { host: 'shop.example' }, limits: ['once'] },
      { path: '/quick', limits: ['quick'], wait: '30s' },
      { path: '/private', auth: true },
      ...['account', 'failures', 'trial', 'slots', 'tokens'].map((name) => ({
        path: `/${name}`,
        limits: [name],
      })),
    ],
  });
  const asEnvoy = (target, options) => request(penstock.url(`/v1/auth/envoy${target}`, 'api'), options);

  await t.test('reads Envoy’s request line, and the client before the trusted proxies', async () => {
    const from = (addresses) =>
      asEnvoy('/once?a=1', {
        method: 'DELETE',
        headers: { host: 'Shop.Example:443', 'x-forwarded-for': addresses, 'x-forwarded-uri': '/quick' },
      });
    assert.equal((await from('203.0.113.7')).status, 200);
    assert.equal((await from('203.0.113.8')).status, 200);
    const refusal = await from('198.51.100.1, 203.0.113.7, 192.0.2.9');
    assert.deepEqual([refusal.status, refusal.json().limit], [429, 'once']);
    assert.ok(Number(refusal.headers['retry-after']) > 86_000);
    assert.equal((await asEnvoy('/once')).status, 404);
  });

  await t.test('signs tenants in and applies their plans', async () => {
    const stranger = await asEnvoy('/private');
    assert.deepEqual([stranger.status, stranger.headers['www-authenticate']], [401, 'Bearer']);
    const headers = { authorization: 'Bearer a-key-for-the-tenant-acme' };
    assert.deepEqual(tally(await repeat(2, () => asEnvoy('/private', { headers }))), { 200: 1, 429: 1 });
  });

  await t.test('waits where the route does', async () => {
    assert.deepEqual(tally(await repeat(4, () => asEnvoy('/quick'), 4)), { 200: 4 });
  });

  await t.test('is no way around a limit that needs what it cannot see', async () => {
    for (const target of ['/account', '/failures', '/slots', '/tokens']) {
      const response = await asEnvoy(target, { method: 'POST' });
      assert.equal(response.status, 403, target);
      assert.match(response.json().detail, /forward auth cannot see/);
    }
    await penstock.waitForLog(/forward auth cannot see/);
    assert.match((await asEnvoy('/failures')).json().detail, /needs the response's status/);
    assert.deepEqual(tally(await repeat(2, () => asEnvoy('/trial'))), { 200: 2 });
  });

  await t.test('refuses a request that is not described, or described twice', async () => {
    const described = { 'x-forwarded-method': 'GET', 'x-forwarded-host': 'a' };
    for (const headers of [described, { ...described, 'x-forwarded-uri': ['/quick', '/private'] }]) {
      assert.equal((await request(penstock.url('/v1/auth', 'api'), { headers })).status, 400);
      const forNginx = await request(penstock.url('/v1/auth/nginx', 'api'), { headers });
      assert.deepEqual(
        [forNginx.status, forNginx.headers['penstock-status'], forNginx.body],
        [403, '400', ''],
      );
    }
  });
});
