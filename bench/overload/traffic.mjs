// Plays a day on loopback sockets: the service behind a gateway, and the clients before it.
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { serveHere } from '../harness/index.mjs';
import { seededRandom, stageSeconds } from './days.mjs';

/** @typedef {import('./days.mjs').Day} Day */
/** @typedef {{ sent: number, ms: number, served: boolean, watched: boolean }} Result `sent` is in seconds. */

const patienceMs = 1000;

/**
 * A service with a fixed number of workers and an unbounded queue. It finishes work whose client has left.
 * `begin` starts its day.
 * @param {import('../harness/index.mjs').Scope} scope
 * @param {Day} day
 */
export async function startService(scope, day) {
  const random = seededRandom(271_828);
  /** @type {{ response: http.ServerResponse, arrived: number }[]} */
  const backlog = [];
  let began = Number.POSITIVE_INFINITY;
  let busy = 0;

  /** @param {number} freeAt When a worker was due to be free, so that a late timer costs no capacity. */
  function startWork(freeAt) {
    const index = Math.floor((performance.now() - began) / 1000 / stageSeconds);
    const stage = day.stages[Math.max(0, Math.min(index, day.stages.length - 1))];
    while (busy < stage.workers) {
      const job = backlog.shift();
      if (!job) return;
      busy++;
      const due = Math.max(freeAt, job.arrived) + stage.serviceMs * day.spread(random);
      const finish = () => {
        busy--;
        job.response.end('ok');
        startWork(due);
      };
      setTimeout(finish, Math.max(1, Math.ceil(due - performance.now())));
    }
  }

  const server = http.createServer({ keepAliveTimeout: 600_000 }, (_, response) => {
    const arrived = performance.now();
    backlog.push({ response, arrived });
    startWork(arrived);
  });
  const port = await serveHere(scope, server, 4096);
  scope.after(() => backlog.splice(0));
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    begin() {
      began = performance.now();
    },
  };
}

/**
 * Whether a 200 came, whole, before the client gave up.
 * @param {http.RequestOptions} options
 * @returns {Promise<boolean>}
 */
function isServed(options) {
  return new Promise((resolve) => {
    let served = false;
    const request = http.get(options, (response) => {
      response.on('error', () => {}).resume();
      response.on('end', () => {
        served = response.statusCode === 200;
      });
    });
    const timer = setTimeout(() => request.destroy(), patienceMs);
    request.on('error', () => {});
    request.on('close', () => {
      clearTimeout(timer);
      setImmediate(() => resolve(served));
    });
  });
}

/**
 * Sends requests at random times, whatever became of the earlier ones. Latency counts from when each was due.
 * @param {Day} day
 * @param {{ port: number }} gateway
 * @returns {Promise<Result[]>}
 */
export async function sendLoad(day, { port }) {
  const random = seededRandom(314_159);
  const agent = new http.Agent({ keepAlive: true, maxFreeSockets: 128 });
  const began = performance.now();
  const results = [];
  let sent = 0;
  for (const [index, stage] of day.stages.entries()) {
    for (; sent < (index + 1) * stageSeconds; sent += -Math.log(1 - random()) / stage.arrivals) {
      const due = began + sent * 1000;
      if (due > performance.now()) await sleep(due - performance.now());
      const { tenant, path, watched } = day.caller(random);
      const known = { sent, watched };
      const outcome = isServed({ host: '127.0.0.1', port, path, agent, headers: { 'X-Tenant': tenant } });
      results.push(outcome.then((served) => ({ ...known, served, ms: performance.now() - due })));
    }
  }
  return Promise.all(results).finally(() => agent.destroy());
}

/**
 * The figures of the time from `from` to `to`, in seconds, which lies within one stage. Shares are percentages.
 * @param {Day} day
 * @param {Result[]} results
 * @param {number} from
 * @param {number} to
 */
export function score(day, results, from, to) {
  const { workers, serviceMs } = day.stages[Math.floor(from / stageSeconds)];
  /** @param {number} time */
  const inside = (time) => time >= from && time < to;
  const successes = results.filter(({ served, sent, ms }) => served && inside(sent + ms / 1000));
  const latencies = successes.map(({ ms }) => ms).sort((a, b) => a - b);
  const watched = results.filter((result) => result.watched && inside(result.sent));
  return {
    used: (100 * successes.length) / (((to - from) * workers * 1000) / serviceMs),
    served: (100 * watched.filter(({ served }) => served).length) / watched.length,
    p99: latencies[Math.floor(latencies.length * 0.99)] ?? Number.POSITIVE_INFINITY,
  };
}
