// What the console changes, judged by what the gateway then does; and who cannot change anything.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { adminToken, callAdmin, chat, readAdmin, startManaged } from './support/admin.mjs';
import { assertAsDescribed } from './support/admin-description.mjs';
import { activate, openConsole, shows } from './support/console.mjs';
import { cleanUp, request, startBrowser, startUpstream, until } from './support/index.mjs';

const readToken = 'read-token-0123456789';
const statusOf = async (penstock, key) => (await chat(penstock, key)).status;

async function keysAndPlans(t, open) {
  const { penstock } = await startManaged(t);
  const ui = await open(t, penstock, { at: 'tenant?name=acme' });
  await ui.press('Make a key');
  await ui.dialog.getByLabel('Label').fill('ci');
  await ui.dialog.getByLabel('Expires').selectOption('In 30 days');
  const [key] = await ui.confirm('Make key', /psk_\w{48}/);
  assert.equal(await statusOf(penstock, key), 200);
  await shows(ui.card('Keys'), new RegExp(`ci psk_\\w*…${key.slice(-4)} .* in 30 days`));
  assert.ok(!(await ui.page.content()).includes(key));

  await ui.press('Revoke ci');
  await shows(ui.dialog, /cannot be undone/);
  await ui.page.keyboard.press('Enter');
  await ui.dialog.waitFor({ state: 'hidden' });
  assert.equal(await statusOf(penstock, key), 200, 'Enter alone must cancel');
  await ui.page.keyboard.press('Enter');
  await ui.confirm('Revoke key', /is revoked/);
  assert.equal(await statusOf(penstock, key), 401);

  await until(async () => (await readAdmin(penstock, '/v1/usage')).requests === 2);
  assertAsDescribed('/v1/plans', await readAdmin(penstock, '/v1/plans'));
  await ui.press('Change plan');
  await ui.dialog.getByRole('radio', { name: /pro .*\$5\.00\/month/ }).check();
  await ui.confirm('Change plan', /acme is on the plan pro/);
  await shows(ui.card('Allowances'), /\$0\.202 spent \$4\.798 left of \$5\.00/);
  await shows(ui.card('Spend'), /\$0\.202 in 2 calls/);

  await ui.follow('Audit');
  await shows(ui.main.locator('tbody tr').first(), /tenant:acme .*plan free → pro.* 127\.0\.0\.1/);
  assert.equal(await ui.main.locator('tbody tr').count(), 3);
}

async function grants(t, open) {
  const { penstock } = await startManaged(t, {
    limits: { credit: { algorithm: 'balance', unit: 'usd' } },
    plans: { free: ['credit'], pro: [] },
  });
  const ui = await open(t, penstock, { at: 'tenant?name=acme' });
  const granted = async () =>
    (await readAdmin(penstock, '/v1/grants?key=acme')).grants.map(({ amount }) => Number(amount)).sort();
  const begin = async (amount) => {
    await ui.press('Grant credit under credit');
    await ui.dialog.getByLabel('Amount in dollars').fill(amount);
  };
  assert.notEqual(await statusOf(penstock, 'acme-key'), 200);

  await begin('lots');
  await ui.answer('Grant credit');
  await shows(ui.dialog, /plain number/);
  await ui.dialog.getByLabel('Amount in dollars').fill('$2');
  await ui.dialog
    .getByRole('button', { name: 'Grant credit' })
    .evaluate((button) => [1, 2, 3].map(() => button.click()));
  await shows(ui.dialog, /Granted \$2\.00 to tenant:acme/);
  await ui.answer('Done');
  assert.deepEqual(await granted(), [2]);
  assert.equal(await statusOf(penstock, 'acme-key'), 200);

  // The server gets these, and the browser never hears of it.
  const loseResponse = (route) => route.fetch().then(() => route.abort());
  await ui.page.route('**/v1/grants', loseResponse, { times: 2 });
  await begin('3');
  for (let i = 0; i < 2; i++) {
    await Promise.all([
      ui.page.waitForEvent('requestfailed', (sent) => sent.method() === 'POST'),
      ui.answer('Grant credit'),
    ]);
    await shows(ui.dialog, /may have been made/);
  }
  await ui.page.reload();
  await begin('3');
  await ui.confirm('Grant credit', /already granted \$3\.00/);
  assert.deepEqual(await granted(), [2, 3]);

  await begin('3');
  await ui.confirm('Grant credit', /Granted \$3\.00/);
  await shows(ui.card('Allowances'), /\$0\.101 spent \$7\.899 left of \$8\.00/);
}

async function blocks(t, open) {
  const { penstock } = await startManaged(t, {
    limits: { once: { rate: '0/s', capacity: 1, key: 'tenant', ban: ['1h'] } },
    plans: { free: [], pro: ['once'] },
  });
  for (const status of [200, 429]) assert.equal(await statusOf(penstock, 'globex-key'), status);
  const ui = await open(t, penstock, { at: 'tenant?name=acme' });
  await ui.press('Block');
  await ui.dialog.getByLabel('Reason').fill('unpaid');
  assert.equal(await statusOf(penstock, 'acme-key'), 200);
  await ui.confirm('Block', /tenant:acme is blocked until/);
  assert.equal(await statusOf(penstock, 'acme-key'), 403);
  await shows(ui.card('Blocks and bans'), /tenant:acme ?block unpaid .* in 60 min/);

  await ui.follow('Blocks');
  await shows(ui.main, /tenant:globex ?ban over the limit once/);
  await ui.press('Block a client');
  await ui.dialog.getByLabel('Client').fill('tenant:nobody');
  await ui.answer('Block');
  await shows(ui.dialog.getByRole('alert'), /no tenant called "nobody"/);
  await ui.dialog.getByLabel('Client').fill('203.0.113.0/24');
  await ui.dialog.getByLabel('For').selectOption('Until it is lifted');
  await ui.confirm('Block', /until you lift/);

  // The new row moves the others, so a button that was found before it came would lift another block.
  await shows(ui.main.locator('tbody'), /203\.0\.113\.0\/24/);
  await ui.press('Unblock tenant:acme');
  assert.equal(await statusOf(penstock, 'acme-key'), 403);
  await ui.confirm('Unblock', /is lifted/);
  assert.equal(await statusOf(penstock, 'acme-key'), 200);
  await ui.type('Address, network or tenant:NAME', '203.0.113.9');
  await shows(ui.main.locator('tbody'), /^203\.0\.113\.0\/24 ?block None given .* when lifted Unblock$/);
}

async function readOnly(t, open) {
  const admin = { address: '127.0.0.1:0', token: adminToken, read_token: readToken };
  const { penstock } = await startManaged(t, { listen: { gateway: '127.0.0.1:0', admin } });
  await callAdmin(penstock, 'POST /v1/tenants/acme/keys', { label: 'ci' });
  await callAdmin(penstock, 'POST /v1/blocks', { target: 'tenant:globex' });
  const ui = await open(t, penstock, { token: readToken });
  await shows(ui.page.getByRole('banner'), /Read only/);
  for (const [address, sign] of [
    ['blocks', /tenant:globex/],
    ['tenant?name=acme', /^(?!.*Loading).*\$1\.00.* ci /],
  ]) {
    await ui.go(address);
    await shows(ui.main, sign);
    assert.deepEqual(await ui.main.getByRole('button').allInnerTexts(), []);
  }
  await ui.page.getByRole('button', { name: 'Sign out' }).click();
  await ui.type('Admin token', adminToken);
  await shows(ui.main.getByRole('button'), /^Change plan Block Grant credit Make a key Revoke$/);
}

/** With a token, the tab is signed in when it goes to the other site. */
async function otherSite(t, browser, token) {
  const admin = { address: '127.0.0.1:0', token };
  const { penstock } = await startManaged(t, { listen: { gateway: '127.0.0.1:0', admin } });
  const [home, keys] = ['/#/tenant?name=acme', '/v1/tenants/acme/keys'].map((path) =>
    penstock.url(path, 'admin'),
  );
  const site = await startUpstream(t, (_, response) => {
    response.setHeader('content-type', 'text/html');
    response.end(
      `<iframe src="${home}"></iframe><form method="post" action="${keys}"><button>Win</button></form>`,
    );
  });
  const page = await browser.newPage();
  cleanUp(t, () => page.close());
  await page.goto(home);
  if (token)
    await page
      .getByLabel('Admin token')
      .fill(token)
      .then(() => page.keyboard.press('Enter'));
  await activate(page.getByRole('button', { name: 'Make a key' }));
  await page.getByRole('button', { name: 'Make key' }).click();
  await shows(page.getByRole('dialog'), /psk_/);

  await page.goto(site.url);
  await until(() => page.frames()[1]?.url().startsWith('chrome-error:'), 'the frame to be refused');
  const outcomes = await page.evaluate(async (url) => {
    const asks = [
      { mode: 'no-cors', credentials: 'include' },
      { headers: { 'content-type': 'application/json' }, body: '{}' },
    ];
    return (await Promise.allSettled(asks.map((ask) => fetch(url, { method: 'POST', ...ask })))).map(
      ({ status }) => status,
    );
  }, keys);
  assert.deepEqual(outcomes, ['fulfilled', 'rejected']);
  const [posted] = await Promise.all([page.waitForResponse(keys), page.getByRole('button').click()]);
  assert.equal(posted.status(), token ? 401 : 403);
  assert.equal((await readAdmin(penstock, '/v1/tenants/acme')).keys.length, 1);
  const policy = (await request(home)).headers['content-security-policy'];
  assert.match(
    policy,
    /^default-src 'none'; script-src 'self';(?!.*unsafe).*require-trusted-types-for 'script'/,
  );
}

test('the console', async (t) => {
  const browser = await startBrowser(t);
  const open = (t, penstock, options) => openConsole(t, browser, penstock.url('', 'admin'), options);
  await t.test('makes a key, asks before it revokes one, changes a plan, and lists the changes', (t) =>
    keysAndPlans(t, open),
  );
  await t.test('grants credit once, however often it is clicked or retried', (t) => grants(t, open));
  await t.test('blocks and unblocks, and lists bans', (t) => blocks(t, open));
  await t.test('offers the read token no actions', (t) => readOnly(t, open));
  await t.test('cannot be driven by another site when it has no token', (t) => otherSite(t, browser));
  await t.test('cannot be driven by another site when it is signed in', (t) =>
    otherSite(t, browser, adminToken),
  );
});
