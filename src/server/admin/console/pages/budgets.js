// This month's spenders beside their dollar limits. A budget's period need not be the month, so each names its own.
import { withQuery } from '../address.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { watch } from '../live.js';
import {
  accountLink,
  aside,
  card,
  loaded,
  money,
  PAGE_SIZE,
  pageHead,
  pager,
  quiet,
  searchBox,
  table,
} from '../parts.js';
import { allowanceDetail, allowanceList, gauge } from './allowances.js';

/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { Allowance, Paged, Spender } from '../types.js' */

/** @param {Spender} spender */
function budgetsOf({ budgets: all, unknown }) {
  const budgets = all.filter(({ level }) => level !== 'global');
  if (budgets.length + unknown.length === 0) return quiet('None of its own');
  return [
    budgets.map((each) =>
      h('div.budget', {}, gauge(each), aside(`${each.limit} · ${allowanceDetail(each)}`)),
    ),
    unknown.map(({ limit, reason }) => aside(`${limit} is not known. ${reason}`)),
  ];
}

/** @type {(tenants: Spender[], ifEmpty: string) => View} */
const spendersTable = (tenants, ifEmpty) =>
  table(
    tenants,
    [
      [
        'Tenant',
        (row) => [
          row.tenant ? accountLink('tenant', row.tenant) : quiet('No tenant'),
          row.plan && aside(row.plan),
        ],
      ],
      ['Budgets', budgetsOf, 'wide'],
      ['Spend this month', (row) => h('strong', {}, money(row.usd, tenants[0].usd)), 'number'],
    ],
    ifEmpty,
  );

/** @type {(query: Record<string, string>) => View} */
export function budgetsPage({ search = '', after }) {
  /** @type {Live<Paged<{ budgets: Allowance[], tenants: Spender[], spenders: number }>>} */
  const list = watch(withQuery('v1/budgets', { search: search.trim(), after, limit: PAGE_SIZE }), 10_000);
  const ifEmpty = search
    ? `No tenant that matches “${search}” has spent anything this month.`
    : 'No LLM calls this month.';
  return [
    pageHead('Budgets', 'Those who have spent the most this month come first.', searchBox('Search tenants')),
    loaded(list, ({ budgets, tenants, spenders, next }) => [
      budgets.length > 0 && card('Shared by everyone', null, allowanceList(budgets)),
      h(
        'div.card',
        {},
        spendersTable(tenants, ifEmpty),
        pager(next, `${count(tenants.length)} of ${count(spenders)}`),
      ),
    ]),
  ];
}
