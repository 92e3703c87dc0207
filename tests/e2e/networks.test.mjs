// Limits that count a whole network as one client.
import assert from 'node:assert/strict';
import test from 'node:test';
import {
  gatewayConfig,
  repeat,
  request,
  runPenstock,
  startPenstock,
  startUpstream,
  temporaryDirectory,
} from './support/index.mjs';
import { anyPort, post } from './support/service.mjs';

const network = { algorithm: 'sliding_log', rate: '2/h', key: 'ip', ip_prefix: { v4: 24, v6: 48 } };

test('a limit with ip_prefix', async (t) => {
  const config = gatewayConfig(await startUpstream(t), {
    listen: { gateway: anyPort, api: anyPort, admin: anyPort },
    trusted_proxies: ['127.0.0.1'],
    limits: {
      own: { algorithm: 'sliding_log', rate: '1/h', key: 'ip' },
      network,
      banning: { ...network, ban: '1h' },
    },
    routes: [
      { path: '/login', upstream: 'app', limits: ['banning'] },
      { path: '/free', upstream: 'app' },
      { path: '/', upstream: 'app', limits: ['own', 'network'] },
    ],
  });
  const penstock = await startPenstock(t, config, {
    files: {
      'calls.csv':
        'time,ip\n1767618000,203.0.113.1\n1767618001,203.0.113.2\n1767618002,203.0.113.3\n1767618003,203.0.114.1\n',
      'users.csv': `time,key\n${['a', 'b', 'c', 'd'].map((name) => `1767618000,${name}\n`).join('')}`,
    },
  });
  config.listen.admin = `127.0.0.1:${penstock.ports.admin}`;
  penstock.writeConfig(config);
  const run = async (...words) => {
    const { code, stdout, stderr } = await runPenstock(words, { cwd: penstock.directory });
    assert.equal(code, 0, stderr);
    return stdout;
  };
  const statuses = (target, clients) =>
    repeat(
      clients.length,
      async (i) =>
        (await request(penstock.url(target), { headers: { 'x-forwarded-for': clients[i] } })).status,
    );

  await t.test('counts a network together, beside a limit that counts each address', async () => {
    assert.deepEqual(
      await statuses('/', ['203.0.113.1', '203.0.113.255', '203.0.113.3', '203.0.112.255']),
      [200, 200, 429, 200],
    );
    assert.deepEqual(
      await statuses('/', ['2001:db8:1:1::1', '2001:db8:1:ff00::1', '2001:db8:1::1', '2001:db8:2::1']),
      [200, 200, 429, 200],
    );
  });

  await t.test('is reached by a check with an address or the network', async () => {
    const keys = ['203.0.113.9', '203.0.113.0/24', '2001:db8:1::/48', '203.0.113.0/25'];
    const check = async (i) =>
      (await post(penstock, '/v1/check', { limits: ['network'], key: keys[i] })).status;
    assert.deepEqual(await repeat(4, check), [429, 429, 429, 200]);
  });

  await t.test('shows and resets its allowance by the network', async () => {
    const allowance = async (key) =>
      (await request(penstock.url(`/v1/allowance?limit=network&key=${key}`, 'admin'))).json().limits[0];
    const { key, used } = await allowance('203.0.113.77');
    assert.deepEqual([key, used], ['ip:203.0.113.0/24', 2]);
    await run('keys', 'reset', '203.0.113.0/24', '--limit', 'network');
    assert.deepEqual(await statuses('/', ['203.0.113.3']), [200]);
  });

  await t.test('bans the whole network, on every route', async () => {
    assert.deepEqual(
      await statuses('/login', ['198.51.100.1', '198.51.100.2', '198.51.100.3']),
      [200, 200, 429],
    );
    assert.deepEqual(await statuses('/free', ['198.51.100.200', '198.51.101.1']), [429, 200]);
    assert.match(await run('blocks'), /198\.51\.100\.0\/24/);
    await run('unblock', '198.51.100.0/24');
    assert.deepEqual(await statuses('/free', ['198.51.100.200']), [200]);
  });

  await t.test('keeps a block on one address to that address, in a check', async () => {
    await run('block', '192.0.2.7');
    await run('block', '192.0.2.0');
    const check = async (key) => (await post(penstock, '/v1/check', { limits: ['network'], key })).status;
    assert.deepEqual([await check('192.0.2.7'), await check('192.0.2.8')], [403, 200]);
  });

  await t.test('is shown by explain, and followed by replay', async () => {
    assert.match(
      await run('explain', 'http://a/', '--config', 'penstock.yaml', '--ip', '203.0.113.7'),
      /key ip:203\.0\.113\.0\/24/,
    );
    const refused = async (file) =>
      (await run('replay', '--config', 'penstock.yaml', file)).match(/(\d+) refused/)[1];
    assert.deepEqual([await refused('calls.csv'), await refused('users.csv')], ['1', '0']);
  });
});

test('an ip_prefix that is out of range, or that would do nothing, is an error', async (t) => {
  for (const [limit, cause] of [
    [{ ip_prefix: { v4: 33 } }, /v4.*32/],
    [{ ip_prefix: { v6: 16 } }, /v6.*32/],
    [{ key: 'global' }, /counts no addresses/],
  ]) {
    const config = { listen: { api: anyPort }, limits: { network: { ...network, ...limit } } };
    const cwd = temporaryDirectory(t, { 'penstock.yaml': JSON.stringify(config) });
    const { code, stderr } = await runPenstock(['validate', 'penstock.yaml'], { cwd });
    assert.equal(code, 2);
    assert.match(stderr, cause);
  }
});
