import { h } from '../dom.js';
import { count, sizeOf, words } from '../format.js';
import { badge, PAGE_SIZE, pageHead, pager, quiet, searchBox, table, toned } from '../parts.js';

/** @import { View } from '../dom.js' */
/** @import { Fleet, LimitTraffic } from '../types.js' */

/** @type {(limits: LimitTraffic[], ifEmpty: string) => View} */
export const limitsTable = (limits, ifEmpty) =>
  table(
    limits,
    [
      ['Limit', (row) => [h('strong.name', {}, row.limit), row.shadow && badge('shadow', 'shadow')]],
      ['Size', (row) => [sizeOf(row), row.algorithm && quiet(` · ${words(row.algorithm)}`)], 'wide'],
      ['Admitted/s', (row) => count(row.admitted_per_second), 'number'],
      ['Refused/s', (row) => toned(row.refused_per_second, row.shadow ? 'shadow' : 'bad'), 'number'],
      ['Waiting', (row) => toned(row.waiting, 'warning'), 'number'],
      ['Refused in all', (row) => count(row.refused + row.would_refuse), 'number'],
    ],
    ifEmpty,
  );

/** @type {(query: Record<string, string>, fleet: Fleet) => View} */
export function limitsPage({ search = '', after }, { limits }) {
  const found = limits.filter(({ limit }) => limit.toLowerCase().includes(search.trim().toLowerCase()));
  const start = Math.max(0, Number(after) || 0);
  const end = Math.min(start + PAGE_SIZE, found.length);
  return [
    pageHead(
      'Limits',
      'Those that refuse the most now come first. A shadow limit only counts what it would refuse.',
      searchBox('Search limits'),
    ),
    h(
      'div.card',
      {},
      limitsTable(
        found.slice(start, end),
        search ? `No limit’s name contains “${search}”.` : 'No limits are configured.',
      ),
      pager(
        end < found.length ? end : null,
        `${count(start + 1)} to ${count(end)} of ${count(found.length)}`,
      ),
    ),
  ];
}
