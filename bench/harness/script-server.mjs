// A bucket script on Valkey or Redis, and load for whatever speaks RESP.
import path from 'node:path';
import { freePort, temporaryDirectory, until } from '../../tests/e2e/support/environment.mjs';
import { cpuPerRequest } from './measure.mjs';
import { condaPeer } from './peers.mjs';
import { listening, run, start } from './servers.mjs';

// The cheapest script that answers as CL.THROTTLE does: one timestamp a key, in three calls.
const bucketScript = `
  local time = redis.call('TIME')
  local now = time[1] * 1000000 + time[2]
  local limit, interval = ARGV[1] + 1, ARGV[3] * 1000000 / ARGV[2]
  local rested = math.max(tonumber(redis.call('GET', KEYS[1])) or now, now)
  local debt = rested + interval - now
  if debt > limit * interval then
    return {1, limit, 0, math.ceil((debt - limit * interval) / 1000000), math.ceil((rested - now) / 1000000)}
  end
  redis.call('SET', KEYS[1], now + debt, 'PX', math.ceil(debt / 1000))
  return {0, limit, limit - debt / interval, -1, math.ceil(debt / 1000000)}`;

/**
 * Starts conda-forge's Valkey, or else the system's Redis, with the script loaded.
 * @param {import('../../tests/e2e/support/environment.mjs').Scope} scope
 * @param {{ cores?: string }} placement
 * @param {string[]} settings
 */
export async function startScriptServer(scope, placement = {}, settings = []) {
  const prefix = condaPeer('valkey');
  const command = prefix ? path.join(prefix, 'bin/valkey-server') : 'redis-server';
  const port = await freePort();
  const args = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', '--dir', temporaryDirectory(scope)];
  const server = await listening(start(scope, command, [...args, ...settings], placement), port);
  const version = (await run(command, ['--version'])).match(/v=(\d+\.\d+)/)?.[1];
  const sha = (await run('redis-cli', ['-p', `${port}`, 'SCRIPT', 'LOAD', bucketScript])).trim();
  return Object.assign(server, { name: `${prefix ? 'Valkey' : 'Redis'} ${version} script`, sha });
}

/**
 * Starts a Cluster of primaries that share the slots evenly.
 * @param {import('../../tests/e2e/support/environment.mjs').Scope} scope
 * @param {number} size
 * @param {{ cores?: string }} placement
 */
export async function startScriptCluster(scope, size, placement = {}) {
  /** @type {(server: { port: number }, ...words: (string | number)[]) => Promise<string>} */
  const ask = (server, ...words) => run('redis-cli', ['-p', server.port, 'CLUSTER', ...words].map(String));
  const firstSlot = (/** @type {number} */ index) => Math.floor((index * 16384) / size);
  const servers = [];
  for (let i = 0; i < size; i++) {
    const bus = await freePort();
    const server = await startScriptServer(scope, placement, [
      '--cluster-enabled',
      'yes',
      '--cluster-port',
      `${bus}`,
    ]);
    await ask(server, 'SET-CONFIG-EPOCH', i + 1);
    await ask(server, 'ADDSLOTSRANGE', firstSlot(i), firstSlot(i + 1) - 1);
    for (const other of servers) await ask(other, 'MEET', '127.0.0.1', server.port, bus);
    servers.push(server);
  }
  for (const server of servers)
    await until(async () => (await ask(server, 'INFO')).includes('cluster_state:ok'));
  return servers;
}

/**
 * One round from redis-benchmark, which fails on any error reply.
 * @param {{ pid?: number, port: number }} server
 * @param {string[]} command
 * @param {{ pipeline: number, requests: number, keys?: number, connections?: number }} load
 */
export function sendCommands(server, command, { pipeline, requests, keys = 5000, connections = 64 }) {
  const options = { p: server.port, c: connections, P: pipeline, n: requests, r: keys };
  const args = Object.entries(options).flatMap(([name, value]) => [`-${name}`, `${value}`]);
  return cpuPerRequest(server, async () => {
    await run('redis-benchmark', [...args, '--csv', ...command]);
    return { requests };
  });
}
