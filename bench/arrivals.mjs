// Limit and proxy below saturation, where a server sleeps between requests and has little to batch.
import readline from 'node:readline';
import {
  built,
  cores,
  cpuTime,
  mediansOf,
  quick,
  start,
  startBareServer,
  startUpstream,
} from './harness/index.mjs';
import { nginxWith, penstockWith, roomy } from './proxy/gateways.mjs';

/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {{ rate: number, turns: number }} Load Requests a second, and each server's turns of 50 ms in a round. */

/** A round is just long enough for a p99, so that a stall of the whole machine spoils few of them. */
const loads = [
  { rate: 500, turns: 20, rounds: quick ? 3 : 9 },
  { rate: 3000, turns: 4, rounds: quick ? 7 : 21 },
  { rate: 15_000, turns: 2, rounds: quick ? 9 : 33 },
];
/** Enough to show every key to every server. */
const warmUp = { rate: 15_000, turns: 8 };
const titles = { cpu: 'CPU', p50: 'median latency', p99: 'p99 latency' };

/**
 * Connects the generator to the servers. Returns a function that runs a round, and gives each server's figures.
 * @param {Scope} scope
 * @param {{ pid?: number, port: number }[]} servers
 */
function startArrivals(scope, servers) {
  const ports = servers.map(({ port }) => `${port}`);
  const program = start(scope, built('random_arrivals'), ports, { cores: cores.load });
  const lines = readline.createInterface(program.child.stdout)[Symbol.asyncIterator]();
  const cpuTimes = () => servers.map(({ pid }) => cpuTime(Number(pid)).all);
  return async (/** @type {Load} */ { rate, turns }) => {
    const before = cpuTimes();
    program.child.stdin.write(`${rate} ${turns}\n`);
    const { done, value } = await lines.next();
    if (done) throw new Error(`the load failed:\n${await program.ended.then(() => program.stderr)}`);
    const after = cpuTimes();
    /** @type {Record<string, number>[]} */
    const figures = JSON.parse(value);
    return figures.map((each, i) => ({ ...each, cpu: (after[i] - before[i]) / each.requests }));
  };
}

/** @param {Scope} scope */
export default async function arrivals(scope) {
  const upstream = await startUpstream(scope);
  const nginx = await nginxWith(scope, upstream, [roomy.nginx]);
  const servers = [
    await penstockWith(scope, upstream, [roomy.penstock]),
    nginx,
    await startBareServer(scope, upstream),
  ];
  const round = startArrivals(scope, servers);
  await round(warmUp);

  /** @type {import('./harness/index.mjs').Row[]} */
  const rows = [];
  const sendDelays = [];
  for (const load of loads) {
    /** @type {Record<string, number>[][]} */
    const results = [];
    while (results.length < load.rounds) results.push(await round(load));
    const [ours, theirs, floor] = servers.map((_, i) => mediansOf(results.map((each) => each[i])));
    sendDelays.push(ours.late, theirs.late, floor.late);
    for (const [figure, title] of Object.entries(titles)) {
      rows.push({
        work: `${load.rate.toLocaleString('en')} a second: ${title}`,
        unit: 'µs',
        penstock: ours[figure],
        peer: { name: nginx.name, value: theirs[figure] },
        floor: floor[figure],
        mustReach: { within: 5 },
        goal: 1.15,
      });
    }
  }
  console.log(`\nThe median request left at most ${Math.max(...sendDelays).toFixed(1)} µs after it was due.`);
  return rows;
}
