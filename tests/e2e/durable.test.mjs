import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { allowanceOf, callAdmin, chat, readAdmin, startManaged } from './support/admin.mjs';
import {
  binary,
  gatewayConfig,
  repeat,
  request,
  runPenstock,
  runProgram,
  startPenstock,
  startUpstream,
  tally,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { gate } from './support/provider.mjs';

// A bucket, so that no test meets the end of a window.
const daily = { limits: { daily: { rate: '10/day', key: 'global' } } };
const dataDir = (penstock) => path.join(penstock.directory, 'penstock-data');
const send = async (penstock, count) => tally(await repeat(count, () => request(penstock.url('/')), 4));
const budgetOf = (penstock) => allowanceOf(penstock, 'acme', 'budget');

test('a config with only short limits makes no data folder, until a reload brings a long one', async (t) => {
  const upstream = await startUpstream(t);
  const listen = { gateway: '127.0.0.1:0', admin: '127.0.0.1:0' };
  const penstock = await startPenstock(
    t,
    gatewayConfig(upstream, { listen, limits: { short: { rate: '10/min' } } }),
  );
  await send(penstock, 3);
  assert.equal((await readAdmin(penstock, '/v1/usage')).requests, 0);
  assert.ok(!fs.existsSync(dataDir(penstock)));
  assert.ok(await penstock.reload(gatewayConfig(upstream, { listen, ...daily })));
  assert.ok(fs.existsSync(dataDir(penstock)));
});

test('a long limit outlasts a reload and a stop', async (t) => {
  const upstream = await startUpstream(t);
  const first = await startPenstock(t, gatewayConfig(upstream, daily));
  await send(first, 3);
  const larger = gatewayConfig(upstream, { limits: { daily: { rate: '12/day', key: 'global' } } });
  assert.ok(await first.reload(larger));
  await send(first, 4);
  await first.stop();
  const second = await startPenstock(t, larger, { directory: first.directory });
  assert.deepEqual(await send(second, 10), { 200: 5, 429: 5 });
});

test('a long limit reaches the disk with no more traffic, and outlasts kill -9', async (t) => {
  const config = gatewayConfig(await startUpstream(t), daily);
  const first = await startPenstock(t, config);
  await send(first, 1);
  const database = path.join(dataDir(first), 'penstock.db');
  const stored = () => runProgram('sqlite3', ['-readonly', database, 'SELECT used FROM allowances']);
  await until(async () => (await stored()).stdout === '1\n');
  await first.kill();
  const second = await startPenstock(t, config, { directory: first.directory });
  assert.deepEqual(await send(second, 10), { 200: 9, 429: 1 });
});

test('kill -9 loses no settlement, and keeps the holds in flight until they are released', async (t) => {
  const never = gate();
  const { provider, config, penstock } = await startManaged(t, {}, (call) => call.hangs && never);
  await repeat(3, () => chat(penstock, 'acme-key'), 3);
  const inFlight = [1, 2].map(() => chat(penstock, 'acme-key', { hangs: true }).catch(() => {}));
  await until(() => provider.calls.length === 5);
  await penstock.kill();
  await Promise.all(inFlight);

  const offline = await runPenstock(['usage', '--config', penstock.configFile, '--json']);
  assert.equal(JSON.parse(offline.stdout).usd, '0.303');

  const next = await startPenstock(t, config, { directory: penstock.directory });
  assert.match(next.log, /2 metered calls were in flight/);
  const usage = await readAdmin(next, '/v1/usage?tenant=acme');
  assert.equal(usage.estimated.requests, 2);
  // Their likely cost, and not the worst case of over $0.10 each that they held.
  assert.ok(usage.estimated.usd > 0.05 && usage.estimated.usd < 0.2, usage.estimated.usd);
  assert.equal((await budgetOf(next)).used, usage.usd);

  const { holds } = await readAdmin(next, '/v1/holds');
  assert.equal(holds.length, 2);
  for (const { id } of holds) assert.equal((await callAdmin(next, `DELETE /v1/holds/${id}`)).status, 204);
  assert.equal((await callAdmin(next, `DELETE /v1/holds/${holds[0].id}`)).status, 204);
  assert.equal((await callAdmin(next, 'DELETE /v1/holds/1')).status, 404);
  assert.equal((await readAdmin(next, '/v1/usage?tenant=acme')).usd, '0.303');
  assert.equal((await budgetOf(next)).used, '0.303');
});

test('a folder that is in use, damaged or out of reach stops the start, and says why', async (t) => {
  const upstream = await startUpstream(t);
  const penstock = await startPenstock(t, gatewayConfig(upstream, daily));
  const failsWith = async (cause) => {
    const { code, stderr } = await runPenstock(['serve', '--config', penstock.configFile]);
    assert.equal(code, 1);
    assert.match(stderr, cause);
  };
  await failsWith(/penstock-data is in use by another server/);
  await penstock.stop();

  const database = path.join(dataDir(penstock), 'penstock.db');
  fs.writeFileSync(database, 'not a database');
  await failsWith(/penstock\.db: the file is damaged/);
  assert.equal(fs.readFileSync(database, 'utf8'), 'not a database');

  penstock.writeConfig(gatewayConfig(upstream, { ...daily, data_dir: 'penstock.yaml/data' }));
  await failsWith(/penstock\.yaml\/data: Not a directory/);
});

test('a read-only folder stops the start', async (t) => {
  // Root gives up its right to write anywhere.
  const asUser = process.getuid() === 0 ? ['--bounding-set=-dac_override', '--inh-caps=-all'] : [];
  const config = JSON.stringify(gatewayConfig(await startUpstream(t), daily));
  const cwd = temporaryDirectory(t, { 'penstock.yaml': config });
  const run = (...command) => runProgram('setpriv', [...asUser, ...command], { cwd });
  fs.mkdirSync(path.join(cwd, 'penstock-data'), { mode: 0o500 });
  const canCheck =
    (await run(binary, '--version')).code === 0 && (await run('touch', 'penstock-data/x')).code !== 0;
  if (!canCheck) return t.skip('no folder can be made read-only here');
  const { code, stderr } = await run(binary, 'serve', '--config', 'penstock.yaml');
  assert.equal(code, 1);
  assert.match(stderr, /penstock-data\/lock: Permission denied/);
});

test('a stop with the disk full says that data is lost, and fails', async (t) => {
  const { penstock } = await startManaged(t, { plans: { free: ['rpm'], pro: ['rpm'] } });
  await runProgram('prlimit', ['--pid', String(penstock.pid), '--fsize=0:']);
  assert.equal((await chat(penstock, 'acme-key')).status, 200);
  await assert.rejects(penstock.stop(), /data_dir could not take are lost/);
  assert.equal(penstock.ending.code, 1);
});

test('a server with only a decision service reads its folder before it is ready', async (t) => {
  const first = await startPenstock(t, gatewayConfig(await startUpstream(t), daily));
  first.writeConfig({ listen: { resp: '127.0.0.1:0' } });
  const { code, stderr } = await runPenstock(['serve', '--config', first.configFile]);
  assert.equal(code, 1);
  assert.match(stderr, /in use by another server/);
});

test('a renamed plan lifts no cap that was set at run time, and does not validate', async (t) => {
  const { config, penstock } = await startManaged(t);
  const suspend = { plan: 'pro', limits: [{ budget: { rate: '0.01/month' } }] };
  assert.equal((await callAdmin(penstock, 'PATCH /v1/tenants/acme', suspend)).status, 200);
  await penstock.stop();

  const plans = { free: config.plans.free, premium: config.plans.pro };
  const tenants = { ...config.tenants, globex: { plan: 'premium', keys: ['globex-key'] } };
  const next = await startPenstock(t, { ...config, plans, tenants }, { directory: penstock.directory });
  assert.equal((await chat(next, 'acme-key')).status, 503);
  assert.equal((await chat(next, 'globex-key')).status, 200);
  const validate = () => runPenstock(['validate', next.configFile]);
  const { code, stderr } = await validate();
  assert.equal(code, 1);
  assert.match(stderr, /tenant acme was changed at run time/);

  assert.equal((await callAdmin(next, 'PATCH /v1/tenants/acme', { plan: 'premium' })).status, 200);
  assert.equal((await chat(next, 'acme-key')).status, 429);
  assert.equal((await validate()).code, 0);
});

test('while the disk is full dollar calls get 503 and never leave; afterwards nothing is lost', async (t) => {
  const { provider, penstock } = await startManaged(t);
  const limitFiles = (size) => runProgram('prlimit', ['--pid', String(penstock.pid), `--fsize=${size}:`]);
  assert.equal((await chat(penstock, 'acme-key')).status, 200);

  await limitFiles(0);
  assert.equal((await chat(penstock, 'acme-key')).status, 503);
  assert.equal(provider.calls.length, 1);
  await penstock.waitForLog(/data_dir cannot be written/);
  assert.match((await callAdmin(penstock, 'GET /metrics')).body, /^penstock_store_up{store="sqlite"} 0$/m);

  await limitFiles('unlimited');
  await until(async () => (await chat(penstock, 'acme-key')).status === 200);
  assert.equal((await readAdmin(penstock, '/v1/usage')).usd, '0.202');
  assert.equal((await budgetOf(penstock)).used, '0.202');
  await penstock.waitForLog(/data_dir can be written again/);
});
