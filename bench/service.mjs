// The decision service beside a bucket script on Valkey or Redis, and beside nginx refusing a request.
import path from 'node:path';
import {
  alternate,
  cpuInTurns,
  cpuPerRequest,
  quick,
  run,
  sendCommands,
  startNginx,
  startPenstock,
  startScriptServer,
  temporaryDirectory,
  within,
  wrk,
} from './harness/index.mjs';

/** @typedef {import('./harness/index.mjs').Row} Row */
/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {{ pid?: number, port: number }} Server */

const keyCount = 5000;
const effort = quick ? 1 : 3;
/** Buckets that gain one a second. One that takes an hour or more to fill is also kept on disk. */
const capacities = { ordinary: 3000, durable: 1_000_000 };

/**
 * @param {Server} penstock
 * @param {Awaited<ReturnType<typeof startScriptServer>>} peer
 * @returns {Promise<Row[]>}
 */
async function respRows(penstock, peer) {
  let races = 0;
  /**
   * @param {{ pipeline: number, requests: number, keys?: number }} load
   * @param {number} scriptRequests
   */
  const race = (load, scriptRequests, capacity = capacities.ordinary) => {
    // Each race has its own keys, so that none runs out.
    const bucket = [`key${races++}:__rand_int__`, `${capacity}`, '1', '1'];
    return alternate({
      ours: () => sendCommands(penstock, ['CL.THROTTLE', ...bucket], load),
      script: () =>
        sendCommands(peer, ['EVALSHA', peer.sha, '1', ...bucket], { ...load, requests: scriptRequests }),
      floor: () => sendCommands(peer, ['INCR', 'count:__rand_int__'], load),
    });
  };
  /**
   * @param {string} work
   * @param {Awaited<ReturnType<typeof race>>} figures
   * @returns {Row}
   */
  const perCpuSecond = (work, { ours, script, floor }) => ({
    work: `${work}, per CPU second`,
    unit: '/s',
    penstock: 1e6 / ours.cpu,
    peer: { name: peer.name, value: 1e6 / script.cpu },
    floor: 1e6 / floor.cpu,
  });

  const deep = { pipeline: 32, requests: 512_000 * effort };
  const piped = await race(deep, deep.requests / 8);
  const single = await race({ pipeline: 1, requests: 40_000 * effort }, 40_000 * effort);
  const durable = await race(deep, deep.requests / 8, capacities.durable);
  const wide = await race({ ...deep, keys: 1_000_000 }, deep.requests / 8);
  const pipedRow = perCpuSecond('CL.THROTTLE, pipeline 32', piped);
  return [
    { ...pipedRow, mustReach: 12 },
    { ...pipedRow, peer: { name: 'plain INCR', value: 1e6 / piped.floor.cpu }, floor: undefined, goal: 2 },
    perCpuSecond('CL.THROTTLE, pipeline 32, a million keys', wide),
    perCpuSecond('CL.THROTTLE, pipeline 32, which only Penstock keeps on disk', durable),
    perCpuSecond('CL.THROTTLE, no pipeline', single),
  ];
}

/**
 * A length-delimited protobuf field of under 128 bytes.
 * @param {number} number
 * @param {(string | Buffer)[]} parts
 */
function field(number, ...parts) {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([number * 8 + 2, bytes.length]), bytes]);
}

/**
 * Rounds of gRPC calls from h2load, on a few connections with many streams, as Envoy makes them.
 * @param {Scope} scope
 * @param {{ pid?: number, ports: Record<string, number> }} penstock
 */
function grpcLoad(scope, penstock) {
  const message = Buffer.concat([
    field(1, 'bench'),
    field(2, field(1, field(1, 'user'), field(2, 'client-1'))),
  ]);
  const body = Buffer.concat([Buffer.from([0, 0, 0, 0, message.length]), message]);
  const file = path.join(temporaryDirectory(scope, { body }), 'body');
  const origin = `http://127.0.0.1:${penstock.ports.grpc}`;
  const requests = 50_000 * effort;
  const args = [
    ...['-n', `${requests}`, '-c', '4', '-m', '16', '-d', file],
    ...['-H', 'content-type: application/grpc', '-H', 'te: trailers'],
    `${origin}/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit`,
  ];
  // h2load does not read gRPC's status, so the calls are counted by what they were charged.
  const remaining = async () => {
    const descriptors = [{ entries: [{ key: 'user', value: 'client-1' }], hitsAddend: 0 }];
    const json = JSON.stringify({ domain: 'bench', descriptors });
    return JSON.parse(await run('curl', ['-s', '--noproxy', '*', '-d', json, `${origin}/json`])).statuses[0]
      .limitRemaining;
  };
  return async () => {
    const before = await remaining();
    const figures = await cpuPerRequest(penstock, () => run('h2load', args).then(() => ({ requests })));
    if (before - (await remaining()) !== requests) throw new Error('not every gRPC call was charged');
    return figures;
  };
}

/**
 * @param {Scope} scope
 * @param {{ pid?: number, ports: Record<string, number> }} penstock
 * @returns {Promise<Row[]>}
 */
async function httpRows(scope, penstock) {
  const nginx = await startNginx(
    scope,
    (port) => `
      limit_req_zone $http_x_key zone=spent:16m rate=1r/m;
      limit_req_status 429;
      server { listen 127.0.0.1:${port}; location / { limit_req zone=spent; try_files /none =204; } }`,
  );
  const api = { pid: penstock.pid, url: `http://127.0.0.1:${penstock.ports.api}` };
  const checks = Array.from({ length: keyCount }, (_, i) => ({
    path: '/v1/check',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify({ limits: ['roomy'], key: `client-${i}`, cost: 1 }),
  }));
  const check = await cpuInTurns({
    ours: { server: api, load: { requests: checks } },
    theirs: { server: nginx, load: { expect: 'refused' } },
  });
  const { grpc, theirs } = await alternate({
    grpc: grpcLoad(scope, penstock),
    theirs: () => wrk(nginx, { expect: 'refused' }),
  });
  const name = `${nginx.name} refusing`;
  const work = 'gRPC ShouldRateLimit, one key, 4 connections of 16 streams';
  return [
    { work: 'POST /v1/check', unit: 'µs', penstock: check.ours.cpu, peer: { name, value: check.theirs.cpu } },
    { work, unit: 'µs', penstock: grpc.cpu, peer: { name, value: theirs.cpu } },
  ];
}

/** @param {Scope} scope */
export default async function (scope) {
  const anyPort = '127.0.0.1:0';
  const config = {
    listen: { api: anyPort, grpc: anyPort, resp: anyPort },
    limits: { roomy: { rate: '1/s', capacity: capacities.ordinary } },
    envoy: { files: 'bench.yaml' },
  };
  const domain = {
    domain: 'bench',
    descriptors: [{ key: 'user', rate_limit: { unit: 'year', requests_per_unit: 1e9 } }],
  };
  // Each protocol has its own server, so that sweeping one's million keys is not counted against the other.
  const serve = (/** @type {Scope} */ inner) =>
    startPenstock(inner, config, { files: { 'bench.yaml': JSON.stringify(domain) } });
  const overResp = async (/** @type {Scope} */ inner) => {
    const { pid, ports } = await serve(inner);
    return respRows({ pid, port: ports.resp }, await startScriptServer(inner));
  };
  const only = new RegExp(process.env.BENCH_ONLY ?? '');
  return [
    ...(only.test('resp') ? await within(overResp) : []),
    ...(only.test('http') ? await httpRows(scope, await serve(scope)) : []),
  ];
}
