// The library beside folly's TokenBucket. Each figure comes from a new process.
import fs from 'node:fs';
import path from 'node:path';
import { runProgram } from '../tests/e2e/support/program.mjs';
import { alternate, condaPeer, quick, root, temporaryDirectory } from './harness/index.mjs';

/** @typedef {Partial<import('./harness/index.mjs').Row> & { work: string, test: string, folly?: boolean }} Case */

/** @type {Case[]} */
const cases = [
  { work: 'one bucket', test: 'admit/real_time/threads:1', folly: true, mustReach: 1.2, goal: 2 },
  { work: 'one bucket, refusing', test: 'refuse', folly: true },
  { work: 'one bucket, two threads', test: 'admit/real_time/threads:2', folly: true },
  { work: 'one bucket, a call every millisecond', test: 'seldom', folly: true, mustReach: 1.2, goal: 2 },
  { work: '1,000 keys, refusing', test: 'known_keys/1000$', folly: true, mustReach: 1.2, goal: 2 },
  { work: '1,000 keys, admitting', test: 'admitted_keys', folly: true, mustReach: 1.2, goal: 2 },
  { work: 'a million keys', test: 'known_keys/1000000', folly: true, mustReach: 1.2, goal: 2 },
  { work: 'a million new keys', test: 'new_keys', folly: true },
  { work: 'one leaky_bucket', test: 'leaky_bucket' },
  { work: 'one sliding_log', test: 'sliding_log' },
  { work: 'one sliding_counter', test: 'sliding_counter' },
  { work: 'one fixed_window', test: 'fixed_window' },
  { work: 'one concurrency permit', test: 'concurrency' },
  { work: 'a million sliding logs', test: 'known_logs' },
  { work: 'Limiter, one limit', test: 'one_limit' },
  { work: 'Limiter, eight limits', test: 'eight_limits' },
  { work: 'hold and settle', test: 'hold_and_settle' },
];

/**
 * @param {string} program
 * @param {string} test
 * @returns {Promise<{ ns: number, bytes: number }>}
 */
async function time(program, test) {
  const seconds = quick ? 0.05 : 0.2;
  const args = [`--benchmark_filter=^${test}`, `--benchmark_min_time=${seconds}`, '--benchmark_format=json'];
  const { real_time, bytes } = JSON.parse((await runProgram(program, args)).stdout).benchmarks[0];
  return { ns: real_time, bytes: bytes ?? 0 };
}

/** @param {import('./harness/index.mjs').Scope} scope */
async function buildFolly(scope) {
  const prefix = await condaPeer('folly');
  if (!prefix) return undefined;
  const program = path.join(temporaryDirectory(scope), 'folly');
  // Its headers come after the system's, so that both sides are timed by the same benchmark library.
  const flags = ['-std=c++20', '-O2', '-DNDEBUG', '-idirafter', path.join(prefix, 'include')];
  const source = path.join(root, 'bench/library/peer/folly.cpp');
  const lib = path.join(prefix, 'lib');
  const folly = [path.join(lib, 'libfolly.so'), `-Wl,-rpath,${lib},--allow-shlib-undefined`];
  const libraries = [...folly, '-lbenchmark_main', '-lbenchmark', '-pthread'];
  const { code, stderr } = await runProgram('g++', [...flags, source, '-o', program, ...libraries]);
  if (code !== 0) throw new Error(stderr);
  const release = fs.readdirSync(path.join(prefix, 'conda-meta')).find((name) => name.startsWith('folly-'));
  return { program, name: `folly ${release?.match(/\d{4}\.\d\d/)?.[0]}` };
}

/** @param {import('./harness/index.mjs').Scope} scope */
export default async function run(scope) {
  const penstock = path.join(root, 'build/release/bench_limiters');
  const peer = await buildFolly(scope);
  /** @type {import('./harness/index.mjs').Row[]} */
  const rows = [];
  for (const { work, test, folly, ...targets } of cases) {
    const { ours, theirs } = await alternate({
      ours: () => time(penstock, test),
      theirs: async () => (folly && peer ? time(peer.program, test) : { ns: 0, bytes: 0 }),
    });
    /** @param {number} value */
    const beside = (value) => (folly && peer ? { peer: { name: peer.name, value } } : {});
    rows.push({ work: `Library: ${work}`, unit: 'ns', penstock: ours.ns, ...beside(theirs.ns), ...targets });
    if (ours.bytes === 0) continue;
    const memory = { unit: 'B', penstock: ours.bytes, mustReach: 64, goal: 40, absolute: true };
    rows.push({ work: 'Library: memory per bucket key', ...beside(theirs.bytes), ...memory });
  }
  rows[0].floor = (await time(penstock, 'read_clock')).ns;
  return rows;
}
