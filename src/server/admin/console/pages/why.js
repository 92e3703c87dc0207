// "Why is this customer refused?", for a tenant, a team, an address or one request.
import { block } from '../actions.js';
import { link, withQuery } from '../address.js';
import { causeText } from '../causes.js';
import { h, submitting } from '../dom.js';
import { now } from '../fleet.js';
import { withPlainTimes } from '../format.js';
import { watch } from '../live.js';
import { accountLink, action, card, loaded, moment, notice, quiet, targetLink } from '../parts.js';
import { withoutSecret } from './accounts.js';
import { allowanceList, isUsedUp } from './allowances.js';
import { blocksTable } from './blocks.js';
import { refusalsTable, unanswered } from './refusals.js';

/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { Why } from '../types.js' */

/** Steady, since its time goes on waiting for other nodes, and not on work. @type {(target: string) => Live<Why>} */
export const watchWhy = (target) => watch(withQuery('v1/why', { target }), 5000, { steady: true });

/** @param {Record<string, string>} fields */
function askWhy({ target }) {
  const search = withoutSecret(target);
  location.hash = search === target ? link('why', { target }) : link('tenants', { search });
}

/** @param {string} value */
export const whyBox = (value) =>
  h(
    'form.card.why-box',
    { role: 'search', onsubmit: submitting(askWhy) },
    h('label', { for: 'why' }, 'Why is this customer refused?'),
    h('input', {
      id: 'why',
      name: 'target',
      value,
      required: true,
      placeholder: 'Tenant, address or request id',
      autocomplete: 'off',
      autocapitalize: 'off',
      spellcheck: 'false',
    }),
    h('button.primary', {}, 'Ask'),
  );

/** @param {Why} why */
function toneOf({ blocks, refusals, limits, request }) {
  const real = refusals.filter((each) => !each.shadow);
  if (blocks.length > 0 || limits.some(isUsedUp) || real.some((each) => each.recent > 0)) return 'bad';
  return real.length > 0 || (request && request.status >= 400) ? 'warning' : 'good';
}

/** The answer in a sentence, and then the evidence. @param {Why} why */
export const diagnosis = (why) => [
  notice(toneOf(why), h('p.summary', {}, withPlainTimes(why.summary, now()))),
  why.notes.map((note) => notice('warning', note)),
  unanswered(why.unanswered),
  why.request && requestCard(why, why.request),
  why.blocks.length > 0 && card('Blocks and bans', null, blocksTable(why.blocks)),
  card('Allowances', null, allowanceList(why.limits, why.unknown, why.refusals)),
  why.refusals.length > 0 && card('Recent refusals', null, refusalsTable(why.refusals, '')),
];

/** @type {(why: Why, request: NonNullable<Why['request']>) => View} */
function requestCard({ tenant, address }, { time, status, cause, name, node }) {
  /** @type {[string, View][]} */
  const facts = [
    ['Time (UTC)', moment(time)],
    ['Status', String(status)],
    ['Cause', [causeText(cause), name && `: ${name}`]],
    ['Tenant', tenant && accountLink('tenant', tenant)],
    ['Address', address && targetLink(address)],
    ['Node', node],
  ];
  const shown = facts.map(([term, value]) => value && h('div', {}, h('dt', {}, term), h('dd', {}, value)));
  return card('The request', null, h('dl.facts', {}, shown));
}

/** @param {Why} why */
function heading({ kind, target, tenant, team, address, blocks }) {
  const client = kind === 'tenant' ? `tenant:${tenant}` : kind === 'address' && address;
  const isBlocked = blocks.some((each) => each.kind === 'block' && each.target === client);
  return h(
    'div.page-head',
    {},
    h(
      'h1.name',
      {},
      quiet(`${kind[0].toUpperCase()}${kind.slice(1)} `),
      { tenant, team, address, request: target }[kind],
    ),
    h(
      'div.controls',
      {},
      tenant && h('a.button', { href: link('tenant', { name: tenant }) }, 'Plan, keys and spend'),
      kind === 'team' && h('a.button', { href: link('team', { name: team }) }, 'Members and spend'),
      client && !isBlocked && action('Block', () => block(client), { danger: true }),
    ),
  );
}

/** A tenant that only tokens name needs `tenant:` before it, which people leave out. @param {string} typed */
function lookUp(typed) {
  const asTyped = watchWhy(typed);
  const mayBeName = asTyped.error?.status === 404 && !/^(tenant:|team:|[0-9a-f]{24}$)/.test(typed);
  if (!mayBeName) return asTyped;
  const asTenant = watchWhy(`tenant:${typed}`);
  return asTenant.error?.status === 404 ? asTyped : asTenant;
}

/** @type {(query: Record<string, string>) => View} */
export function whyPage({ target = '' }) {
  if (!target) return whyBox('');
  const why = lookUp(target);
  const search = h(
    'a',
    { href: link('tenants', { search: target.replace(/^tenant:/, '') }) },
    'Search the tenants for it',
  );
  return [
    whyBox(target),
    loaded(why, (found) => [heading(found), diagnosis(found)]),
    why.error?.status === 404 && h('p', {}, search),
  ];
}
