// The console's pages, against the requests that were sent and what `penstock usage` reports.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { callAdmin, chat, managedConfig, startManaged } from './support/admin.mjs';
import { openConsole, shows } from './support/console.mjs';
import {
  freePort,
  repeat,
  request,
  runPenstock,
  startBrowser,
  startCommand,
  startHoldingUpstream,
  startPenstock,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { issuerName, makeSigner, startIssuer } from './support/issuer.mjs';
import { chatBody, gate, standIn, startProvider } from './support/provider.mjs';

const markup = '<img src=x onerror=alert(1)>';
const month = (rate, more) => ({ algorithm: 'fixed_window', rate: `${rate}/month`, unit: 'usd', ...more });

async function nowPage(t, open) {
  const [app, stuck] = [await startUpstream(t), await startHoldingUpstream(t)];
  const dead = `127.0.0.1:${await freePort()}`;
  const { penstock, config } = await startManaged(t, {
    limits: {
      calls: { rate: '0/s', capacity: 3 },
      trial: { rate: '0/s', capacity: 1, key: 'ip', shadow: true },
      spare: { rate: '1/s', key: 'ip' },
    },
    plans: { free: ['calls'], pro: [] },
    upstreams: {
      app: {
        url: [app.url, `http://${dead}`],
        limits: { concurrency: 7 },
        health: { path: '/', every: '100ms' },
      },
      stuck: { url: stuck.url, limits: { concurrency: 1 }, queue: { wait: '50ms' } },
    },
    routes: [
      { path: '/stuck', upstream: 'stuck' },
      { path: '/', auth: true, upstream: 'app', limits: ['trial'] },
    ],
  });
  const ui = await open(t, penstock);
  await shows(ui.card('Who is refused'), /No one has been refused/);

  const answers = await repeat(10, () =>
    request(penstock.url('/'), { headers: { 'x-api-key': 'acme-key' } }),
  );
  const slow = request(penstock.url('/stuck'));
  await until(() => stuck.held.length === 1);
  answers.push(...(await repeat(2, () => request(penstock.url('/stuck')))));
  assert.deepEqual(tally(answers), { 200: 3, 429: 7, 503: 2 });

  await shows(ui.card('Served'), / 3 since the start/);
  await shows(ui.card('Refused'), / 7 since the start/);
  await shows(ui.card('Shed'), / 2 since the start/);
  await shows(ui.card('Responses by cause'), /Upstream at capacity [\d.]+ 2/);
  await shows(ui.card('Who is refused'), /acme Over the limit calls \d+ 7 /);
  await shows(ui.card('Who is refused'), /Clients with no tenant Upstream at capacity · stuck \d+ 2 /);
  await shows(ui.card('Who is refused'), /Would be over trial/);
  await shows(ui.card('Upstream servers'), new RegExp(`${app.port} Healthy [\\d.,]+ m?s 0 of 7`));
  await shows(ui.card('Upstream servers'), new RegExp(`${dead} Taken out`));
  await shows(ui.card('Upstream servers'), /Healthy – 1 of 1/);
  await shows(ui.state, /Server out/);
  const charted = () =>
    ui.page
      .locator('canvas')
      .evaluate((canvas) =>
        window.Chart.getChart(canvas).data.datasets.map(({ data }) => data.reduce((a, b) => a + b)),
      );
  await until(async () => `${await charted()}` === '3,7,2,0');
  stuck.held[0].end();
  await slow;

  await ui.type('Why is this customer refused?', 'acme');
  await shows(ui.card('Allowances'), /calls ?Nothing left .* 3 used 0 left of 3 requests/);
  await shows(ui.card('Recent refusals'), /Over the limit calls \d+ 7 /);
  await ui.type('Why is this customer refused?', answers[9].headers['penstock-request-id']);
  await shows(ui.card('The request'), /Status 429 Cause Over a limit: calls Tenant acme/);
  await ui.follow('127.0.0.1');
  await shows(ui.card('Recent refusals'), /Upstream at capacity · stuck/);
  await ui.type('Why is this customer refused?', 'nobody');
  await shows(ui.main, /No tenant has that name.*Search the tenants for it/);

  await ui.go('refusals?search=stuck');
  await shows(ui.main.locator('tbody'), /^Clients with no tenant Upstream at capacity(?!.*calls)/);
  await ui.go('limits');
  await shows(ui.main, /spare 1 request\/s/);
  delete config.limits.spare;
  assert.ok(await penstock.reload(config));
  await shows(ui.main.locator('tbody'), /^calls(?!.*spare)/);
}

async function spendPages(t, open) {
  const release = gate();
  const provider = await startProvider(t, {
    script: async ({ body }) => void (body.model === 'slow' && (await release)),
  });
  const config = managedConfig(provider, {
    limits: { budget: month(1), shared: month(9, { key: 'team' }), company: month(50, { key: 'global' }) },
    plans: { free: ['budget', 'shared', 'company'] },
    teams: { search: {} },
    tenants: {
      acme: { plan: 'free', team: 'search', keys: ['acme-key'] },
      globex: { plan: 'free', keys: ['globex-key'] },
    },
    usage: { tags: { project: 'header:X-Project' } },
  });
  const penstock = await startPenstock(t, config);
  await repeat(2, () => chat(penstock, 'acme-key'));
  await chat(penstock, 'acme-key', { model: 'large', output: 3000 });
  await request(penstock.url('/v1/chat/completions'), {
    headers: { 'x-api-key': 'globex-key', 'x-project': 'apollo', ...standIn({ input: 100 }) },
    json: chatBody({ input: 100, max_tokens: 500 }),
  });
  const usage = async (...args) =>
    (await runPenstock(['usage', '--config', penstock.configFile, ...args])).stdout;
  await until(async () => JSON.parse(await usage('--json')).requests === 4);

  const ui = await open(t, penstock, { at: 'spend' });
  const rows = ui.card('Where it went').locator('tbody tr');
  const figures = () =>
    rows.evaluateAll((all) =>
      all.map((row) => [row.cells[0].textContent, row.querySelector('data').value]).sort(),
    );
  for (const [tab, by, first] of [
    ['Team', 'team', /^search 90\.8% 3 300 5,000 \$0\.5030/],
    ['Model', 'model', /^large .* \$0\.3010/],
    ['project', 'project', /^No project .* apollo .* \$0\.0510/],
    ['Tenant', 'tenant', /^acme .* \$0\.5030 globex/],
  ]) {
    await ui.follow(tab);
    await shows(rows, first);
    const reported = JSON.parse(await usage('--json', '--by', by)).rows;
    assert.deepEqual(await figures(), reported.map((row) => [row[by] || `No ${by}`, row.usd]).sort());
  }
  await shows(ui.card('Spend'), /\$0\.554 /);
  const [saved] = await Promise.all([ui.page.waitForEvent('download'), ui.press('Download CSV')]);
  assert.equal(fs.readFileSync(await saved.path(), 'utf8'), await usage('--csv', '--by', 'tenant'));

  await ui.follow('Last month');
  await shows(ui.card('Where it went'), /No LLM calls in this period/);
  await ui.page.reload();
  await shows(ui.page.getByLabel('Period').locator('[aria-current]'), /^Last month$/);
  await ui.page.getByLabel('To', { exact: true }).fill('2099-01-01');
  await shows(ui.card('Spend'), /\$0\.554 /);

  const inFlight = chat(penstock, 'acme-key', { model: 'slow' });
  await until(() => provider.requests.length === 5);
  await ui.go('tenant?name=acme');
  await shows(
    ui.card('Allowances'),
    /budget \$1\.00\/month · \w+ 1 to \w+ \d\d \$0\.503 spent \+ \$0\.1\d* held/,
  );
  await shows(ui.card('Allowances'), /company shared by everyone .* \$0\.554 spent/);
  await shows(ui.card('Spend'), /\$0\.503 in 3 calls.* large 1 \$0\.3010 test-model 2 \$0\.2020/);
  await shows(ui.card('Dearest calls').locator('tbody'), /^large \w{24} .* 100 3,000 \$0\.3010 test-model/);
  await ui.follow('search');
  await shows(ui.card('Allowances'), /shared .* \$0\.503 spent .* of \$9\.00/);
  await shows(ui.card('Members').locator('tbody'), /^acme free search –$/);
  await ui.follow('Budgets');
  await shows(ui.card('Shared by everyone'), /company .* \$0\.554 spent .* of \$50\.00/);
  await shows(ui.main, /globex free \$0\.051 spent \$0\.949 left of \$1\.00 .* \$0\.0510/);
  release.open();
  await inFlight;
}

async function tokenTenant(t, open) {
  const signer = await makeSigner();
  const jwt = { jwks: (await startIssuer(t, [signer])).jwks, issuer: issuerName, audience: 'api' };
  const { penstock } = await startManaged(t, {
    identity: { jwt, tenant: 'claim:org', default_plan: 'free' },
  });
  const token = await signer.sign({ org: 'initech' });
  await until(async () => (await chat(penstock, token)).status === 200);
  const ui = await open(t, penstock);
  await ui.type('Why is this customer refused?', 'initech');
  await shows(ui.card('Allowances'), /\$0\.101 spent \$0\.899 left of \$1\.00/);
  await ui.follow('Plan, keys and spend');
  await shows(ui.card('Keys'), /known only from its tokens/);
}

async function longLists(t, open) {
  const numbered = (count, entry) =>
    Object.fromEntries(Array.from({ length: count }, (_, i) => entry(String(i).padStart(4, '0'))));
  const { penstock } = await startManaged(t, {
    limits: numbered(300, (n) => [`limit-${n}`, { rate: '1/s' }]),
    plans: { free: [] },
    teams: { search: {}, billing: {} },
    tenants: numbered(2000, (n) => [`customer-${n}`, { plan: 'free' }]),
  });
  const { key } = (await callAdmin(penstock, 'POST /v1/tenants/customer-1234/keys')).json();
  const ui = await open(t, penstock, { at: 'tenants' });
  const names = ui.main.locator('tbody td:first-child');
  await shows(ui.main, /2,000 tenants/);
  await ui.follow('Next page');
  await shows(names, /^customer-0050 .* customer-0099$/);

  await ui.page.keyboard.press('/');
  await ui.page.keyboard.type('1999');
  await shows(names, /^customer-1999$/);
  await ui.page.reload();
  await shows(names, /^customer-1999$/);
  await ui.type('Search by name or key', key);
  await shows(names, /^customer-1234$/);
  assert.ok(!ui.page.url().includes(key.slice(0, 11)));

  await ui.follow('Teams');
  await ui.type('Search by name', 'bill');
  await shows(names, /^billing$/);
  await ui.go('limits');
  await shows(ui.main, /1 to 50 of 300/);
  await ui.type('Search limits', '0299');
  await shows(names, /^limit-0299$/);
}

async function oddNames(t, open) {
  const names = [
    'acme-production-europe-frankfurt-enterprise-eu-1',
    'acme-production-europe-frankfurt-enterprise-us-2',
    `${markup}/?#&%`,
  ];
  const secret = 'sk-live-4f9a1c7e2b8d4063a5e1';
  const { penstock } = await startManaged(t, {
    limits: {
      [markup]: { rate: '0/s', capacity: 1 },
      user: { rate: '0/s', capacity: 1, key: 'header:X-User' },
      budget: month(1),
    },
    plans: { free: [markup, 'budget'] },
    teams: { [markup]: {} },
    tenants: Object.fromEntries(
      names.map((name, i) => [name, { plan: 'free', team: markup, keys: [`key-${i}`] }]),
    ),
    routes: [
      { path: '/v1', auth: true, upstream: 'llm' },
      { path: '/', upstream: 'llm', limits: ['user'] },
    ],
  });
  await repeat(6, (i) => chat(penstock, `key-${i % 3}`, { model: markup }));
  await repeat(2, () => request(penstock.url('/models'), { headers: { 'x-user': secret } }));
  await callAdmin(penstock, `POST /v1/tenants/${encodeURIComponent(names[2])}/keys`, { label: markup });
  await callAdmin(penstock, 'POST /v1/blocks', { target: '203.0.113.7', reason: markup });

  const ui = await open(t, penstock, { viewport: { width: 360, height: 740 } });
  const isCut = () =>
    [...document.querySelectorAll('main *')].some(
      (each) =>
        each.getBoundingClientRect().right > innerWidth || getComputedStyle(each).textOverflow === 'ellipsis',
    );
  await shows(ui.card('Who is refused'), /header:sk-l…/);
  for (const name of names)
    await ui.card('Who is refused').getByRole('link', { name, exact: true }).waitFor();
  const [tenant, team] = [names[2], markup].map(encodeURIComponent);
  for (const address of [
    '',
    'refusals',
    'limits',
    'tenants',
    `tenant?name=${tenant}`,
    'teams',
    `team?name=${team}`,
    `why?target=tenant:${tenant}`,
    'spend?by=model',
    'budgets',
    'blocks',
    'audit',
  ]) {
    await ui.go(address);
    await shows(ui.main, /^(?!.*Loading).*<img src=x onerror=alert\(1\)>/);
    assert.equal(await ui.main.locator('img').count(), 0, address);
    assert.equal(await ui.page.evaluate(isCut), false, address);
    assert.ok(!(await ui.page.content()).includes(secret), address);
  }
}

async function demo(t, open) {
  const ui = await open(t, await startCommand(t, ['demo', '--listen', '127.0.0.1:0']), { token: null });
  await shows(ui.card('Upstream servers'), /catalog \S+ Healthy [\d.]+ ms/);
  await ui.type('Why is this customer refused?', 'startup');
  await shows(ui.card('Allowances'), /credit ?Nothing left/);
  await ui.press('Grant credit under credit');
  await ui.dialog.getByLabel('Amount in dollars').fill('5');
  await ui.confirm('Grant credit', /Granted \$5\.00/);
  await shows(ui.card('Allowances'), /left of \$5\.00/);
}

test('the console', async (t) => {
  const browser = await startBrowser(t);
  const open = (t, penstock, options) => openConsole(t, browser, penstock.url('', 'admin'), options);
  await t.test('shows what is refused or shed now, and why for a tenant, a request or an address', (t) =>
    nowPage(t, open),
  );
  await t.test('shows the spend that `penstock usage` reports, with holds and the period apart', (t) =>
    spendPages(t, open),
  );
  await t.test('shows the budget of a tenant that only tokens name', (t) => tokenTenant(t, open));
  await t.test('searches and pages long lists, at addresses that can be shared', (t) => longLists(t, open));
  await t.test('shows every name whole and as text, on every page, on a phone', (t) => oddNames(t, open));
  await t.test('has a refused customer to put right in the demo', (t) => demo(t, open));
});
