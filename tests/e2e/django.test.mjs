// The gateway before the real gunicorn and Django.
import assert from 'node:assert/strict';
import path from 'node:path';
import test from 'node:test';
import { python, startApplication } from './support/applications.mjs';
import { request, root, startPenstock, temporaryDirectory } from './support/index.mjs';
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
      { path: '/streamed', upstream: 'unix', strip_prefix: true, buffer: false },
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

  await t.test('reads all of a small one through the gateway', async () => {
    for (const route of ['/tcp', '/unix']) assert.equal(await upload(penstock.url(route), 5000), 5000);
  });

  await t.test('reads all of a large one on a route with buffer, up to its max_body', async () => {
    assert.equal(await upload(penstock.url('/small'), 1 << 20), 1 << 20);
    assert.equal(await upload(penstock.url('/large'), 6 << 20), 6 << 20);
    assert.equal(await upload(penstock.url('/large'), (6 << 20) + 1), 'status 413');
  });

  await t.test('is warned of when a large one streams, unless the route says so', async () => {
    // gunicorn closes with the upload unread, and that reset may cut its response.
    for (const route of ['/streamed', '/tcp']) await upload(penstock.url(route), 100_000).catch(() => {});
    const [, route] = await penstock.waitForLog(
      /upload to the route (\S+) went upstream in chunks.*buffer: true/,
    );
    assert.equal(route, '/tcp');
  });

  await t.test('redirects to its own address, and the client stays on the gateway', async () => {
    assert.equal((await request(`${url}/account`)).headers.location, `${url}/login?next=account`);
    for (const name of Object.keys(upstreams)) {
      const { status, headers } = await request(penstock.url(`/${name}/account`));
      assert.deepEqual([status, headers.location], [302, `/${name}/login?next=account`]);
    }
  });
});
