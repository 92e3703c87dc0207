// The programs that Penstock is timed against, each with its fastest fair settings.
import fs from 'node:fs';
import path from 'node:path';
import { findProgram, freePort, root, temporaryDirectory } from '../../tests/e2e/support/environment.mjs';
import { runProgram } from '../../tests/e2e/support/program.mjs';
import { built, cores, listening, start } from './servers.mjs';

/** @typedef {import('../../tests/e2e/support/environment.mjs').Scope} Scope */

const litellmPackages =
  `litellm fastapi uvicorn uvloop httptools orjson backoff apscheduler pyjwt python-multipart
  cryptography email-validator rich websockets boto3 pynacl redis-py`.split(/\s+/);

/** What comes from conda-forge. A peer with `sections` is installed only for those. */
const condaPeers = [
  { name: 'nginx', packages: ['nginx'] },
  { name: 'valkey', packages: ['valkey-server'], sections: ['service', 'store'] },
  { name: 'folly', packages: ['folly'], sections: ['library'] },
  // LiteLLM's package leaves out what its proxy needs.
  { name: 'litellm', packages: litellmPackages, sections: ['llm'] },
];

/** @param {string} name */
const prefixOf = (name) => path.join(process.env.BENCH_PEERS ?? path.join(root, 'build/peers'), name);

/**
 * The directory of a peer from conda-forge, or nothing if it is not installed.
 * @param {string} name
 */
export function condaPeer(name) {
  return fs.existsSync(prefixOf(name)) ? prefixOf(name) : undefined;
}

/**
 * Installs the peers that these sections use and that are missing, if there is a micromamba.
 * @param {string[]} chosen
 */
export async function installPeers(chosen) {
  if (!findProgram('micromamba')) return;
  for (const { name, packages, sections = chosen } of condaPeers) {
    if (condaPeer(name) || !sections.some((section) => chosen.includes(section))) continue;
    console.error(`Installing ${name} from conda-forge`);
    const args = ['create', '-qy', '-p', prefixOf(name), '-c', 'conda-forge', ...packages];
    const { code, stderr } = await runProgram('micromamba', args, { timeoutMs: 1_200_000 });
    if (code === 0) continue;
    console.error(stderr);
    fs.rmSync(prefixOf(name), { recursive: true, force: true });
  }
}

/**
 * A program's name and version, as it prints them.
 * @param {string} name
 * @param {string} command
 */
async function nameWithVersion(name, command) {
  const { stdout, stderr } = await runProgram(command, ['-v']);
  return `${name} ${(stdout + stderr).match(/\d+\.\d+/)?.[0]}`;
}

/**
 * Starts nginx: conda-forge's, which is newer, or else or if `system` is set the system's. `name` has its version.
 * @param {Scope} scope
 * @param {(port: number, directory: string) => string} http The inside of its `http` block.
 * @param {{ cores?: string, workers?: number, files?: Record<string, string | Buffer>, system?: boolean }} options
 */
export async function startNginx(scope, http, options = {}) {
  const prefix = options.system ? undefined : condaPeer('nginx');
  const command = prefix ? path.join(prefix, 'sbin/nginx') : (findProgram('nginx') ?? 'nginx');
  const port = await freePort();
  const directory = temporaryDirectory(scope, options.files);
  // Started by root, its workers run as nobody.
  fs.chmodSync(directory, 0o755);
  const temporaryPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${directory}/${kind};`,
  );
  const config = `
    daemon off;
    ${process.getuid?.() === 0 ? 'user nobody nogroup;' : ''}
    worker_processes ${options.workers ?? 1};
    worker_rlimit_nofile 16384;
    pid ${directory}/pid;
    error_log stderr crit;
    events { worker_connections 16384; }
    http {
      access_log off;
      keepalive_requests 1000000000;
      client_max_body_size 0;
      ${temporaryPaths.join(' ')}
      ${http(port, directory)}
    }`;
  fs.writeFileSync(path.join(directory, 'nginx.conf'), config);
  const program = start(scope, command, ['-e', 'stderr', '-p', directory, '-c', 'nginx.conf'], options);
  return Object.assign(await listening(program, port), { name: await nameWithVersion('nginx', command) });
}

/**
 * For an `http` block: an upstream named `app`, with kept connections, for `proxy_pass http://app`.
 * @param {{ port: number }} upstream
 */
export function nginxUpstream({ port }) {
  return `
    upstream app { server 127.0.0.1:${port}; keepalive 1024; keepalive_requests 1000000000; }
    proxy_http_version 1.1;
    proxy_set_header Connection "";`;
}

/**
 * A cheap upstream on the load's core. `/files/NAME` answers with one of `files`; any other path with `body`.
 * @param {Scope} scope
 * @param {{ body?: string, type?: string, files?: Record<string, string | Buffer> }} options
 */
export function startUpstream(scope, { body = 'ok', type = 'text/plain', files } = {}) {
  const quoted = `'${body.replace(/['\\]/g, '\\$&')}'`;
  return startNginx(
    scope,
    (port, directory) => `
      server {
        listen 127.0.0.1:${port} backlog=4096;
        default_type ${type};
        location /files/ { alias ${directory}/; sendfile on; open_file_cache max=16; }
        location / { return 200 ${quoted}; }
      }`,
    { cores: cores.load, files },
  );
}

/**
 * Starts HAProxy with one thread.
 * @param {Scope} scope
 * @param {(port: number) => string} sections Its frontends and backends.
 */
export async function startHaproxy(scope, sections) {
  const command = findProgram('haproxy') ?? 'haproxy';
  const port = await freePort();
  const config = `
    global
      nbthread 1
      maxconn 400
    defaults
      mode http
      http-reuse always
      timeout connect 10s
      timeout client 60s
      timeout server 60s
    ${sections(port)}\n`;
  const file = path.join(temporaryDirectory(scope, { 'haproxy.cfg': config }), 'haproxy.cfg');
  const program = start(scope, command, ['-db', '-f', file]);
  return Object.assign(await listening(program, port), { name: await nameWithVersion('HAProxy', command) });
}

/**
 * The floor: a server that parses nothing. It relays to `upstream` or, without one, refuses. With `close` it
 * only accepts and closes.
 * @param {Scope} scope
 * @param {{ port: number } | 'close'} [upstream]
 */
export async function startBareServer(scope, upstream) {
  const port = await freePort();
  const ports = upstream ? [port, upstream === 'close' ? upstream : upstream.port] : [port];
  return listening(start(scope, built('bare_server'), ports.map(String)), port);
}
