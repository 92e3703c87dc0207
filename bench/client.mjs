// A short run in real time against a provider with limits: `penstock batch` beside OpenAI's own client.

import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import OpenAI from 'openai';
import { runProgram } from '../tests/e2e/support/program.mjs';
import { providerLimits } from '../tests/e2e/support/provider-limits.mjs';
import { built, root, serveHere, temporaryDirectory } from './harness/index.mjs';

/** @typedef {import('./harness/index.mjs').Scope} Scope */
/** @typedef {import('./harness/index.mjs').Row} Row */
/** @typedef {(baseURL: string, bodies: any[]) => Promise<number>} Contender Returns how many calls failed. */

// The enterprise tier, in periods of five seconds so that a run has several.
const period = 5000;
const [requests, tokens] = [500, 500_000];
const calls = 1800;
const parallel = 64;

/** Sizes from a real trace if it is at hand, and otherwise like them. */
function callBodies() {
  const trace = path.join(root, '../shared/data/llm-trace.csv');
  const sizes = fs.existsSync(trace)
    ? fs
        .readFileSync(trace, 'utf8')
        .split('\n')
        .slice(1, calls + 1)
        .map((line) => line.split(',').slice(1).map(Number))
    : Array.from({ length: calls }, (_, i) => [100 + ((i * 7919) % 2100), 20 + ((i * 613) % 400)]);
  return sizes.map(([input, output]) => ({
    model: 'm',
    messages: [{ role: 'user', content: 'tok '.repeat(input) }],
    max_tokens: output,
  }));
}

/**
 * @param {Scope} scope
 * @param {string[]} flags
 * @returns {Contender}
 */
function penstock(scope, flags) {
  return async (baseURL, bodies) => {
    const out = path.join(temporaryDirectory(scope), 'out.jsonl');
    const input = bodies
      .map((body, i) => JSON.stringify({ custom_id: `${i}`, url: '/v1/chat/completions', body }))
      .join('\n');
    const args = ['batch', '-', '--out', out, '--base-url', baseURL, '--parallel', `${parallel}`, ...flags];
    await runProgram(built('penstock'), args, { input, env: { OPENAI_API_KEY: 'stand-in' } });
    return bodies.length - (fs.readFileSync(out, 'utf8').match(/"error":null/g)?.length ?? 0);
  };
}

/** @type {Contender} */
async function official(baseURL, bodies) {
  const client = new OpenAI({ baseURL, apiKey: 'stand-in' });
  const waiting = bodies.values();
  let failed = 0;
  const work = async () => {
    for (const body of waiting) await client.chat.completions.create(body).catch(() => (failed += 1));
  };
  await Promise.all(Array.from({ length: parallel }, work));
  return failed;
}

/**
 * @param {Scope} scope
 * @param {string} refill
 * @param {Contender} contender
 */
async function run(scope, refill, contender) {
  const limits = providerLimits({ refill, requests, tokens, period });
  const server = http.createServer(async (request, response) => {
    const body = /** @type {any} */ (await json(request));
    const [input, output] = [body.messages[0].content.length / 4, body.max_tokens];
    const { status = 200, headers } = limits.script({ input, output });
    if (status === 200) await sleep(20 + output / 2);
    const answer = {
      choices: [{ message: { content: 'ok' } }],
      usage: { prompt_tokens: input, completion_tokens: output },
    };
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(JSON.stringify(status === 200 ? answer : { error: { code: 'rate_limit_exceeded' } }));
  });
  const port = await serveHere(scope, server);
  const failed = await contender(`http://127.0.0.1:${port}/v1`, callBodies());
  return { unused: 100 * (1 - limits.used()), refused: (100 * limits.refused) / limits.calls, failed };
}

/**
 * @param {Scope} scope
 * @param {string} refill
 * @returns {Promise<Row[]>}
 */
async function compare(scope, refill) {
  const contenders = [official, penstock(scope, ['--tier', 'enterprise']), penstock(scope, [])];
  const [peer, given, learned] = await Promise.all(
    contenders.map((contender) => run(scope, refill, contender)),
  );
  return Object.entries({ given, learned }).flatMap(([limits, own]) => {
    /** @type {(what: string, unit: string, key: 'unused' | 'refused' | 'failed', mustReach?: number) => Row} */
    const row = (what, unit, key, mustReach) => ({
      work: `${refill}, limits ${limits}: ${what}`,
      unit,
      penstock: own[key],
      peer: { name: 'openai', value: peer[key] },
      mustReach,
      absolute: true,
    });
    return [
      row('quota unused', '%', 'unused', 5),
      row('calls that drew a 429', '%', 'refused', 1),
      row('calls lost', 'calls', 'failed'),
    ];
  });
}

/** The runs mostly wait, so they share the time. @param {Scope} scope */
export default async (scope) =>
  (await Promise.all(['bucket', 'window'].map((refill) => compare(scope, refill)))).flat();
