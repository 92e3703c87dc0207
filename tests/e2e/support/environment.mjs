// What a test needs of its surroundings: files, clean-up and patience.
import { randomInt } from 'node:crypto';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export { sleep };

/** @typedef {{ after(step: () => unknown): void }} Scope A test, or anything else that ends. */

export const root = fileURLToPath(new URL('../../..', import.meta.url));
/** Whether to run soaks and long seeded runs. */
export const long = process.env.PENSTOCK_LONG === '1';
/** Whether the program runs under a sanitizer, where its use of memory means nothing. */
export const sanitized = process.env.PENSTOCK_SANITIZED === '1';

/**
 * A file of real traffic kept beside the project. Pass `{ skip }` to the test that reads it.
 * @param {string} name
 */
export function sharedData(name) {
  const file = path.join(root, '..', 'shared', 'data', name);
  return { file, skip: !fs.existsSync(file) && `${name} is not in ../shared/data` };
}

const cleanUps = new WeakMap();

/**
 * Runs `step` when the test `t` ends: last in, first out, and even if another step fails.
 * @param {Scope} t
 * @param {() => unknown} step
 */
export function cleanUp(t, step) {
  if (!cleanUps.has(t)) {
    cleanUps.set(t, []);
    t.after(async () => {
      /** @type {unknown[]} */
      const failures = [];
      for (const each of cleanUps.get(t).reverse()) {
        await (async () => each())().catch((error) => failures.push(error));
      }
      if (failures.length > 0) throw failures[0];
    });
  }
  cleanUps.get(t).push(step);
}

/**
 * A directory that lasts as long as the test, holding `files` (name to content).
 * @param {Scope} t
 * @param {Record<string, string | Buffer>} files
 */
export function temporaryDirectory(t, files = {}) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'penstock-test-'));
  cleanUp(t, () => fs.rmSync(directory, { recursive: true, force: true }));
  writeFiles(directory, files);
  return directory;
}

/**
 * @param {string} directory
 * @param {Record<string, string | Buffer>} files
 */
export function writeFiles(directory, files) {
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(directory, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content);
  }
}

/**
 * Asks until `condition` gives something true, and returns that.
 * @template T
 * @param {() => T | Promise<T>} condition
 * @param {string | (() => string)} what
 * @returns {Promise<NonNullable<T>>}
 */
export async function until(condition, what = String(condition), timeoutMs = 30_000) {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 2; ; pause = Math.min(pause * 2, 50)) {
    const result = await condition();
    if (result) return result;
    if (Date.now() > deadline)
      throw new Error(`gave up waiting for ${what instanceof Function ? what() : what}`);
    await sleep(pause);
  }
}

/**
 * A server that listens there, unless the place is taken.
 * @param {net.ListenOptions} place
 * @returns {Promise<net.Server | null>}
 */
function tryToListen(place) {
  return new Promise((resolve, reject) => {
    const server = net.createServer().listen(place, () => resolve(server));
    server.on('error', (error) =>
      'code' in error && error.code === 'EADDRINUSE' ? resolve(null) : reject(error),
    );
  });
}

/**
 * A loopback port for a program that cannot listen on port 0, or for an address where nothing listens. It stays
 * free: Linux gives out only higher ones, and a socket named for it keeps other tests away until this file ends.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 30_000);
    const reservation = (await tryToListen({ path: `\0penstock-test-port-${port}` }))?.unref();
    const trial = reservation && (await tryToListen({ port, host: '127.0.0.1' }));
    if (!trial) continue;
    await new Promise((resolve) => trial.close(resolve));
    return port;
  }
}

/** In the last minute of a UTC day, waits for the next one. Days and months of limits and usage end then. */
export async function keepClearOfMidnight() {
  const day = 86_400_000;
  const left = day - (Date.now() % day);
  if (left < 60_000) await sleep(left + 100);
}

/**
 * The path of the first of these programs that is on PATH, if any is.
 * @param {string[]} names
 */
export function findProgram(...names) {
  const folders = [...(process.env.PATH ?? '').split(path.delimiter), '/usr/sbin'];
  return names.flatMap((name) => folders.map((folder) => path.join(folder, name))).find(fs.existsSync);
}
