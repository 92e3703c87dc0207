import { link, withQuery } from '../address.js';
import { h } from '../dom.js';
import { sizeOf, withPlainTimes, words } from '../format.js';
import { watch } from '../live.js';
import { aside, loaded, moment, PAGE_SIZE, pageHead, pager, quiet, table, targetLink } from '../parts.js';

/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { AuditEntry, Paged } from '../types.js' */

/** @type {(query: { target?: string, after?: string, limit: number }) => Live<Paged<{ entries: AuditEntry[] }>>} */
export const watchAudit = (query) => watch(withQuery('v1/audit', query), 10_000);

/** @type {(value: any) => string} */
function valueText(value) {
  if (value === null || value === undefined) return '';
  if (Array.isArray(value)) return value.map(valueText).join(', ');
  if (typeof value !== 'object') return withPlainTimes(String(value));
  if (value.algorithm) return `${value.limit} ${sizeOf(value)}`;
  if (value.ends_with) return value.label ? `${value.id} (${value.label})` : value.id;
  return JSON.stringify(value);
}

/** @type {(value: unknown) => Record<string, unknown>} */
const fieldsOf = (value) =>
  value === null || (typeof value === 'object' && !Array.isArray(value)) ? { ...value } : { value };

/** The entry's own action, target and time already say these. */
const REPEATED_FIELDS = new Set(['target', 'key', 'kind', 'since', 'granted_at']);

/** Each field that differs, with its old and new value. @param {AuditEntry} entry */
function changes(entry) {
  const [before, after] = [fieldsOf(entry.old), fieldsOf(entry.new)];
  return Object.keys({ ...before, ...after }).map((name) => {
    const [was, is] = [valueText(before[name]), valueText(after[name])];
    return (
      was !== is &&
      !REPEATED_FIELDS.has(name) &&
      h(
        'div.name',
        {},
        quiet(`${words(name)} `),
        was && h('del', {}, was),
        was && is && ' → ',
        is && h('ins', {}, is),
      )
    );
  });
}

/** @param {string} target */
const targetView = (target) =>
  /^(tenant:|team:|[\da-f.:]+(\/\d+)?$)/.test(target) ? targetLink(target) : target;

/** @type {(entries: AuditEntry[], ifEmpty: string) => View} */
export const auditTable = (entries, ifEmpty) =>
  table(
    entries,
    [
      ['Action', (row) => [h('strong', {}, words(row.action)), aside(targetView(row.target))]],
      ['Change', changes, 'wide'],
      ['From', (row) => h('span', { title: `on ${row.node}` }, row.address), 'number'],
      ['Time (UTC)', (row) => moment(row.time), 'number'],
    ],
    ifEmpty,
  );

/** @type {(query: Record<string, string>) => View} */
export const auditPage = ({ target, after }) => [
  pageHead(
    'Audit',
    target
      ? ['Changes to ', targetView(target), ', newest first.']
      : 'Every change made through the admin API, newest first.',
    target && h('a.button', { href: link('audit') }, 'Show all changes'),
  ),
  h(
    'div.card',
    {},
    loaded(watchAudit({ target, after, limit: PAGE_SIZE }), ({ entries, next }) => [
      auditTable(entries, 'Nothing has been changed yet.'),
      pager(next, ''),
    ]),
  ),
];
