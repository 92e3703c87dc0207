// What counting and a scraper cost the gateway, beside the same gateway without an admin listener, where
// nothing is counted; and what an open console costs on top of that.
import { cpuInTurns, startPenstock, startUpstream } from './harness/index.mjs';

/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {[path: string, everySeconds: number][]} Calls */

/** @type {Calls} */
const scraper = [['/metrics', 1]];

/** What a console asks for on a tenant's page, its busiest. @type {Calls} */
const openConsole = [
  ['/v1/fleet', 1],
  ['/v1/why?target=tenant:acme', 5],
  ['/v1/tenants/acme', 10],
  ['/v1/usage?tenant=acme&by=model&order=usd&limit=5', 10],
  ['/v1/usage?tenant=acme&by=day,model', 10],
  ['/v1/audit?target=tenant:acme&limit=5', 10],
  ['/v1/calls?tenant=acme&order=usd&limit=5', 30],
  ['/v1/plans', 60],
];

/** The gateways take turns, so each has a second of load in so many seconds. */
const gatewayCount = 3;

/**
 * Makes `calls` at their intervals, counted in seconds of load, until the result is called.
 * @param {number} port
 * @param {Calls} calls
 */
function poll(port, calls) {
  const read = async (/** @type {string} */ path) => {
    const answer = await fetch(`http://127.0.0.1:${port}${path}`);
    if (!answer.ok) throw new Error(`${path} answered ${answer.status}`);
    await answer.arrayBuffer();
  };
  let second = 0;
  const look = () => {
    for (const [path, everySeconds] of calls) if (second % everySeconds === 0) read(path);
    second++;
  };
  const first = setTimeout(look, 300);
  const later = setInterval(look, 1000 * gatewayCount);
  return () => {
    clearTimeout(first);
    clearInterval(later);
  };
}

/** @param {Scope} scope */
export default async function telemetry(scope) {
  const upstream = await startUpstream(scope);
  const rows = [];
  for (const [work, rate, expect] of /** @type {const} */ ([
    ['Proxy', '1000000/s', 'admitted'],
    ['Refuse', '0/s', 'refused'],
  ])) {
    if (!work.match(process.env.BENCH_ONLY ?? '')) continue;
    const serve = async (/** @type {object} */ admin) => ({
      server: await startPenstock(scope, {
        listen: { gateway: '127.0.0.1:0', ...admin },
        limits: { client: { rate, capacity: expect === 'admitted' ? 1_000_000 : 1, key: 'header:X-Key' } },
        tenants: { acme: { keys: ['acme-key'] } },
        upstreams: { app: { url: upstream.url } },
        routes: [{ path: '/', upstream: 'app', limits: ['client'] }],
      }),
      load: { expect },
    });
    const admin = { admin: '127.0.0.1:0' };
    const gateways = { unseen: await serve({}), scraped: await serve(admin), watched: await serve(admin) };
    const stops = [
      poll(gateways.scraped.server.ports.admin, scraper),
      poll(gateways.watched.server.ports.admin, [...scraper, ...openConsole]),
    ];
    const { unseen, scraped, watched } = await cpuInTurns(gateways).finally(() => {
      for (const stop of stops) stop();
    });
    const target = { unit: 'µs', mustReach: 1 / 1.03 };
    rows.push(
      {
        work: `${work} with metrics: CPU`,
        penstock: scraped.cpu,
        peer: { name: 'without them', value: unseen.cpu },
        ...target,
      },
      {
        work: `${work} with a console open: CPU`,
        penstock: watched.cpu,
        peer: { name: 'with it closed', value: scraped.cpu },
        ...target,
      },
    );
  }
  return rows;
}
