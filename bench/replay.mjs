// `penstock replay` on one core, from start to report, on generated traces of 100,000 clients.
import fs from 'node:fs';
import path from 'node:path';
import { runProgram } from '../tests/e2e/support/program.mjs';
import { alternate, cores, penstockProgram, quick, temporaryDirectory } from './harness/index.mjs';

const start = Date.UTC(2026, 0, 5);
const agent =
  'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0 Safari/537.36';

/** @param {Date} date */
function logTime(date) {
  const [, day, month, year, clock] = date.toUTCString().split(' ');
  return `${day}/${month}/${year}:${clock}`;
}

/** @param {number} i */
const target = (i) => `/items/${i % 5000}?page=2`;

/** @type {(date: Date, client: string, i: number) => string} */
const combined = (date, client, i) =>
  `${client} - - [${logTime(date)} +0000] "GET ${target(i)} HTTP/1.1" 200 5120 "-" "${agent}"`;

/**
 * The commonest format, the fastest to read and the slowest.
 * @type {Record<string, { header?: string, line: (date: Date, client: string, i: number) => string }>}
 */
const formats = {
  'access log': { line: combined },
  CSV: {
    header: 'time,key,cost\n',
    line: (date, client, i) => `${date.toISOString()},${client},${1 + (i % 3)}`,
  },
  Caddy: {
    line: (date, client, i) =>
      `{"level":"info","ts":${Number(date) / 1000},"logger":"http.log.access","msg":"handled request","request":{"remote_ip":"${client}","remote_port":"50000","client_ip":"${client}","proto":"HTTP/2.0","method":"GET","host":"example.com","uri":"${target(i)}","headers":{"User-Agent":["${agent}"],"Accept":["*/*"]}},"bytes_read":0,"user_id":"","duration":0.012,"size":5120,"status":200}`,
  },
};

/**
 * Lines come 10 ms apart, up to five seconds out of order, as a busy server writes them.
 * @param {string} file
 * @param {string} format
 * @param {number} lines
 */
function generate(file, format, lines) {
  const { header = '', line } = formats[format];
  fs.writeFileSync(file, header);
  let seed = 1;
  for (let first = 0; first < lines; first += 100_000) {
    const chunk = Array.from({ length: 100_000 }, (_, offset) => {
      seed = (seed * 48_271) % 2_147_483_647;
      const client = Math.floor((seed / 2_147_483_647) ** 3 * 100_000);
      const address = `198.${18 + (client >> 16)}.${(client >> 8) & 255}.${client & 255}`;
      return line(new Date(start + (first + offset) * 10 + (seed % 5000)), address, first + offset);
    });
    fs.appendFileSync(file, `${chunk.join('\n')}\n`);
  }
}

/**
 * @param {string} directory
 * @param {string} format
 */
async function time(directory, format) {
  // A CSV line has no path to route by.
  const args = format === 'CSV' ? ['--limits', 'client'] : [];
  const replay = [penstockProgram, 'replay', 'trace', '--config', 'penstock.yaml', '--json'];
  const measured = ['-c', cores.server, 'time', '-f', '%e %M', ...replay, ...args];
  const { stdout, stderr } = await runProgram('taskset', measured, { cwd: directory, timeoutMs: 300_000 });
  const [seconds, kilobytes] = stderr.trim().split(' ').map(Number);
  const { requests } = JSON.parse(stdout);
  return { speed: requests / seconds, bytes: (kilobytes * 1024) / requests };
}

/** @param {import('./harness/index.mjs').Scope} scope */
export default async function run(scope) {
  const config = {
    limits: { client: { rate: '20/min', key: 'ip' } },
    routes: [{ path: '/', limits: ['client'] }],
  };
  const directory = temporaryDirectory(scope, { 'penstock.yaml': JSON.stringify(config) });
  /** @type {import('./harness/index.mjs').Row[]} */
  const rows = [];
  for (const format of Object.keys(formats)) {
    // A longer trace keeps the program's fixed memory out of the figure for a line.
    const millions = format === 'access log' && !quick ? 4 : 1;
    generate(path.join(directory, 'trace'), format, millions * 1e6);
    const work = `${format}, ${millions} million lines`;
    const { replay } = await alternate({ replay: () => time(directory, format) }, quick ? 1 : 3);
    rows.push({ work, unit: 'lines/s', penstock: replay.speed });
    if (millions > 1) rows.push({ work: `${work}: peak memory a line`, unit: 'B', penstock: replay.bytes });
  }
  return rows;
}
