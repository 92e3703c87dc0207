// Restarts and upgrades by systemd's protocols. The manager is a stand-in; systemd-socket-activate is real.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import {
  binary,
  cleanUp,
  freePort,
  gatewayConfig,
  Penstock,
  repeat,
  request,
  root,
  runProgram,
  startUpstream,
  tally,
  temporaryDirectory,
  until,
} from './support/index.mjs';

const limits = { few: { algorithm: 'sliding_log', rate: '4/50min', key: 'global' } };
const standIn = ['/usr/bin/python3', path.join(root, 'tests/e2e/support/service_manager.py')];

function startUnder(t, [command, ...args], config) {
  const directory = temporaryDirectory(t, { 'penstock.yaml': JSON.stringify(config) });
  const configFile = path.join(directory, 'penstock.yaml');
  const manager = new Penstock(command, [...args, binary, 'serve', '--config', configFile], {
    env: command.endsWith('python3') ? { NOTIFY_SOCKET: path.join(directory, 'notify') } : {},
  });
  cleanUp(t, () => manager.stop());
  return Object.assign(manager, { configFile });
}

test('under a service manager', async (t) => {
  let slow;
  const app = await startUpstream(t, ({ url }, response) => {
    if (url === '/slow') slow = response;
    else response.end('ok');
  });
  const config = gatewayConfig(app, { limits, listen: { gateway: `127.0.0.1:${await freePort()}` } });
  const manager = await startUnder(t, standIn, config).ready();
  const mainPid = async (starts) => {
    await manager.waitForLog(/\bready$/, starts);
    return Number((await manager.waitForLog(/main process (\d+) is up/, starts))[1]);
  };
  await mainPid(1);

  await t.test('a connection that comes during a restart waits, and the counts are kept', async () => {
    const first = request(manager.url('/slow'));
    await until(() => slow);
    manager.signal('SIGHUP');
    await manager.waitForLog(/draining/);
    const second = request(manager.url('/'));
    slow.end();
    assert.deepEqual(tally([await first, await second]), { 200: 2 });
  });

  await t.test('an upgrade names the new main process', async () => {
    process.kill(await mainPid(2), 'SIGUSR2');
    const [, pid] = await manager.waitForLog(/upgraded: process (\d+)/);
    assert.equal(await mainPid(3), Number(pid));
    await manager.waitForLog(/the old process has ended/);
    assert.equal((await request(manager.url('/'))).status, 200);
  });

  await t.test('a restart can move the port to another address', async () => {
    manager.writeConfig({ ...config, listen: { gateway: `127.0.0.2:${manager.ports.gateway}` } });
    manager.signal('SIGHUP');
    await mainPid(4);
    await assert.rejects(request(manager.url('/')), { code: 'ECONNREFUSED' });
    const moved = `http://127.0.0.2:${manager.ports.gateway}/`;
    assert.deepEqual(tally(await repeat(2, () => request(moved))), { 200: 1, 429: 1 });
  });
});

test('a hold under a limit that only systemd keeps stays open through a restart', async (t) => {
  const manager = await startUnder(t, standIn, {
    listen: { api: `127.0.0.1:${await freePort()}` },
    limits: { tokens: { algorithm: 'sliding_log', rate: '100/50min', unit: 'tokens' } },
  }).ready();
  const post = (target, json) => request(manager.url(target, 'api'), { json });
  const check = (cost, more) => post('/v1/check', { limits: ['tokens'], key: 'a', cost, ...more });
  const { hold } = (await check(90, { hold: '10m' })).json();
  manager.signal('SIGHUP');
  await manager.waitForLog(/\bready$/, 2);
  assert.equal((await check(11)).status, 429);
  assert.equal((await post('/v1/settle', { hold, cost: 30 })).status, 204);
  assert.deepEqual([(await check(71)).status, (await check(70)).status], [429, 200]);
});

test('it serves on the sockets of a socket unit', async (t) => {
  const address = `127.0.0.1:${await freePort()}`;
  const socketPath = path.join(temporaryDirectory(t), 'gateway.sock');
  const config = gatewayConfig(await startUpstream(t), {
    listen: { gateway: [`unix:${socketPath}`, address] },
  });
  const activator = startUnder(t, ['systemd-socket-activate', '-l', address, '-l', socketPath], config);
  await activator.waitForLog(/Listening on/, 2);
  assert.equal((await request(`http://${address}/`)).status, 200);
  assert.equal((await request('http://localhost/', { socketPath })).status, 200);
});

test('the unit allows what the server asks of systemd', () => {
  const unit = fs.readFileSync(path.join(root, 'packaging/penstock.service'), 'utf8');
  assert.match(unit, /^Type=notify$/m);
  assert.match(unit, /^NotifyAccess=all$/m);
  const [gatewayAddresses, otherListeners, counts] = [32, 4, 1];
  const stored = Number(unit.match(/^FileDescriptorStoreMax=(\d+)$/m)?.[1]);
  assert.ok(stored >= gatewayAddresses + otherListeners + counts);
});

test('the package upgrades a running service, and restarts one that cannot hand over', async (t) => {
  const postinst = fs.readFileSync(path.join(root, 'packaging/debian/postinst'), 'utf8');
  const systemctl = `systemctl() {
    case "$1 $2" in
      is-active*) [ "$ACTIVE" = yes ] ;;
      *NFileDescriptorStore) echo "$STORED" ;;
      *MainPID) cat pid ;;
      *) echo "$*" && if [ "$1" = kill ]; then echo 2 >pid; fi ;;
    esac
  }`;
  const orders = async (env) => {
    const script = `${systemctl}\n${postinst.replace('/run/systemd/system', '.')}`;
    const cwd = temporaryDirectory(t, { pid: '1' });
    const { code, stdout, stderr } = await runProgram('/bin/sh', ['-c', script, 'postinst', 'configure'], {
      cwd,
      env,
    });
    assert.deepEqual([code, stderr], [0, '']);
    return stdout.replace('daemon-reload\n', '').trim();
  };
  assert.equal(await orders({ ACTIVE: 'no' }), '');
  assert.equal(await orders({ ACTIVE: 'yes', STORED: '0' }), 'try-restart penstock.service');
  assert.equal(
    await orders({ ACTIVE: 'yes', STORED: '2' }),
    'kill --kill-who=main --signal=USR2 penstock.service',
  );
});
