import { withQuery } from '../address.js';
import { causeText } from '../causes.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { watch } from '../live.js';
import {
  aside,
  badge,
  loaded,
  notice,
  PAGE_SIZE,
  pageHead,
  pager,
  quiet,
  relative,
  searchBox,
  table,
  targetLink,
  toned,
} from '../parts.js';

/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { Paged, Refusal } from '../types.js' */

/** The key that was counted and, if that is not one client, the latest client to be refused under it. @param {Refusal} refusal */
function who({ tenant, address, key, target }) {
  if (target && [target, `ip:${target}`, ''].includes(key))
    return targetLink(target, target.replace(/^tenant:/, ''));
  const name = key === 'global' ? 'Everyone' : key || 'Clients with no tenant';
  const client = tenant || address;
  if (!client) return target ? targetLink(target, name) : h('strong.name', {}, name);
  return [
    h('strong.name', {}, name),
    aside('latest from ', targetLink(tenant ? `tenant:${tenant}` : client, client)),
  ];
}

/** @param {Refusal} refusal */
function reason({ cause, name, shadow }) {
  const named = h('strong.name', {}, name);
  if (shadow) return ['Would be over ', named, badge('shadow', 'shadow')];
  if (cause === 'limit' && name) return ['Over the limit ', named];
  return [causeText(cause), name && [quiet(' · '), named]];
}

/** @type {(refusals: Refusal[], ifEmpty: string) => View} */
export const refusalsTable = (refusals, ifEmpty) =>
  table(
    refusals,
    [
      ['Who', who],
      ['Why', reason, 'wide'],
      ['Last 10 s', (row) => toned(Math.round(row.recent), row.shadow ? 'shadow' : 'bad'), 'number'],
      ['In all', (row) => count(row.count), 'number'],
      ['Began', (row) => relative(row.first), 'number'],
      ['Latest', (row) => relative(row.last), 'number'],
    ],
    ifEmpty,
  );

/** @param {string[]} nodes */
export const unanswered = (nodes) =>
  nodes.length > 0 && notice('warning', `This leaves out ${nodes.join(', ')}, which did not answer.`);

/** @type {(query: Record<string, string>) => View} */
export function refusalsPage({ search, after }) {
  const path = withQuery('v1/refusals', { search: search?.trim(), after, limit: PAGE_SIZE });
  /** @type {Live<Paged<{ refusals: Refusal[], unanswered: string[] }>>} */
  const list = watch(path, 5000, { steady: true });
  const ifEmpty = search
    ? `No refusal of the last hour matches “${search}”.`
    : 'No one has been refused in the last hour.';
  return [
    pageHead(
      'Refusals',
      'The last hour, on every node. Those refused the most now come first.',
      searchBox('Search refusals'),
    ),
    h(
      'div.card',
      {},
      loaded(list, (page) => [
        unanswered(page.unanswered),
        refusalsTable(page.refusals, ifEmpty),
        pager(page.next, `${count(page.refusals.length)} of ${count(page.total)}`),
      ]),
    ),
  ];
}
