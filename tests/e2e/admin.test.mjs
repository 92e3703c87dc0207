import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { callAdmin, chat, readAdmin, runAdmin, startManaged } from './support/admin.mjs';
import {
  findProgram,
  gatewayConfig,
  repeat,
  request,
  root,
  runPenstock,
  runProgram,
  startPenstock,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { gate } from './support/provider.mjs';

const openListeners = { gateway: '127.0.0.1:0', admin: '127.0.0.1:0' };
const statusWith = async (penstock, key) => (await chat(penstock, key, { output: 1 })).status;
const keys = (penstock, ...args) => runAdmin(penstock, 'keys', ...args);

test('health needs no token, and everything with data does', async (t) => {
  const { penstock } = await startManaged(t);
  for (const target of ['/healthz', '/readyz', '/']) {
    assert.equal((await request(penstock.url(target, 'admin'))).status, 200);
  }
  for (const call of [
    'GET /metrics',
    'GET /v1/usage',
    'GET /v1/status',
    'GET /v1/tenants',
    'POST /v1/reload',
  ]) {
    assert.equal((await callAdmin(penstock, call, undefined, { authorization: 'Bearer guess' })).status, 401);
    assert.equal((await callAdmin(penstock, call)).status, 200);
  }
  assert.equal((await callAdmin(penstock, 'GET /v1/reload')).status, 404);
});

test('a draining server is alive but not ready', async (t) => {
  const answer = gate();
  const { provider, penstock } = await startManaged(t, {}, () => answer);
  const inFlight = chat(penstock, 'acme-key');
  await until(() => provider.calls.length === 1);
  const stopped = penstock.stop();
  await until(async () => (await callAdmin(penstock, 'GET /readyz')).status === 503);
  assert.equal((await callAdmin(penstock, 'GET /healthz')).status, 200);
  answer.open();
  assert.equal((await inFlight).status, 200);
  await stopped;
});

test("with no token, neither another site's page nor a rebound name is served", async (t) => {
  const { penstock } = await startManaged(t, { listen: openListeners });
  const reload = async (headers) =>
    (await request(penstock.url('/v1/reload', 'admin'), { method: 'POST', headers })).status;
  const { admin } = penstock.ports;
  for (const headers of [
    { origin: 'https://other.example' },
    { origin: 'null' },
    { origin: 'http://127.0.0.1:1' },
    { 'sec-fetch-site': 'same-site' },
    { host: `other.example:${admin}`, origin: `http://other.example:${admin}` },
    { host: 'localhost.other.example' },
  ]) {
    assert.equal(await reload(headers), 403, JSON.stringify(headers));
  }
  assert.doesNotMatch(penstock.log, /reloaded/);
  assert.equal(await reload({ host: `localhost:${admin}`, origin: `http://localhost:${admin}` }), 200);
  assert.equal(await reload({ host: `[::1]:${admin}` }), 200);
});

test('keys are made, rotated and revoked at once, stored hashed, and outlast kill -9', async (t) => {
  const { config, penstock } = await startManaged(t);
  const made = await keys(penstock, 'create', 'initech/eu', '--plan', 'pro', '--label', 'ci');
  const [first, id] = [made.stdout.trim(), made.stderr.match(/id is (\w+)/)[1]];
  assert.equal(await statusWith(penstock, first), 200);
  assert.match(
    (await keys(penstock, 'list')).stdout,
    new RegExp(`^initech/eu +pro +${id} +${first.slice(-4)} .* ci$`, 'm'),
  );

  const second = (await keys(penstock, 'rotate', 'initech/eu', id)).stdout.trim();
  const extra = (await callAdmin(penstock, 'POST /v1/tenants/acme/keys')).json();
  assert.equal(await statusWith(penstock, extra.key), 200);
  assert.equal((await keys(penstock, 'revoke', 'acme', extra.id)).code, 0);
  assert.equal((await keys(penstock, 'revoke', 'acme', extra.id)).code, 0);
  assert.equal((await keys(penstock, 'revoke', 'acme', '0123456789ab')).code, 1);
  const statuses = (server) =>
    Promise.all([first, second, extra.key, 'acme-key'].map((key) => statusWith(server, key)));
  assert.deepEqual(await statuses(penstock), [401, 200, 401, 200]);

  await penstock.kill();
  const folder = path.join(penstock.directory, 'penstock-data');
  const stored = fs.readdirSync(folder).map((name) => fs.readFileSync(path.join(folder, name), 'latin1'));
  assert.ok(![...stored, penstock.log].some((text) => text.includes(second)));
  const next = await startPenstock(t, config, { directory: penstock.directory });
  assert.deepEqual(await statuses(next), [401, 200, 401, 200]);
  assert.equal((await readAdmin(next, '/v1/tenants/initech%2Feu')).keys[0].label, 'ci');
});

test('keys can be made before the server starts, and many at once', async (t) => {
  const { config, penstock } = await startManaged(t);
  await penstock.stop();
  const made = await runPenstock([
    'keys',
    'create',
    'initech',
    '--plan',
    'free',
    '--config',
    penstock.configFile,
  ]);
  const next = await startPenstock(t, config, { directory: penstock.directory });
  assert.equal(await statusWith(next, made.stdout.trim()), 200);
  assert.deepEqual(tally(await repeat(10, () => callAdmin(next, 'POST /v1/tenants/initech/keys'), 10)), {
    201: 10,
  });
  assert.equal((await readAdmin(next, '/v1/tenants/initech')).keys.length, 11);
});

test("a tenant's plan and limits change at run time, and keep what it has used", async (t) => {
  const { penstock } = await startManaged(t);
  await chat(penstock, 'acme-key');
  assert.match(
    (await keys(penstock, 'set', 'acme', '--limit', 'budget=0.11/month')).stdout,
    /budget +usd +0\.11\/month/,
  );
  assert.equal((await chat(penstock, 'acme-key')).status, 429);
  assert.ok(await penstock.reload());
  assert.equal((await chat(penstock, 'acme-key')).status, 429);
  await callAdmin(penstock, 'PATCH /v1/tenants/acme', { plan: 'pro', limits: null });
  assert.match(
    (await keys(penstock, 'show', 'acme')).stdout,
    /^budget +tenant:acme +usd +5 +0\.101 +0 +4\.899 /m,
  );
  await keys(penstock, 'remove', 'acme', '--yes');
  assert.equal((await readAdmin(penstock, '/v1/tenants/acme')).plan, 'free');

  for (const [call, body, status, cause] of [
    ['PATCH /v1/tenants/acme', { plan: 'por' }, 400, /^acme\.plan: .*por.*pro/],
    ['PATCH /v1/tenants/acme', { plan: '${HOME}' }, 400, /\$\{HOME\}/],
    ['PATCH /v1/tenants/acme', { limits: [{ budget: { rate: 'lots' } }] }, 400, /lots/],
    ['PATCH /v1/tenants/acme', { keys: ['mine'] }, 400, /no field "keys"/],
    ['PATCH /v1/tenants/newcomer', {}, 400, /needs a plan/],
    ['PATCH /v1/tenants/%FF', { plan: 'pro' }, 400, /UTF-8/],
    ['POST /v1/tenants/acmee/keys', undefined, 404, /no tenant "acmee"/],
    ['DELETE /v1/tenants/globex', undefined, 409, /in the config/],
  ]) {
    const answer = await callAdmin(penstock, call, body);
    assert.equal(answer.status, status, call);
    assert.match(answer.json().detail, cause);
  }
  assert.equal((await readAdmin(penstock, '/v1/tenants')).tenants.length, 2);
});

test('a key never outlives the plan or the tenant that limited it', async (t) => {
  const { config, penstock } = await startManaged(t);
  const ofAcme = (await keys(penstock, 'create', 'acme')).stdout.trim();
  const ofInitech = (await keys(penstock, 'create', 'initech', '--plan', 'pro')).stdout.trim();
  const ofHooli = (await keys(penstock, 'create', 'hooli', '--plan', 'free')).stdout.trim();
  assert.ok(await penstock.reload({ ...config, tenants: {} }));
  assert.equal(await statusWith(penstock, ofAcme), 401);
  const ofNewAcme = (await keys(penstock, 'create', 'acme', '--plan', 'free')).stdout.trim();
  assert.deepEqual([await statusWith(penstock, ofAcme), await statusWith(penstock, ofNewAcme)], [401, 200]);
  const leaked = (await callAdmin(penstock, 'POST /v1/tenants/initech/keys')).json();

  const withoutPro = { ...config, tenants: {}, plans: { free: config.plans.free } };
  assert.ok(!(await penstock.reload(withoutPro)));
  assert.match(penstock.log, /tenant initech was changed at run time/);
  assert.equal(await statusWith(penstock, ofInitech), 200);

  await penstock.stop();
  const next = await startPenstock(t, withoutPro, { directory: penstock.directory });
  assert.deepEqual([await statusWith(next, ofInitech), await statusWith(next, ofHooli)], [401, 200]);
  assert.equal((await keys(next, 'revoke', 'initech', leaked.id)).code, 0);
  await keys(next, 'set', 'initech', '--plan', 'free');
  assert.deepEqual([await statusWith(next, ofInitech), await statusWith(next, leaked.key)], [200, 401]);
});

test("one key's allowance is shown and reset", async (t) => {
  const limits = { login: { rate: '2/min', key: 'header:X-User' } };
  const penstock = await startPenstock(
    t,
    gatewayConfig(await startUpstream(t), { listen: openListeners, limits }),
  );
  const as = async (user) => (await request(penstock.url('/'), { headers: { 'x-user': user } })).status;
  for (const user of ['ann', 'ann', 'bob', 'bob']) await as(user);
  const [ann] = (await readAdmin(penstock, '/v1/allowance?limit=login&key=ann')).limits;
  assert.deepEqual([ann.key, ann.used, ann.remaining], ['header:ann', 2, 0]);
  assert.equal((await keys(penstock, 'reset', 'header:ann', '--shown', '--limit', 'login')).code, 0);
  assert.deepEqual([await as('ann'), await as('bob')], [200, 429]);
  assert.equal((await keys(penstock, 'show', 'ann', '--limit', 'logon')).code, 2);
  assert.equal((await callAdmin(penstock, 'DELETE /v1/allowance?key=ann')).status, 400);
});

test("calls in an upstream's queue show in the metrics and the status", async (t) => {
  const { config, penstock } = await startManaged(t);
  const llm = { ...config.upstreams.llm, limits: { requests: '1/min' }, queue: { wait: '10min' } };
  assert.ok(await penstock.reload({ ...config, upstreams: { llm } }));
  await chat(penstock, 'acme-key');
  chat(penstock, 'acme-key').catch(() => {});
  await until(async () => (await readAdmin(penstock, '/v1/status')).upstreams[0].waiting === 1);
  assert.match(
    (await callAdmin(penstock, 'GET /metrics')).body,
    /^penstock_upstream_waiting_requests{upstream="llm"} 1$/m,
  );
  await penstock.kill();
});

test('a reload answers with its errors, and a bad file changes nothing', async (t) => {
  const { config, penstock } = await startManaged(t);
  penstock.writeConfig({ ...config, limits: { ...config.limits, rpm: { rate: 'fast' } }, wrokers: 2 });
  const refused = await callAdmin(penstock, 'POST /v1/reload');
  assert.equal(refused.status, 422);
  assert.match(refused.json().errors.join('\n'), /penstock\.yaml:\d+: limits\.rpm\.rate.*\n.*wrokers/);
  assert.match(
    (await callAdmin(penstock, 'GET /metrics')).body,
    /^penstock_config_last_reload_successful 0$/m,
  );
  assert.equal(await statusWith(penstock, 'acme-key'), 200);

  penstock.writeConfig({
    ...config,
    listen: { ...config.listen, admin: { address: '127.0.0.1:0', token: 'next' } },
  });
  assert.deepEqual((await callAdmin(penstock, 'POST /v1/reload')).json(), { reloaded: true, errors: [] });
  assert.equal((await callAdmin(penstock, 'GET /metrics')).status, 401);
});

test('metrics count every worker, name no key, and pass promtool with the example alerts', async (t) => {
  const odd = 'odd "name" \\';
  const { penstock, config } = await startManaged(t, {
    limits: { rpm: { rate: '5/h' }, [odd]: { rate: '2/h', shadow: true } },
    plans: { free: ['rpm', odd], pro: [] },
  });
  config.upstreams.llm.limits = { concurrency: 4 };
  assert.ok(await penstock.reload(config));
  await repeat(8, () => chat(penstock, 'acme-key'));
  const { body } = await callAdmin(penstock, 'GET /metrics');
  for (const line of [
    'penstock_requests_total{result="admitted"} 5',
    'penstock_limit_requests_total{limit="rpm",result="refused"} 3',
    'penstock_limit_requests_total{limit="odd \\"name\\" \\\\",result="would_refuse"} 6',
    'penstock_llm_tokens_total{model="test-model",kind="output"} 5000',
    'penstock_llm_spend_usd_total{model="test-model"} 0.505',
    'penstock_store_up{store="sqlite"} 1',
    'penstock_internal_errors_total 0',
  ]) {
    assert.ok(body.split('\n').includes(line), `${line} is not in:\n${body}`);
  }
  assert.doesNotMatch(body, /acme/);

  const alerts = path.join(root, 'examples/prometheus/alerts.yml');
  for (const [name] of fs.readFileSync(alerts, 'utf8').matchAll(/penstock_\w+/g)) {
    assert.match(body, new RegExp(`^${name}[{ ]`, 'm'));
  }
  const promtool = findProgram('promtool');
  assert.ok(promtool, 'promtool is not on PATH; scripts/test installs it');
  const checked = await runProgram(promtool, ['check', 'metrics'], { input: body });
  assert.deepEqual([checked.code, checked.stdout + checked.stderr], [0, '']);
  assert.equal((await runProgram(promtool, ['check', 'rules', alerts])).code, 0);
});
