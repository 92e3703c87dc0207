// Figures and times, as people read them. Dates are in UTC, as usage and budgets count them.

/** @import { Amount, Limit } from './types.js' */

export const DAY_MS = 86_400_000;

/** @param {number} value */
export const count = (value) => value.toLocaleString('en-US', { maximumFractionDigits: value < 100 ? 1 : 0 });

/** Such as `117.5M`, from a million up. @param {number} value */
export const shortCount = (value) =>
  value < 1e6
    ? count(value)
    : value.toLocaleString('en-US', { notation: 'compact', maximumFractionDigits: 1 });

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

/** Small sums keep hundredths of a cent. @param {Amount} largest */
const placesFor = (largest) => (Math.abs(Number(largest)) < 10 ? 4 : 2);

/**
 * @param {Amount} amount
 * @param {Amount} [largest] The largest of its column, so that all have as many places.
 */
export function dollars(amount, largest) {
  const places = placesFor(largest ?? amount);
  if (Number(amount) > 0 && Number(amount) < 10 ** -places / 2) return `<$${(10 ** -places).toFixed(places)}`;
  return Number(amount).toLocaleString('en-US', {
    style: 'currency',
    currency: 'USD',
    minimumFractionDigits: largest === undefined ? 2 : places,
    maximumFractionDigits: places,
  });
}

/** @param {string} name */
export const words = (name) => name.replaceAll('_', ' ');

/** @type {(amount: Amount, unit?: string) => string} */
export const figure = (amount, unit) => (unit === 'usd' ? dollars(amount) : count(Number(amount)));

/** @type {(amount: Amount, unit?: string) => string} */
export const quantity = (amount, unit = 'requests') =>
  unit === 'usd' ? dollars(amount) : counted(Number(amount), words(unit).replace(/s$/, ''));

/** Such as `$25.00/month`. @param {Limit} limit */
export function sizeOf({ algorithm, rate, capacity, unit }) {
  if (!algorithm) return 'set by its callers';
  if (algorithm === 'balance') return 'prepaid';
  if (capacity === null) return 'sized by its token’s plan';
  if (!rate) return `${capacity} at once`;
  const [amount, period] = rate.split('/');
  if (Number(amount) === 0 && capacity) return `${quantity(capacity, unit)} in all`;
  return `${quantity(amount, unit)}/${period}`;
}

/** Dollar limits are named, since their sizes alone look alike. @param {Limit[]} limits */
export const sizesOf = (limits) =>
  limits.map((each) => (each.unit === 'usd' ? `${each.limit} ${sizeOf(each)}` : sizeOf(each))).join(' · ');

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

/** @param {number} ms */
export const latency = (ms) => (ms < 1000 ? `${count(ms)} ms` : `${count(ms / 1000)} s`);

/** @type {(options: Intl.DateTimeFormatOptions) => (time: string | number | Date) => string} */
function inUtc(options) {
  const format = new Intl.DateTimeFormat('en-US', { ...options, timeZone: 'UTC', hourCycle: 'h23' });
  return (time) => format.format(new Date(time));
}

export const dayText = inUtc({ month: 'short', day: 'numeric' });
export const dateText = inUtc({ year: 'numeric', month: 'short', day: 'numeric' });
export const clockText = inUtc({ hour: '2-digit', minute: '2-digit', second: '2-digit' });

/** @param {string} time */
export const timeText = (time) => `${dateText(time)}, ${clockText(time)} UTC`;

/** Such as `2026-03-09`. @param {number} ms */
export const isoDay = (ms) => new Date(ms).toISOString().slice(0, 10);

/** A fixed window, whose end is not part of it. @type {(start: string, end: string) => string} */
export function periodText(start, end) {
  const [from, to] = [Date.parse(start), Date.parse(end)];
  if (to - from < DAY_MS - 3_600_000) return `${clockText(from)} to ${clockText(to)} UTC`;
  if (from % DAY_MS !== 0 || to % DAY_MS !== 0) {
    const [first, last] = [from, to].map((time) => `${dayText(time)}, ${clockText(time).slice(0, 5)}`);
    return `${first} to ${last} UTC`;
  }
  return to - from === DAY_MS ? dayText(from) : `${dayText(from)} to ${dayText(to - 1)}`;
}

/**
 * Rewrites the times that the server writes in full. Those on the day of `today` lose their date.
 * @type {(text: string, today?: number) => string}
 */
export const withPlainTimes = (text, today) =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:]{8}Z/g, (time) =>
    today && time.startsWith(isoDay(today)) ? `${clockText(time)} UTC` : timeText(time),
  );
