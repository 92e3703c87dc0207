// One tenant or one team: whether it is refused, what it has left, what it spends, and its keys or members.
import { block, changePlan, makeKey, revokeKey, tenantPath } from '../actions.js';
import { link } from '../address.js';
import { h } from '../dom.js';
import { canChange, now } from '../fleet.js';
import { count, counted, dateText } from '../format.js';
import { watch } from '../live.js';
import {
  accountLink,
  action,
  aside,
  badge,
  card,
  empty,
  loaded,
  notice,
  pageHead,
  quiet,
  relative,
  table,
} from '../parts.js';
import { accountSpend } from './account-spend.js';
import { tenantsTable, watchTenants } from './accounts.js';
import { auditTable, watchAudit } from './audit.js';
import { diagnosis, watchWhy } from './why.js';

/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { ApiKey, Plan, Tenant } from '../types.js' */

const MEMBERS_SHOWN = 10;
const CHANGES_SHOWN = 5;

/** @param {ApiKey} key */
function expiry({ expires }) {
  if (!expires) return quiet('never');
  return Date.parse(expires) <= now() ? badge('Expired', 'bad') : relative(expires);
}

/** @param {ApiKey} key */
const keyName = ({ label, id, starts_with, ends_with, models }) => [
  h('strong.name', {}, label || 'No label'),
  aside(
    h('code', {}, `${starts_with ?? 'psk_'}…${ends_with}`),
    ` · id ${id}`,
    models && ` · only ${[models].flat().join(', ')}`,
  ),
];

/** @param {Tenant} tenant */
const keysTable = ({ tenant, keys, in_config }) => [
  table(
    keys,
    [
      ['Key', keyName],
      ['Made', (key) => dateText(key.created), 'number'],
      ['Last used', (key) => (key.last_used ? relative(key.last_used) : quiet('never')), 'number'],
      ['Expires', expiry, 'number'],
      canChange() && [
        'Actions',
        (key) =>
          action('Revoke', () => revokeKey(tenant, key), {
            label: `Revoke ${key.label || key.id}`,
            danger: true,
          }),
        'actions',
      ],
    ],
    'No keys have been made here.',
  ),
  in_config && h('p.footnote', {}, 'Keys in the config file are not listed. Only the file can revoke them.'),
];

/** @param {Live<Tenant>} tenant */
function keysCard(tenant) {
  if (tenant.error?.status === 404) {
    return card(
      'Keys',
      null,
      empty('This tenant is known only from its tokens or its usage, so it has no keys.'),
    );
  }
  const { data } = tenant;
  return card('Keys', data && action('Make a key', () => makeKey(data.tenant)), loaded(tenant, keysTable));
}

/** @param {string} target */
function changesCard(target) {
  const list = watchAudit({ target, limit: CHANGES_SHOWN });
  return card(
    'Recent changes',
    list.data?.next && h('a', { href: link('audit', { target }) }, 'See all'),
    loaded(list, ({ entries }) => auditTable(entries, 'Nothing has been changed at run time.')),
  );
}

/** @param {Tenant} tenant */
const tenantFacts = ({ plan, team, billing_day }) => [
  plan && [' · plan ', h('strong.name', {}, plan)],
  team && [' · team ', accountLink('team', team)],
  Number(billing_day) > 1 && ` · months start on day ${billing_day}`,
];

/** @type {(query: Record<string, string>) => View} */
export function tenantPage(query) {
  const { name = '' } = query;
  const target = `tenant:${name}`;
  const why = watchWhy(target);
  /** @type {Live<Tenant>} */
  const tenant = watch(tenantPath(name), 10_000);
  /** @type {Plan[]} */
  const plans = watch('v1/plans', 60_000).data?.plans ?? [];
  const known = tenant.error?.status === 404 ? undefined : tenant.data;
  const canBlock = why.data?.blocks.every((each) => each.kind !== 'block' || each.target !== target);
  return [
    pageHead(
      h('span.name', {}, name),
      ['Tenant', known && tenantFacts(known)],
      known && plans.length > 0 && action('Change plan', () => changePlan(known, plans)),
      canBlock && action('Block', () => block(target), { danger: true }),
    ),
    known?.problem && notice('bad', `This tenant has a problem: ${known.problem}`),
    loaded(why, diagnosis),
    accountSpend({ tenant: name }, query),
    keysCard(tenant),
    changesCard(target),
  ];
}

/** @type {(query: Record<string, string>) => View} */
export function teamPage(query) {
  const { name = '' } = query;
  const members = watchTenants({ team: name, limit: MEMBERS_SHOWN });
  const total = members.data?.total;
  return [
    pageHead(h('span.name', {}, name), ['Team', total !== undefined && ` · ${counted(total, 'member')}`]),
    loaded(watchWhy(`team:${name}`), diagnosis),
    accountSpend({ team: name }, query),
    card(
      'Members',
      members.data?.next && h('a', { href: link('tenants', { team: name }) }, `See all ${count(total ?? 0)}`),
      loaded(members, ({ tenants }) => tenantsTable(tenants, 'No tenant is listed in this team.')),
    ),
    changesCard(`team:${name}`),
  ];
}
