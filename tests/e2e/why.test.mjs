// What is left, what was refused and what was changed: on one node, and in a fleet.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { test } from 'node:test';
import { adminToken, callAdmin, chat, readAdmin, runAdmin, startManaged } from './support/admin.mjs';
import { assertAsDescribed } from './support/admin-description.mjs';
import {
  gatewayConfig,
  long,
  repeat,
  request,
  runPenstock,
  startPenstock,
  startUpstream,
  until,
} from './support/index.mjs';
import { issuerName, makeSigner, startIssuer } from './support/issuer.mjs';
import { gate } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

const readToken = 'read-token-0123456789';
const listen = {
  gateway: '127.0.0.1:0',
  admin: { address: '127.0.0.1:0', token: adminToken, read_token: readToken },
};
const monthly = (amount, more) => ({ algorithm: 'fixed_window', rate: `${amount}/month`, ...more });
const pick = (rows, ...names) => rows.map((row) => names.map((name) => row[name]).join(' '));

const get = (node, target, key, headers = {}) =>
  request(node.url(target), { headers: { ...(key && { authorization: `Bearer ${key}` }), ...headers } });

async function read(node, target) {
  const response = await callAdmin(node, `GET ${target}`);
  assert.equal(response.status, 200, response.body);
  assertAsDescribed(target, response.json());
  return response.json();
}

/** Each limit but `own` has a route of its name, which two requests use up. */
function shopConfig(upstream, more) {
  const limits = {
    export: monthly(2),
    'per-plan': monthly(2, { key: 'plan' }),
    'per-user': monthly(2, { key: 'header:X-User' }),
    'per-path': monthly(2, { key: ['tenant', 'path'] }),
    everyone: monthly(2, { key: 'global' }),
  };
  return gatewayConfig(upstream, {
    listen,
    limits: { ...limits, own: monthly(600) },
    plans: { free: ['own'], pro: [{ own: { rate: '900/month' } }] },
    tenants: { acme: { plan: 'free', keys: ['acme-key'] }, globex: { plan: 'pro', keys: ['globex-key'] } },
    routes: Object.keys(limits).map((name) => ({
      path: `/${name}`,
      auth: true,
      upstream: 'app',
      limits: [name],
    })),
    ...more,
  });
}

test("a tenant's allowances are the gateway's, whatever they count by, and a wrong target fails", async (t) => {
  const node = await startPenstock(t, shopConfig(await startUpstream(t)));
  const user = { 'x-user': 'Zq81Lm3Xv90Tb57Kd24Rw66' };
  const names = ['export', 'per-plan', 'per-user', 'per-path', 'everyone'];
  for (const name of names) await repeat(3, () => get(node, `/${name}`, 'acme-key', user));

  const { limits, unknown } = await read(node, '/v1/allowance?key=acme');
  assert.deepEqual(pick(limits, 'limit', 'key', 'remaining').sort(), [
    'everyone global 0',
    'export tenant:acme 0',
    'own tenant:acme 590',
    'per-path tenant:acme,path:/per-path 0',
    'per-plan plan:free 0',
    'per-user header:Zq81… 0',
  ]);
  assert.deepEqual(pick(unknown, 'limit', 'counts_by'), ['per-user header:x-user', 'per-path tenant, path']);
  assert.match((await runAdmin(node, 'keys', 'show', 'acme')).stdout, /^export +tenant:acme .* 2 +2 +0 +0 /m);

  const reset = async (...args) => (await runAdmin(node, 'keys', 'reset', ...args)).code;
  const wrong = [
    ['acem', '--limit', 'export'],
    ['acem', '--limit', 'everyone'],
    ['gold', '--limit', 'per-plan'],
    ['globex', '--limit', 'per-user'],
    ['globex', '--limit', 'per-path'],
    ['header:Ab12…', '--shown', '--limit', 'per-user'],
    ['header:acme', '--shown', '--limit', 'export'],
  ];
  for (const args of wrong) assert.equal(await reset(...args), 1, args.join(' '));
  assert.equal((await runAdmin(node, 'keys', 'show', 'acem')).code, 1);

  assert.equal(await reset('header:Zq81…', '--shown', '--limit', 'per-user'), 0);
  assert.equal((await get(node, '/per-user', 'acme-key', user)).status, 200);
  for (const name of names) {
    await repeat(2, () => get(node, `/${name}`, 'acme-key', user));
    for (const _ of ['first', 'again'])
      assert.equal((await callAdmin(node, `DELETE /v1/allowance?key=acme&limit=${name}`)).status, 200, name);
    assert.equal((await get(node, `/${name}`, 'acme-key', user)).status, 200, name);
  }
});

for (const kind of ['a data folder', 'a shared store']) {
  test(`explain knows the keys, plans and blocks made at run time in ${kind}`, async (t) => {
    const store = kind === 'a shared store' && { store: { url: (await startRedis(t)).url, timeout: '10s' } };
    const node = await startPenstock(t, shopConfig(await startUpstream(t), store));
    await callAdmin(node, 'PATCH /v1/tenants/acme', { plan: 'pro' });
    const { key, id } = (await callAdmin(node, 'POST /v1/tenants/acme/keys')).json();
    const args = [
      'explain',
      '/export',
      '--config',
      node.configFile,
      '--header',
      `Authorization: Bearer ${key}`,
    ];
    const explain = async () => (await runPenstock(args)).stdout;
    assert.match(await explain(), /plan +pro\n.*own +key tenant:acme, cost 1; fixed_window 900\/month/s);
    await callAdmin(node, 'POST /v1/blocks', { target: 'tenant:acme' });
    assert.match(await explain(), /result +403 .*blocked/);
    await callAdmin(node, `DELETE /v1/tenants/acme/keys/${id}`);
    assert.match(await explain(), /result +401 /);
  });
}

test('budgets show spend as the usage has it, with holds and the period apart, in pages', async (t) => {
  const usd = { unit: 'usd' };
  let held;
  const { penstock: node, provider } = await startManaged(
    t,
    {
      limits: {
        budget: monthly(1, usd),
        company: monthly(50, { ...usd, key: 'global' }),
        pair: monthly(9, { ...usd, key: ['tenant', 'plan'] }),
      },
      plans: { free: ['budget', 'company', 'pair'], pro: [{ budget: { rate: '5/month' } }] },
      tenants: {
        acme: { plan: 'free', keys: ['acme-key'] },
        globex: { plan: 'pro', keys: ['globex-key'] },
        idle: { plan: 'pro' },
      },
    },
    () => held,
  );
  await repeat(2, () => chat(node, 'acme-key'));
  await chat(node, 'globex-key');
  await callAdmin(node, 'DELETE /v1/allowance?key=globex&limit=budget');
  await until(async () => (await readAdmin(node, '/v1/usage')).usd === '0.303');
  held = gate();
  const inFlight = chat(node, 'acme-key');
  await until(() => provider.calls.length === 4);

  const first = await read(node, '/v1/budgets?limit=1');
  const [acme] = first.tenants;
  assert.deepEqual([first.usd, first.spenders, acme.tenant, acme.usd], ['0.303', 2, 'acme', '0.202']);
  assert.deepEqual(pick(acme.budgets, 'key', 'spent', 'capacity'), [
    'tenant:acme 0.202 1',
    'global 0.202 50',
    'tenant:acme,plan:free 0.202 9',
  ]);
  assert.ok(acme.budgets.every((budget) => Number(budget.held) >= 0.1));
  assert.equal(acme.budgets[0].period_start, `${first.from}T00:00:00Z`);
  assert.deepEqual(pick(first.budgets, 'limit'), ['company']);
  held.open();
  await inFlight;

  const second = await read(node, `/v1/budgets?limit=1&after=${first.next}`);
  assert.deepEqual([second.tenants[0].usd, second.tenants[0].budgets[0].spent], ['0.101', '0']);
  const third = await read(node, `/v1/budgets?limit=1&after=${second.next}`);
  assert.deepEqual([pick(third.tenants, 'tenant'), third.next], [['idle'], null]);
  assert.deepEqual(pick((await read(node, '/v1/budgets?search=GLO')).tenants, 'tenant'), ['globex']);
});

test('a tenant that a proxy names has its budget, and a size that only its requests show is not guessed', async (t) => {
  const { penstock: node } = await startManaged(t, {
    tenants: undefined,
    trusted_proxies: ['127.0.0.1'],
    identity: { tenant: 'header:X-Tenant', plan: 'header:X-Plan' },
  });
  const headers = { 'x-tenant': 'initech', 'x-plan': 'pro' };
  const json = { model: 'test-model', max_tokens: 10, messages: [{ role: 'user', content: 'Hello' }] };
  assert.equal((await request(node.url('/v1/chat/completions'), { headers, json })).status, 200);
  await until(async () => (await readAdmin(node, '/v1/budgets')).tenants.length === 1);
  const [{ usd, budgets }] = (await read(node, '/v1/budgets')).tenants;
  assert.deepEqual([budgets[0].spent, budgets[0].capacity], [usd, null]);
  assert.match(budgets[0].note, /depends on the plan/);
  const { limits } = await read(node, '/v1/allowance?key=initech&limit=budget&plan=pro');
  assert.deepEqual(pick(limits, 'spent', 'capacity'), [`${usd} 5`]);
});

test('a tenant that a token names has its refusals, allowances and budget, and a misspelt one is doubted', async (t) => {
  const signer = await makeSigner();
  const { jwks } = await startIssuer(t, [signer]);
  const { penstock: node } = await startManaged(t, {
    tenants: undefined,
    identity: { jwt: { jwks, issuer: issuerName, audience: 'api' }, tenant: 'claim:org', plan: 'claim:plan' },
    limits: { calls: monthly(1), budget: monthly(1, { unit: 'usd' }) },
    plans: {
      free: ['calls', 'budget'],
      pro: [{ calls: { rate: '2/month' } }, { budget: { rate: '5/month' } }],
    },
  });
  const org = 'idp|Org 123e4567-e89b-12d3-a456-426614174000';
  const token = await signer.sign({ org, plan: 'pro' });
  await until(async () => (await chat(node, token)).status === 429);
  await until(async () => (await readAdmin(node, '/v1/usage')).usd === '0.202');

  for (const target of [org, `tenant:${org}`]) {
    const why = await read(node, `/v1/why?target=${encodeURIComponent(target)}`);
    assert.deepEqual([why.tenant, why.plan, why.notes], [org, 'pro', []]);
    assert.deepEqual(pick(why.refusals, 'name', 'target'), [`calls tenant:${org}`]);
    assert.deepEqual(pick(why.limits, 'limit', 'spent', 'capacity').sort(), ['budget 0.202 5', 'calls 2 2']);
  }
  assert.match(
    (await runAdmin(node, 'keys', 'show', org)).stdout,
    /^calls .*426614174000 +requests +2 +2 +0 +0 /m,
  );
  const [spender] = (await read(node, '/v1/budgets')).tenants;
  assert.deepEqual([spender.tenant, spender.usd, spender.budgets[0].spent], [org, '0.202', '0.202']);
  assert.equal((await runAdmin(node, 'why', 'acem')).code, 1);
  assert.match((await runAdmin(node, 'why', 'tenant:acem')).stdout, /Check the spelling/);

  const grant = { key: org, limit: 'calls', amount: '1', id: 'gift' };
  assert.equal((await callAdmin(node, 'POST /v1/grants', grant)).status, 201);
  assert.equal((await runAdmin(node, 'keys', 'reset', org, '--limit', 'calls')).code, 0);
  assert.equal((await chat(node, token)).status, 200);
  const { entries } = await read(node, `/v1/audit?target=${encodeURIComponent(org)}`);
  assert.deepEqual(pick(entries, 'action'), ['reset calls', 'grant']);
});

test("a balance that counts by a client's secret does not show it", async (t) => {
  const node = await startPenstock(
    t,
    gatewayConfig(await startUpstream(t), {
      listen,
      limits: { credit: { algorithm: 'balance', key: 'header:X-User' } },
      routes: [{ upstream: 'app', limits: ['credit'] }],
    }),
  );
  const secret = 'Zq81Lm3Xv90Tb57Kd24Rw66';
  const grant = { key: secret, limit: 'credit', amount: '1', id: 'gift' };
  assert.equal((await callAdmin(node, 'POST /v1/grants', grant)).status, 201);
  await repeat(2, () => get(node, '/', null, { 'x-user': secret }));
  for (const target of ['refusals', 'fleet', 'status', 'audit', 'why?target=127.0.0.1']) {
    const { body } = await callAdmin(node, `GET /v1/${target}`);
    assert.ok(body.includes('header:Zq81…') && !body.includes(secret), `${target}: ${body}`);
  }
  assert.equal((await read(node, '/v1/refusals?search=zq81l')).total, 0);
});

test('a reset that cannot find its key fails, though the same one once succeeded', async (t) => {
  const config = shopConfig(await startUpstream(t), {
    store: { url: (await startRedis(t)).url, timeout: '10s' },
  });
  const [node, other] = await repeat(2, () => startPenstock(t, config), 2);
  const useUp = (each, times) =>
    repeat(times, () => get(each, '/per-user', 'acme-key', { 'x-user': 'Zq81Lm3Xv90Tb57Kd24Rw66' }));
  const resets = ['shown_key=header:Zq81%E2%80%A6', 'key=acme'].map(
    (key) => `DELETE /v1/allowance?${key}&limit=per-user`,
  );
  await useUp(node, 3);
  for (const call of resets) assert.equal((await callAdmin(node, call)).status, 200, call);
  await node.stop();
  await useUp(other, 2);
  assert.equal((await read(other, '/v1/audit')).entries.length, 2);
  for (const call of resets) assert.equal((await callAdmin(other, call)).status, 422, call);
});

test('a name needs no prefix, and an unblock may be repeated once its tenant is gone', async (t) => {
  const node = await startPenstock(t, shopConfig(await startUpstream(t)));
  await callAdmin(node, 'PATCH /v1/teams/search', {});
  assert.equal((await read(node, '/v1/why?target=search')).kind, 'team');
  assert.match((await runAdmin(node, 'audit', 'search')).stdout, /team:search {2}set/);
  await callAdmin(node, 'PATCH /v1/tenants/initech', { plan: 'free' });
  await callAdmin(node, 'DELETE /v1/blocks?target=tenant%3Ainitech');
  await callAdmin(node, 'DELETE /v1/tenants/initech');
  assert.match((await runAdmin(node, 'unblock', 'tenant:initech')).stdout, /already been unblocked/);
});

test('any node tells why a request was refused, and has the figures of all', async (t) => {
  const redis = await startRedis(t);
  const upstream = await startUpstream(t);
  const config = shopConfig(upstream, {
    store: { url: redis.url, timeout: '10s' },
    upstreams: { app: { url: upstream.url, limits: { concurrency: 5 } } },
  });
  const [asked, other] = await Promise.all([
    startPenstock(t, config),
    startPenstock(t, { ...config, listen: { gateway: '127.0.0.1:0' } }),
  ]);
  await until(async () => (await readAdmin(asked, '/v1/fleet')).nodes.length === 2);
  await repeat(3, () => get(asked, '/export', 'acme-key'));
  const [refused] = await repeat(4, () => get(other, '/export', 'acme-key'));
  await repeat(3, () => get(other, '/everyone', 'globex-key'));
  await get(other, '/export', 'wrong-key');

  const why = await read(asked, `/v1/why?target=${refused.headers['penstock-request-id']}`);
  assert.match(why.summary, /^Refused with 429 at \S+ by the limit "export", under the key tenant:acme\.$/);
  assert.ok(why.request.node.endsWith(`:${other.ports.gateway}`));
  assert.deepEqual([pick(why.refusals, 'name', 'count'), why.refusals[0].nodes.length], [['export 5'], 2]);
  assert.ok(pick(why.limits, 'limit', 'remaining').includes('export 0'));
  const [globex, address, page, search] = await Promise.all(
    ['why?target=tenant:globex', 'why?target=127.0.0.0/8', 'refusals?limit=2', 'refusals?search=UNAUTH'].map(
      (target) => read(asked, `/v1/${target}`),
    ),
  );
  assert.deepEqual(pick(globex.refusals, 'name', 'key', 'count'), ['everyone global 1']);
  assert.deepEqual(pick(address.refusals, 'cause', 'count').sort(), ['limit 1', 'limit 5', 'unauthorized 1']);
  assert.deepEqual([page.refusals.length, page.total, page.next], [2, 3, '2']);
  assert.deepEqual(pick(search.refusals, 'key'), ['ip:127.0.0.1']);
  for (const target of ['tenant:acem', 'team:none', 'an-unknown-id'])
    assert.equal((await callAdmin(asked, `GET /v1/why?target=${target}`)).status, 404, target);
  for (const target of ['acme-key', 'team:'])
    assert.equal((await callAdmin(asked, `GET /v1/why?target=${target}`)).status, 400, target);
  assert.match(
    (await runAdmin(asked, 'why', '--search', 'acem')).stdout,
    /^No remembered refusal has that text/,
  );

  const causes = async () => pick((await read(asked, '/v1/fleet')).responses, 'cause', 'count').join();
  await until(async () => (await causes()) === 'limit 6,unauthorized 1,upstream 4');
  const fleet = await read(asked, '/v1/fleet');
  assert.deepEqual([fleet.requests.admitted, fleet.requests.refused], [4, 6]);
  const [server] = fleet.upstreams[0].servers;
  assert.deepEqual([server.healthy, server.limit, server.latency_ms > 0], [true, 5, true]);

  other.signal('SIGSTOP');
  const [partial, none] = await Promise.all(
    ['acme', 'globex'].map((name) => read(asked, `/v1/why?target=tenant:${name}`)),
  ).finally(() => other.signal('SIGCONT'));
  assert.match(none.summary, /not all of them answered/);
  assert.deepEqual([pick(partial.refusals, 'count'), partial.unanswered], [['1'], [why.request.node]]);
  await other.stop();
  await until(async () => (await readAdmin(asked, '/v1/fleet')).nodes.length === 1);

  const { everyone: _, ...limits } = config.limits;
  await get(asked, '/everyone', 'globex-key');
  assert.ok(await asked.reload({ ...config, limits, routes: config.routes.slice(0, -1) }));
  for (const target of ['/v1/fleet', '/v1/status'])
    assert.ok(!pick((await readAdmin(asked, target)).limits, 'limit').includes('everyone'), target);
});

test('the read token reads everything and changes nothing', async (t) => {
  const config = shopConfig(await startUpstream(t));
  const node = await startPenstock(t, config);
  const asReader = (call, json) => callAdmin(node, call, json, { authorization: `Bearer ${readToken}` });
  for (const target of ['/metrics', '/v1/tenants', '/v1/why?target=tenant:acme', '/v1/audit', '/v1/usage'])
    assert.equal((await asReader(`GET ${target}`)).status, 200, target);
  assert.equal((await asReader('GET /v1/fleet')).json().can_change, false);
  assert.equal((await read(node, '/v1/fleet')).can_change, true);
  const changes = [
    ['PATCH /v1/tenants/acme', { plan: 'pro' }],
    ['POST /v1/tenants/acme/keys'],
    ['POST /v1/blocks', { target: 'tenant:acme' }],
    ['DELETE /v1/allowance?key=acme&limit=own'],
    ['POST /v1/reload'],
  ];
  for (const [call, json] of changes) assert.equal((await asReader(call, json)).status, 403, call);
  assert.deepEqual((await read(node, '/v1/audit')).entries, []);

  for (const tokens of [{ read_token: readToken }, { token: readToken, read_token: readToken }])
    assert.ok(
      !(await node.reload({
        ...config,
        listen: { ...listen, admin: { address: '127.0.0.1:0', ...tokens } },
      })),
    );
});

test('every change is in the audit list of every node, with no secret, and may be repeated', async (t) => {
  const redis = await startRedis(t);
  const config = shopConfig(await startUpstream(t), { store: { url: redis.url, timeout: '10s' } });
  const nodes = await repeat(2, () => startPenstock(t, config), 2);
  const [node, other] = nodes;
  await get(node, '/export', 'acme-key');
  await callAdmin(node, 'PATCH /v1/tenants/acme', { plan: 'pro' });
  const { key, id } = (await callAdmin(other, 'POST /v1/tenants/acme/keys')).json();
  for (const _ of ['first', 'again'])
    assert.equal((await callAdmin(node, `DELETE /v1/tenants/acme/keys/${id}`)).status, 204);
  assert.equal((await callAdmin(node, 'DELETE /v1/tenants/acme/keys/0123456789ab')).status, 404);
  await callAdmin(other, 'DELETE /v1/allowance?key=acme&limit=export');
  await callAdmin(node, 'POST /v1/blocks', { target: 'tenant:acme', reason: 'unpaid' });
  await callAdmin(other, 'DELETE /v1/blocks?target=tenant:acme');
  await repeat(20, (i) => callAdmin(nodes[i % 2], `PATCH /v1/teams/team-${i}`, {}), 20);
  await Promise.all(nodes.map((each) => each.kill()));

  const next = await startPenstock(t, config);
  const { entries } = await read(next, '/v1/audit?target=tenant:acme');
  assert.deepEqual(pick(entries, 'action'), [
    'unblock',
    'block',
    'reset export',
    'revoke key',
    'create key',
    'set',
  ]);
  const [, block, reset, revoke, , set] = entries;
  assert.deepEqual([set.old.plan, set.new.plan, set.address], ['free', 'pro', '127.0.0.1']);
  assert.deepEqual([reset.old, reset.new], [{ used: { 'tenant:acme': 1 } }, { used: { 'tenant:acme': 0 } }]);
  assert.deepEqual([revoke.old.keys[0].id, revoke.new.keys, block.new.reason], [id, [], 'unpaid']);
  assert.ok(!JSON.stringify(entries).includes(key.slice(10, -4)));

  const first = await read(next, '/v1/audit?limit=20');
  assert.equal(new Set(pick(first.entries, 'target')).size, 20);
  const rest = await read(next, `/v1/audit?after=${first.next}`);
  assert.deepEqual([rest.entries, rest.next], [entries, null]);

  await next.stop();
  const offline = (...args) => runPenstock([...args, '--config', next.configFile]);
  await offline('keys', 'set', 'globex', '--plan', 'free');
  assert.match(
    (await offline('audit', '--limit', '1')).stdout,
    /tenant:globex {2}set {2}from command line\n {2}old: .*"pro"/,
  );
});

test('while the store is away, why still answers, and a change is listed and then stored', async (t) => {
  const redis = await startRedis(t);
  const config = shopConfig(await startUpstream(t), { store: { url: redis.url } });
  const node = await startPenstock(t, config);
  await get(node, '/export', 'wrong-key');
  await redis.kill();
  assert.equal((await callAdmin(node, 'POST /v1/reload')).status, 200);
  assert.deepEqual(pick((await read(node, '/v1/audit')).entries, 'action', 'id'), ['reload ']);
  await until(async () => (await readAdmin(node, '/v1/fleet')).store.problem !== '');
  const why = await read(node, '/v1/why?target=127.0.0.1');
  assert.deepEqual(pick(why.refusals, 'cause'), ['unauthorized']);
  assert.match(why.notes.join(), /The store is failing/);
  await redis.restart();
  await until(
    async () => pick((await readAdmin(node, '/v1/audit')).entries, 'action', 'id').join() === 'reload 1',
  );
});

test('a change is listed once, though its node dies before it can write the entry', async (t) => {
  const { config, penstock } = await startManaged(t, {
    limits: { credit: { algorithm: 'balance', unit: 'usd' } },
    plans: { free: ['credit'], pro: ['credit'] },
  });
  const sql = (text) =>
    execFileSync(
      'sqlite3',
      ['-cmd', '.timeout 20000', path.join(penstock.directory, 'penstock-data', 'penstock.db'), text],
      { encoding: 'utf8' },
    ).trim();
  await callAdmin(penstock, 'PATCH /v1/tenants/ann', { plan: 'free' });
  await penstock.stop();
  sql(`CREATE TRIGGER no_entries BEFORE INSERT ON records WHEN new.kind = 'audit'
       BEGIN SELECT RAISE(ABORT, 'no entries'); END`);
  const doomed = await startPenstock(t, config, { directory: penstock.directory });
  await callAdmin(doomed, 'PATCH /v1/tenants/bob', { plan: 'free' });
  await callAdmin(doomed, 'POST /v1/grants', { key: 'bob', limit: 'credit', amount: '5', id: 'first' });
  await callAdmin(doomed, 'POST /v1/blocks', { target: '198.51.100.1' });
  await callAdmin(doomed, 'DELETE /v1/blocks?target=198.51.100.1');
  assert.equal((await callAdmin(doomed, 'PATCH /v1/tenants/cy', { plan: 'none' })).status, 400);
  await doomed.kill();
  sql('DROP TRIGGER no_entries');

  const node = await startPenstock(t, config, { directory: penstock.directory });
  const listed = async () => pick((await read(node, '/v1/audit')).entries, 'action', 'target').sort();
  await until(async () => (await listed()).length >= 5, 'the entries', 60_000);
  assert.deepEqual(await listed(), [
    'block 198.51.100.1',
    'grant tenant:bob',
    'set tenant:ann',
    'set tenant:bob',
    'unblock 198.51.100.1',
  ]);
  await node.stop();
  assert.equal(sql("SELECT count(value) FROM records WHERE kind = 'audit_draft'"), '0');
});

test('the audit list keeps the last 10,000 changes', { skip: !long }, async (t) => {
  const node = await startPenstock(t, shopConfig(await startUpstream(t)));
  await repeat(10_050, (i) => callAdmin(node, `PATCH /v1/teams/team-${i}`, {}), 64);
  assert.equal((await read(node, '/v1/audit?limit=1')).entries[0].id, 10_050);
  const { entries, next } = await read(node, '/v1/audit?after=53');
  assert.deepEqual([pick(entries, 'id'), next], [['52', '51'], null]);
});
