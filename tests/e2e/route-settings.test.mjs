// What shapes a request on its way upstream: Unix sockets, header rules, max_body and timeout.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import path from 'node:path';
import test from 'node:test';
import { python, startApplication } from './support/applications.mjs';
import {
  cleanUp,
  connectRaw,
  gatewayConfig,
  remaining,
  repeat,
  request,
  runPenstock,
  sendRaw,
  startHoldingUpstream,
  startPenstock,
  startUpstream,
  tally,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { anyPort } from './support/service.mjs';

/** A server that answers with its name. Its health check follows `healthy`. */
async function startOnSocket(t, name) {
  const file = path.join(temporaryDirectory(t), 'app.sock');
  const app = { url: `unix:${file}`, healthy: true, checks: [] };
  const server = http.createServer((incoming, response) => {
    if (incoming.url !== '/health') return incoming.resume().on('end', () => response.end(name));
    app.checks.push(incoming.headers);
    response.writeHead(app.healthy ? 200 : 503).end();
  });
  await once(server.listen(file), 'listening');
  app.close = () => {
    server.close();
    server.closeAllConnections();
  };
  cleanUp(t, app.close);
  return app;
}

test('upstreams on Unix sockets', async (t) => {
  const [a, b] = [await startOnSocket(t, 'a'), await startOnSocket(t, 'b')];
  const spare = await startUpstream(t);
  const upstreams = {
    one: a.url,
    pool: {
      url: [a.url, b.url],
      each_address: true,
      health: { path: '/health', every: '20ms' },
      headers: { set: { Host: 'app.internal', 'X-Env': 'prod' } },
    },
    missing: `${a.url}.missing`,
    backed: { url: `${a.url}.missing`, fallback: [spare.url] },
  };
  const routes = Object.keys(upstreams).map((name) => ({ path: `/${name}`, upstream: name }));
  const penstock = await startPenstock(t, { listen: { gateway: anyPort }, workers: 1, upstreams, routes });
  const servers = async () =>
    new Set(await repeat(20, async () => (await request(penstock.url('/pool'))).body, 4));

  await t.test('one is served, and a missing one gets 502 or its fallback', async () => {
    assert.equal((await request(penstock.url('/one'), { body: 'a'.repeat(1 << 20) })).body, 'a');
    assert.equal((await request(penstock.url('/missing'))).status, 502);
    await penstock.waitForLog(/app\.sock\.missing.*no such file/);
    assert.equal((await request(penstock.url('/backed'))).body, 'ok');
  });

  await t.test('a pool uses each, and checks each with the upstream’s headers', async () => {
    await until(async () => (await servers()).size === 2);
    const check = await until(() => b.checks[0]);
    assert.deepEqual([check.host, check['x-env']], ['app.internal', 'prod']);
    b.healthy = false;
    await penstock.waitForLog(new RegExp(`${b.url} is failing`));
    assert.deepEqual([...(await servers())], ['a']);
    b.healthy = true;
    await penstock.waitForLog(new RegExp(`${b.url} is healthy again`));
    a.close();
    assert.deepEqual([...(await servers())], ['b']);
  });
});

// Hangs up on a POST after reading its method. Answers a GET with how many POSTs it has seen.
const halfReader = `
import socket, sys
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1])
server.listen()
print('listening', flush=True)
kept, posts = [], 0
while True:
    client = server.accept()[0]
    kept.append(client)
    while start := client.recv(4):
        if start == b'POST':
            posts += 1
            client.shutdown(socket.SHUT_WR)
            break
        client.recv(65536)
        client.sendall(b'HTTP/1.1 200 OK\\r\\nContent-Length: 1\\r\\n\\r\\n%d' % posts)
`;

test('a POST that an upstream on a Unix socket began to read is not sent again', async (t) => {
  const file = path.join(temporaryDirectory(t), 'app.sock');
  await startApplication(t, [python, '-c', halfReader, file], { ready: /listening/ });
  const penstock = await startPenstock(t, gatewayConfig({ url: `unix:${file}` }, { workers: 1 }));
  assert.equal((await request(penstock.url('/'))).body, '0');
  assert.equal((await request(penstock.url('/'), { method: 'POST', body: 'pay' })).status, 502);
  assert.equal((await request(penstock.url('/'))).body, '1');
});

test('a burst that overflows a Unix socket’s backlog waits for it', async (t) => {
  const file = path.join(temporaryDirectory(t), 'shop.sock');
  await startApplication(
    t,
    [python, '-m', 'gunicorn', '-b', `unix:${file}`, '--backlog', '1', 'wsgiref.simple_server:demo_app'],
    { ready: /Booting worker/ },
  );
  const penstock = await startPenstock(t, gatewayConfig({ url: `unix:${file}` }));
  assert.deepEqual(tally(await repeat(40, () => request(penstock.url('/')), 40)), { 200: 40 });
});

test('header rules', async (t) => {
  const [app, spare] = [await startUpstream(t), await startUpstream(t)];
  const secret = 'a-made-up-secret-for-the-upstream';
  const headers = {
    set: { 'X-Env': 'prod', 'X-Secret': '${APP_SECRET}' },
    remove: ['Cookie', 'Authorization', 'X-Forwarded-For'],
  };
  const upstreams = {
    app: { url: app.url, headers },
    keyed: { url: app.url, api_key: 'the-upstreams-key', headers },
    down: {
      url: `unix:${temporaryDirectory(t)}/none`,
      headers,
      fallback: [{ url: spare.url, headers: { set: { 'X-Env': 'spare' } } }],
    },
  };
  const routes = Object.keys(upstreams).map((name) => ({ path: `/${name}`, upstream: name }));
  const config = { listen: { gateway: anyPort }, log: { level: 'debug' }, upstreams, routes };
  const penstock = await startPenstock(t, config, { env: { APP_SECRET: secret } });
  const seen = async (target, by = app) => {
    await request(penstock.url(target), {
      headers: {
        'x-env': ['a', 'b'],
        x_env: 'c',
        cookie: 'a=1',
        authorization: 'Bearer mine',
        'x-other': 'kept',
      },
    });
    return by.requests.at(-1).headers;
  };

  await t.test('replace and remove a header in any spelling, Penstock’s own included', async () => {
    const got = await seen('/app');
    assert.deepEqual([got['x-env'], got['x-secret'], got['x-other']], ['prod', secret, 'kept']);
    for (const name of ['x_env', 'cookie', 'authorization', 'x-forwarded-for'])
      assert.equal(got[name], undefined, name);
  });

  await t.test('leave the upstream’s own key', async () => {
    assert.equal((await seen('/keyed')).authorization, 'Bearer the-upstreams-key');
  });

  await t.test('apply to trailers', async () => {
    const head = 'POST /app HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n';
    await sendRaw(t, penstock.ports.gateway, `${head}1\r\na\r\n0\r\nX-Env: dev\r\nX-Sum: 1\r\n\r\n`);
    assert.deepEqual({ ...app.requests.at(-1).trailers }, { 'x-sum': '1' });
  });

  await t.test('keep a secret from a fallback, and from the log', async () => {
    const got = await seen('/down', spare);
    assert.deepEqual([got['x-env'], got['x-secret']], ['spare', undefined]);
    assert.ok(!penstock.log.includes(secret));
  });
});

test('max_body', async (t) => {
  const app = await startUpstream(t);
  const size = 100 << 10;
  const penstock = await startPenstock(
    t,
    gatewayConfig(app, {
      listen: { gateway: anyPort, admin: anyPort },
      limits: {
        all: { algorithm: 'sliding_log', rate: '100/h' },
        paced: { algorithm: 'leaky_bucket', rate: '10/s', capacity: 10 },
        named: { rate: '100/s', key: 'body:name' },
      },
      routes: [
        { path: '/tiny', upstream: 'app', max_body: 10 },
        { path: '/buffered', upstream: 'app', max_body: '100KB', buffer: true },
        { path: '/parsed', upstream: 'app', max_body: '100 KiB', limits: ['named'] },
        { path: '/held', upstream: 'app', max_body: '100k', limits: ['paced'] },
        { path: '/', upstream: 'app', max_body: '100KB', limits: ['all'] },
      ],
    }),
  );
  const session = http2.connect(penstock.url());
  cleanUp(t, () => session.destroy());
  const overHttp2 = async (target, body, headers) => {
    const stream = session.request({ ':method': 'POST', ':path': target, ...headers });
    const [head] = await once(stream.end(body).resume(), 'response');
    return head[':status'];
  };
  // A connection that is kept, since closing one with an unread body may reset it before the response is read.
  const overHttp1 = async (target, body, headers) =>
    (await request(penstock.url(target), { body, headers: { connection: 'keep-alive', ...headers } })).status;
  const ways = {
    'with its length': (target, body) => overHttp1(target, body),
    'in chunks': (target, body) => overHttp1(target, body, { 'transfer-encoding': 'chunked' }),
    'over HTTP/2 with its length': (target, body) =>
      overHttp2(target, body, { 'content-length': body.length }),
    'over HTTP/2 without': (target, body) => overHttp2(target, body),
  };
  const bounds = { '/tiny': 10, '/buffered': size, '/parsed': size, '/held': size, '/': size };

  for (const [way, send] of Object.entries(ways)) {
    await t.test(`is exact for a body sent ${way}`, async () => {
      for (const [target, bound] of Object.entries(bounds)) {
        const before = app.requests.length;
        const statuses = await repeat(2, (extra) => send(target, 'a'.repeat(bound + extra)));
        assert.deepEqual(statuses, [200, 413], target);
        assert.deepEqual(
          app.requests.slice(before).map(({ body }) => body.length),
          [bound],
          target,
        );
      }
    });
  }

  await t.test('refuses a declared length before the body is sent, at no cost', async () => {
    const left = remaining(await request(penstock.url('/')), 'all');
    const raw = await connectRaw(t, penstock.ports.gateway);
    raw.write(`POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: ${size + 1}\r\n\r\n`);
    assert.match(await raw.waitForClose(), /^HTTP\/1.1 413.*102400 bytes at most/s);
    assert.equal(remaining(await request(penstock.url('/')), 'all'), left - 1);
  });

  await t.test('counts each refusal, and logs the first', async () => {
    assert.match(
      (await request(penstock.url('/metrics', 'admin'))).body,
      /peer_problems_total{kind="body_size"} 21\n/,
    );
    assert.equal(penstock.matches(/over max_body/).length, 1);
  });
});

test('an LLM provider gets its header rules, and no call that is over max_body', async (t) => {
  const usage = { prompt_tokens: 5, completion_tokens: 2 };
  const provider = await startUpstream(t, (_, response) =>
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ usage })),
  );
  const penstock = await startPenstock(
    t,
    gatewayConfig(provider, {
      upstreams: {
        app: {
          url: provider.url,
          api: 'openai',
          api_key: 'made-up',
          headers: { set: { 'OpenAI-Project': 'ours' } },
        },
      },
      limits: { tokens: { rate: '100k/min', unit: 'tokens' } },
      routes: [{ path: '/', upstream: 'app', limits: ['tokens'], max_body: '1KB' }],
    }),
  );
  const chat = async (content) => {
    const json = { model: 'gpt-4.1', messages: [{ role: 'user', content }] };
    const headers = { 'openai-project': 'theirs', 'transfer-encoding': 'chunked' };
    return (await request(penstock.url('/v1/chat/completions'), { json, headers })).status;
  };
  assert.deepEqual([await chat('Hello'), await chat('a'.repeat(1024))], [200, 413]);
  assert.deepEqual(
    provider.requests.map(({ headers }) => headers['openai-project']),
    ['ours'],
  );
});

test('a route’s timeout takes the place of its upstream’s, whether shorter or longer', async (t) => {
  const app = await startHoldingUpstream(t);
  const penstock = await startPenstock(t, {
    listen: { gateway: anyPort },
    upstreams: {
      patient: { url: app.url, timeout: '1h' },
      hasty: { url: app.url, timeout: '20ms', limits: { concurrency: 5 } },
    },
    routes: [
      { path: '/report', upstream: 'hasty', timeout: '5min' },
      { path: '/', upstream: 'patient', timeout: '200ms' },
    ],
  });
  const report = request(penstock.url('/report'));
  await until(() => app.held.length === 1);
  assert.equal((await request(penstock.url('/'))).status, 504);
  app.held[0].end('done');
  assert.equal((await report).body, 'done');
});

test('a setting that cannot work is named, with its cause', async (t) => {
  const url = 'http://127.0.0.1:1';
  const validate = (app, route) => {
    const config = {
      listen: { api: anyPort },
      upstreams: { app: { url, ...app } },
      routes: [{ upstream: 'app', ...route }],
    };
    return runPenstock(['validate', 'penstock.yaml'], {
      cwd: temporaryDirectory(t, { 'penstock.yaml': JSON.stringify(config) }),
    });
  };
  for (const [app, route, cause] of [
    [{ url: 'unix:app.sock' }, {}, /absolute path/],
    [{ url: 'http://unix:/run/app.sock' }, {}, /how nginx names a Unix socket/],
    [{ url: `unix:/${'a'.repeat(107)}` }, {}, /107 bytes/],
    [{ url: ['unix:/a', 'unix:///a'] }, {}, /listed twice/],
    [{ url: 'unix:/a', api_key: 'made-up', fallback: ['unix:/b'] }, {}, /key would go to another host/],
    [
      { headers: { set: { 'X-Secret': 'made-up' } }, fallback: ['http://127.0.0.2:1'] },
      {},
      /would go to another host/,
    ],
    [{ headers: { set: { 'Content-Length': '1' } } }, {}, /framing/],
    [{ headers: { remove: ['Transfer_Encoding'] } }, {}, /framing/],
    [{ headers: { remove: ['Host'] } }, {}, /every request has a Host/],
    [{ headers: { remove: ['X-*'] } }, {}, /not a header's name/],
    [{ headers: { set: { 'X-A': 'made-up\r\nX-B: 1' } } }, {}, /line break/],
    [{ headers: { set: { 'X-A': '1' }, remove: ['x-a'] } }, {}, /two rules/],
    [{ headers: { set: { Host: 'a b' } } }, {}, /not a host/],
    [{ api: 'openai', headers: { set: { 'Accept-Encoding': 'br' } } }, {}, /can meter/],
    [{}, { max_body: '1.5 TB' }, /not a size/],
    [{}, { max_body: 0 }, /for no bound, remove max_body/],
    [{}, { timeout: '0s' }, /1ms or more/],
  ]) {
    const { code, stderr } = await validate(app, route);
    assert.equal(code, 2, String(cause));
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /made-up/);
  }
  assert.match(
    (await validate({}, { upstream: undefined, max_body: '1MB' })).stderr,
    /only the gateway applies this/,
  );
});
