// The pieces that pages are made of.
import { address, link, linkHere, refine } from './address.js';
import { h, submitting } from './dom.js';
import { canChange, now, watchFleet } from './fleet.js';
import { clockText, count, dayText, dollars, duration, timeText } from './format.js';

/** @import { View } from './dom.js' */
/** @import { Live } from './live.js' */

/** @typedef {'good' | 'bad' | 'warning' | 'shadow' | 'plain'} Tone */

export const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;

/** @type {(...children: View[]) => View} */
export const quiet = (...children) => h('span.quiet', {}, children);

/** A second, smaller line. @type {(...children: View[]) => View} */
export const aside = (...children) => h('span.aside', {}, children);

/** @type {(text: string, tone?: Tone) => View} */
export const badge = (text, tone = 'plain') => h(`span.badge.${tone}`, {}, text);

/** @type {(tone: Tone, ...children: View[]) => View} */
export const notice = (tone, ...children) => h(`div.notice.${tone}`, {}, children);

/** @type {(...children: View[]) => View} */
export const empty = (...children) => h('p.empty', {}, children);

/** @type {(title: View, detail?: View, ...controls: View[]) => View} */
export const pageHead = (title, detail, ...controls) =>
  h(
    'div.page-head',
    {},
    h('div', {}, h('h1', {}, title), detail && h('p.quiet', {}, detail)),
    h('div.controls', {}, controls),
  );

/** @type {(title: string, controls: View, ...children: View[]) => View} */
export const card = (title, controls, ...children) =>
  h(
    'section.card',
    { 'aria-label': title },
    h('div.card-head', {}, h('h2', {}, title), h('div.controls', {}, controls)),
    children,
  );

/** @type {(title: string, value: View, note: View, tone?: Tone) => View} */
export const tile = (title, value, note, tone = 'plain') =>
  h(
    `section.card.tile.${tone}`,
    { 'aria-label': title },
    h('h2', {}, title),
    h('p.value', {}, value),
    h('p.quiet', {}, note),
  );

/**
 * A button that changes something, if the token may.
 * @type {(text: string, act: () => void, options?: { label?: string, danger?: boolean }) => View}
 */
export const action = (text, act, { label, danger } = {}) =>
  canChange() && h('button', { onclick: act, 'aria-label': label, class: danger && 'danger' }, text);

/** Rounded, with the exact sum in its tooltip. @type {(amount: string, largest?: string) => View} */
export const money = (amount, largest) =>
  h('data', { value: amount, title: `$${amount}` }, dollars(amount, largest));

/** A figure that stands out unless it is zero. @type {(value: number, tone: Tone) => View} */
export const toned = (value, tone) => h(value > 0 ? `span.toned.${tone}` : 'span.quiet', {}, count(value));

/** @type {(time: string, text: string) => View} */
const timed = (time, text) => h('time', { datetime: time, title: timeText(time) }, text);

/** @param {string} time */
export const moment = (time) => timed(time, `${dayText(time)}, ${clockText(time)}`);

/** Such as `5 min ago` or `in 2 h`. @param {string} time */
export function relative(time) {
  const seconds = (now() - Date.parse(time)) / 1000;
  if (Math.abs(seconds) < 2) return timed(time, 'just now');
  return timed(time, seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`);
}

/** @type {(kind: 'tenant' | 'team', name: string) => View} */
export const accountLink = (kind, name) => h('a.name', { href: link(kind, { name }) }, name);

/** Leads to what is known of a tenant, a team, an address or a request. @type {(target: string, text?: string) => View} */
export function targetLink(target, text = target) {
  const [, kind, name] = target.match(/^(tenant|team):(.+)$/s) ?? [];
  return h('a.name', { href: kind ? link(kind, { name }) : link('why', { target }) }, text);
}

/** A bar whose parts are shares of one. @type {(tone: Tone, solid: number, hatched?: number) => View} */
export function meter(tone, solid, hatched = 0) {
  const width = (/** @type {number} */ share) => ({ width: `${100 * Math.max(0, Math.min(share, 1))}%` });
  return h(
    `div.meter.${tone}`,
    { 'aria-hidden': 'true' },
    h('div', { style: width(solid) }),
    h('div.hatched', { style: width(Math.min(hatched, 1 - solid)) }),
  );
}

/**
 * A table. On a narrow screen each row becomes a block, with its first cell as a heading.
 * @template Row
 * @param {Row[]} rows
 * @param {(false | [title: string, cell: (row: Row) => View, kind?: 'number' | 'wide' | 'actions'])[]} columns
 * @param {View} [ifEmpty]
 */
export function table(rows, columns, ifEmpty) {
  if (rows.length === 0) return ifEmpty && empty(ifEmpty);
  const shown = columns.filter((column) => column !== false);
  const heads = shown.map(([title, , kind]) => h('th', { scope: 'col', class: kind }, h('span', {}, title)));
  const cells = (/** @type {Row} */ row) =>
    shown.map(([title, cell, kind]) => h('td', { class: kind, 'data-title': title }, cell(row)));
  return h(
    'table',
    {},
    h('thead', {}, h('tr', {}, heads)),
    h(
      'tbody',
      {},
      rows.map((row) => h('tr', {}, cells(row))),
    ),
  );
}

/**
 * Shows what has arrived, or why nothing has. Figures that could not be renewed stay, marked as old.
 * @template T
 * @param {Live<T>} live
 * @param {(data: T) => View} show
 */
export function loaded(live, show) {
  const { data, error, received } = live;
  if (data === undefined || received === undefined) {
    return error ? notice('bad', error.message) : h('p.empty', { 'aria-busy': 'true' }, 'Loading…');
  }
  // With the server out of reach, the whole page says so once.
  const isOld = live.isOld && !watchFleet().isOld;
  const reason = error?.message ?? 'Newer figures are slow to come.';
  return [
    isOld && notice('warning', `As of ${clockText(received)} UTC. ${reason}`),
    h('div.loaded', { class: isOld && 'old' }, show(data)),
  ];
}

let typingTimer = 0;

/**
 * A box that keeps `search` in the address.
 * @param {string} label
 * @param {(typed: string) => string} [clean]
 */
export function searchBox(label, clean = (typed) => typed) {
  const search = (/** @type {string} */ typed) => {
    clearTimeout(typingTimer);
    refine({ search: clean(typed), after: '' });
  };
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    clearTimeout(typingTimer);
    typingTimer = window.setTimeout(() => target.isConnected && search(target.value), TYPING_PAUSE_MS);
  };
  const value = address().query.search ?? '';
  return h(
    'form.search',
    { role: 'search', onsubmit: submitting((fields) => search(fields.search)) },
    h('input', { type: 'search', name: 'search', 'aria-label': label, placeholder: label, value, oninput }),
  );
}

/** Under a list that has more than one page. @type {(next: string | number | null, note: View) => View} */
export function pager(next, note) {
  const isLater = Boolean(address().query.after);
  return (
    (next !== null || isLater) &&
    h(
      'nav.pager',
      { 'aria-label': 'Pages' },
      quiet(note),
      isLater && h('a.button', { href: linkHere({ after: '' }) }, 'First page'),
      next !== null && h('a.button', { href: linkHere({ after: next }) }, 'Next page'),
    )
  );
}

/** Links of which one is chosen. @type {(label: string, choices: [text: string, href: string, chosen: boolean][]) => View} */
export const tabs = (label, choices) =>
  h(
    'nav.tabs',
    { 'aria-label': label },
    choices.map(([text, href, chosen]) => h('a', { href, 'aria-current': chosen && 'true' }, text)),
  );
