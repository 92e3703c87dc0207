// Express middleware that asks Penstock's /v1/check before each request. It needs Node 18 and no package.
import { setTimeout as sleep } from 'node:timers/promises';

const copiedHeaders = /^(retry-after|(x-)?ratelimit(-.+)?)$/;
/** Over a limit or banned, blocked, and a limit with `on_failure: deny` whose store is down. */
const refusals = [429, 403, 503];

/**
 * @param {object} options
 * @param {string} options.url The `api` listener.
 * @param {string[]} options.limits
 * @param {string} [options.token] The listener's token.
 * @param {(request: import('express').Request) => string | undefined} [options.key] Whom to count.
 * @param {number} [options.timeoutMs]
 * @returns {import('express').RequestHandler}
 */
export function rateLimit({ url, limits, token = '', key = (request) => request.ip, timeoutMs = 250 }) {
  let failing = false;

  /** Penstock's decision, or nothing if it gives none. @param {string} client */
  async function check(client) {
    try {
      const answer = await fetch(`${url}/v1/check`, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'penstock-token': token },
        body: JSON.stringify({ limits, key: client }),
        signal: AbortSignal.timeout(timeoutMs),
      });
      const body = await answer.json();
      const isDecision = (answer.ok || refusals.includes(answer.status)) && 'allowed' in body;
      // 413 is a key that is too long, which must not get a client past its limit.
      if (!isDecision && answer.status !== 413) throw new Error(`${answer.status} ${body.detail}`);
      failing = false;
      return { answer, body };
    } catch (error) {
      if (!failing) console.warn(`Penstock gave no decision, so requests pass unlimited: ${error}`);
      failing = true;
    }
  }

  return async (request, response, next) => {
    const decision = await check(key(request) || request.ip || 'unknown');
    if (!decision) return next();
    const { answer, body } = decision;
    answer.headers.forEach((value, name) => {
      if (copiedHeaders.test(name)) response.set(name, value);
    });
    if (!answer.ok) return void response.status(answer.status).type('application/problem+json').json(body);
    if (body.delay > 0) await sleep(body.delay * 1000);
    next();
  };
}
