import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http2 from 'node:http2';
import path from 'node:path';
import test from 'node:test';
import {
  binary,
  cleanUp,
  gatewayConfig,
  repeat,
  request,
  root,
  runProgram,
  sendRaw,
  startCommand,
  startPenstock,
  startUpstream,
  temporaryDirectory,
} from './support/index.mjs';
import { bearer, signWith } from './support/issuer.mjs';
import { anyPort, descriptor, grpcClient } from './support/service.mjs';

const quota = `domain: llm
descriptors:
  - {key: user, rate_limit: {unit: year, requests_per_unit: 100}}
`;

async function problems(penstock, kind) {
  const { body } = await request(penstock.url('/metrics', 'admin'));
  return Number(body.match(new RegExp(`peer_problems_total{kind="${kind}"} (\\d+)`))[1]);
}

function startLimiter(t, grpc, rest = {}) {
  const config = { listen: { grpc, admin: anyPort }, workers: 1, envoy: { files: 'rules' }, ...rest };
  return startPenstock(t, config, { files: { 'rules/llm': quota, 'rules/notes.md': '# Notes' } });
}

test('in the place of Envoy’s limiter', async (t) => {
  const limits = { tokens: { algorithm: 'fixed_window', rate: '100/month', unit: 'tokens' } };
  const penstock = await startLimiter(t, { address: anyPort, allow_anonymous: true }, { limits });
  const client = grpcClient(t, penstock);
  const report = async (domain, entries, value) =>
    (await client.ask({ domain, descriptors: [descriptor(entries, { hitsAddend: { value } })] })).overallCode;

  await t.test('a rule file needs no extension, and a file that is skipped is named', async () => {
    assert.equal(await report('llm', { user: 'large' }, 101), 'OVER_LIMIT');
    assert.match(penstock.log, /notes\.md is not loaded/);
  });

  await t.test('a cost that is reported after the response is counted, even if it does not fit', async () => {
    const admitted = async (domain, entries, cost) => {
      let calls = 0;
      for (; calls < 54 && (await report(domain, entries, 0)) === 'OK'; calls++)
        await report(domain, entries, cost);
      return calls;
    };
    // The original refuses once the sum is above the limit.
    assert.equal(await admitted('llm', { user: 'a' }, 30), 4);
    assert.equal(await admitted('llm', { user: 'b' }, 50), 3);
    assert.equal(await admitted('llm', { user: 'c' }, 500), 1);
    assert.equal(await admitted('penstock', { limit: 'tokens', key: 'a' }, 30), 4);
  });

  await t.test('of parallel costs, only those that fit pass', async () => {
    const codes = await repeat(20, () => report('llm', { user: 'parallel' }, 30), 20);
    assert.equal(codes.filter((code) => code === 'OK').length, 3);
  });

  await t.test('a call is served whatever cluster its authority names', async () => {
    const session = http2.connect(penstock.url('', 'grpc'));
    cleanUp(t, () => session.destroy());
    const field = (number, bytes) => [number * 8 + 2, bytes.length, ...bytes];
    const entry = [...field(1, Buffer.from('user')), ...field(2, Buffer.from('mesh'))];
    const message = [...field(1, Buffer.from('llm')), ...field(2, field(1, entry))];
    for (const authority of [
      'outbound|8081||penstock.default.svc.cluster.local',
      'extension/limits/penstock',
    ]) {
      const stream = session.request({
        ':method': 'POST',
        ':authority': authority,
        ':path': '/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit',
        'content-type': 'application/grpc',
      });
      const [trailers] = await once(
        stream.end(Buffer.from([0, 0, 0, 0, message.length, ...message])).resume(),
        'trailers',
      );
      assert.equal(trailers['grpc-status'], '0');
    }
    assert.equal(await report('llm', { user: 'mesh' }, 99), 'OVER_LIMIT');
  });

  await t.test('an unknown domain and a failed call are logged and counted', async () => {
    await report('lmm', { user: 'a' }, 1);
    await assert.rejects(client.call('/envoy.service.ratelimit.v2.RateLimitService/ShouldRateLimit', []));
    await penstock.waitForLog(/has the domain "lmm"/);
    await penstock.waitForLog(/gRPC call from 127.0.0.1 failed/);
    assert.deepEqual(
      [await problems(penstock, 'envoy_domain'), await problems(penstock, 'grpc_call')],
      [1, 1],
    );
  });
});

test('calls without the token are all counted, and logged once', async (t) => {
  const penstock = await startLimiter(t, { address: anyPort, token: 'a-token-for-envoy' });
  const client = grpcClient(t, penstock);
  await repeat(3, () => assert.rejects(client.ask({ domain: 'llm' }), { code: 16 }));
  assert.equal(await problems(penstock, 'token'), 3);
  await penstock.stop();
  assert.equal(penstock.matches(/without the listener's token/).length, 1);
});

test('only allow_anonymous lets the gRPC listener go without a token beyond loopback', async (t) => {
  const validate = async (listen) => {
    const cwd = temporaryDirectory(t, { 'penstock.yaml': JSON.stringify({ listen }) });
    return (await runProgram(binary, ['validate', 'penstock.yaml'], { cwd })).code;
  };
  assert.equal(await validate({ grpc: { address: ':8081', allow_anonymous: true } }), 0);
  assert.equal(await validate({ grpc: { address: ':8081' } }), 2);
  assert.equal(await validate({ admin: { address: ':8081', allow_anonymous: true } }), 2);
});

test('the packaged service', async (t) => {
  const app = await startUpstream(t);
  const config = gatewayConfig(app, {
    limits: { daily: { algorithm: 'fixed_window', rate: '100/day' } },
    tenants: { acme: { keys: [`\${ACME_KEY}`] } },
    routes: [{ path: '/', upstream: 'app', auth: true, limits: ['daily'] }],
  });
  const prefix = temporaryDirectory(t, { 'etc/penstock/penstock.yaml': JSON.stringify(config) });
  for (const folder of ['run/penstock', 'var/lib/penstock'])
    fs.mkdirSync(path.join(prefix, folder), { recursive: true });
  const unit = fs
    .readFileSync(path.join(root, 'packaging/penstock.service'), 'utf8')
    .replace(/\/(etc|run)\/penstock/g, `${prefix}$&`)
    .replaceAll('/usr/bin/penstock', binary);
  const commands = (name) => [...unit.matchAll(new RegExp(`^${name}=(.*)`, 'gm'))].map((match) => match[1]);
  const env = Object.fromEntries(commands('Environment').map((line) => line.split('=')));
  const [oldKey, newKey] = ['the-old-key-of-the-tenant', 'the-new=key-of-the-tenant'];
  const penstock = await startCommand(t, commands('ExecStart')[0].split(' ').slice(1), {
    env: { ...env, ACME_KEY: oldKey },
  });
  const statuses = () =>
    repeat(
      2,
      async (i) => (await request(penstock.url('/'), { headers: bearer([oldKey, newKey][i]) })).status,
    );

  await t.test('keeps its data in /var/lib, where it may write', () => {
    assert.ok(fs.existsSync(path.join(prefix, 'var/lib/penstock/penstock.db')));
    assert.deepEqual(fs.readdirSync(path.join(prefix, 'etc/penstock')), ['penstock.yaml']);
  });

  await t.test('takes only the new key after a reload with a changed environment', async () => {
    assert.deepEqual(await statuses(), [200, 401]);
    const reload = commands('ExecReload');
    assert.equal(reload.pop(), 'kill -HUP $MAINPID');
    for (const command of reload) {
      const { code, stderr } = await runProgram('/bin/sh', ['-c', command], {
        env: { ...env, ACME_KEY: newKey },
      });
      assert.equal(code, 0, stderr);
    }
    assert.ok(await penstock.reload());
    assert.deepEqual(await statuses(), [401, 200]);
  });
});

test('a scope matches among others, and an issuer by its pattern', async (t) => {
  const secret = 'a-made-up-secret-of-over-32-bytes-in-all';
  const config = gatewayConfig(await startUpstream(t), {
    identity: { jwt: { secret, issuer: 'https://id.example/*/v2.0' } },
    limits: { exports: { rate: '1/day', when: { 'claim:scope': 'export' } } },
    routes: [{ path: '/', upstream: 'app', auth: true, limits: ['exports'] }],
  });
  const penstock = await startPenstock(t, config);
  const twice = async (scope, iss = 'https://id.example/acme/v2.0') => {
    const headers = bearer(await signWith(Buffer.from(secret), { sub: scope, scope, iss }, { alg: 'HS256' }));
    return repeat(2, async () => (await request(penstock.url('/'), { headers })).status);
  };
  assert.deepEqual(await twice('openid export'), [200, 429]);
  assert.deepEqual(await twice('openid exports'), [200, 200]);
  assert.deepEqual(await twice('openid', 'https://id.example/a/b/v2.0'), [401, 401]);
  assert.deepEqual(await twice('openid', 'https://other.example/acme/v2.0'), [401, 401]);
});

test('behind a balancer', async (t) => {
  const app = await startUpstream(t);
  const config = (client_address, gateway = anyPort) =>
    gatewayConfig(app, {
      listen: { gateway, admin: anyPort },
      trusted_proxies: ['127.0.0.1'],
      client_address,
      limits: { once: { rate: '1/day', key: 'ip' } },
    });
  const penstock = await startPenstock(t, config({ hops: 2 }));
  const statuses = (name, values, localAddress) =>
    repeat(
      values.length,
      async (i) =>
        (await request(penstock.url('/'), { headers: { [name]: values[i] }, localAddress })).status,
    );

  await t.test('the client is the stated number of hops from the right', async () => {
    const chains = [
      '203.0.113.1,198.51.100.9',
      '203.0.113.2,198.51.100.9',
      ['192.0.2.1, 203.0.113.1', '198.51.100.9'],
    ];
    assert.deepEqual(await statuses('x-forwarded-for', chains), [200, 200, 429]);
  });

  await t.test('a header names the client only from a trusted proxy', async () => {
    assert.ok(await penstock.reload(config({ header: 'CF-Connecting-IP' })));
    const clients = ['203.0.113.3', '203.0.113.4', '203.0.113.3'];
    assert.deepEqual(await statuses('cf-connecting-ip', clients), [200, 200, 429]);
    assert.deepEqual(
      await statuses('cf-connecting-ip', ['203.0.113.5', '203.0.113.6'], '127.0.0.2'),
      [200, 429],
    );
    assert.equal(app.requests.at(-1).headers['cf-connecting-ip'], undefined);
  });

  await t.test(
    'a missing address, an unexpected PROXY header and bad HTTP are logged and counted',
    async () => {
      await request(penstock.url('/'));
      await sendRaw(
        t,
        penstock.ports.gateway,
        'PROXY TCP4 203.0.113.7 192.0.2.1 5000 80\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n',
      );
      await sendRaw(
        t,
        penstock.ports.gateway,
        Buffer.from('0d0a0d0a000d0a515549540a2111000ccb007107c0000201138800500d0a0d0a', 'hex'),
      );
      await sendRaw(t, penstock.ports.gateway, 'GET / HTTP/1.1\r\nHost a\r\n\r\n');
      for (const line of [/where client_address says/, /proxy_protocol: true/, /could not be read/])
        await penstock.waitForLog(line);
      const kinds = ['client_address', 'proxy_header', 'malformed_http'];
      assert.deepEqual(await repeat(3, (i) => problems(penstock, kinds[i])), [1, 2, 1]);
    },
  );

  await t.test('idle_timeout says how long a connection is kept', async () => {
    assert.ok(await penstock.reload(config({ hops: 1 }, { address: anyPort, idle_timeout: '100ms' })));
    const received = await sendRaw(
      t,
      penstock.ports.gateway,
      'GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.77\r\n\r\n',
    );
    assert.match(received, /^HTTP\/1.1 200/);
  });
});

test('a chunked upload goes with its length if it is small, or the route has buffer', async (t) => {
  const app = await startUpstream(t);
  const penstock = await startPenstock(t, gatewayConfig(app));
  const upload = async (body) => {
    await request(penstock.url('/'), { body, headers: { 'transfer-encoding': 'chunked' } });
    const seen = app.requests.at(-1);
    assert.equal(String(seen.body), body);
    return [seen.headers['content-length'], seen.headers['transfer-encoding']];
  };
  assert.deepEqual(await upload('a'.repeat(5000)), ['5000', undefined]);
  assert.deepEqual(await upload('abcdefg'.repeat(50_000)), [undefined, 'chunked']);

  assert.ok(
    await penstock.reload(gatewayConfig(app, { routes: [{ path: '/', upstream: 'app', buffer: true }] })),
  );
  assert.deepEqual(await upload('abcdefg'.repeat(50_000)), ['350000', undefined]);
  const head = 'POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n';
  assert.match(
    await sendRaw(t, penstock.ports.gateway, `${head}500000\r\n${' '.repeat(0x500000)}\r\n0\r\n\r\n`),
    /^HTTP\/1.1 413/,
  );
});

test('an upload that streams is warned of, unless its route says so', async (t) => {
  const app = await startUpstream(t);
  const routes = [
    { path: '/chosen', upstream: 'app', buffer: false },
    { path: '/unset', upstream: 'app' },
  ];
  const penstock = await startPenstock(t, gatewayConfig(app, { routes }));
  for (const { path } of routes) {
    const headers = { 'transfer-encoding': 'chunked' };
    await request(penstock.url(path), { body: 'a'.repeat(1 << 20), headers });
    assert.equal(app.requests.at(-1).headers['transfer-encoding'], 'chunked');
  }
  const [, route] = await penstock.waitForLog(
    /upload to the route (\S+) went upstream in chunks.*buffer: true/,
  );
  assert.equal(route, '/unset');
});

test('a redirect to the upstream’s own address leads through the gateway', async (t) => {
  const app = await startUpstream(t, ({ headers }, response) =>
    response.writeHead(302, { location: headers['x-to'] }).end(),
  );
  const penstock = await startPenstock(t, {
    ...gatewayConfig(app),
    upstreams: { app: { url: app.url, preserve_host: false }, based: { url: `${app.url}/v1` } },
    routes: [
      { path: '/shop', upstream: 'based', strip_prefix: true },
      { path: '/', upstream: 'app' },
    ],
  });
  for (const [from, to, expected = to] of [
    ['/a', `${app.url}/b?c=1#d`, '/b?c=1#d'],
    ['/a', app.url, '/'],
    ['/a', `${app.url}//other.example`, '/.//other.example'],
    ['/shop/cart?a=1', `${app.url}/v1/login`, '/shop/login'],
    ['/shop', `${app.url}/v1/login`, '/shop/login'],
    ['/shop/cart', `${app.url}/v10/login`],
    ['/shop/cart', '/v1/login'],
    ['/a', 'https://other.example/b'],
  ]) {
    assert.equal((await request(penstock.url(from), { headers: { 'x-to': to } })).headers.location, expected);
  }
});

test('a cookie or a path segment is a key, however it is spelled', async (t) => {
  const limits = {
    session: { rate: '1/day', key: 'cookie:sid' },
    customer: { rate: '1/day', key: 'segment:2' },
  };
  const routes = [
    { path: '/customers', upstream: 'app', limits: ['customer'] },
    { path: '/', upstream: 'app', limits: ['session'] },
  ];
  const penstock = await startPenstock(t, gatewayConfig(await startUpstream(t), { limits, routes }));
  for (const [target, cookie, status] of [
    ['/', 'a=1; sid=one', 200],
    ['/', 'xsid=one; sid=two', 200],
    ['/', 'sid="%6fne"; a=2', 429],
    ['/', 'sid=three; sid=one', 400],
    ['/customers/acme/orders', 'a=1', 200],
    ['/customers/globex/orders', 'a=1', 200],
    ['/customers//%41cme?a=1', 'a=1', 429],
  ]) {
    const response = await request(penstock.url(), { path: target, headers: { cookie } });
    assert.equal(response.status, status, `${target} ${cookie}`);
  }
});
