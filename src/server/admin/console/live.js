// What the page shows, kept fresh. A view names what it needs with `watch`, and what no view names is dropped.
import { call } from './api.js';
import { redraw } from './dom.js';

/** Figures are marked as old once the next ones are this late. */
const GRACE_MS = 1500;
/** A slow call is repeated less often, so that an open console takes at most this share of the server's time. */
const MAX_BUSY_SHARE = 1 / 50;
const LONGEST_REST_MS = 120_000;
const RETRY_MS = 3000;

/** @template T */
export class Live {
  /** The last that arrived. @type {T | undefined} */
  data;
  /** Why the last call failed. @type {import('./api.js').ApiError | undefined} */
  error;
  /** When `data` arrived. @type {Date | undefined} */
  received;
  #dueAt = performance.now();
  #calls = 0;
  #busy = false;

  /** @param {string} path @param {number} everyMs @param {boolean} steady Not to slow down when calls are slow. */
  constructor(path, everyMs, steady) {
    this.path = path;
    this.everyMs = everyMs;
    this.steady = steady;
  }

  get isOld() {
    return this.error !== undefined || performance.now() > this.#dueAt + GRACE_MS;
  }

  refreshIfDue() {
    if (!this.#busy && performance.now() >= this.#dueAt) this.refresh();
  }

  /** Of two calls that overlap, the later one counts. */
  async refresh() {
    const number = ++this.#calls;
    const started = performance.now();
    this.#busy = true;
    const result = await call('GET', this.path).then(
      (data) => ({ data, error: undefined, received: new Date() }),
      (error) => ({ error }),
    );
    if (number !== this.#calls) return;
    Object.assign(this, result);
    const rest = this.steady ? 0 : Math.min((performance.now() - started) / MAX_BUSY_SHARE, LONGEST_REST_MS);
    const pause = this.error?.mayPass ? Math.min(this.everyMs, RETRY_MS) : Math.max(this.everyMs, rest);
    this.#dueAt = performance.now() + pause;
    this.#busy = false;
    redraw();
  }
}

/** @type {Map<string, Live<any>>} */
let watched = new Map();
/** @type {Map<string, Live<any>>} */
let watchedBefore = new Map();

/** @type {(path: string, everyMs: number, options?: { steady?: boolean }) => Live<any>} */
export function watch(path, everyMs, { steady = false } = {}) {
  const live = watched.get(path) ?? watchedBefore.get(path) ?? new Live(path, everyMs, steady);
  watched.set(path, live);
  return live;
}

/** Runs `draw`, and then fetches what it watched, where that is due. @param {() => void} draw */
export function watching(draw) {
  [watchedBefore, watched] = [watched, new Map()];
  try {
    draw();
  } finally {
    for (const live of watched.values()) live.refreshIfDue();
  }
}

/** After a change, so that the page shows it at once. */
export const refreshAll = () => Promise.all([...watched.values()].map((live) => live.refresh()));
