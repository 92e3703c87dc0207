import { block, unblock } from '../actions.js';
import { link, withQuery } from '../address.js';
import { h, submitting } from '../dom.js';
import { canChange } from '../fleet.js';
import { count } from '../format.js';
import { watch } from '../live.js';
import { action, badge, loaded, pageHead, quiet, relative, table, targetLink } from '../parts.js';

/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { Block } from '../types.js' */

const MOST_SHOWN = 200;

/** @type {(blocks: Block[], ifEmpty?: string) => View} */
export const blocksTable = (blocks, ifEmpty) =>
  table(
    blocks,
    [
      ['Client', (row) => [targetLink(row.target), badge(row.kind, row.kind === 'ban' ? 'warning' : 'bad')]],
      ['Reason', (row) => (row.reason ? h('span.name', {}, row.reason) : quiet('None given')), 'wide'],
      ['Began', (row) => relative(row.since), 'number'],
      ['Ends', (row) => (row.until ? relative(row.until) : 'when lifted'), 'number'],
      canChange() && [
        'Actions',
        (row) => action('Unblock', () => unblock(row), { label: `Unblock ${row.target}` }),
        'actions',
      ],
    ],
    ifEmpty,
  );

/** It waits for Enter, since half an address is no address. @param {string} value */
function targetBox(value) {
  const label = 'Address, network or tenant:NAME';
  const find = (/** @type {Record<string, string>} */ { target }) => {
    location.hash = link('blocks', { target });
  };
  return h(
    'form.search',
    { role: 'search', onsubmit: submitting(find) },
    h('input', { type: 'search', name: 'target', 'aria-label': label, placeholder: label, value }),
  );
}

/** @type {(query: Record<string, string>) => View} */
export function blocksPage({ target = '' }) {
  /** @type {Live<{ blocks: Block[], total: number }>} */
  const list = watch(withQuery('v1/blocks', { target }), 5000);
  return [
    pageHead(
      'Blocks and bans',
      'An operator makes a block. A limit bans a client that will not stop.',
      targetBox(target),
      action('Block a client', () => block()),
    ),
    h(
      'div.card',
      {},
      loaded(list, ({ blocks, total }) => [
        blocksTable(
          blocks.slice(0, MOST_SHOWN),
          target ? `Nothing blocks or bans ${target}.` : 'No one is blocked or banned.',
        ),
        total > MOST_SHOWN &&
          h(
            'p.footnote',
            {},
            `The first ${MOST_SHOWN} of ${count(total)}: blocks, then bans, newest first. Search to find another.`,
          ),
      ]),
    ),
  ];
}
