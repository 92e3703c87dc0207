// The days that spend is shown for. They are in the address as dates, so a shared link keeps its meaning.
import { linkHere, refine } from '../address.js';
import { h } from '../dom.js';
import { now } from '../fleet.js';
import { DAY_MS, dayText, isoDay } from '../format.js';
import { tabs } from '../parts.js';

/** @import { View } from '../dom.js' */

/** @typedef {{ from: string, to: string }} Period Both days are included. */

const MOST_DAYS_CHARTED = 400;

/** @type {(offset: number) => Period} */
function month(offset) {
  const today = new Date(now());
  const start = (/** @type {number} */ more) =>
    Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + offset + more);
  return { from: isoDay(start(0)), to: isoDay(start(1) - DAY_MS) };
}

/** @type {(days: number) => Period} */
const lastDays = (days) => ({ from: isoDay(now() - (days - 1) * DAY_MS), to: isoDay(now()) });

/** @type {(query: Record<string, string>) => Period} */
export const periodOf = ({ from, to }) => ({ from: from || month(0).from, to: to || month(0).to });

/** @type {(period: Period) => View} */
export function periodTabs(period) {
  /** @type {[string, Period][]} */
  const choices = [
    ['This month', month(0)],
    ['Last month', month(-1)],
    ['7 days', lastDays(7)],
    ['30 days', lastDays(30)],
  ];
  const chosen = choices.find(([, { from, to }]) => from === period.from && to === period.to);
  return tabs(
    'Period',
    choices.map((choice) => [choice[0], linkHere({ ...choice[1], after: '' }), choice === chosen]),
  );
}

/** @type {(period: Period) => View} */
export function periodFields(period) {
  const input = (/** @type {'from' | 'to'} */ end, /** @type {string} */ label) => {
    // While a year is being typed, the field holds a date such as 0002-03-09.
    const onchange = (/** @type {{ target: HTMLInputElement }} */ { target }) =>
      target.value >= '2000' && refine({ ...period, [end]: target.value, after: '' });
    return h('input', { type: 'date', 'aria-label': label, value: period[end], onchange });
  };
  return h('div.dates', {}, input('from', 'From'), 'to', input('to', 'To'));
}

/** The period's days, or the last ones of a very long period. @param {Period} period */
export function daysOf({ from, to }) {
  const last = Date.parse(to);
  const length = Math.min((last - Date.parse(from)) / DAY_MS + 1, MOST_DAYS_CHARTED);
  const days = Array.from({ length }, (_, i) => isoDay(last - (length - 1 - i) * DAY_MS));
  return { days, labels: days.map(dayText) };
}
