// Several addresses and certificates, the redirect to HTTPS, and Unix sockets.
import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import tls from 'node:tls';
import {
  freePort,
  gatewayConfig,
  makeCertificate,
  request,
  runPenstock,
  sendRaw,
  startPenstock,
  startUpstream,
  temporaryDirectory,
} from './support/index.mjs';

const address = '127.0.0.1:0';
const twice = { few: { algorithm: 'sliding_log', rate: '2/50min', key: 'ip' } };
const portsOf = (penstock) =>
  penstock.matches(/gateway listening on \S+:(\d+)/).map(([, port]) => Number(port));
const files = ({ certFile, keyFile }) => ({ certificate: certFile, key: keyFile });

async function handshake(port, servername, more) {
  const options = { host: '127.0.0.1', port, servername, rejectUnauthorized: false, ALPNProtocols: ['h2'] };
  const socket = tls.connect({ ...options, ...more });
  await once(socket, 'secureConnect');
  const { subjectaltname: names, fingerprint256: fingerprint } = socket.getPeerCertificate();
  const protocol = socket.alpnProtocol;
  socket.destroy();
  return { names, fingerprint, protocol };
}

/** The error of a server that cannot start with these listeners. */
async function refusalOf(t, listen) {
  const config = JSON.stringify(gatewayConfig({ url: 'http://127.0.0.1:1' }, { listen }));
  const cwd = temporaryDirectory(t, { 'penstock.yaml': config });
  const { code, stderr } = await runPenstock(['serve', '--config', 'penstock.yaml'], {
    cwd,
    timeoutMs: 20_000,
  });
  assert.ok(code === 1 || code === 2, stderr);
  return stderr;
}

test('an RSA and an ECDSA certificate for one name both serve', async (t) => {
  const wanted = [
    ['a.test', true],
    ['b.test', false],
    ['a.test', false],
    ['b.test', true],
    ['b.test', false],
  ];
  const certificates = await Promise.all(
    wanted.map(([name, rsa]) => makeCertificate(t, `DNS:${name}`, { rsa })),
  );
  const fingerprints = certificates.map(({ cert }) => new X509Certificate(cert).fingerprint256);
  const listen = { gateway: { address, tls: certificates.map(files) } };
  const [port] = portsOf(await startPenstock(t, gatewayConfig({ url: 'http://127.0.0.1:1' }, { listen })));
  const clients = [
    { sigalgs: 'rsa_pss_rsae_sha256' },
    { sigalgs: 'ecdsa_secp256r1_sha256' },
    { maxVersion: 'TLSv1.2', ciphers: 'ECDHE-RSA-AES128-GCM-SHA256' },
    { maxVersion: 'TLSv1.2', ciphers: 'ECDHE-ECDSA-AES128-GCM-SHA256' },
  ];
  for (const [name, expected] of Object.entries({ 'a.test': [0, 2], 'b.test': [3, 1], '': [0, 2] })) {
    const served = await Promise.all(clients.map((client) => handshake(port, name, client)));
    assert.deepEqual(
      served.map(({ fingerprint }) => fingerprints.indexOf(fingerprint)),
      [...expected, ...expected],
      name,
    );
  }
});

test('a gateway with several addresses and certificates', async (t) => {
  const names = ['DNS:api.test', 'DNS:*.shop.test', 'DNS:pay.shop.test'];
  const certificates = await Promise.all(names.map((name) => makeCertificate(t, name)));
  const gateway = [{ address, tls: certificates.map(files) }, address];
  const app = await startUpstream(t);
  const penstock = await startPenstock(t, gatewayConfig(app, { limits: twice, listen: { gateway } }));
  const [secure, plain] = portsOf(penstock);

  await t.test('counts a client once over all of them', async () => {
    const overTls = () =>
      request(`https://127.0.0.1:${secure}/`, { servername: 'api.test', ca: certificates[0].cert });
    assert.equal((await overTls()).status, 200);
    assert.equal((await request(`http://127.0.0.1:${plain}/`)).status, 200);
    assert.equal((await overTls()).status, 429);
  });

  await t.test('chooses the exact name, then a wildcard, then the first certificate', async () => {
    const expected = { 'PAY.shop.test': 2, 'www.shop.test': 1, 'api.test': 0, 'a.b.shop.test': 0, '': 0 };
    for (const [name, index] of Object.entries(expected)) {
      const { names: served, protocol } = await handshake(secure, name);
      assert.deepEqual([served, protocol], [names[index], 'h2'], name);
    }
  });

  await t.test('renews any of them on a reload, or keeps them all', async () => {
    const renewed = await makeCertificate(t, names[2]);
    const served = async () => (await handshake(secure, 'pay.shop.test')).fingerprint;
    fs.copyFileSync(renewed.certFile, certificates[2].certFile);
    assert.equal(await penstock.reload(), false);
    assert.equal(await served(), new X509Certificate(certificates[2].cert).fingerprint256);
    fs.copyFileSync(renewed.keyFile, certificates[2].keyFile);
    assert.equal(await penstock.reload(), true);
    assert.equal(await served(), new X509Certificate(renewed.cert).fingerprint256);
  });

  await t.test('keeps its addresses on a reload that drops one', async () => {
    assert.ok(await penstock.reload(gatewayConfig(app, { listen: { gateway: address } })));
    assert.match(penstock.log, /can change listen\.gateway/);
    assert.equal((await request(`http://127.0.0.1:${plain}/`)).status, 200);
  });
});

test('redirect: https sends every request to the TLS listener', async (t) => {
  const app = await startUpstream(t);
  const secure = await freePort();
  const gateway = [
    { address, redirect: 'https' },
    { address: `127.0.0.1:${secure}`, tls: files(await makeCertificate(t)) },
  ];
  const [port] = portsOf(await startPenstock(t, gatewayConfig(app, { listen: { gateway } })));
  const redirect = async (host, options) => {
    const { status, headers } = await request(`http://127.0.0.1:${port}/a%20b?c=d`, {
      headers: { host },
      ...options,
    });
    return [status, headers.location];
  };
  assert.deepEqual(await redirect('api.test:80'), [301, `https://api.test:${secure}/a%20b?c=d`]);
  assert.deepEqual(await redirect('[::1]', { body: 'x' }), [308, `https://[::1]:${secure}/a%20b?c=d`]);
  assert.deepEqual(await redirect('a@b.test'), [400, undefined]);
  assert.match(await sendRaw(t, port, 'GET / HTTP/1.0\r\n\r\n'), /^HTTP\/1\.\d 400/);
  assert.equal(app.requests.length, 0);
});

test('Unix sockets', async (t) => {
  const app = await startUpstream(t);
  const directory = temporaryDirectory(t);
  const [socketPath, adminPath] = ['gateway.sock', 'admin.sock'].map((name) => path.join(directory, name));
  const listen = { gateway: `unix:${socketPath}`, admin: { address: `unix:${adminPath}`, mode: '0600' } };
  const config = gatewayConfig(app, { limits: twice, listen, trusted_proxies: ['127.0.0.1'] });
  const penstock = await startPenstock(t, config);
  const get = (headers) => request('http://localhost/', { socketPath, headers });

  await t.test('have the permissions that the config gives', () => {
    assert.deepEqual(
      [socketPath, adminPath].map((file) => fs.statSync(file).mode & 0o777),
      [0o660, 0o600],
    );
  });

  await t.test('have 127.0.0.1 as their peer, which may be a trusted proxy', async () => {
    await get();
    assert.equal(app.requests[0].headers['x-forwarded-for'], '127.0.0.1');
    await get();
    assert.equal((await get()).status, 429);
    assert.equal((await get({ 'x-forwarded-for': '192.0.2.7' })).status, 200);
  });

  await t.test('carry the commands that use the admin listener', async () => {
    const { code, stderr } = await runPenstock(['keys', 'list', '--config', penstock.configFile]);
    assert.deepEqual([code, stderr], [0, '']);
  });

  await t.test('are never taken from a running server, nor made in place of another file', async () => {
    assert.match(await refusalOf(t, { gateway: listen.gateway }), /gateway\.sock: address already in use/);
    assert.match(await refusalOf(t, { gateway: `unix:${penstock.configFile}` }), /not a socket/);
    assert.ok(fs.statSync(penstock.configFile).isFile());
  });

  await t.test('replace the files that a killed server left', async () => {
    await penstock.kill();
    await startPenstock(t, config);
    assert.equal((await get()).status, 200);
  });
});

test('a bad address is an error that names the cause', async (t) => {
  const causes = [
    ['unix:gateway.sock', /needs a full path/],
    [['127.0.0.1:8080', 'localhost:8080'], /another listener has this address/],
    [['0.0.0.0:8080', '[::]:8080'], /overlaps 0\.0\.0\.0:8080/],
    [['0.0.0.0:8080', '127.0.0.1:8080'], /overlaps 0\.0\.0\.0:8080/],
    [{ address, mode: '0660' }, /only a Unix socket has permissions/],
    [{ address: 'unix:/nowhere/a.sock', mode: 'rw' }, /write them in octal/],
    [{ address, redirect: 'https', tls: files(await makeCertificate(t)) }, /HTTPS already/],
    [{ address, tls: [] }, /needs a certificate/],
  ];
  for (const [gateway, cause] of causes) assert.match(await refusalOf(t, { gateway }), cause);
});
