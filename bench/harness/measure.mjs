// A load generator saturates before a fast server does, so servers are compared by the CPU time that
// they spend on a request. Contenders take turns, and each figure is the median of its rounds.
import fs from 'node:fs';

export const quick = process.env.BENCH_QUICK === '1';
// Rounds are short and many, so that a shared machine's slow spells fall on every contender alike.
export const roundSeconds = 1;
const roundCount = Number(process.env.BENCH_ROUNDS ?? (quick ? 3 : 7));

/** @param {number[]} values */
export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * The median of each figure.
 * @param {Record<string, number>[]} results
 */
export function mediansOf(results) {
  return Object.fromEntries(
    Object.keys(results[0]).map((key) => [key, median(results.map((each) => each[key]))]),
  );
}

/**
 * Runs each contender once a round, and returns the median of every figure that it gave.
 * @template {Record<string, () => Promise<Record<string, number>>>} Contenders
 * @param {Contenders} contenders
 * @returns {Promise<{ [Name in keyof Contenders]: Awaited<ReturnType<Contenders[Name]>> }>}
 */
export async function alternate(contenders, rounds = roundCount) {
  const runs = Object.entries(contenders).map(([name, run]) => ({
    name,
    run,
    results: /** @type {Record<string, number>[]} */ ([]),
  }));
  for (let round = 0; round < rounds; round++) {
    for (const { run, results } of round % 2 === 0 ? runs : [...runs].reverse()) results.push(await run());
  }
  return /** @type {any} */ (Object.fromEntries(runs.map(({ name, results }) => [name, mediansOf(results)])));
}

/**
 * What a file in /proc holds, or nothing if its process or thread has just ended.
 * @param {string} file
 */
function readProc(file) {
  try {
    return fs.readFileSync(`/proc/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/**
 * The fields of /proc/PID/stat that follow the program's name.
 * @param {number | string} pid
 */
function statOf(pid) {
  return readProc(`${pid}/stat`)
    .replace(/^.*\) /s, '')
    .split(' ')
    .map(Number);
}

/**
 * @param {number} pid
 * @returns {number[]}
 */
function withDescendants(pid) {
  const children = fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name) && statOf(name)[1] === pid);
  return [pid, ...children.flatMap((child) => withDescendants(Number(child)))];
}

/**
 * Microseconds of CPU used so far by every thread of a process and its children. `all` is exact; `user`
 * is sampled by the kernel.
 * @param {number} pid
 */
export function cpuTime(pid) {
  const microsPerTick = 10_000;
  const time = { all: 0, user: 0 };
  for (const each of withDescendants(pid)) {
    time.user += statOf(each)[11] * microsPerTick;
    for (const thread of fs.readdirSync(`/proc/${each}/task`)) {
      time.all += Number(readProc(`${each}/task/${thread}/schedstat`).split(' ')[0]) / 1000;
    }
  }
  return time;
}

/**
 * Runs `load`, and adds to its figures the server's microseconds of CPU per request.
 * @template {{ requests: number }} Figures
 * @param {{ pid?: number }} server
 * @param {() => Promise<Figures>} load
 * @returns {Promise<Figures & { cpu: number, user: number }>}
 */
export async function cpuPerRequest(server, load) {
  const before = cpuTime(Number(server.pid));
  const figures = await load();
  const after = cpuTime(Number(server.pid));
  const { requests } = figures;
  return {
    ...figures,
    cpu: (after.all - before.all) / requests,
    user: (after.user - before.user) / requests,
  };
}

/**
 * The resident memory of a process and its children.
 * @param {number} pid
 */
export function residentBytes(pid) {
  const kilobytes = withDescendants(pid).map(
    (each) => readProc(`${each}/status`).match(/VmRSS:\s*(\d+)/)?.[1],
  );
  return kilobytes.reduce((sum, each) => sum + Number(each ?? 0) * 1024, 0);
}
