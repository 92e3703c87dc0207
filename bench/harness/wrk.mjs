import path from 'node:path';
import { temporaryDirectory } from '../../tests/e2e/support/environment.mjs';
import { cpuPerRequest, roundSeconds } from './measure.mjs';
import { cores, start, within } from './servers.mjs';

/**
 * @typedef {object} Request
 * @property {string} [method] GET, or POST if there is a body.
 * @property {string} [path]
 * @property {Record<string, string>} [headers]
 * @property {string} [body]
 */

/**
 * @typedef {object} Load
 * @property {Request[]} [requests] Sent in turn, over and over. By default `keyedRequests()`.
 * @property {'admitted' | 'refused' | 'either' | 'turned away'} [expect] The run fails if it sees otherwise.
 *   A request that is turned away is refused, or its connection is closed.
 * @property {number} [connections]
 * @property {number} [seconds]
 * @property {string} [cores]
 */

/** The environment that makes a load generator offer every server the same TLS group. */
export const tlsClientEnv = { OPENSSL_CONF: new URL('tls-client.cnf', import.meta.url).pathname };

/**
 * Requests that differ in their `X-Key` field.
 * @param {Request} request
 * @returns {Request[]}
 */
export function keyedRequests(count = 5000, request = {}) {
  return Array.from({ length: count }, (_, i) => ({
    ...request,
    headers: { ...request.headers, 'X-Key': `client-${i}` },
  }));
}

/**
 * A request as bench/harness/wrk.lua reads it: its length on a line, then its bytes.
 * @param {Request} request
 */
function record({ body, method = body === undefined ? 'GET' : 'POST', path = '/', headers }) {
  const length = body === undefined ? {} : { 'Content-Length': Buffer.byteLength(body) };
  const fields = Object.entries({ Host: 'localhost', ...headers, ...length });
  const text = `${method} ${path} HTTP/1.1\r\n${fields.map((each) => `${each.join(': ')}\r\n`).join('')}\r\n${body ?? ''}`;
  return `${Buffer.byteLength(text)}\n${text}`;
}

/**
 * @param {import('./servers.mjs').Scope} scope
 * @param {{ url: string }} server
 * @param {Load} load
 */
export function startWrk(scope, server, load) {
  const { requests = keyedRequests(), connections = 64, seconds = roundSeconds } = load;
  const file = path.join(temporaryDirectory(scope, { requests: requests.map(record).join('') }), 'requests');
  const script = new URL('wrk.lua', import.meta.url).pathname;
  const args = [
    '-t1',
    `-c${connections}`,
    `-d${seconds}s`,
    '--timeout=30s',
    '-s',
    script,
    server.url,
    '--',
    file,
  ];
  return start(scope, 'wrk', args, { cores: load.cores ?? cores.load, env: tlsClientEnv });
}

/**
 * The figures that wrk printed. Throws if the answers were not as `load` expects.
 * @param {string} output
 * @param {{ url: string }} server
 * @param {Load} load
 */
export function figuresOf(output, server, { requests = keyedRequests(), expect = 'admitted' }) {
  if (!output.includes('{')) throw new Error(`wrk failed:\n${output}`);
  /** @type {Record<'requests' | 'refused' | 'broken' | 'p50' | 'p99', number>} */
  const figures = JSON.parse(output.slice(output.lastIndexOf('{')));
  if (expect === 'turned away') {
    const tries = figures.requests + figures.broken;
    if (figures.requests - figures.refused <= requests.length && tries > 0)
      return { ...figures, requests: tries };
    throw new Error(`expected every request to ${server.url} to be turned away:\n${output}`);
  }
  // A limit that refuses may let each key's first request through.
  const unexpected = {
    admitted: figures.refused > 0,
    refused: figures.requests - figures.refused > requests.length || figures.refused === 0,
    either: false,
  }[expect];
  if (unexpected || figures.broken > 0 || figures.requests === 0) {
    throw new Error(`expected every request to ${server.url} to be ${expect}:\n${output}`);
  }
  return figures;
}

/**
 * One round of load from wrk. Returns how many requests were answered and refused, how many a second,
 * and in microseconds the latencies and the server's CPU time per request.
 * @param {{ pid?: number, url: string }} server
 * @param {Load} load
 */
export function wrk(server, load = {}) {
  return within((scope) =>
    cpuPerRequest(server, async () => {
      const program = startWrk(scope, server, load);
      await program.ended;
      return figuresOf(program.log, server, load);
    }),
  );
}
