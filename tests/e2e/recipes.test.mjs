// Each config in docs/recipes.md, before a stand-in that sends what the product's documentation says.
import assert from 'node:assert/strict';
import test from 'node:test';
import { parse, parseAllDocuments } from 'yaml';
import { startIsolated } from './support/applications.mjs';
import {
  findProgram,
  freePort,
  repeat,
  request,
  sendRaw,
  startPenstock,
  startUpstream,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { read } from './support/pages.mjs';
import { anyPort, descriptor, grpcClient, nginxConfig } from './support/service.mjs';

const token = 'put-the-listeners-token-here';

/** Serves a section's config on loopback, with a limit of one request so that a second shows who was counted. */
async function startRecipe(t, heading, changes = {}) {
  const section = read('docs/recipes.md').split(`\n## ${heading}\n`)[1];
  const config = { ...parse(section.match(/```yaml\n(.*?)```/s)[1]), workers: 1, ...changes };
  for (const listener of Object.values(config.listen)) listener.address = anyPort;
  Object.assign(config.limits['per-ip'], { rate: '1/day', capacity: 1 });
  config.trusted_proxies &&= ['127.0.0.1'];
  if (config.upstreams) config.upstreams.app.url = (await startUpstream(t)).url;
  return startPenstock(t, config, { env: { PENSTOCK_TOKEN: token } });
}

const withPort = (address, port) => (address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`);

/** What each product makes of a request from `client` that came with `X-Forwarded-For: claimed`. */
const products = [
  ['AWS Application Load Balancer', (client, claimed) => ({ 'x-forwarded-for': `${claimed}, ${client}` })],
  [
    'AWS Application Load Balancer',
    (client, claimed, port) => ({ 'x-forwarded-for': `${claimed}, ${withPort(client, port)}` }),
  ],
  ['AWS CloudFront', (client, claimed) => ({ 'x-forwarded-for': `${claimed},${client}, 198.51.100.9` })],
  [
    'AWS CloudFront',
    (client, claimed, port) => ({
      'x-forwarded-for': claimed,
      'cloudfront-viewer-address': `${client}:${port}`,
    }),
    { client_address: { header: 'CloudFront-Viewer-Address' } },
  ],
  ['Google Cloud', (client, claimed) => ({ 'x-forwarded-for': `${claimed},${client},198.51.100.9` })],
  [
    'Cloudflare',
    (client, claimed) => ({ 'x-forwarded-for': `${claimed},${client}`, 'cf-connecting-ip': client }),
  ],
];

for (const [heading, headersOf, changes] of products) {
  test(`${heading} counts each client apart: ${JSON.stringify(headersOf('CLIENT', 'ANY', 1))}`, async (t) => {
    const penstock = await startRecipe(t, heading, changes);
    const v6 = '2001:db8:0:1:a:b:c:d';
    const clients = ['203.0.113.1', '203.0.113.2', v6, '2001:db8:0:2:a:b:c:d', '203.0.113.1', v6];
    const send = async (i) =>
      (await request(penstock.url('/'), { headers: headersOf(clients[i], `192.0.2.${i}`, 40000 + i) }))
        .status;
    assert.deepEqual(await repeat(clients.length, send), [200, 200, 200, 200, 429, 429]);
  });
}

test('AWS Network Load Balancer counts each client apart, and serves its health checks', async (t) => {
  const penstock = await startRecipe(t, 'AWS Network Load Balancer');
  const send = async (header) => {
    const bytes = Buffer.from(`0d0a0d0a000d0a515549540a${header}`, 'hex').toString('latin1');
    const head = 'GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n';
    return Number((await sendRaw(t, penstock.ports.gateway, bytes + head)).split(' ')[1]);
  };
  // TCP over IPv4 from 203.0.113.N, then the id of a VPC endpoint in a field of type 0xEA.
  const from = (n) => `21110014cb00710${n}0a0000059c401f90ea00050176706365`;
  const healthCheck = '20000000';
  const headers = [from(1), from(2), from(1), healthCheck];
  assert.deepEqual(await repeat(4, (i) => send(headers[i])), [200, 200, 429, 200]);
});

test('ingress-nginx counts each client apart, and keeps the token from the application', async (t) => {
  const penstock = await startRecipe(t, 'ingress-nginx');
  const [configMap, ingress] = parseAllDocuments(read('examples/ingress-nginx/ingress.yaml')).map((each) =>
    each.toJS(),
  );
  const annotation = (name) => ingress.metadata.annotations[`nginx.ingress.kubernetes.io/${name}`];
  assert.equal(
    annotation('auth-proxy-set-headers'),
    `${configMap.metadata.namespace}/${configMap.metadata.name}`,
  );
  const app = await startUpstream(t);
  const port = await freePort();
  const site = `server {
    listen 127.0.0.1:${port};
    location = /up { return 204; }
    location / { auth_request /ask; proxy_pass ${app.url}; }
    location = /ask {
      internal;
      proxy_pass ${penstock.url(new URL(annotation('auth-url')).pathname, 'api')};
      proxy_pass_request_body off;
      proxy_set_header Content-Length "";
      proxy_set_header X-Original-URL $scheme://$http_host$request_uri;
      proxy_set_header X-Original-Method $request_method;
      proxy_set_header X-Forwarded-For $remote_addr;
      ${Object.entries(configMap.data)
        .map(([name, value]) => `proxy_set_header ${name} "${value}";`)
        .join('\n')}
    }
  }`;
  const directory = temporaryDirectory(t, { 'nginx.conf': nginxConfig(site) });
  startIsolated(t, findProgram('nginx'), ['-e', 'stderr', '-p', directory, '-c', 'nginx.conf']);
  const send = async (path, localAddress) =>
    (await request(`http://127.0.0.1:${port}${path}`, { localAddress })).status;
  await until(() => send('/up').catch(() => false));
  const clients = ['127.0.0.2', '127.0.0.3', '127.0.0.2'];
  assert.deepEqual(await repeat(3, (i) => send('/', clients[i])), [200, 200, 403]);
  assert.deepEqual(
    app.requests.map(({ headers }) => headers['penstock-token']),
    [undefined, undefined],
  );
  await penstock.stop();
  assert.equal(await send('/', '127.0.0.4'), 500);
});

test('Istio counts each client apart, and tells it when to retry', async (t) => {
  const penstock = await startRecipe(t, 'Istio');
  const [filter, host] = parse(read('examples/istio/envoy-filter.yaml')).spec.configPatches.map(
    ({ patch }) => patch.value,
  );
  const { domain, rate_limit_service: service } = filter.typed_config;
  const metadata = service.grpc_service.initial_metadata.map(({ key, value }) => [key, value]);
  const client = grpcClient(t, penstock, Object.fromEntries(metadata));
  const ask = (address) => {
    const entries = host.rate_limits[0].actions.map(({ generic_key: key, ...other }) =>
      key ? [key.descriptor_key, key.descriptor_value] : [Object.keys(other)[0], address],
    );
    return client.ask({ domain, descriptors: [descriptor(Object.fromEntries(entries))] });
  };
  const answers = await repeat(3, (i) => ask(`203.0.113.${i % 2}`));
  assert.deepEqual(
    answers.map(({ overallCode }) => overallCode),
    ['OK', 'OK', 'OVER_LIMIT'],
  );
  assert.ok(answers[2].responseHeadersToAdd.some(({ key }) => /^retry-after$/i.test(key)));
});
