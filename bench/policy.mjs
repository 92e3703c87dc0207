// What a large policy adds to a proxied request, and how long such a config takes to load.
import { createHmac } from 'node:crypto';
import { alternate, cpuInTurns, quick, startPenstock, startUpstream, within, wrk } from './harness/index.mjs';

/** @typedef {import('./harness/index.mjs').Row} Row */
/** @typedef {import('./harness/index.mjs').Scope} Scope */

const secret = 'a secret of at least thirty-two bytes';
const tenantCount = 100_000;
const callerCount = 5000;
const roomy = { rate: '1000000/s' };

/**
 * @template T
 * @param {number} length
 * @param {(i: number) => T} make
 */
const times = (length, make) => Array.from({ length }, (_, i) => make(i));

/**
 * Once it is cached, a token's algorithm makes no difference, but its size does: this is as long as a
 * usual RS256 one.
 * @param {string} org
 */
function tokenOf(org) {
  const claims = { org, plan: 'pro', exp: Math.floor(Date.now() / 1000) + 3600, scope: 'read '.repeat(80) };
  const message = [{ alg: 'HS256' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${message}.${createHmac('sha256', secret).update(message).digest('base64url')}`;
}

/**
 * @param {number} count
 * @param {object} route
 */
const routesOf = (count, route) =>
  times(count, (i) => ({ path: `/api/v1/service-${i}`, upstream: 'app', ...route }));

/** @param {number} tenants */
const customers = (tenants) => ({
  identity: { jwt: { secret }, tenant: 'claim:org', plan: 'claim:plan', default_plan: 'free' },
  limits: { calls: roomy },
  plans: { free: ['calls'], pro: [{ calls: { rate: '2000000/s' } }] },
  tenants: Object.fromEntries(times(tenants, (i) => [`tenant-${i}`, { plan: 'pro', keys: [`key-${i}`] }])),
  routes: routesOf(200, { auth: true }),
});

/**
 * Requests spread over the routes, from callers spread over the tenants.
 * @param {number} routes
 * @param {(caller: number) => Record<string, string>} headersOf
 */
const spread = (routes, headersOf, callers = callerCount) =>
  times(callers, (i) => ({
    path: `/api/v1/service-${i % routes}/items`,
    headers: headersOf((i * 7919) % tenantCount),
  }));

/** @param {number} caller */
const byHeader = (caller) => ({ 'X-Client': `tenant-${caller}` });
/** @param {number} caller */
const byToken = (caller) => ({ Authorization: `Bearer ${tokenOf(`tenant-${caller}`)}` });
/** @param {number} caller */
const byKey = (caller) => ({ Authorization: `Bearer key-${caller}` });

const byClient = { client: { ...roomy, key: 'header:X-Client' } };

/**
 * @param {Scope} scope
 * @returns {Promise<Row[]>}
 */
export default async function policy(scope) {
  const upstream = await startUpstream(scope);
  /** @param {object} config */
  const serve = (config, inner = scope) =>
    startPenstock(inner, { listen: { gateway: '127.0.0.1:0' }, upstreams: { app: upstream.url }, ...config });

  const large = () => serve(customers(tenantCount));
  const everyone = {
    server: await large(),
    requests: spread(200, byToken, quick ? callerCount : tenantCount),
  };
  const cases = {
    plain: {
      server: await serve({ limits: byClient, routes: [{ upstream: 'app', limits: ['client'] }] }),
      requests: spread(200, byHeader),
    },
    [`Cached JWT, 200 routes, 100,000 tenants, ${everyone.requests.length.toLocaleString('en')} calling`]:
      everyone,
    'API key, 200 routes, 100,000 tenants': { server: await large(), requests: spread(200, byKey) },
    '1,000 routes': {
      server: await serve({ limits: byClient, routes: routesOf(1000, { limits: ['client'] }) }),
      requests: spread(1000, byHeader),
    },
  };
  await wrk(everyone.server, { requests: everyone.requests, seconds: quick ? 1 : 4 }); // Fills the cache.
  const contenders = Object.entries(cases).map(([work, { server, requests }]) => [
    work,
    { server, load: { requests } },
  ]);
  const { plain, ...others } = await cpuInTurns(Object.fromEntries(contenders));

  /** @type {Row[]} */
  const rows = Object.entries(others).map(([work, { cpu }]) => ({
    work,
    unit: 'µs',
    penstock: cpu,
    peer: { name: 'one route and one limit', value: plain.cpu },
  }));
  const config = customers(tenantCount);
  const startOnce = () =>
    within(async (inner) => {
      const start = performance.now();
      await serve(config, inner);
      return { milliseconds: performance.now() - start };
    });
  const { start } = await alternate({ start: startOnce }, quick ? 1 : 3);
  return [
    ...rows,
    { work: 'Start with 100,000 tenants in the config', unit: 'ms', penstock: start.milliseconds },
  ];
}
