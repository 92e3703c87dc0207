// A month's report, with a row for each tenant and model, read whole through the admin API.
import fs from 'node:fs';
import path from 'node:path';
import { writeHistory } from '../tests/e2e/support/history.mjs';
import { quick, residentBytes, startPenstock, temporaryDirectory, within } from './harness/index.mjs';

/** @typedef {import('./harness/index.mjs').Row} Row */

const size = { first: '2025-03-01', days: 31, tenants: quick ? 300 : 10_000, models: 10 };

/**
 * The milliseconds to the last byte, as the median of five.
 * @param {string} url
 * @param {number} rows
 */
async function timeReport(url, rows) {
  /** @type {number[]} */
  const times = [];
  for (let round = 0; round < 5; round++) {
    const start = performance.now();
    const body = await (await fetch(url)).arrayBuffer();
    times.push(performance.now() - start);
    const report = JSON.parse(Buffer.from(body).toString());
    if (report.rows?.length !== rows || report.requests !== size.days * size.tenants * size.models)
      throw new Error(`${url} gave a wrong report`);
  }
  return times.sort((a, b) => a - b)[2];
}

/**
 * @param {import('./harness/index.mjs').Scope} scope
 * @returns {Promise<Row[]>}
 */
export default async function reports(scope) {
  const folder = path.join(temporaryDirectory(scope), 'data');
  const config = {
    listen: { admin: '127.0.0.1:0' },
    limits: { calls: { rate: '100/day' } },
    data_dir: folder,
  };
  await within((first) => startPenstock(first, config));
  await writeHistory(path.join(folder, 'penstock.db'), size);

  return within(async (inner) => {
    const server = await startPenstock(inner, config);
    const url = `${server.url}/v1/usage?month=2025-03`;
    const before = residentBytes(Number(server.pid));
    const whole = await timeReport(`${url}&by=tenant,model`, size.tenants * size.models);
    const peak =
      Number(fs.readFileSync(`/proc/${server.pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)?.[1]) * 1024;
    const dearest = await timeReport(`${url}&by=tenant&order=usd&limit=50`, 50);
    const work = `A month's report on ${size.tenants.toLocaleString('en')} tenants by ${size.models} models`;
    return [
      { work, unit: 'ms', penstock: whole, mustReach: 1000, goal: 100, absolute: true },
      {
        work: `${work}, memory added`,
        unit: 'MB',
        penstock: (peak - before) / 1e6,
        mustReach: 50,
        absolute: true,
      },
      { work: 'The 50 dearest tenants of that month', unit: 'ms', penstock: dearest },
      { work: 'That month by day', unit: 'ms', penstock: await timeReport(`${url}&by=day`, size.days) },
    ];
  });
}
