// Turns each paid Stripe Checkout session into one grant. It keeps no state: Penstock applies each id once.
import { createHmac, timingSafeEqual } from 'node:crypto';
import http from 'node:http';

const {
  ADMIN_TOKEN,
  STRIPE_WEBHOOK_SECRET = '',
  PENSTOCK_ADMIN_URL = 'http://127.0.0.1:9090',
  PORT = '4242',
} = process.env;
if (!ADMIN_TOKEN || !STRIPE_WEBHOOK_SECRET) throw new Error('Set ADMIN_TOKEN and STRIPE_WEBHOOK_SECRET.');

const maxBodyBytes = 1 << 20;
const maxAgeSeconds = 300;
// A bank transfer completes its session unpaid, and is paid in the second event.
const paymentEvents = ['checkout.session.completed', 'checkout.session.async_payment_succeeded'];

/**
 * @param {string} header Like `t=1773057600,v1=5257a8...`, with more than one `v1` while a secret is being replaced.
 * @param {Buffer} body
 */
function isFromStripe(header, body) {
  const fields = new URLSearchParams(header.replaceAll(',', '&'));
  const time = Number(fields.get('t'));
  const expected = createHmac('sha256', STRIPE_WEBHOOK_SECRET).update(`${time}.`).update(body).digest();
  const signatures = fields.getAll('v1').map((hex) => Buffer.from(hex, 'hex'));
  return (
    Math.abs(Date.now() / 1000 - time) <= maxAgeSeconds &&
    signatures.some((given) => given.length === expected.length && timingSafeEqual(given, expected))
  );
}

/** @param {{ id: string, currency: string, amount_subtotal: number, client_reference_id: string }} session */
async function grant(session) {
  if (session.currency !== 'usd') throw new Error(`${session.id} was not paid in dollars`);
  const response = await fetch(`${PENSTOCK_ADMIN_URL}/v1/grants`, {
    method: 'POST',
    headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    body: JSON.stringify({
      key: session.client_reference_id,
      limit: 'credit',
      amount: (session.amount_subtotal / 100).toFixed(2),
      id: session.id,
    }),
    signal: AbortSignal.timeout(10_000),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${session.id} was not granted: ${text}`);
}

/**
 * Returns the status. Stripe sends an event again until it gets a 2xx.
 * @param {http.IncomingMessage} request
 */
async function handle(request) {
  let body = Buffer.alloc(0);
  for await (const piece of request) {
    body = Buffer.concat([body, piece]);
    if (body.length > maxBodyBytes) return 413;
  }
  if (!isFromStripe(String(request.headers['stripe-signature']), body)) return 400;
  const { type, data } = JSON.parse(body.toString());
  if (paymentEvents.includes(type) && data.object.payment_status === 'paid') await grant(data.object);
  return 200;
}

const server = http.createServer(async (request, response) => {
  response.statusCode = await handle(request).catch((error) => {
    console.error(error.message);
    return 500;
  });
  response.end();
});
server.listen(Number(PORT), '127.0.0.1', () => console.log('listening on', server.address()));
