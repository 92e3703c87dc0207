// The console when the link is slow, the server stalls or restarts, or the store is away.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { adminToken, chat, managedConfig, readAdmin, startManaged } from './support/admin.mjs';
import { openConsole, shows } from './support/console.mjs';
import { cleanUp, freePort, long, repeat, startBrowser, startPenstock, until } from './support/index.mjs';
import { gate, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

async function slowLink(t, open) {
  const { penstock } = await startManaged(t);
  const ui = await open(t, penstock, { token: null, at: 'tenant?name=acme' });
  const devtools = await ui.page.context().newCDPSession(ui.page);
  await devtools.send('Network.enable');
  await devtools.send('Network.emulateNetworkConditions', {
    offline: false,
    latency: 120,
    downloadThroughput: -1,
    uploadThroughput: -1,
  });
  for (const wrong of [`“${adminToken}”`, 'guess']) {
    const [response] = await Promise.all([
      ui.page.waitForResponse('**/v1/status'),
      ui.type('Admin token', wrong),
    ]);
    assert.equal(response.status(), 401);
    await shows(ui.main.getByRole('alert'), /not accepted/);
  }

  // One call goes without a token, and its 401 is kept back until the right token is in.
  const [asked, signedIn] = [gate(), gate()];
  const keepBack = async (route) => {
    const response = await route.fetch({ headers: {} });
    asked.open();
    await signedIn;
    await route.fulfill({ response });
  };
  await ui.page.route('**/v1/plans', keepBack, { times: 1 });
  await ui.type('Admin token', adminToken);
  await asked;
  await ui.page.getByRole('button', { name: 'Sign out' }).click();
  await ui.type('Admin token', adminToken);
  await shows(ui.card('Allowances'), /\$1\.00/);
  signedIn.open();
  await (await ui.page.waitForResponse((response) => response.status() === 401)).finished();
  await ui.page.waitForResponse('**/v1/fleet');
  await shows(ui.state, /Healthy/);
}

async function stallAndRestart(t, open) {
  const admin = { address: `127.0.0.1:${await freePort()}`, token: adminToken };
  const { penstock, config } = await startManaged(t, { listen: { gateway: '127.0.0.1:0', admin } });
  await repeat(2, () => chat(penstock, 'acme-key'));
  const ui = await open(t, penstock);
  await shows(ui.card('Served'), / 2 since/);
  await shows(ui.state, /Healthy/);

  // The browser's clock is stopped, so that a busy machine cannot stretch the three seconds.
  await ui.page.clock.install();
  await ui.page.reload();
  await shows(ui.state, /Healthy/);
  // The jump makes the figures old. Once they are fresh again, no response is on its way.
  await ui.page.clock.pauseAt((await ui.page.evaluate(() => Date.now())) + 12_000);
  await shows(ui.state, /Healthy/);
  cleanUp(t, () => penstock.signal('SIGCONT'));
  penstock.signal('SIGSTOP');
  await ui.page.clock.runFor(2900);
  assert.equal(await ui.state.innerText(), 'No contact');
  await shows(ui.page.getByRole('alert'), /figures are old: the last contact was at \d\d:\d\d:\d\d UTC/);
  await ui.page.clock.resume();
  penstock.signal('SIGCONT');
  await shows(ui.state, /Healthy/);

  await penstock.kill();
  await shows(ui.state, /No contact/);
  const again = await startPenstock(t, config, { directory: penstock.directory });
  await chat(again, 'acme-key');
  await shows(ui.state, /Healthy/);
  await shows(ui.card('Served'), / 1 since/);
  await ui.follow('Spend');
  await shows(ui.card('Spend'), /\$0\.303 /);

  await again.stop();
  admin.token = 'another-token-0123456789';
  await startPenstock(t, config, { directory: penstock.directory });
  await shows(ui.main, /^Sign in/);
}

async function storeOutage(t, open) {
  const store = await startRedis(t);
  const config = managedConfig(await startProvider(t), { store: { url: store.url, timeout: '10s' } });
  const nodes = await repeat(2, () => startPenstock(t, config), 2);
  await repeat(3, (i) => chat(nodes[i % 2], 'acme-key'));
  await until(async () => (await readAdmin(nodes[0], '/v1/usage')).requests === 3);
  const ui = await open(t, nodes[0]);
  await shows(ui.card('Served'), / 3 since/);
  await shows(ui.card('Nodes'), / Up .* Up /);
  await ui.go('tenant?name=acme');
  await shows(ui.card('Allowances'), /\$0\.303 spent/);
  await shows(ui.card('Spend'), /\$0\.303 in 3 calls/);

  await store.ask('SAVE');
  await store.kill();
  assert.equal((await chat(nodes[0], 'acme-key')).status, 503);
  await shows(ui.state, /Store failing/);
  await ui.press('Make a key');
  await ui.answer('Make key');
  await shows(ui.dialog.getByRole('alert'), /store/);
  await ui.answer('Cancel');
  await shows(ui.card('Spend'), /As of \d\d:\d\d:\d\d UTC\. The store failed.* \$0\.303 in 3 calls/);
  await ui.follow('Now');
  await shows(ui.card('Responses by cause'), /Store unavailable [\d.]+ 1/);
  await ui.follow('Spend');
  await shows(ui.card('Where it went'), /The store failed/);
  assert.doesNotMatch(await ui.main.innerText(), /\$0\.00|No LLM calls/);

  await store.restart();
  await shows(ui.card('Where it went'), /acme .* \$0\.3030/);
  await shows(ui.state, /Healthy/);
}

async function frozenNode(t, open) {
  const store = { url: (await startRedis(t)).url, timeout: '10s' };
  const config = managedConfig(await startProvider(t), { store });
  const [node, other] = await repeat(2, () => startPenstock(t, config), 2);
  await until(async () => (await readAdmin(node, '/v1/fleet')).nodes.length === 2);
  const ui = await open(t, node);
  other.signal('SIGSTOP');
  try {
    await ui.go('why?target=127.0.0.1');
    await shows(ui.main, /not all of them answered/);
    await chat(node, 'wrong-key');
    await shows(ui.main, /Refused 1 time for a missing or wrong key/);
  } finally {
    other.signal('SIGCONT');
  }
}

test('the console', async (t) => {
  const browser = await startBrowser(t);
  const open = (t, penstock, options) => openConsole(t, browser, penstock.url('', 'admin'), options);
  await t.test('signs in over a slow link, and says when a token is not accepted', (t) => slowLink(t, open));
  await t.test('marks its figures as old within three seconds, and recovers after a restart', (t) =>
    stallAndRestart(t, open),
  );
  await t.test('adds up a fleet, and says what it cannot know while the store is away', (t) =>
    storeOutage(t, open),
  );
  await t.test('keeps asking why while a frozen node makes each answer slow', { skip: !long }, (t) =>
    frozenNode(t, open),
  );
});
