import { runProgram } from './program.mjs';

/**
 * Writes usage into a stopped server's database: on each of `days` days from `first`, one call of a thousandth of a
 * dollar for each of the tenants `tenant-0`... and the models `model-0`...
 * @param {string} database
 * @param {{ first: string, days: number, tenants: number, models: number }} size
 */
export async function writeHistory(database, { first, days, tenants, models }) {
  const start = Date.parse(first) / 86_400_000;
  const { code, stderr } = await runProgram('sqlite3', [
    database,
    `PRAGMA cache_size = -200000;
     INSERT INTO usage
     SELECT d.value, 0, 'tenant-' || t.value, '', 'model-' || m.value, '', '', 0, 1, 100, 0, 0, 10, 1000000
     FROM generate_series(${start}, ${start + days - 1}) d CROSS JOIN generate_series(0, ${tenants - 1}) t
       CROSS JOIN generate_series(0, ${models - 1}) m`,
  ]);
  if (code !== 0) throw new Error(`sqlite3 failed: ${stderr}`);
}
