// The gateway before the real gunicorn and Django.
import assert from 'node:assert/strict';
import path from 'node:path';
import test from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { python, startApplication } from './support/applications.mjs';
import { connectRaw, request, root, startPenstock, temporaryDirectory } from './support/index.mjs';
import { anyPort } from './support/service.mjs';

test('Django under gunicorn', async (t) => {
  const socket = `unix:${path.join(temporaryDirectory(t), 'shop.sock')}`;
  const gunicorn = await startApplication(
    t,
    [python, '-m', 'gunicorn', '-b', anyPort, '-b', socket, 'shop'],
    {
      cwd: path.join(root, 'tests/e2e/django'),
      ready: /Booting worker/,
    },
  );
  const [url] = gunicorn.matches(/http:\/\/127\.0\.0\.1:\d+/)[0];
  const upstreams = {
    tcp: { url, preserve_host: false },
    unix: { url: socket, preserve_host: false },
    named: { url: socket, headers: { set: { Host: 'shop.internal' } } },
  };
  const penstock = await startPenstock(t, {
    listen: { gateway: anyPort },
    upstreams,
    routes: [
      { path: '/small', upstream: 'unix', strip_prefix: true, buffer: true },
      { path: '/large', upstream: 'unix', strip_prefix: true, buffer: true, max_body: '6MB' },
      ...Object.keys(upstreams).map((name) => ({ path: `/${name}`, upstream: name, strip_prefix: true })),
    ],
  });
  const upload = async (to, size) => {
    const response = await request(`${to}/upload`, {
      body: 'a'.repeat(size),
      headers: { 'transfer-encoding': 'chunked' },
    });
    return response.status === 200 ? response.json().read : `status ${response.status}`;
  };

  await t.test('reads nothing of a chunked upload that comes to it directly', async () => {
    assert.equal(await upload(url, 5000), 0);
  });

  await t.test('reads all of one through the gateway, from its first request on', async () => {
    assert.equal(await upload(penstock.url('/tcp'), 100_000), 100_000);
    for (const size of [5000, 6 << 20]) {
      for (const route of ['/tcp', '/unix']) assert.equal(await upload(penstock.url(route), size), size);
    }
  });

  await t.test('reads all of one that pauses', async () => {
    const raw = await connectRaw(t, penstock.ports.gateway);
    raw.write('POST /tcp/upload HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n');
    // This pause is the input: it is longer than any other upstream's body is waited for.
    await sleep(700);
    raw.write('1\r\nc\r\n0\r\n\r\n');
    await raw.waitFor(/"read": \d+/);
    assert.match(raw.received, /"read": 3\b/);
  });

  await t.test('reads all of a large one on a route with buffer, up to its max_body', async () => {
    assert.equal(await upload(penstock.url('/small'), 1 << 20), 1 << 20);
    assert.equal(await upload(penstock.url('/large'), 6 << 20), 6 << 20);
    assert.equal(await upload(penstock.url('/large'), (6 << 20) + 1), 'status 413');
  });

  await t.test('redirects to its own address, and the client stays on the gateway', async () => {
    assert.equal((await request(`${url}/account`)).headers.location, `${url}/login?next=account`);
    for (const name of Object.keys(upstreams)) {
      const { status, headers } = await request(penstock.url(`/${name}/account`));
      assert.deepEqual([status, headers.location], [302, `/${name}/login?next=account`]);
    }
  });
});
