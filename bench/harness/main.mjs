// Runs the named benchmarks, or all of them. Each is a bench/NAME.mjs whose default export takes a scope,
// which stops what was started in it, and returns rows for its table.
import fs from 'node:fs';
import os from 'node:os';
import { congestionControl, runInPrivateNetwork } from './network.mjs';
import { installPeers } from './peers.mjs';
import { within } from './servers.mjs';
import { formatTable } from './table.mjs';

const folder = new URL('..', import.meta.url);
const known = fs.readdirSync(folder).flatMap((file) => file.match(/^(.*)\.mjs$/)?.[1] ?? []);
const names = process.argv.length > 2 ? process.argv.slice(2) : known;

const unknown = names.find((name) => !known.includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". There are: ${known.join(', ')}`);
  process.exit(2);
}

// The private network reaches no registry.
await installPeers(names);
const exitCode = runInPrivateNetwork();
if (exitCode !== undefined) process.exit(exitCode);

/** @param {number} start */
const secondsSince = (start) => Math.round((performance.now() - start) / 1000);

console.log(`${os.cpus().length} x ${os.cpus()[0]?.model}, Linux ${os.release()}.`);
console.log(
  congestionControl() === 'reno'
    ? 'Every contender uses Reno.'
    : `**Not like for like:** with no private network, peers use ${congestionControl()} and Penstock uses Reno.`,
);
const runStart = performance.now();
for (const name of names) {
  console.log(`\n## \`${name}\``);
  const start = performance.now();
  try {
    const { default: run } = await import(new URL(`${name}.mjs`, folder).href);
    const rows = await within(run);
    if (rows.length > 0) console.log(`\n${formatTable(rows)}`);
  } catch (error) {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
  console.log(`\n\`${name}\` took ${secondsSince(start)} s.`);
}
console.log(`\nThe run took ${secondsSince(runStart)} s.`);
