// The middleware in examples/, in the real Express and the real FastAPI.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import { python, startApplication } from './support/applications.mjs';
import { freePort, repeat, request, root, startPenstock, tally, until } from './support/index.mjs';
import { anyPort, example } from './support/service.mjs';

const token = 'a-token-for-the-application';
const commands = {
  Express: () => [process.execPath, 'express-app.mjs'],
  FastAPI: (port) => [python, '-m', 'uvicorn', 'fastapi_app:app', '--host', '127.0.0.1', '--port', `${port}`],
};

for (const [name, command] of Object.entries(commands)) {
  test(`${name} middleware`, async (t) => {
    const config = (limit, api = { address: anyPort, token }) => ({
      listen: { api, admin: anyPort },
      headers: { x_ratelimit: true },
      limits: { 'per-ip': { key: 'ip', ...limit } },
    });
    const penstock = await startPenstock(
      t,
      example('middleware/penstock.yaml').replace(
        '127.0.0.1:8081',
        `{address: "${anyPort}", token: ${token}}\n  admin: "${anyPort}"`,
      ),
    );
    const port = await freePort();
    const app = await startApplication(t, command(port), {
      cwd: path.join(root, 'examples/middleware'),
      // The time-out is long enough for a busy machine. The token ends as one from a file does.
      env: {
        PORT: port,
        PENSTOCK_URL: penstock.url('', 'api'),
        PENSTOCK_TOKEN: `${token}\n`,
        PENSTOCK_TIMEOUT: 2,
      },
      ready: /running on/,
    });
    const get = (localAddress) => request(`http://127.0.0.1:${port}/`, { localAddress });
    const assertUnlimited = ({ status, headers }) =>
      assert.deepEqual([status, headers.ratelimit], [200, undefined]);

    await t.test('passes a request on, with the limit’s headers', async () => {
      const response = await get();
      assert.deepEqual(response.json(), { hello: 'world' });
      assert.match(response.headers.ratelimit, /^"per-ip";r=19/);
      assert.match(response.headers['ratelimit-policy'], /^"per-ip";q=10/);
    });

    await t.test('refuses each client at its own limit', async () => {
      assert.ok(await penstock.reload(config({ algorithm: 'sliding_log', rate: '2/min' })));
      const responses = await repeat(3, () => get());
      assert.deepEqual(tally(responses), { 200: 2, 429: 1 });
      const { headers, json } = responses[2];
      assert.match(headers['retry-after'], /^[1-6]\d$/);
      assert.match(headers['content-type'], /^application\/problem\+json/);
      assert.deepEqual([headers['x-ratelimit-remaining'], json().limit], ['0', 'per-ip']);
      assert.equal((await get('127.0.0.2')).status, 200);
    });

    await t.test('refuses a client that is blocked', async () => {
      const block = await request(penstock.url('/v1/blocks', 'admin'), { json: { target: '127.0.0.3' } });
      assert.ok(block.status < 300, block.body);
      assert.equal((await get('127.0.0.3')).status, 403);
    });

    await t.test('waits out a leaky bucket’s delay', async () => {
      assert.ok(await penstock.reload(config({ algorithm: 'leaky_bucket', rate: '5/s', capacity: 5 })));
      const started = performance.now();
      assert.deepEqual(tally(await repeat(3, () => get(), 3)), { 200: 3 });
      assert.ok(performance.now() - started >= 390);
    });

    await t.test('fails requests under a wrong token or a misspelt limit, and says why', async () => {
      for (const [mistaken, cause] of [
        [config({ rate: '1/s' }, { address: anyPort, token: `${token}-2` }), /rejected the check: 401/],
        [{ ...config({}), limits: { per_ip: { rate: '1/s' } } }, /rejected the check: 400 .*no limit called/],
      ]) {
        assert.ok(await penstock.reload(mistaken));
        assert.deepEqual(tally(await repeat(3, () => get())), { 500: 3 });
        await app.waitForLog(cause);
      }
      assert.ok(await penstock.reload(config({ rate: '100/s' })));
      assert.ok((await get()).headers.ratelimit);
    });

    await t.test('carries on when Penstock hangs, and when it is gone', async () => {
      penstock.signal('SIGSTOP');
      // Its workers go on until its main thread has taken the signal.
      await until(() => /^State:\s+T/m.test(fs.readFileSync(`/proc/${penstock.pid}/status`, 'utf8')));
      const whileHung = await get().finally(() => penstock.kill());
      assertUnlimited(whileHung);
      await app.waitForLog(/no decision.*Timeout/);
      assertUnlimited(await get());
    });
  });
}
