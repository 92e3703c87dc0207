// The lists of tenants and of teams. The server searches and pages them, since there may be a million.
import { link, withQuery } from '../address.js';
import { h } from '../dom.js';
import { count, counted, sizesOf } from '../format.js';
import { watch } from '../live.js';
import { accountLink, aside, loaded, PAGE_SIZE, pageHead, pager, quiet, searchBox, table } from '../parts.js';

/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { Paged, Team, Tenant } from '../types.js' */

/** @param {string | undefined} problem */
const problemLine = (problem) => problem && aside(h('span.toned.bad', {}, problem));

/** A key is a secret, so only the start of one may go into an address. @param {string} typed */
export const withoutSecret = (typed) => (typed.trim().startsWith('psk_') ? typed.trim().slice(0, 10) : typed);

/** @type {(query: { search?: string, team?: string, after?: string, limit: number }) => Live<Paged<{ tenants: Tenant[] }>>} */
export const watchTenants = (query) => watch(withQuery('v1/tenants', query), 15_000);

/** @type {(tenants: Tenant[], ifEmpty: View) => View} */
export const tenantsTable = (tenants, ifEmpty) =>
  table(
    tenants,
    [
      ['Tenant', (row) => [accountLink('tenant', row.tenant), problemLine(row.problem)]],
      ['Plan', (row) => (row.plan ? h('span.name', {}, row.plan) : quiet('–'))],
      ['Team', (row) => (row.team ? accountLink('team', row.team) : quiet('–'))],
      ['Run-time keys', (row) => (row.keys.length > 0 ? count(row.keys.length) : quiet('–')), 'number'],
    ],
    ifEmpty,
  );

/** @param {string} command */
const noneYet = (command) => [
  'There are none yet. Add them to the config, or run ',
  h('code', {}, command),
  '.',
];

/** @type {(query: Record<string, string>) => View} */
export function tenantsPage({ search = '', team, after }) {
  const list = watchTenants({ search: search.trim(), team, after, limit: PAGE_SIZE });
  const total = list.data ? counted(list.data.total, 'tenant') : '\u00a0';
  const notFound = [
    `No tenant’s name or key matches “${search}”. `,
    h('a', { href: link('why', { target: `tenant:${search.trim()}` }) }, 'Look it up anyway'),
    ', if tokens name your tenants.',
  ];
  const ifEmpty = search
    ? notFound
    : team
      ? 'This team has no members.'
      : noneYet('penstock keys create NAME --plan PLAN');
  return [
    pageHead(
      'Tenants',
      [total, team && [' in ', accountLink('team', team)]],
      searchBox('Search by name or key', withoutSecret),
    ),
    h(
      'div.card',
      {},
      loaded(list, ({ tenants, next }) => [
        tenantsTable(tenants, ifEmpty),
        pager(next, `${count(tenants.length)} shown, in the order of their names`),
      ]),
    ),
  ];
}

/** @type {(query: Record<string, string>) => View} */
export function teamsPage({ search = '', after }) {
  /** @type {Live<Paged<{ teams: Team[] }>>} */
  const list = watch(withQuery('v1/teams', { search: search.trim(), after, limit: PAGE_SIZE }), 15_000);
  const teamsTable = (/** @type {Team[]} */ teams) =>
    table(
      teams,
      [
        ['Team', (row) => [accountLink('team', row.team), problemLine(row.problem)]],
        ['Its own limits', (row) => quiet(sizesOf(row.limits) || 'None'), 'wide'],
        ['Members', (row) => count(row.members), 'number'],
      ],
      search ? `No team’s name contains “${search}”.` : noneYet('penstock keys team NAME'),
    );
  return [
    pageHead('Teams', list.data ? counted(list.data.total, 'team') : '\u00a0', searchBox('Search by name')),
    h(
      'div.card',
      {},
      loaded(list, ({ teams, next }) => [
        teamsTable(teams),
        pager(next, `${count(teams.length)} shown, in the order of their names`),
      ]),
    ),
  ];
}
