// TLS, HTTP/2 and new connections, beside nginx's limit_req. BENCH_ONLY=REGEX picks among the rows.
import { makeCertificate } from '../tests/e2e/support/certificate.mjs';
import {
  alternate,
  cpuInTurns,
  cpuPerRequest,
  keyedRequests,
  nginxUpstream,
  run,
  startBareServer,
  startNginx,
  startPenstock,
  startUpstream,
  tlsClientEnv,
  within,
} from './harness/index.mjs';

/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {{ pid?: number, url: string }} Server */
/** @typedef {{ certFile: string, keyFile: string }} Certificate */

/**
 * One round of HTTP/2: 64 requests in flight, on 16 connections.
 * @param {Server} server
 */
function h2load(server) {
  const requests = 60_000;
  const urls = Array.from({ length: 5000 }, (_, i) => `${server.url}/?key=client-${i}\n`).join('');
  return cpuPerRequest(server, async () => {
    const output = await run('h2load', [`-n${requests}`, '-c16', '-m4', '-i-'], {
      input: urls,
      env: tlsClientEnv,
    });
    if (!output.includes(`status codes: ${requests} 2xx`) || !/Application protocol: h2/.test(output)) {
      throw new Error(`expected every request to ${server.url} to be admitted over HTTP/2:\n${output}`);
    }
    return { requests };
  });
}

/**
 * @param {Server} ours
 * @param {Server} nginx
 */
function raceHttp2(ours, nginx) {
  return alternate({ ours: () => h2load(ours), nginx: () => h2load(nginx) });
}

/** @param {Record<string, string>} headers */
function raceHttp1(headers = {}) {
  const load = { requests: keyedRequests().map((_, i) => ({ path: `/?key=client-${i}`, headers })) };
  return (/** @type {Server} */ ours, /** @type {Server} */ nginx) =>
    cpuInTurns({ ours: { server: ours, load }, nginx: { server: nginx, load } });
}

const closing = { Connection: 'close' };
const cases = [
  { work: 'Proxy over TLS', secure: true, race: raceHttp1() },
  { work: 'Proxy HTTP/2 over TLS', secure: true, http2: true, race: raceHttp2 },
  { work: 'Proxy, a connection a request', race: raceHttp1(closing) },
  // A handshake is mostly OpenSSL's work. The newer nginx brings its own; the system's shares Penstock's.
  { work: 'Proxy, a TLS handshake a request', secure: true, race: raceHttp1(closing) },
  {
    work: 'Proxy, a TLS handshake a request, same OpenSSL',
    secure: true,
    system: true,
    race: raceHttp1(closing),
  },
];

/**
 * @param {Scope} scope
 * @param {{ url: string, port: number }} upstream
 * @param {Certificate | undefined} certificate
 * @param {{ http2?: boolean, system?: boolean }} options
 */
async function startContenders(scope, upstream, certificate, { http2, system }) {
  const tls = certificate && { certificate: certificate.certFile, key: certificate.keyFile };
  const ours = await startPenstock(scope, {
    listen: { gateway: { address: '127.0.0.1:0', tls } },
    limits: { each: { rate: '1000000/s', key: 'query:key' } },
    upstreams: { app: { url: upstream.url } },
    routes: [{ path: '/', upstream: 'app', limits: ['each'] }],
  });
  const nginx = await startNginx(
    scope,
    (port) => `
      ${nginxUpstream(upstream)}
      limit_req_zone $arg_key zone=each:16m rate=1000000r/s;
      server {
        listen 127.0.0.1:${port} backlog=4096 ${tls ? 'ssl' : ''} ${http2 ? 'http2' : ''};
        ${tls ? `ssl_certificate ${tls.certificate}; ssl_certificate_key ${tls.key}; ssl_protocols TLSv1.3;` : ''}
        limit_req zone=each burst=1000000 nodelay;
        location / { proxy_pass http://app; }
      }`,
    { system },
  );
  if (tls) for (const server of [ours, nginx]) server.url = server.url.replace('http', 'https');
  return { ours, nginx };
}

const flood = 'A flood of new TLS connections from a banned address';

/**
 * CPU time for each connection. nginx shakes hands and then refuses; the floor accepts and closes.
 * @param {Scope} scope
 * @param {{ url: string, port: number }} upstream
 * @param {Certificate} certificate
 * @returns {Promise<import('./harness/index.mjs').Row>}
 */
async function bannedFlood(scope, upstream, { certFile, keyFile }) {
  const ours = await startPenstock(scope, {
    listen: { gateway: { address: '127.0.0.1:0', tls: { certificate: certFile, key: keyFile } } },
    limits: { each: { rate: '1/min', key: 'ip', ban: '1h' } },
    upstreams: { app: { url: upstream.url } },
    routes: [{ path: '/', upstream: 'app', limits: ['each'] }],
  });
  const nginx = await startNginx(
    scope,
    (port) => `
      ${nginxUpstream(upstream)}
      limit_req_zone $binary_remote_addr zone=each:1m rate=1r/m;
      server {
        listen 127.0.0.1:${port} backlog=4096 ssl;
        ssl_certificate ${certFile}; ssl_certificate_key ${keyFile}; ssl_protocols TLSv1.3;
        limit_req zone=each;
        location / { proxy_pass http://app; }
      }`,
  );
  const floor = await startBareServer(scope, 'close');
  /** @type {import('./harness/wrk.mjs').Load} */
  const load = { requests: [{ headers: closing }], expect: 'turned away', connections: 16 };
  /** @param {Server} server */
  const flooded = ({ pid, url }) => ({ server: { pid, url: url.replace('http', 'https') }, load });
  const figures = await cpuInTurns({ ours: flooded(ours), nginx: flooded(nginx), floor: flooded(floor) });
  return {
    work: flood,
    unit: 'µs',
    penstock: figures.ours.cpu,
    peer: { name: nginx.name, value: figures.nginx.cpu },
    floor: figures.floor.cpu,
    mustReach: 10,
    goal: 25,
  };
}

/** @param {Scope} scope */
export default async function edge(scope) {
  const upstream = await startUpstream(scope);
  const certificate = await makeCertificate(scope);
  /** @type {import('./harness/index.mjs').Row[]} */
  const rows = [];
  for (const { work, secure, race, ...options } of cases) {
    if (!work.match(process.env.BENCH_ONLY ?? '')) continue;
    await within(async (inner) => {
      const { ours, nginx } = await startContenders(
        inner,
        upstream,
        secure ? certificate : undefined,
        options,
      );
      const figures = await race(ours, nginx);
      const peer = { name: nginx.name, value: figures.nginx.cpu };
      rows.push({ work, unit: 'µs', penstock: figures.ours.cpu, peer });
    });
  }
  if (flood.match(process.env.BENCH_ONLY ?? ''))
    rows.push(await within((inner) => bannedFlood(inner, upstream, certificate)));
  return rows;
}
