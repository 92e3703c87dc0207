// Runs docs/guides/prepaid-credit.md from its first command to its last, with its webhook.
import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { test } from 'node:test';
import { adminToken, chat } from './support/admin.mjs';
import { request, root, startProgram, until } from './support/index.mjs';
import { startProvider } from './support/provider.mjs';
import { newReader } from './support/reader.mjs';

const secret = 'whsec_made-up-for-this-test';

/** Sends a Checkout event as Stripe signs it, and returns the status. */
async function sendEvent(port, type, session, { key = secret, age = 0 } = {}) {
  const object = { currency: 'usd', client_reference_id: 'acme', payment_status: 'paid', ...session };
  const body = JSON.stringify({ type: `checkout.session.${type}`, data: { object } });
  const time = Math.floor(Date.now() / 1000) - age;
  const signature = createHmac('sha256', key).update(`${time}.${body}`).digest('hex');
  const headers = { 'stripe-signature': `t=${time},v1=${signature}` };
  return (await request(`http://127.0.0.1:${port}/`, { method: 'POST', headers, body })).status;
}

/** Pays $10.50 and $3, among events that must grant nothing. */
async function pay(port) {
  const card = { id: 'cs_card', amount_subtotal: 1050 };
  const transfer = { id: 'cs_transfer', amount_subtotal: 300 };
  const other = { id: 'cs_other', amount_subtotal: 99_900 };
  const statuses = await Promise.all([
    sendEvent(port, 'completed', card),
    sendEvent(port, 'completed', card),
    sendEvent(port, 'async_payment_succeeded', transfer),
    sendEvent(port, 'completed', { ...other, payment_status: 'unpaid' }),
    sendEvent(port, 'completed', other, { key: 'whsec_another' }),
    sendEvent(port, 'completed', other, { age: 3600 }),
    sendEvent(port, 'completed', { ...other, currency: 'jpy' }),
    sendEvent(port, 'completed', { ...other, client_reference_id: 'nobody' }),
  ]);
  assert.deepEqual(statuses, [200, 200, 200, 200, 400, 400, 500, 500]);
}

test('the guide to prepaid credit grants each payment once, and stops calls when it is spent', async (t) => {
  const standIns = { 'https://api.openai.com': (await startProvider(t)).url };
  const reader = await newReader(t, { guide: 'prepaid-credit', standIns });
  const run = async (line, shown) => {
    if (line.startsWith('node ')) {
      const admin = reader.penstock.url('', 'admin');
      const webhook = startProgram(t, process.execPath, [line.split(' ')[1]], {
        cwd: root,
        env: { ADMIN_TOKEN: adminToken, STRIPE_WEBHOOK_SECRET: secret, PENSTOCK_ADMIN_URL: admin, PORT: '0' },
      });
      return pay(await until(() => webhook.stdout.match(/port: (\d+)/)?.[1], 'the webhook to listen'));
    }
    await reader.run(line, shown);
    // A repeated grant must change nothing.
    if (line.includes('grant')) await reader.run(line, shown);
  };
  await reader.follow({ run });
  assert.equal(JSON.parse(reader.printed.at(-1)).limits[0].remaining, String(1 + 20 + 10.5 + 3 - 5));

  const call = () => chat(reader.penstock, reader.keys[0], { model: 'gpt-5-mini', output: 100_000 });
  await reader.run('penstock keys grant acme --limit credit -29 --id refund-most');
  assert.equal((await call()).status, 200);
  const withoutFigures = (text) => text.replace(/\$[\d.]*\d/g, '$');
  assert.equal(withoutFigures((await call()).json().error.message), withoutFigures(reader.sample('text')));
});
