// Starts programs pinned to a core: the server under test on one, its load and upstream on another.
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { cleanUp, root, temporaryDirectory, until } from '../../tests/e2e/support/environment.mjs';
import { Program, runProgram } from '../../tests/e2e/support/program.mjs';

/** @typedef {import('../../tests/e2e/support/environment.mjs').Scope} Scope */
/** @typedef {import('../../tests/e2e/support/program.mjs').Options & { cores?: string }} Options */

const allowed = fs.readFileSync('/proc/self/status', 'utf8').match(/Cpus_allowed_list:\s*(\S+)/)?.[1] ?? '0';

/** Core lists, as `taskset` takes them. */
export const cores = {
  server: allowed.replace(/\D.*/, ''),
  load: allowed.replace(/.*\D/, ''),
  all: allowed,
};

/**
 * The path of a program of the release build.
 * @param {string} name
 */
export function built(name) {
  return path.join(root, 'build/release', name);
}

/** The program under test. */
export const penstockProgram = process.env.PENSTOCK ?? built('penstock');

/**
 * Runs `work`, then stops whatever was started in its scope.
 * @template T
 * @param {(scope: Scope) => Promise<T>} work
 */
export async function within(work) {
  /** @type {(() => unknown)[]} */
  const steps = [];
  try {
    return await work({ after: (step) => steps.push(step) });
  } finally {
    for (const step of steps) await step();
  }
}

/**
 * Starts a server, on the server's core unless told otherwise.
 * @param {Scope} scope
 * @param {string} command
 * @param {string[]} args
 * @param {Options} options
 */
export function start(scope, command, args, options = {}) {
  const program = new Program('taskset', ['-c', options.cores ?? cores.server, command, ...args], options);
  cleanUp(scope, async () => {
    program.signal('SIGTERM');
    const timer = setTimeout(() => program.kill(), 5000);
    await program.ended;
    clearTimeout(timer);
  });
  return program;
}

/**
 * Runs a program to its end, on the load's core unless told otherwise, and returns what it printed.
 * @param {string} command
 * @param {string[]} args
 * @param {Options} options
 */
export async function run(command, args, options = {}) {
  const result = await runProgram('taskset', ['-c', options.cores ?? cores.load, command, ...args], options);
  if (result.code !== 0) throw new Error(`${command} failed:\n${result.stdout}${result.stderr}`);
  return result.stdout;
}

/**
 * Waits until `program` accepts connections on a loopback port.
 * @param {Program} program
 * @param {number} port
 */
export async function listening(program, port) {
  await until(() => {
    if (program.ending) throw new Error(`a server ended before it listened:\n${program.log}`);
    return new Promise((resolve) => {
      const socket = net.connect(port, '127.0.0.1', () => resolve(socket.destroy()));
      socket.on('error', () => resolve(false));
    });
  }, `port ${port}`);
  return Object.assign(program, { port, url: `http://127.0.0.1:${port}` });
}

/**
 * Serves a config whose listeners ask for port 0, with one worker unless it says otherwise. `ports` has
 * every listener's port; `port` and `url` are the first one's.
 * @param {Scope} scope
 * @param {object} config
 * @param {Options & { files?: Record<string, string | Buffer> }} options Files go beside the config.
 */
export async function startPenstock(scope, config, options = {}) {
  const files = { ...options.files, 'penstock.yaml': JSON.stringify({ workers: 1, ...config }) };
  const file = path.join(temporaryDirectory(scope, files), 'penstock.yaml');
  const program = start(scope, penstockProgram, ['serve', '--config', file], options);
  await program.waitForLog(/\bready$/);
  const found = program.matches(/(\w+) listening on \S+:(\d+)/);
  const ports = Object.fromEntries(found.map(([, name, port]) => [name, Number(port)]));
  return Object.assign(await listening(program, Number(found[0][2])), { ports });
}

/**
 * Serves from this process until the scope ends, and gives the port.
 * @param {Scope} scope
 * @param {import('node:http').Server} server
 * @param {number} [backlog]
 */
export async function serveHere(scope, server, backlog) {
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog }), 'listening');
  cleanUp(scope, () => {
    server.close();
    server.closeAllConnections();
  });
  return /** @type {import('node:net').AddressInfo} */ (server.address()).port;
}
