// All that the console can change. Each action is one call of the admin API.
import { withQuery } from './address.js';
import { ApiError, call, sendWithToken } from './api.js';
import { ask, field, select } from './dialog.js';
import { h } from './dom.js';
import { quantity, sizesOf, timeText, words } from './format.js';
import { notice } from './parts.js';

/** @import { View } from './dom.js' */
/** @import { Allowance, ApiKey, Block, Plan, Tenant } from './types.js' */

/** @param {string} name */
export const tenantPath = (name) => `v1/tenants/${encodeURIComponent(name)}`;

/** @type {(...children: View[]) => View} */
const text = (...children) => h('p', {}, children);
/** @param {string} name */
const named = (name) => h('strong.name', {}, name);

/** @param {string} secret */
function secretView(secret) {
  const copy = async (/** @type {{ target: HTMLElement }} */ { target }) => {
    await navigator.clipboard.writeText(secret);
    target.textContent = 'Copied';
  };
  // Browsers have a clipboard only for HTTPS and loopback. Elsewhere, a click selects the whole key.
  return h(
    'div.secret',
    {},
    h('code', {}, secret),
    navigator.clipboard && h('button', { onclick: copy }, 'Copy'),
  );
}

/** @param {string} tenant */
export function makeKey(tenant) {
  /** @type {[string, string][]} */
  const lifetimes = [
    ['', 'Never'],
    ['1day', 'In a day'],
    ['30day', 'In 30 days'],
    ['90day', 'In 90 days'],
    ['365day', 'In a year'],
  ];
  ask({
    title: 'Make a key',
    body: [
      text('A new API key for ', named(tenant), '. Its other keys keep working.'),
      field(
        'Label',
        h('input', { name: 'label', maxlength: 200, autocomplete: 'off' }),
        'Where it will be used, such as “ci”.',
      ),
      field('Expires', select('expires', lifetimes, '')),
    ],
    confirm: 'Make key',
    async send({ label, expires }) {
      const made = await call('POST', `${tenantPath(tenant)}/keys`, { label, expires: expires || null });
      return [
        text('Copy the key now. Penstock keeps only its hash, and cannot show it again.'),
        secretView(made.key),
      ];
    },
  });
}

/** @type {(tenant: string, key: ApiKey) => void} */
export function revokeKey(tenant, key) {
  const which = [named(key.label || key.id), ` (ending in ${key.ends_with}) of `, named(tenant)];
  ask({
    title: 'Revoke this key?',
    body: text('The key ', which, ' stops working at once. This cannot be undone.'),
    confirm: 'Revoke key',
    danger: true,
    async send() {
      await call('DELETE', `${tenantPath(tenant)}/keys/${encodeURIComponent(key.id)}`);
      return text('The key is revoked. Calls in flight will finish.');
    },
  });
}

/** @type {(tenant: Tenant, plans: Plan[]) => void} */
export function changePlan({ tenant, plan: present }, plans) {
  const choice = (/** @type {Plan} */ { plan, limits }) =>
    h(
      'label.choice',
      {},
      h('input', { type: 'radio', name: 'plan', value: plan, checked: plan === present, required: true }),
      h('span', {}, named(plan), h('span.aside', {}, sizesOf(limits) || 'No limits')),
    );
  ask({
    title: 'Change plan',
    body: [
      text(
        'The new plan applies to ',
        named(tenant),
        ' at once. What it has used is kept, and so are its own limits.',
      ),
      h('div.choices', { role: 'radiogroup', 'aria-label': 'Plan' }, plans.map(choice)),
    ],
    confirm: 'Change plan',
    async send({ plan }) {
      await call('PATCH', tenantPath(tenant), { plan });
      return text(named(tenant), ' is on the plan ', named(plan), '.');
    },
  });
}

/**
 * Posts a grant under an id that lasts until the server has answered for it. So a grant whose response
 * was lost is applied once, even if the page is loaded again before the next try.
 * @type {(allowance: Allowance, amount: string) => Promise<{ isRepeat: boolean }>}
 */
async function postGrant({ key, limit }, amount) {
  const slot = JSON.stringify(['grant', key, limit]);
  const id =
    sessionStorage.getItem(slot) ?? `console-${crypto.getRandomValues(new BigUint64Array(2)).join('-')}`;
  sessionStorage.setItem(slot, id);
  try {
    const { status } = await sendWithToken('POST', 'v1/grants', { shown_key: key, limit, amount, id });
    sessionStorage.removeItem(slot);
    return { isRepeat: status === 200 };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.mayPass) {
      throw new Error(
        `${error.message} The grant may have been made. It is safe to try again: it counts only once.`,
      );
    }
    if (error.status !== 409) throw error;
    sessionStorage.removeItem(slot);
    throw new Error(`${error.message} Send this again only if you mean to add it as well.`);
  }
}

/** @param {Allowance} allowance */
export function grantCredit(allowance) {
  const { key, limit, unit, period_end } = allowance;
  const input = h('input', { name: 'amount', inputmode: 'decimal', autocomplete: 'off', required: true });
  ask({
    title: 'Grant credit',
    body: [
      text(
        'Adds to what ',
        named(key),
        ' may use under ',
        named(limit),
        period_end ? `, until ${timeText(period_end)}.` : '.',
      ),
      field(`Amount in ${unit === 'usd' ? 'dollars' : words(unit)}`, input),
    ],
    confirm: 'Grant credit',
    async send(fields) {
      const amount = fields.amount.replace(/^\$/, '');
      if (!/^\d*\.?\d+$/.test(amount)) throw new Error('Write the amount as a plain number, such as 20.');
      const { isRepeat } = await postGrant(allowance, amount);
      const what = [`${quantity(amount, unit)} to `, named(key)];
      return isRepeat
        ? text('An earlier try had already granted ', what, ', so nothing more was added.')
        : text('Granted ', what, '.');
    },
  });
}

/** @param {string} [target] Without one, the dialog asks for it. */
export function block(target) {
  /** @type {[string, string][]} */
  const lengths = [
    ['10min', '10 minutes'],
    ['1h', 'An hour'],
    ['1day', 'A day'],
    ['7day', 'A week'],
    ['', 'Until it is lifted'],
  ];
  const targetInput = h('input', { name: 'target', required: true, autofocus: true, autocomplete: 'off' });
  ask({
    title: target ? 'Block this client?' : 'Block a client',
    body: [
      text(
        'Every request of ',
        target ? named(target) : 'the client',
        ' gets 403, on every node, within a second.',
      ),
      !target &&
        field('Client', targetInput, 'An address, a network such as 203.0.113.0/24, or tenant:NAME.'),
      field('For', select('for', lengths, '1h')),
      field(
        'Reason',
        h('input', { name: 'reason', maxlength: 500, autocomplete: 'off' }),
        'The client never sees it.',
      ),
    ],
    confirm: 'Block',
    danger: true,
    async send(fields) {
      const made = await call('POST', 'v1/blocks', { target, ...fields, for: fields.for || null });
      return text(
        named(made.target),
        ` is blocked until ${made.until ? timeText(made.until) : 'you lift the block'}.`,
      );
    },
  });
}

/** @param {Block} entry */
export function unblock({ target, kind }) {
  ask({
    title: `Lift this ${kind}?`,
    body: [
      text(named(target), ' is let in again, and its earlier bans are forgotten.'),
      kind === 'ban' &&
        text('The limit that banned it is refilled, unless that is a budget in dollars or a balance.'),
    ],
    confirm: 'Unblock',
    danger: true,
    async send() {
      /** A repeat may have no body. @type {{ still_blocked_by: Block[] } | null} */
      const lifted = await call('DELETE', withQuery('v1/blocks', { target }));
      const wider = lifted?.still_blocked_by ?? [];
      return [
        text(`The ${kind} of `, named(target), ' is lifted.'),
        wider.map((each) =>
          notice('warning', 'It is still refused by the block of ', named(each.target), '.'),
        ),
      ];
    },
  });
}
