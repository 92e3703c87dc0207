// Streams whose pace the benchmark sets, between a provider and callers that both live in this process.
import http from 'node:http';
import { sleep } from '../../tests/e2e/support/environment.mjs';
import { serveHere, until } from '../harness/index.mjs';

/** @param {object} members */
const chunk = (members) =>
  `data: ${JSON.stringify({
    id: 'chatcmpl-B9MHDbslfkBeAs8l4bebGdFOJ6PeG',
    object: 'chat.completion.chunk',
    created: 1741570283,
    model: 'gpt-4.1-2025-04-14',
    service_tier: 'default',
    system_fingerprint: 'fp_fc9f1d7035',
    usage: null,
    ...members,
  })}\n\n`;

export const wordEvent = chunk({
  choices: [{ index: 0, delta: { content: ' word' }, logprobs: null, finish_reason: null }],
});
export const lastEvents = [
  chunk({ choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] }),
  chunk({ choices: [], usage: { prompt_tokens: 250, completion_tokens: 100, total_tokens: 350 } }),
  'data: [DONE]\n\n',
].join('');

/**
 * Starts a provider that sends each caller one word, and then only what `open` tells it to.
 * @param {import('../harness/index.mjs').Scope} scope
 */
export async function startStreamer(scope) {
  /** @type {http.ServerResponse[]} */
  const answers = [];
  const server = http.createServer((request, response) => {
    request.resume();
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(wordEvent);
    answers.push(response);
  });
  server.keepAliveTimeout = 0;
  const port = await serveHere(scope, server, 8192);

  /**
   * Opens `count` streams through `proxy`.
   * @param {{ url: string }} proxy
   * @param {import('../harness/wrk.mjs').Request[]} requests
   * @param {number} count
   */
  async function open(proxy, requests, count) {
    const seen = { bytes: 0, ends: 0 };
    for (let i = 0; i < count; i++) {
      const { path, headers, body } = requests[i % requests.length];
      /** @param {http.IncomingMessage} response */
      const listen = (response) => {
        if (response.statusCode !== 200) throw new Error(`a stream was answered ${response.statusCode}`);
        response.on('end', () => seen.ends++);
        response.on('data', (bytes) => {
          seen.bytes += bytes.length;
        });
      };
      http.request(proxy.url + path, { method: 'POST', headers, agent: false }, listen).end(body);
      if (i % 250 === 249) await until(() => answers.length > i);
    }
    let words = 1;
    const arrived = async () => {
      while (seen.bytes < count * words * wordEvent.length) await sleep(1);
    };
    await arrived();
    return {
      /** Sends one more word on each stream and waits for it, so that no two share a read. */
      async sendWord() {
        for (const answer of answers) answer.write(wordEvent);
        words += 1;
        await arrived();
      },
      async end() {
        for (const answer of answers.splice(0)) answer.end(lastEvents);
        await until(() => seen.ends === count);
      },
    };
  }

  return { port, url: `http://127.0.0.1:${port}`, open };
}
