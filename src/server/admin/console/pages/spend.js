// What was spent on LLM calls, grouped by anything that usage is kept by.
import { linkHere, withQuery } from '../address.js';
import { download } from '../api.js';
import { chart } from '../charts.js';
import { h, redraw } from '../dom.js';
import { count, dollars, shortCount } from '../format.js';
import { watch } from '../live.js';
import {
  accountLink,
  card,
  empty,
  loaded,
  meter,
  money,
  notice,
  PAGE_SIZE,
  pageHead,
  pager,
  quiet,
  table,
  tabs,
  tile,
} from '../parts.js';
import { daysOf, periodFields, periodOf, periodTabs } from './period.js';

/** @import { Query } from '../address.js' */
/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { Usage, UsageRow } from '../types.js' */

const GROUPS = ['team', 'tenant', 'model'];
export const NO_CALLS = 'No LLM calls in this period.';

/** @type {(query: Query, everyMs?: number) => Live<Usage>} */
export const watchUsage = (query, everyMs = 10_000) => watch(withQuery('v1/usage', query), everyMs);

/** @param {string} name */
const titleOf = (name) => (GROUPS.includes(name) ? name[0].toUpperCase() + name.slice(1) : name);

/** @type {(by: string, name: string) => View} */
function groupName(by, name) {
  if (!name) return quiet(`No ${by}`);
  return by === 'tenant' || by === 'team' ? accountLink(by, name) : h('strong.name', {}, name);
}

/** @type {(usage: Usage, by: string) => View} */
function usageTable({ rows, usd }, by) {
  const share = (/** @type {UsageRow} */ row) => Number(row.usd) / Number(usd) || 0;
  const percent = (/** @type {UsageRow} */ row) =>
    share(row) > 0 && share(row) < 0.001 ? '<0.1%' : `${(100 * share(row)).toFixed(1)}%`;
  return table(
    rows,
    [
      [titleOf(by), (row) => groupName(by, row[by])],
      ['Share', (row) => h('div.share', {}, meter('good', share(row)), quiet(percent(row))), 'wide'],
      ['Calls', (row) => count(row.requests), 'number'],
      ['Tokens in', (row) => count(row.input_tokens), 'number'],
      ['Tokens out', (row) => count(row.output_tokens), 'number'],
      ['Spend', (row) => h('strong', {}, money(row.usd, rows[0].usd)), 'number'],
    ],
    NO_CALLS,
  );
}

/** The part of the spend that is not exact. @param {Usage} usage */
export const exactness = ({ estimated, kept_holds }) =>
  [
    Number(estimated.usd) > 0 && `${dollars(estimated.usd)} of it estimated`,
    Number(kept_holds.usd) > 0 && `${dollars(kept_holds.usd)} of it at its worst case`,
  ]
    .filter(Boolean)
    .join(', ');

/** @param {Usage} usage */
const totals = (usage) =>
  h(
    'div.tiles',
    {},
    tile(
      'Spend',
      money(usage.usd),
      exactness(usage) || (usage.requests > 0 ? 'all from reported usage' : 'nothing yet'),
    ),
    tile(
      'Calls',
      count(usage.requests),
      usage.requests > 0 ? `${dollars(Number(usage.usd) / usage.requests)} each on average` : 'none yet',
    ),
    tile(
      'Tokens in',
      shortCount(usage.input_tokens),
      `${shortCount(usage.cached_input_tokens)} from a cache`,
    ),
    tile('Tokens out', shortCount(usage.output_tokens), 'including reasoning'),
  );

/** @param {Usage} usage */
function dayChart(usage) {
  if (usage.rows.length === 0) return empty(NO_CALLS);
  const { days, labels } = daysOf(usage);
  const spent = new Map(usage.rows.map((row) => [row.day, Number(row.usd)]));
  const series = [{ name: 'Spend', color: 'series-0', values: days.map((day) => spent.get(day) ?? 0) }];
  return chart({ title: 'Spend on each day', type: 'bar', labels, series, format: dollars });
}

let downloadProblem = '';

/** @param {Query} query */
async function saveCsv(query) {
  downloadProblem = '';
  const name = `penstock-spend-by-${query.by}-${query.from}-to-${query.to}.csv`;
  await download(withQuery('v1/usage', { ...query, format: 'csv' }), name).catch((error) => {
    downloadProblem = `The CSV could not be made. ${error.message}`;
  });
  redraw();
}

/** The filters in force, each as a link that removes it. @param {Record<string, string | undefined>} filters */
const filterChips = (filters) =>
  Object.entries(filters).map(
    ([name, value]) =>
      value &&
      h(
        'a.button.name',
        { href: linkHere({ [name]: '', after: '' }), title: 'Remove this filter' },
        `Only ${name} ${value} ×`,
      ),
  );

/** @type {(query: Record<string, string>) => View} */
export function spendPage(query) {
  const { by = 'tenant', team, tenant, model } = query;
  const period = periodOf(query);
  const offset = Math.max(0, Number(query.after) || 0);
  const filter = { ...period, team, tenant, model };
  const usage = watchUsage({ ...filter, by, order: 'usd', limit: PAGE_SIZE, after: query.after });
  const daily = watchUsage({ ...filter, by: 'day' }, 30_000);
  const groups = tabs(
    'Group by',
    [...GROUPS, ...(daily.data?.tags ?? usage.data?.tags ?? [])].map((name) => [
      titleOf(name),
      linkHere({ by: name, after: '' }),
      name === by,
    ]),
  );
  const csv = h('button', { onclick: () => saveCsv({ ...filter, by, order: 'usd' }) }, 'Download CSV');
  const summary = usage.data ?? daily.data;
  return [
    pageHead(
      'Spend',
      'LLM calls, by the UTC day on which they were admitted.',
      filterChips({ team, tenant, model }),
      periodTabs(period),
      periodFields(period),
    ),
    summary && h('div', { class: usage.isOld && 'old' }, totals(summary)),
    card('Spend by day', null, loaded(daily, dayChart)),
    card(
      'Where it went',
      [groups, csv],
      downloadProblem && notice('bad', downloadProblem),
      loaded(usage, (page) => [
        usageTable(page, by),
        pager(
          page.next,
          `${count(offset + 1)} to ${count(offset + page.rows.length)} of ${count(page.total_rows)}, dearest first`,
        ),
      ]),
    ),
  ];
}
