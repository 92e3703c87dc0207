// What it takes to make, find, load and restore tenants, among few others and among a million. The others are
// written straight into the store, each with one key. BENCH_TENANTS gives another number than a million.
import http from 'node:http';
import path from 'node:path';
import {
  freePort,
  listening,
  median,
  penstockProgram,
  quick,
  residentBytes,
  run,
  start,
  startPenstock,
  temporaryDirectory,
  until,
  within,
} from './harness/index.mjs';

/** @typedef {import('./harness/index.mjs').Row} Row */
/** @typedef {import('./harness/index.mjs').Scope} Scope */
/**
 * @typedef {object} Store
 * @property {object} config
 * @property {{ empty: () => Promise<unknown>, count: () => Promise<number> }} [shared]
 */

const many = Number(process.env.BENCH_TENANTS ?? (quick ? 10_000 : 1_000_000));
const atOnce = 64;
const patienceMs = 600_000;
const config = {
  workers: 1,
  listen: { admin: '127.0.0.1:0' },
  limits: { calls: { rate: '100/day' } },
  plans: { pro: ['calls'] },
};

/** A tenant's record, with `%s` for its key's hash and for the key's start. */
const record = JSON.stringify({
  plan: 'pro',
  made_here: true,
  keys: [
    { sha256: '%s', ends_with: 'abcd', created: '2026-01-01T00:00:00Z', label: '', starts_with: 'psk_%s' },
  ],
  format: 1,
});
/** Multiplying by this puts the names out of order, as sign-ups come. */
const scatter = 2654435761;

/** @type {(scope: Scope, count: number) => Promise<Store>} */
async function seededSqlite(scope, count) {
  const data_dir = path.join(temporaryDirectory(scope), 'data');
  await within((inner) => startPenstock(inner, { ...config, data_dir }));
  const never = '9223372036854775807';
  const sql = `
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
    INSERT INTO records (version, kind, name, value, expires, kept_until)
    SELECT i, 'tenant', printf('customer-%08x', i * ${scatter} % 4294967296),
           printf('${record}', lower(hex(randomblob(32))), lower(hex(randomblob(3)))), ${never}, ${never} FROM n;
    UPDATE progress SET records_version = ${count}`;
  await run('sqlite3', [path.join(data_dir, 'penstock.db'), `PRAGMA cache_size = -200000; ${sql}`]);
  return { config: { data_dir } };
}

/** @type {(scope: Scope, count: number) => Promise<Store>} */
async function seededRedis(scope, count) {
  const port = await freePort();
  const options = ['--port', `${port}`, '--bind', '127.0.0.1', '--save', ''];
  await listening(start(scope, 'redis-server', options), port);
  const ask = (/** @type {(string | number)[]} */ ...words) =>
    run('redis-cli', ['-e', '-p', port, ...words].map(String));
  const records = 'penstock:v2:{ledger}:records';
  const script = `for i = tonumber(ARGV[1]), tonumber(ARGV[2]) do
      local name, hash = string.format('tenant:customer-%08x', i * ${scatter} % 2^32), redis.sha1hex(i)
      local value = string.format(ARGV[3], hash .. hash:sub(1, 24), hash:sub(-6))
      redis.call('HSET', KEYS[1], name, struct.pack('<dddB', i, 2^53, 2^53, 1) .. value)
      redis.call('ZADD', KEYS[2], i, name)
    end`;
  for (let first = 1; first <= count; first += 50_000) {
    const last = Math.min(first + 49_999, count);
    await ask('EVAL', script, 2, records, `${records}:order`, first, last, record);
  }
  const shared = {
    empty: () => ask('FLUSHALL', 'ASYNC'),
    count: async () => Number(await ask('HLEN', records)),
  };
  return { config: { store: { url: `redis://127.0.0.1:${port}` } }, shared };
}

/** @param {() => Promise<unknown>} work */
async function millisecondsOf(work) {
  const before = performance.now();
  await work();
  return performance.now() - before;
}

/** @type {(times: number, work: () => Promise<unknown>) => Promise<number>} */
async function medianMilliseconds(times, work) {
  const each = [];
  while (each.length < times) each.push(await millisecondsOf(work));
  return median(each);
}

/** @type {(scope: Scope, store: Store) => Promise<{ pid: number, call: (line: string, body?: string) => Promise<string> }>} */
async function serve(scope, store) {
  const files = { 'penstock.yaml': JSON.stringify({ ...config, ...store.config }) };
  const file = path.join(temporaryDirectory(scope, files), 'penstock.yaml');
  const server = start(scope, penstockProgram, ['serve', '--config', file]);
  await until(() => server.ending || /\bready$/m.test(server.log), 'the start', patienceMs);
  const [, port] = await server.waitForLog(/admin listening on \S+:(\d+)/);
  const agent = new http.Agent({ keepAlive: true });
  scope.after(() => agent.destroy());
  const call = (/** @type {string} */ line, body = '') =>
    new Promise((resolve, reject) => {
      const [method, target] = line.split(' ');
      const request = http.request(`http://127.0.0.1:${port}${target}`, { agent, method }, (response) => {
        let text = '';
        response.on('data', (piece) => {
          text += piece;
        });
        response.on('end', () =>
          (response.statusCode ?? 0) < 300 ? resolve(text) : reject(new Error(`${line}: ${text}`)),
        );
      });
      request.on('error', reject).end(body);
    });
  return { pid: server.child.pid ?? 0, call };
}

/** @type {(scope: Scope, where: string, store: Store, count: number) => Promise<Row[]>} */
async function measure(scope, where, store, count) {
  const before = performance.now();
  const { pid, call } = await serve(scope, store);
  const startMs = performance.now() - before;
  const bytes = residentBytes(pid);
  const { total } = JSON.parse(await call('GET /v1/tenants?limit=1'));
  if (total !== count) throw new Error(`${total} of ${count} tenants were loaded`);

  let made = 0;
  const signUp = async () => {
    const target = `/v1/tenants/new-${made++}`;
    await call(`PATCH ${target}`, '{"plan":"pro"}');
    await call(`POST ${target}/keys`);
  };
  const signUpMs = await medianMilliseconds(101, signUp);
  const goal = made + 2000;
  const signUpUntilGoal = async () => {
    while (made < goal) await signUp();
  };
  const burstMs = await millisecondsOf(() => Promise.all(Array.from({ length: atOnce }, signUpUntilGoal)));

  const among = `among ${count.toLocaleString('en')} in ${where}`;
  const work = `Make a tenant and its key, ${among}`;
  /** @type {Row[]} */
  const rows = [
    { work, unit: 'ms', penstock: signUpMs, mustReach: 10, absolute: true },
    {
      work: `${work}, ${atOnce} at once`,
      unit: '/s',
      penstock: 2e6 / burstMs,
      mustReach: 1000,
      absolute: true,
    },
  ];
  if (count !== many) return rows;

  /** @type {(what: string, penstock: number, unit?: string) => void} */
  const add = (what, penstock, unit = 'ms') => {
    rows.push({ work: `${what}, ${among}`, unit, penstock });
  };
  const list = (/** @type {string} */ query) =>
    medianMilliseconds(11, () => call(`GET /v1/tenants?limit=50&${query}`));
  add('List 50', await list('after=customer-8'));
  add('Search every name', await list('search=mer-x'));
  add('Start', startMs);
  add('Memory for each tenant', bytes / count, 'B');
  add('Reload', await millisecondsOf(() => call('POST /v1/reload')));
  const { shared } = store;
  if (!shared) return rows;
  await shared.empty();
  const isWhole = async () => (await shared.count()) >= count + made;
  add('Put all back into an emptied store', await millisecondsOf(() => until(isWhole, 'all', patienceMs)));
  return rows;
}

/** @returns {Promise<Row[]>} */
export default async function tenants() {
  /** @type {Row[]} */
  const rows = [];
  for (const [where, seeded] of Object.entries({ SQLite: seededSqlite, Redis: seededRedis })) {
    for (const count of [10, many]) {
      await within(async (outer) => {
        const store = await seeded(outer, count);
        rows.push(...(await within((scope) => measure(scope, where, store, count))));
      });
    }
  }
  return rows;
}
