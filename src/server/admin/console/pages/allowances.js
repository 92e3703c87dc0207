// What a key may use under each limit, with what is spent, what is held and the period kept apart.
import { grantCredit } from '../actions.js';
import { h } from '../dom.js';
import { duration, figure, periodText, quantity, sizeOf } from '../format.js';
import { action, aside, badge, empty, meter, quiet } from '../parts.js';

/** @import { View } from '../dom.js' */
/** @import { Allowance, Refusal, UnknownAllowance } from '../types.js' */

const NEARLY_SPENT = 0.8;

/** @param {Allowance} allowance */
export const isUsedUp = ({ remaining, shadow }) => remaining !== null && Number(remaining) <= 0 && !shadow;

/** @param {Allowance} allowance */
function period({ period_start, period_end, reset_after, algorithm }) {
  if (period_start && period_end) return periodText(period_start, period_end);
  return reset_after && algorithm !== 'concurrency' ? `full again in ${duration(reset_after)}` : '';
}

/** @param {Allowance} allowance */
export function gauge(allowance) {
  const { unit, capacity, spent, held, remaining, algorithm } = allowance;
  const isSlots = algorithm === 'concurrency';
  const used = [
    !isSlots && [h('strong', {}, figure(spent, unit)), unit === 'usd' ? ' spent' : ' used'],
    isSlots
      ? [h('strong', {}, figure(Number(spent) + Number(held), unit)), ' in flight']
      : Number(held) > 0 && [' + ', h('strong', {}, figure(held, unit)), ' held'],
  ];
  if (remaining === null || capacity === null || capacity === undefined)
    return h('div.gauge', {}, h('p', {}, used));

  const share = (/** @type {string | number} */ amount) => Number(amount) / Number(capacity) || 0;
  const warns = share(spent) + share(held) >= NEARLY_SPENT;
  const tone = isUsedUp(allowance) ? 'bad' : warns ? 'warning' : 'good';
  const left = quiet(`${figure(remaining, unit)} left of ${quantity(capacity, unit)}`);
  return h(
    'div.gauge',
    {},
    h('p', {}, h('span', {}, used), left),
    meter(allowance.shadow ? 'shadow' : tone, share(spent), share(held)),
  );
}

/** @param {Allowance} allowance */
const takesGrants = ({ algorithm, level }) =>
  (algorithm === 'balance' || algorithm === 'fixed_window') && (level === 'tenant' || level === 'team');

/** @param {Allowance} allowance */
const whose = ({ level, key }) => (level === 'tenant' ? '' : level === 'global' ? 'shared by everyone' : key);

/** @param {Allowance} allowance */
export const allowanceDetail = (allowance) =>
  [whose(allowance), sizeOf(allowance), period(allowance)].filter(Boolean).join(' · ');

/** @type {(allowance: Allowance, refusals: Refusal[]) => View} */
function allowanceItem(allowance, refusals) {
  const { limit, key, shadow, note } = allowance;
  // What is left may be too little for the calls that are made.
  const isRefusing =
    !shadow && refusals.some((each) => each.name === limit && each.key === key && each.recent > 0);
  const name = [
    h('strong.name', {}, limit),
    shadow && badge('shadow', 'shadow'),
    isUsedUp(allowance) ? badge('Nothing left', 'bad') : isRefusing && badge('Refusing', 'bad'),
  ];
  const grant =
    takesGrants(allowance) &&
    action('Grant credit', () => grantCredit(allowance), { label: `Grant credit under ${limit}` });
  return h(
    'li',
    { 'aria-label': limit },
    h('div', {}, name, aside(allowanceDetail(allowance))),
    h('div', {}, gauge(allowance), note && aside(note)),
    h('div.controls', {}, grant),
  );
}

/** @param {UnknownAllowance} unknown */
const unknownItem = ({ limit, reason }) =>
  h('li', { 'aria-label': limit }, h('strong.name', {}, limit), quiet(`Only a request can tell. ${reason}`));

/** @type {(known: Allowance[], unknown?: UnknownAllowance[], refusals?: Refusal[]) => View} */
export const allowanceList = (known, unknown = [], refusals = []) =>
  known.length + unknown.length === 0
    ? empty('No limit applies.')
    : h(
        'ul.allowances',
        {},
        known.map((each) => allowanceItem(each, refusals)),
        unknown.map(unknownItem),
      );
