// A peer that is turned away, or whose clients all count as one, is counted each time and logged once.
import assert from 'node:assert/strict';
import test from 'node:test';
import { gatewayConfig, repeat, request, sendRaw, startPenstock, startUpstream } from './support/index.mjs';
import { anyPort, post } from './support/service.mjs';

const adminToken = 'a-made-up-token-for-the-admin';
const preflight = {
  method: 'OPTIONS',
  headers: { origin: 'https://other.example', 'access-control-request-method': 'POST' },
};
const askAuth = (penstock, options) => request(penstock.url('/v1/auth/envoy/', 'api'), options);

const cases = [
  [
    'untrusted_proxy',
    /keeps sending X-Forwarded-For/,
    (penstock) => request(penstock.url('/'), { headers: { 'x-forwarded-for': '203.0.113.1' } }),
  ],
  ['client_address', /forward auth with no X-Forwarded-For/, (penstock) => askAuth(penstock)],
  ['origin', /cors\.origins does not list/, (penstock) => request(penstock.url('/'), preflight)],
  ['origin', /cors\.origins does not list its page/, (penstock) => askAuth(penstock, preflight)],
  [
    'origin',
    /with an Origin header/,
    (penstock) => post(penstock, '/v1/check', {}, { headers: { origin: 'https://other.example' } }),
  ],
  [
    'malformed_resp',
    /Redis client's request could not be read/,
    (penstock, t) => sendRaw(t, penstock.ports.resp, '*x\r\n'),
  ],
  ['admin_token', /without the admin token/, (penstock) => request(penstock.url('/metrics', 'admin'))],
  [
    'malformed_http',
    /could not be read/,
    (penstock, t) => sendRaw(t, penstock.ports.gateway, 'GET / HTTP/1.1\r\nHost a\r\n\r\n'),
  ],
];

for (const [kind, line, send] of cases) {
  test(`${kind}: ${line.source}`, async (t) => {
    const penstock = await startPenstock(
      t,
      gatewayConfig(await startUpstream(t), {
        listen: {
          gateway: anyPort,
          api: anyPort,
          resp: anyPort,
          admin: { address: anyPort, token: adminToken },
        },
        cors: { origins: ['https://shop.example'] },
        limits: { 'per-ip': { rate: '100/s', key: 'ip' } },
      }),
    );
    await repeat(12, () => send(penstock, t));
    const { body } = await request(penstock.url('/metrics', 'admin'), {
      headers: { authorization: `Bearer ${adminToken}` },
    });
    assert.match(body, new RegExp(`peer_problems_total{kind="${kind}"} 12\n`));
    await penstock.stop();
    assert.equal(penstock.matches(line).length, 1);
  });
}

test('http_bound: an HTTP/2 client that abandons too many streams', async (t) => {
  const penstock = await startPenstock(
    t,
    gatewayConfig(await startUpstream(t), { listen: { gateway: anyPort, admin: anyPort } }),
  );
  const frame = (type, flags, stream, payload) => {
    const head = Buffer.from([0, 0, payload.length, type, flags, 0, 0, 0, 0]);
    head.writeUInt32BE(stream, 5);
    return Buffer.concat([head, Buffer.from(payload)]).toString('latin1');
  };
  const abandoned = (_, i) =>
    frame(1, 5, 2 * i + 1, [0x82, 0x86, 0x84, 1, 1, 0x61]) + frame(3, 0, 2 * i + 1, [0, 0, 0, 8]);
  const streams = Array.from({ length: 3000 }, abandoned).join('');
  await sendRaw(t, penstock.ports.gateway, `PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n${frame(4, 0, 0, [])}${streams}`);
  await penstock.waitForLog(/abandons too many streams/);
  assert.match(
    (await request(penstock.url('/metrics', 'admin'))).body,
    /peer_problems_total{kind="http_bound"} 1\n/,
  );
});
