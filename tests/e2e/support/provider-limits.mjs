/** One limit of `size` a `period` (in ms), which refills steadily or at each window's end. */
class Allowance {
  /** What was never used: refill that overflowed, or what a window had left at its end. */
  lost = 0;

  /** @param {string} refill @param {number} size @param {number} period @param {number} now */
  constructor(refill, size, period, now) {
    this.refill = refill;
    this.size = size;
    this.period = period;
    this.start = now;
    this.now = now;
    this.left = size;
  }

  /** @param {number} now */
  advance(now) {
    const windowOf = (/** @type {number} */ time) => Math.floor((time - this.start) / this.period);
    const periods =
      this.refill === 'bucket' ? (now - this.now) / this.period : windowOf(now) - windowOf(this.now);
    const offered = this.left + periods * this.size;
    this.left = Math.min(this.size, offered);
    this.lost += offered - this.left;
    this.now = now;
  }

  /** @param {number} amount */
  waitFor(amount) {
    if (amount <= this.left) return 0;
    if (this.refill === 'bucket') return ((amount - this.left) * this.period) / this.size;
    return this.period - ((this.now - this.start) % this.period);
  }

  /** @param {string} name */
  headers(name) {
    return {
      [`x-ratelimit-limit-${name}`]: this.size,
      [`x-ratelimit-remaining-${name}`]: Math.floor(this.left),
      [`x-ratelimit-reset-${name}`]: `${Math.ceil(this.waitFor(this.size))}ms`,
    };
  }
}

/**
 * Limits for the stand-in provider: give it `script`. They start at the first call.
 * `refill` is 'bucket' or 'window'; `requests` and `tokens` are for one `period`, in ms.
 * For a key that is already in use, `begun` has the requests that are `left`, and the ms `elapsed` in the window.
 * @param {{ refill: string, requests: number, tokens: number, period: number,
 *   begun?: { left: number, elapsed: number } }} options
 */
export function providerLimits({ refill, requests, tokens, period, begun }) {
  /** @type {Allowance[]} */
  let allowances;
  /** @param {number} now */
  const begin = (now) => {
    const both = [requests, tokens].map((size) => new Allowance(refill, size, period, now));
    if (begun) Object.assign(both[0], { left: begun.left, start: now - begun.elapsed });
    return both;
  };
  const limits = {
    calls: 0,
    refused: 0,
    /** The share of the tighter limit that was used, from the first call to the last. */
    used: () =>
      Math.max(
        ...allowances.map(({ lost, size, now, start }) => 1 - lost / (size * (1 + (now - start) / period))),
      ),
    /** @param {{ input: number, output: number }} call */
    script({ input, output }) {
      const now = performance.now();
      allowances ??= begin(now);
      const costs = [1, input + output];
      for (const allowance of allowances) allowance.advance(now);
      const wait = Math.max(...allowances.map((allowance, i) => allowance.waitFor(costs[i])));
      limits.calls += 1;
      if (wait > 0) limits.refused += 1;
      else for (const [i, allowance] of allowances.entries()) allowance.left -= costs[i];
      const headers = { ...allowances[0].headers('requests'), ...allowances[1].headers('tokens') };
      if (wait === 0) return { headers };
      return { status: 429, headers: { ...headers, 'retry-after': `${Math.ceil(wait / 1000)}` } };
    },
  };
  return limits;
}

/**
 * Limits by the minute, as providers have them, with 35 requests left and two seconds until the window ends. In a
 * shorter period, a pause of the machine would be a large part of the allowance.
 * @param {string} refill
 */
export const nearlySpent = (refill) =>
  providerLimits({
    refill,
    requests: 1200,
    tokens: 1e6,
    period: 60_000,
    begun: { left: 35, elapsed: 58_000 },
  });
