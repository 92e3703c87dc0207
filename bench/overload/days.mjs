// The loads of the overload benchmark, and the service that they meet.

/**
 * @typedef {{ arrivals: number, workers: number, serviceMs: number }} Stage Arrivals are for each second.
 * @typedef {{ tenant: string, path: string, watched: boolean }} Caller The watched ones must get through.
 * @typedef {object} Day
 * @property {string} name
 * @property {string} watched Who the watched callers are.
 * @property {Stage[]} stages
 * @property {(random: () => number) => number} spread A factor on the service time, whose mean is 1.
 * @property {(random: () => number) => Caller} caller
 */

/** Only the second half of each stage is scored. */
export const stageSeconds = process.env.BENCH_QUICK === '1' ? 4 : 12;

/**
 * The same numbers in [0, 1) for the same seed, so that every gateway meets the same arrivals.
 * @param {number} seed
 */
export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/**
 * @param {{ noisy: number, quiet: number, quietShare: number }} tenants
 * @returns {Day['caller']}
 */
function noisyAndQuiet({ noisy, quiet, quietShare }) {
  return (random) => {
    const watched = random() < quietShare;
    const number = Math.floor(random() * (watched ? quiet : noisy));
    return { tenant: `${watched ? 'quiet' : 'noisy'}-${number}`, path: '/', watched };
  };
}

/** @type {Day} */
export const changingDay = {
  name: 'Changing day',
  watched: 'quiet tenants',
  stages: [8, 32, 2].map((workers) => ({ arrivals: 1000, workers, serviceMs: 40 })),
  spread: () => 1,
  caller: noisyAndQuiet({ noisy: 4, quiet: 50, quietShare: 0.02 }),
};

/**
 * The service changes its speed and its width at once. The controller was tuned on this day.
 * One request in five misses a cache, and costs six times as much as the others.
 * @type {Day}
 */
export const secondDay = {
  name: 'Second day',
  watched: 'quiet tenants',
  stages: [
    { arrivals: 850, workers: 20, serviceMs: 32 },
    { arrivals: 1100, workers: 3, serviceMs: 9 },
    { arrivals: 550, workers: 11, serviceMs: 36 },
  ],
  spread: (random) => (random() < 0.2 ? 3 : 0.5),
  caller: noisyAndQuiet({ noisy: 2, quiet: 30, quietShare: 0.06 }),
};

/**
 * Three stages, each with 2 to 64 workers at 5 to 60 ms that can do 100 to 800 requests a second, and more load
 * than that. A slower service would miss the p99 target behind any gateway, and more load would tire the clients.
 * @param {number} seed
 * @returns {Day}
 */
function drawDay(seed) {
  const draw = seededRandom(seed);
  /** @type {(low: number, high: number) => number} */
  const between = (low, high) => low * (high / low) ** draw();
  /** @type {Stage[]} */
  const stages = [];
  while (stages.length < 3) {
    const workers = Math.floor(between(2, 65));
    const serviceMs = Math.round(between(5, 60));
    const capacity = (1000 * workers) / serviceMs;
    const arrivals = Math.min(1100, Math.round(capacity * between(1.3, 5)));
    if (capacity >= 100 && capacity <= 800) stages.push({ arrivals, workers, serviceMs });
  }
  // One request in five costs this many times as much as the others.
  const dear = between(2, 6);
  return {
    name: 'Drawn day',
    watched: 'quiet tenants',
    stages,
    spread: (random) => (random() < 0.2 ? dear : 1) / (0.8 + 0.2 * dear),
    caller: noisyAndQuiet({ noisy: Math.floor(between(2, 10)), quiet: 50, quietShare: between(0.02, 0.06) }),
  };
}

/** Shows how the controller does on a day that it was not tuned on. Whoever tunes on it must change the seed. */
export const drawnDay = drawDay(1_618_033_988);

/**
 * Five times the capacity, with checkouts that need half of it. The same tenants send both kinds, so
 * fairness alone saves none.
 * @type {Day}
 */
export const priorityDay = {
  name: 'Priority',
  watched: 'high priority',
  stages: [8, 8].map((workers) => ({ arrivals: 1000, workers, serviceMs: 40 })),
  spread: () => 1,
  caller: (random) => {
    const watched = random() < 0.1;
    return { tenant: `shop-${Math.floor(random() * 20)}`, path: watched ? '/checkout' : '/', watched };
  },
};
