// A new process takes over from a running one: no connection is refused, and no count is lost.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import { patient } from './support/fleet.mjs';
import {
  binary,
  cleanUp,
  gatewayConfig,
  repeat,
  request,
  startHoldingUpstream,
  startPenstock,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { callerOf, meteredConfig, monthly } from './support/metered.mjs';
import { gate, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';
import { startUpgradable } from './support/upgrades.mjs';
import { usageAfter } from './support/usage.mjs';

const local = '127.0.0.1:0';

/** Answers at once, except that it keeps requests for `/slow` in `held`. */
async function startApp(t) {
  const held = [];
  const app = await startUpstream(t, ({ url }, response) =>
    url === '/slow' ? held.push(response) : response.end('ok'),
  );
  const release = () => {
    for (const response of held.splice(0)) response.end('slow');
  };
  return Object.assign(app, { held, release });
}

const [sentPerKey, admittedPerKey] = [30, 20];

/**
 * Keeps four requests going, each on a new connection, and moves to a new key after `sentPerKey`. `stop` gives
 * the responses by key. An error counts as a status.
 */
function startLoad(t, url) {
  const byKey = [];
  let sent = 0;
  let most = sentPerKey * 2000;
  const work = async () => {
    while (sent < most) {
      const key = Math.floor(sent++ / sentPerKey);
      byKey[key] ??= [];
      const response = await request(`${url}?k=${key}`).catch(({ code }) => ({ status: code }));
      byKey[key].push(response);
    }
  };
  const workers = Promise.all([work(), work(), work(), work()]);
  const stop = async () => {
    most = Math.ceil(sent / sentPerKey) * sentPerKey;
    await workers;
    return byKey;
  };
  cleanUp(t, stop);
  return { url, stop };
}

test('ten upgrades under load, with slow requests in flight, admit exactly each limit', async (t) => {
  const app = await startApp(t);
  // None refills during the test. Only `durable` is kept in data_dir.
  const limits = {
    log: { algorithm: 'sliding_log', rate: `${admittedPerKey}/50min`, key: 'query:k' },
    durable: { rate: '1/day', capacity: admittedPerKey, key: 'query:k' },
    slots: { algorithm: 'concurrency', capacity: 10, key: 'global' },
  };
  const routes = [
    { path: '/log', upstream: 'app', limits: ['log'] },
    { path: '/durable', upstream: 'app', limits: ['durable'] },
    { path: '/slow', upstream: 'app', limits: ['slots'], timeout: '5min' },
  ];
  const config = gatewayConfig(app, { limits, routes, drain_timeout: '5min' });
  const penstock = await startUpgradable(t, config);
  cleanUp(t, app.release);

  const loads = ['/log', '/durable'].map((target) => startLoad(t, penstock.url(target)));
  const slow = [];
  for (let round = 1; round <= 10; round++) {
    slow.push(request(penstock.url('/slow')));
    await until(() => app.held.length === round);
    assert.ok(await penstock.upgrade(), penstock.log);
  }
  for (const { url, stop } of loads) {
    const byKey = await stop();
    t.diagnostic(`${byKey.length * sentPerKey} requests to ${url}`);
    for (const [key, responses] of byKey.entries()) {
      assert.deepEqual(tally(responses), { 200: admittedPerKey, 429: sentPerKey - admittedPerKey });
      assert.equal((await request(`${url}?k=${key}`)).status, 429);
    }
  }

  assert.equal((await request(penstock.url('/slow'))).status, 429, 'the old processes have every slot');
  app.release();
  assert.deepEqual(tally(await Promise.all(slow)), { 200: 10 });
  await penstock.waitForLog(/the old process has ended/, 10);
  const again = repeat(10, () => request(penstock.url('/slow')), 10);
  await until(() => app.held.length === 10, 'every slot to be free again');
  assert.equal((await request(penstock.url('/slow'))).status, 429);
  app.release();
  await again;

  await penstock.stop();
  const restarted = await startPenstock(t, config, { directory: penstock.directory });
  assert.equal((await request(restarted.url('/durable?k=0'))).status, 429);
});

test('a request that is decided only after the upgrade counts in the new process', async (t) => {
  const app = await startHoldingUpstream(t);
  const limits = {
    slot: { algorithm: 'concurrency', capacity: 1, key: 'global' },
    monthly: { algorithm: 'fixed_window', rate: '3/month', timezone: 'Asia/Kathmandu', key: 'global' },
  };
  const routes = [{ path: '/', upstream: 'app', limits: ['slot', 'monthly'], wait: '20s' }];
  const penstock = await startUpgradable(t, gatewayConfig(app, { limits, routes }));
  const both = repeat(2, () => request(penstock.url('/')), 2);
  await until(() => app.held.length === 1);
  assert.ok(await penstock.upgrade());
  for (const index of [0, 1]) (await until(() => app.held[index])).end();
  assert.deepEqual(tally(await both), { 200: 2 });

  const third = request(penstock.url('/'));
  (await until(() => app.held[2])).end();
  assert.equal((await third).status, 200);
  assert.equal((await request(penstock.url('/'))).status, 429);
});

for (const store of ['data_dir', 'Redis']) {
  test(`a stream that spans two upgrades is booked once, in ${store}`, async (t) => {
    const resume = gate();
    const provider = await startProvider(t, { script: () => ({ output: 100, stallAfter: 1, resume }) });
    const config = meteredConfig(provider, {
      limits: { budget: monthly(10, 'usd') },
      listen: { gateway: local, admin: local },
      ...(store === 'Redis' && { store: patient(await startRedis(t)) }),
    });
    const penstock = await startUpgradable(t, config);
    cleanUp(t, resume.open);
    const caller = callerOf(penstock);
    const stream = caller.chat({ stream: true, max_tokens: 1000 });
    await until(() => provider.calls.length === 1);
    assert.ok((await penstock.upgrade()) && (await penstock.upgrade()), penstock.log);
    assert.deepEqual(await caller.standing(), { spent: 0, held: 1 });

    resume.open();
    assert.match((await stream).body, /\[DONE\]/);
    assert.equal(await caller.spent(), 0.1);
    await penstock.stop();
    const restarted = await startPenstock(t, config, { directory: penstock.directory });
    const { requests, output_tokens: output, usd } = await usageAfter(restarted, 1);
    assert.deepEqual([requests, output, Number(usd)], [1, 100, 0.1]);
    assert.equal(await callerOf(restarted).spent(), 0.1);
    assert.doesNotMatch(penstock.log + restarted.log, /in flight when the server last died/);
  });
}

test('the old process carries on when the new one cannot serve', async (t) => {
  const app = await startApp(t);
  const limits = { daily: { rate: '1/day', capacity: 7, key: 'global' } };
  const config = gatewayConfig(app, { limits });
  const penstock = await startUpgradable(t, config);
  const failsFor = async (cause) => {
    assert.equal(await penstock.upgrade(), false);
    await until(() => cause.test(penstock.log), `${cause} in the log`);
    assert.equal(penstock.servingPid, penstock.pid);
    assert.equal((await request(penstock.url('/'))).status, 200);
  };

  penstock.install(path.join(penstock.directory, 'missing'));
  await failsFor(/cannot run/);
  penstock.install('/bin/false');
  await failsFor(/the new process ended, or was not ready/);
  penstock.install(binary);
  penstock.writeConfig({ ...config, limitz: {} });
  await failsFor(/limitz/);
  penstock.writeConfig({ ...config, data_dir: 'elsewhere' });
  await failsFor(/only a restart can go from .* to .*elsewhere/);

  // This one fails last of all, when it has had data_dir: it cannot write the pid file.
  penstock.writeConfig(config);
  const obstacle = path.join(penstock.directory, 'pid.new');
  // After a failed upgrade the old process writes its pid again, by way of this name.
  await until(() =>
    fs.promises.mkdir(obstacle).then(
      () => true,
      () => false,
    ),
  );
  await failsFor(/penstock: cannot open .*pid\.new[\s\S]*did not take over/);
  fs.rmdirSync(obstacle);

  assert.ok(await penstock.upgrade());
  assert.deepEqual(tally(await repeat(3, () => request(penstock.url('/')))), { 200: 2, 429: 1 });
});

test('the slots of an old process that is killed come free', async (t) => {
  const app = await startApp(t);
  const limits = { slot: { algorithm: 'concurrency', capacity: 1, key: 'global' } };
  const penstock = await startUpgradable(t, gatewayConfig(app, { limits }));
  const cut = assert.rejects(request(penstock.url('/slow')));
  await until(() => app.held.length === 1);
  assert.ok(await penstock.upgrade());
  assert.equal((await request(penstock.url('/'))).status, 429);
  penstock.signal('SIGKILL', penstock.pid);
  await cut;
  await penstock.waitForLog(/the old process has ended/);
  assert.equal((await request(penstock.url('/'))).status, 200);
});

test('an upgrade takes the settings that a reload cannot', async (t) => {
  const limits = { few: { algorithm: 'sliding_log', rate: '2/50min', key: 'ip' } };
  const config = gatewayConfig(await startApp(t), { limits });
  const penstock = await startUpgradable(t, config);
  assert.equal((await request(penstock.url('/'))).status, 200);
  const socketPath = path.join(penstock.directory, 'gateway.sock');
  const listen = { gateway: [local, `unix:${socketPath}`] };
  penstock.writeConfig({ ...config, listen, workers: 1, max_keys: 1000 });
  assert.ok(await penstock.upgrade());
  assert.equal((await request('http://localhost/', { socketPath })).status, 200);
  assert.equal((await request(penstock.url('/'))).status, 429);
});

test('an upgrade gives a Unix socket its new mode', async (t) => {
  const config = gatewayConfig(await startApp(t));
  const penstock = await startUpgradable(t, config);
  const socketPath = path.join(penstock.directory, 'gateway.sock');
  for (const mode of ['0666', '0600']) {
    penstock.writeConfig({
      ...config,
      listen: { gateway: [local, { address: `unix:${socketPath}`, mode }] },
    });
    assert.ok(await penstock.upgrade());
    assert.equal(fs.statSync(socketPath).mode & 0o777, Number.parseInt(mode, 8));
  }
});

test('during drain_delay a stopping node is unready, and still accepts', async (t) => {
  const listen = { gateway: local, admin: local };
  const penstock = await startPenstock(t, gatewayConfig(await startApp(t), { listen, drain_delay: '5min' }));
  penstock.signal('SIGTERM');
  await penstock.waitForLog(/unready/);
  assert.equal((await request(penstock.url('/readyz', 'admin'))).status, 503);
  assert.equal((await request(penstock.url('/healthz', 'admin'))).status, 200);
  assert.equal((await request(penstock.url('/'))).status, 200);
  await penstock.stop();
});
