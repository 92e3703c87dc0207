// Penstock authenticates a hundred tenants in ten teams, holds each call to request, token and durable dollar
// limits, reads its two tags and keeps its record. nginx only relays the same calls.
import {
  alternate,
  cpuInTurns,
  cpuPerRequest,
  nginxUpstream,
  quick,
  residentBytes,
  startNginx,
  startPenstock,
  startUpstream,
  within,
  wrk,
} from './harness/index.mjs';
import { startLitellm } from './llm/litellm.mjs';
import { lastEvents, startStreamer, wordEvent } from './llm/streams.mjs';

/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {import('./harness/index.mjs').Row} Row */

const model = 'gpt-4.1';
const providerKey = 'sk-provider-0123456789abcdef0123456789abcdef';
const tenantKeys = Array.from({ length: 100 }, (_, i) => `pk-tenant-${i}-0123456789abcdef`);

/** @param {number} bytes */
const prose = (bytes) =>
  'A gate lets water down to the turbine at the rate that it can take. '.repeat(bytes / 68);

const answer = JSON.stringify({
  id: 'chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG',
  object: 'chat.completion',
  created: 1741570283,
  model,
  choices: [{ index: 0, message: { role: 'assistant', content: prose(400) }, finish_reason: 'stop' }],
  usage: {
    prompt_tokens: 250,
    completion_tokens: 100,
    total_tokens: 350,
    prompt_tokens_details: { cached_tokens: 0 },
  },
});

/** One call for each tenant, of about `bytes`, in messages of at most 2 KB. */
function calls({ bytes = 1000, stream = false, keys = tenantKeys } = {}) {
  const size = Math.min(bytes, 2000);
  const messages = Array(bytes / size).fill({ role: 'user', content: prose(size) });
  const body = JSON.stringify({ model, messages, max_tokens: 1000, stream, user: 'user-1042' });
  return keys.map((key) => ({
    path: '/v1/chat/completions',
    headers: {
      Authorization: `Bearer ${key}`,
      'Content-Type': 'application/json',
      'X-Project': 'support-bot',
    },
    body,
  }));
}

/**
 * @param {Scope} scope
 * @param {{ port: number, url: string }} provider
 */
async function startProxies(scope, provider, { streaming = false } = {}) {
  const penstock = await startPenstock(scope, {
    listen: { gateway: '127.0.0.1:0' },
    limits: {
      rpm: { rate: '6000000/min' },
      tpm: { rate: '60000000000/min', unit: 'tokens' },
      budget: { algorithm: 'fixed_window', rate: '1000000/month', unit: 'usd' },
      team: { algorithm: 'fixed_window', rate: '1000000/month', unit: 'usd', key: 'team' },
    },
    plans: { pro: ['rpm', 'tpm', 'budget', 'team'] },
    teams: Object.fromEntries(Array.from({ length: 10 }, (_, i) => [`team-${i}`, {}])),
    usage: { tags: { project: 'header:X-Project', user: 'user' } },
    tenants: Object.fromEntries(
      tenantKeys.map((key, i) => [`tenant-${i}`, { plan: 'pro', team: `team-${i % 10}`, keys: [key] }]),
    ),
    upstreams: { openai: { url: provider.url, api: 'openai', api_key: providerKey } },
    models: { 'gpt-4.1*': { input: 2, cached_input: 0.5, output: 8 } },
    routes: [{ path: '/v1', auth: true, upstream: 'openai' }],
  });
  const nginx = await startNginx(
    scope,
    (port) => `
      ${nginxUpstream(provider)}
      proxy_set_header Authorization "Bearer ${providerKey}";
      proxy_buffering ${streaming ? 'off' : 'on'};
      client_body_buffer_size 1m;
      server { listen 127.0.0.1:${port} backlog=4096; location / { proxy_pass http://app; } }`,
  );
  return { penstock, nginx };
}

/**
 * @param {Scope} scope
 * @returns {Promise<Row[]>}
 */
async function plainCalls(scope) {
  const provider = await startUpstream(scope, { body: answer, type: 'application/json' });
  const { penstock, nginx } = await startProxies(scope, provider);
  /** @param {Parameters<typeof wrk>[1]} load */
  const compare = (load) => cpuInTurns({ ours: { server: penstock, load }, theirs: { server: nginx, load } });
  const small = await compare({ requests: calls() });
  const large = await compare({
    requests: calls({ bytes: 400_000, keys: tenantKeys.slice(0, 10) }),
    connections: 16,
  });
  const name = `${nginx.name}, not metering`;
  const work = 'Meter a 1 KB chat call';
  /** @type {Row[]} */
  const rows = [
    {
      work,
      unit: 'µs',
      penstock: small.ours.cpu,
      peer: { name, value: small.theirs.cpu },
      mustReach: 0.8,
      goal: 1,
    },
    {
      work: 'Meter a 400 KB prompt',
      unit: 'µs',
      penstock: large.ours.cpu,
      peer: { name, value: large.theirs.cpu },
    },
  ];

  const litellm = await startLitellm(scope, provider, model);
  if (!litellm) return rows;
  const load = { requests: calls(), connections: 16 };
  await wrk(litellm, load);
  const { theirs } = await alternate({ theirs: () => wrk(litellm, load) });
  const peer = { name: `${litellm.name}, no database`, value: theirs.cpu };
  return [rows[0], { work, unit: 'µs', penstock: small.ours.cpu, peer, mustReach: 100 }, rows[1]];
}

/**
 * The stream comes in one piece, so its first byte takes no longer than all of it.
 * @param {Scope} scope
 * @returns {Promise<Row[]>}
 */
async function firstByte(scope) {
  const provider = await startUpstream(scope, { body: wordEvent + lastEvents, type: 'text/event-stream' });
  const { penstock, nginx } = await startProxies(scope, provider, { streaming: true });
  const load = { requests: calls({ stream: true }), connections: 1, seconds: 1 };
  const { direct, ours, theirs } = await alternate({
    direct: () => wrk(provider, load),
    ours: () => wrk(penstock, load),
    theirs: () => wrk(nginx, load),
  });
  const peer = { name: nginx.name, value: theirs.p50 - direct.p50 };
  return [{ work: 'Time added to a first byte, at most', unit: 'µs', penstock: ours.p50 - direct.p50, peer }];
}

/**
 * @param {Scope} scope
 * @returns {Promise<Row[]>}
 */
async function streams(scope) {
  const streamer = await startStreamer(scope);
  const { penstock, nginx } = await startProxies(scope, streamer, { streaming: true });
  const requests = calls({ stream: true });

  /** @param {typeof nginx | typeof penstock} proxy */
  const memoryWhenFull = async (proxy) => {
    const open = await streamer.open(proxy, requests, 5000);
    const megabytes = residentBytes(Number(proxy.pid)) / 1e6;
    await open.end();
    return megabytes;
  };
  /** @param {typeof nginx | typeof penstock} proxy */
  const relayWords = async (proxy, count = 200, words = quick ? 50 : 200) => {
    const open = await streamer.open(proxy, requests, count);
    const figures = await cpuPerRequest(proxy, async () => {
      for (let word = 0; word < words; word++) await open.sendWord();
      return { requests: count * words };
    });
    await open.end();
    return figures;
  };

  const { ours, theirs } = await alternate({
    ours: () => relayWords(penstock),
    theirs: () => relayWords(nginx),
  });
  const { name } = nginx;
  return [
    { work: 'Meter a streamed event', unit: 'µs', penstock: ours.cpu, peer: { name, value: theirs.cpu } },
    {
      work: 'Memory with 5,000 open streams',
      unit: 'MB',
      penstock: await memoryWhenFull(penstock),
      peer: { name, value: await memoryWhenFull(nginx) },
    },
  ];
}

export default async function llm() {
  return [...(await within(plainCalls)), ...(await within(firstByte)), ...(await within(streams))];
}
