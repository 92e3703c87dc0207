// Express middleware that asks Penstock's /v1/check before each request. It needs Node 18 and no package.
import { setTimeout as sleep } from 'node:timers/promises';

const copiedHeaders = /^(retry-after|(x-)?ratelimit(-.+)?)$/;
/** Without a decision these mean overload, as a 5xx does. Any other status means a mistake in the options. */
const busy = [408, 429];

/** Empty if the text is not a JSON object. @param {string} text */
function parseObject(text) {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}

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
  if (!/^https?:\/\//.test(url)) throw new Error("Penstock's url must begin with http:// or https://");
  const headers = new Headers({ 'content-type': 'application/json', 'penstock-token': token });
  let nextWarning = 0;

  /** @param {unknown} cause */
  function warnOfOutage(cause) {
    if (performance.now() < nextWarning) return;
    nextWarning = performance.now() + 60_000;
    console.warn(`Penstock gave no decision, so requests pass unlimited: ${cause}`);
  }

  /** Penstock's decision, or nothing if it is away. Throws if the check itself is wrong. @param {string} client */
  async function check(client) {
    const question = JSON.stringify({ limits, key: client });
    let answer;
    let text;
    try {
      const signal = AbortSignal.timeout(timeoutMs);
      answer = await fetch(`${url}/v1/check`, { method: 'POST', headers, body: question, signal });
      text = await answer.text();
    } catch (error) {
      return void warnOfOutage(error);
    }
    const { status } = answer;
    const body = parseObject(text);
    // 413 is a key that is too long, which must not get a client past its limit.
    if ('allowed' in body || status === 413) return { answer, body };
    if (status >= 500 || busy.includes(status)) return void warnOfOutage(`${status} ${body.detail ?? ''}`);
    throw new Error(`Penstock rejected the check: ${status} ${body.detail ?? 'is url its api listener?'}`);
  }

  return async (request, response, next) => {
    let decision;
    try {
      decision = await check(key(request) || request.ip || 'unknown');
    } catch (error) {
      return next(error);
    }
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
