// The gateway as a reverse proxy: what reaches the upstream, and what comes back.
import assert from 'node:assert/strict';
import crypto from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { test } from 'node:test';
import {
  connectRaw,
  freePort,
  gatewayConfig,
  keepAliveAgent,
  listen,
  repeat,
  request,
  sanitized,
  sendRaw,
  sleep,
  startHoldingUpstream,
  startPenstock,
  startRawServer,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';

const roomy = { limits: { roomy: { rate: '1000000/s' } }, workers: 1 };
const relayTo = (t, upstream, rest) => startPenstock(t, gatewayConfig(upstream, { ...roomy, ...rest }));

test('a request and its answer pass unchanged, but for hop-by-hop fields', async (t) => {
  const upstream = await startUpstream(t, (_, response) => {
    response
      .writeHead(201, { 'Set-Cookie': ['a=1', 'b=2'], Connection: 'x-inner', 'X-Inner': '1' })
      .end('made');
  });
  const penstock = await relayTo(t, upstream);
  const headers = { Host: 'shop.example', 'X-Own': 'kept', Connection: 'x-hop', 'X-Hop': '1', TE: 'gzip' };
  const answer = await request(penstock.url('/a%20b?c=d+e'), { method: 'PUT', headers, body: 'héllo' });

  assert.deepEqual([answer.status, answer.body], [201, 'made']);
  assert.deepEqual(answer.headers['set-cookie'], ['a=1', 'b=2']);
  assert.equal(answer.headers['x-inner'], undefined);
  assert.match(answer.headers.ratelimit, /^"roomy";r=999999;/);
  const [seen] = upstream.requests;
  assert.deepEqual([seen.method, seen.url, seen.body], ['PUT', '/a%20b?c=d+e', 'héllo']);
  assert.deepEqual(seen.headers, {
    host: 'shop.example',
    'x-own': 'kept',
    'content-length': '6',
    'x-forwarded-for': '127.0.0.1',
    'x-forwarded-host': 'shop.example',
    'x-forwarded-proto': 'http',
    'x-request-id': answer.headers['penstock-request-id'],
    'penstock-request-id': answer.headers['penstock-request-id'],
  });
});

test('only a trusted proxy may describe the caller', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await relayTo(t, upstream, { trusted_proxies: ['127.0.0.2'] });
  const headers = {
    'X-Forwarded-For': ['192.0.2.1', '192.0.2.2'],
    'X-Forwarded-Proto': 'https',
    'X-Real-IP': '192.0.2.1',
    X_Forwarded_Host: 'forged.example',
    Forwarded: 'for=192.0.2.1',
  };
  await request(penstock.url('/'), { headers, localAddress: '127.0.0.2' });
  await request(penstock.url('/'), { headers });
  const [trusted, stranger] = upstream.requests.map((each) => each.headers);
  assert.equal(trusted['x-forwarded-for'], '192.0.2.1, 192.0.2.2, 127.0.0.2');
  assert.equal(trusted['x-forwarded-proto'], 'https');
  assert.equal(stranger['x-forwarded-for'], '127.0.0.1');
  assert.equal(stranger['x-forwarded-proto'], 'http');
  assert.doesNotMatch(JSON.stringify(stranger), /192\.0\.2|forged/);
});

test('a trailer cannot describe the caller', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await relayTo(t, upstream);
  const head = 'POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n';
  await sendRaw(t, penstock.ports.gateway, `${head}1\r\na\r\n0\r\nX-Real-IP: 192.0.2.1\r\nX-Sum: 1\r\n\r\n`);
  assert.deepEqual(upstream.requests[0].trailers, { 'x-sum': '1' });
});

test('strip_prefix, a base path and preserve_host shape the request line', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await relayTo(t, upstream, {
    upstreams: { app: { url: upstream.url }, based: { url: `${upstream.url}/v2/`, preserve_host: false } },
    routes: [
      { path: '/app', upstream: 'app', strip_prefix: '/app' },
      { path: '/based', upstream: 'based', strip_prefix: '/based' },
    ],
  });
  for (const target of ['/app/x?y', '/app?y', '/app', '/based/x']) await request(penstock.url(target));
  assert.deepEqual(
    upstream.requests.map((each) => each.url),
    ['/x?y', '/?y', '/', '/v2/x'],
  );
  assert.equal(upstream.requests[3].headers.host, `127.0.0.1:${upstream.port}`);
});

test('OPTIONS * asks about the server, not about a path', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await relayTo(t, upstream, { upstreams: { app: { url: `${upstream.url}/v2` } } });
  await request(penstock.url(), { method: 'OPTIONS', path: '*' });
  assert.equal(upstream.requests[0].url, '*');
});

test("an upstream's key replaces the caller's, and never goes where it could be read back", async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await relayTo(t, upstream, {
    upstreams: { app: { url: upstream.url, api_key: 'sk-inner' } },
  });
  const headers = { Authorization: 'Bearer outer', 'X-Api-Key': 'outer', 'Api-Key': 'outer' };
  for (const method of ['GET', 'OPTIONS', 'TRACE']) await request(penstock.url('/'), { method, headers });
  assert.deepEqual(
    upstream.requests.map((each) => each.headers.authorization),
    ['Bearer sk-inner', undefined, undefined],
  );
  assert.doesNotMatch(JSON.stringify(upstream.requests.map((each) => each.headers)), /outer/);
  assert.doesNotMatch(penstock.log, /sk-inner/);
});

test('chunks stream both ways, with their trailers', async (t) => {
  const echo = http.createServer((incoming, response) => {
    incoming.on('data', (piece) => response.write(`<${piece}>`));
    incoming.on('end', () => {
      response.addTrailers({ 'X-Back': incoming.trailers['x-sum'] });
      response.end();
    });
  });
  const penstock = await relayTo(t, await listen(t, echo));
  const raw = await connectRaw(t, penstock.ports.gateway);
  raw.write('POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n');
  await raw.waitFor(/<one>/);
  raw.write('3\r\ntwo\r\n0\r\nX-Sum: 7\r\n\r\n');
  await raw.waitFor(/<two>\r\n0\r\nX-Back: 7\r\n\r\n$/);
});

test('a body of any size that comes with its head is sent once', async (t) => {
  const upstream = await startUpstream(t, ({ body }, response) => response.end(`[${body.length}]`));
  const penstock = await relayTo(t, upstream);
  const raw = await connectRaw(t, penstock.ports.gateway);
  const sizes = [0, 1, 65_000, 65_536, 70_000, 120_000, 300_000];
  for (const size of sizes) {
    raw.write(`POST / HTTP/1.1\r\nHost: a\r\nContent-Length: ${size}\r\n\r\n${'a'.repeat(size)}`);
    await raw.waitFor(new RegExp(`\\[${size}\\]$`));
  }
  assert.deepEqual([upstream.requests.length, upstream.connections], [sizes.length, 1]);
});

test('HEAD, 204 and 304 have no body, and the connections stay in step', async (t) => {
  const upstream = await startUpstream(t, ({ url }, response) => {
    response.writeHead(Number(url.slice(1)), url === '/204' ? {} : { 'Content-Length': 5 }).end('hello');
  });
  const penstock = await relayTo(t, upstream, {
    limits: { slots: { algorithm: 'concurrency', capacity: 1 } },
  });
  const agent = keepAliveAgent(t, 1);
  const head = await request(penstock.url('/200'), { method: 'HEAD', agent });
  assert.deepEqual([head.status, head.headers['content-length'], head.body], [200, '5', '']);
  for (const status of [204, 304])
    assert.equal((await request(penstock.url(`/${status}`), { agent })).status, status);
  assert.equal((await request(penstock.url('/200'), { agent })).body, 'hello');
  assert.equal(upstream.connections, 1);
});

test('1xx answers pass, and a refused upload is never asked for', async (t) => {
  const upstream = await startUpstream(t, ({ body }, response) => {
    response.writeEarlyHints({ link: '</a.css>; rel=preload' });
    response.end(body);
  });
  const penstock = await relayTo(t, upstream, { limits: { once: { rate: '1/min' } } });
  const head = 'POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n';
  const first = await connectRaw(t, penstock.ports.gateway);
  first.write(head);
  await first.waitFor(/^HTTP\/1.1 100 /);
  first.write('data');
  await first.waitFor(/HTTP\/1.1 103 [\s\S]*a\.css[\s\S]*HTTP\/1.1 200 [\s\S]*data$/);
  const second = await connectRaw(t, penstock.ports.gateway);
  second.write(head);
  await second.waitFor(/^HTTP\/1.1 429 /);
});

test('pipelined requests are answered in order', async (t) => {
  const upstream = await startUpstream(t, ({ url }, response) => response.end(`[${url}]`));
  const penstock = await relayTo(t, upstream, { limits: { two: { rate: '2/min' } } });
  const get = (target, last = '') => `GET ${target} HTTP/1.1\r\nHost: a\r\n${last}\r\n`;
  const received = await sendRaw(
    t,
    penstock.ports.gateway,
    get('/a') + get('/b') + get('/c', 'Connection: close\r\n'),
  );
  assert.match(received, /\[\/a\][\s\S]*\[\/b\]HTTP\/1.1 429 /);
});

test('ambiguous framing and huge heads are refused, and never forwarded', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await relayTo(t, upstream);
  const heads = [
    ['Content-Length: 5\r\nTransfer-Encoding: chunked', 400],
    ['Content-Length: 5\r\nContent-Length: 0', 400],
    ['Content-Length : 5', 400],
    ['Host: b', 400],
    [`X-Long: ${'a'.repeat(70_000)}`, 431],
  ];
  for (const [fields, status] of heads) {
    const received = await sendRaw(
      t,
      penstock.ports.gateway,
      `POST / HTTP/1.1\r\nHost: a\r\n${fields}\r\n\r\n0\r\n\r\n`,
    );
    assert.match(received, new RegExp(`^HTTP/1.1 ${status} `), fields.slice(0, 60));
  }
  assert.equal(upstream.connections, 0);
});

test('a pooled connection that has gone stale costs the caller nothing', async (t) => {
  // Each connection answers once, and is then dropped: while idle, or on the next request.
  const upstream = await startRawServer(t, (socket) => {
    socket.once('data', () => {
      socket.write('HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok');
      socket.once('data', () => socket.destroy());
    });
  });
  const penstock = await relayTo(t, upstream);
  assert.deepEqual(tally(await repeat(5, () => request(penstock.url('/')))), { 200: 5 });
  for (const socket of upstream.sockets) socket.end();
  await until(() => upstream.sockets.size === 0);
  assert.equal((await request(penstock.url('/'), { body: 'once' })).status, 200);
});

test('an upstream that is down, silent or garbled gives 502 or 504, and frees the slot', async (t) => {
  const garbled = await startRawServer(t, (socket) => socket.once('data', () => socket.end('hello\r\n\r\n')));
  const silent = await startHoldingUpstream(t);
  const upstreams = {
    down: { url: `http://127.0.0.1:${await freePort()}` },
    garbled: { url: garbled.url },
    silent: { url: silent.url, timeout: '200ms' },
  };
  const penstock = await relayTo(t, silent, {
    upstreams,
    limits: { slot: { algorithm: 'concurrency', capacity: 1 } },
    routes: Object.keys(upstreams).map((name) => ({ path: `/${name}`, upstream: name, limits: ['slot'] })),
  });
  for (const [name, status] of [
    ['down', 502],
    ['garbled', 502],
    ['silent', 504],
    ['down', 502],
  ]) {
    const answer = await request(penstock.url(`/${name}`));
    assert.deepEqual([answer.status, answer.json().status], [status, status]);
    assert.doesNotMatch(answer.body, /127\.0\.0\.1/);
    await penstock.waitForLog(new RegExp(`upstream ${name} `));
  }
});

test('an answer that the upstream cuts short is not passed off as whole', async (t) => {
  const upstream = await startRawServer(t, (socket) => {
    socket.once('data', () =>
      socket.end('HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n'),
    );
  });
  const penstock = await relayTo(t, upstream);
  await assert.rejects(request(penstock.url('/')), { code: 'ECONNRESET' });
});

test('an answer that comes before the upload ends reaches the caller', async (t) => {
  const early = http.createServer((_, response) => response.writeHead(413).end('too much'));
  const penstock = await relayTo(t, await listen(t, early));
  const raw = await connectRaw(t, penstock.ports.gateway);
  raw.write('POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\nthe start');
  await raw.waitFor(/^HTTP\/1.1 413 [\s\S]*too much/);
});

test('a caller who hangs up frees the upstream', async (t) => {
  const upstream = await startHoldingUpstream(t);
  const penstock = await relayTo(t, upstream);
  const raw = await connectRaw(t, penstock.ports.gateway);
  raw.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
  await until(() => upstream.held.length === 1);
  raw.socket.destroy();
  await until(() => upstream.sockets.size === 0);
});

test('a caller whose reset comes after a silent answer has begun frees the upstream', async (t) => {
  const upstream = await startHoldingUpstream(t);
  const penstock = await relayTo(t, upstream);
  const raw = await connectRaw(t, penstock.ports.gateway);
  raw.socket.end('GET / HTTP/1.1\r\nHost: a\r\n\r\n');
  await raw.waitFor(/^H/);
  await until(() => upstream.held.length === 1);
  upstream.held[0].write('the start');
  await raw.waitFor(/the start/);
  raw.socket.resetAndDestroy();
  await until(() => upstream.sockets.size === 0, 'the upstream to be freed');
});

test('an upstream is found by name', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await relayTo(t, { url: `http://localhost:${upstream.port}` });
  assert.equal((await request(penstock.url('/'))).body, 'ok');
});

test('a gigabyte passes each way intact, in constant memory', async (t) => {
  const megabytes = sanitized ? 64 : 1024;
  const block = crypto.randomBytes(1 << 20);
  // Each block is numbered, so one that is lost or out of order changes the digest.
  const content = (hash) =>
    Readable.from(
      (function* () {
        for (let i = 0; i < megabytes; i++) {
          for (const piece of [Buffer.from(String(i).padStart(8)), block]) {
            hash.update(piece);
            yield piece;
          }
        }
      })(),
    );
  // Each reader stalls at first, so the gateway must hold its sender back.
  const digestOf = async (stream) => {
    await sleep(300);
    const hash = crypto.createHash('sha1');
    for await (const piece of stream) hash.update(piece);
    return hash.digest('hex');
  };
  const [sentUp, sentDown] = [crypto.createHash('sha1'), crypto.createHash('sha1')];
  const server = http.createServer(async (incoming, response) => {
    response.writeHead(200, {
      'X-Digest': await digestOf(incoming),
      'Content-Length': megabytes * (block.length + 8),
    });
    await pipeline(content(sentDown), response);
  });
  const penstock = await relayTo(t, await listen(t, server));
  const before = penstock.memory().peak;

  const outgoing = http.request(penstock.url('/'), { method: 'POST', agent: false });
  const [[response]] = await Promise.all([once(outgoing, 'response'), pipeline(content(sentUp), outgoing)]);
  assert.equal(response.headers['x-digest'], sentUp.digest('hex'));
  assert.equal(await digestOf(response), sentDown.digest('hex'));
  if (!sanitized) assert.ok(penstock.memory().peak - before < 8 << 20, `grew to ${penstock.memory().peak}`);
});
