// The first page: what the whole fleet is doing at this moment.
import { link } from '../address.js';
import { h } from '../dom.js';
import { count, counted, latency } from '../format.js';
import { watch } from '../live.js';
import { aside, badge, card, meter, notice, quiet, relative, table, toned } from '../parts.js';
import { limitsTable } from './limits.js';
import { refusalsTable } from './refusals.js';
import { traffic } from './traffic.js';
import { whyBox } from './why.js';

/** @import { View } from '../dom.js' */
/** @import { Fleet, FleetNode, Refusal, Server } from '../types.js' */

const ROWS_SHOWN = 6;
const STORE_NAMES = new Map([
  ['memory', 'Limits are kept in memory'],
  ['sqlite', 'Limits are kept in memory and SQLite'],
  ['redis', 'Limits are shared through Redis or Valkey'],
]);

/** @type {(page: string, total: number) => View} */
const seeAll = (page, total) => total > 0 && h('a', { href: link(page) }, `See all ${count(total)}`);

/** What a shadow limit would do must not push out what is refused now. @param {Refusal[]} refusals */
function realFirst(refusals) {
  const isReal = (/** @type {Refusal} */ each) => !each.shadow && each.recent > 0;
  return [...refusals.filter(isReal), ...refusals.filter((each) => !isReal(each))];
}

/** @param {Server} server */
function serverState({ healthy, unhealthy_on }, nodeCount = 1) {
  if (healthy) return badge('Healthy', 'good');
  return [badge('Taken out', 'bad'), nodeCount > 1 && aside(`by ${unhealthy_on.join(', ')}`)];
}

/** @param {Server} server */
function load({ in_flight, limit }) {
  if (limit === null) return [count(in_flight), quiet(', no limit')];
  return [
    count(in_flight),
    quiet(` of ${count(limit)}`),
    meter(in_flight >= limit ? 'warning' : 'good', in_flight / limit),
  ];
}

/** @param {Fleet} fleet */
function serversCard({ upstreams, nodes }) {
  const rows = upstreams.flatMap((upstream) => upstream.servers.map((server) => ({ ...server, upstream })));
  const queues = upstreams.filter(({ waiting, shed }) => waiting > 0 || shed > 0);
  return card(
    'Upstream servers',
    null,
    table(
      rows,
      [
        ['Server', (row) => [h('strong.name', {}, row.upstream.upstream), aside(row.server)]],
        ['Health', (row) => serverState(row, nodes.length)],
        ['Latency', (row) => (row.latency_ms === null ? quiet('–') : latency(row.latency_ms)), 'number'],
        ['In flight', load, 'number'],
      ],
      'A server is listed here once its upstream has several URLs, a concurrency limit or a health check.',
    ),
    queues.map(({ upstream, waiting, shed }) =>
      h('p.footnote', {}, `${upstream}: ${count(waiting)} waiting now, ${count(shed)} shed since the start.`),
    ),
  );
}

/** @param {FleetNode} node */
function nodeState(node) {
  if (node.silent) return [badge('Silent', 'bad'), aside('last heard ', relative(node.last_contact))];
  if (node.store_problem) return badge('Store failing', 'bad');
  if (node.draining) return badge('Draining', 'warning');
  return node.last_reload_failed ? badge('Reload refused', 'warning') : badge('Up', 'good');
}

/** @param {Fleet} fleet */
function nodesCard({ nodes, store }) {
  /** @type {{ warnings: string[], evictions: number } | undefined} */
  const own = watch('v1/status', 60_000).data?.store;
  /** @type {(show: (node: FleetNode) => View) => (node: FleetNode) => View} */
  const ifHeard = (show) => (node) => (node.silent ? quiet('–') : show(node));
  const name = (/** @type {FleetNode} */ node) => [
    h('strong.name', {}, node.name),
    aside(
      node.is_self && nodes.length > 1 && 'this node · ',
      `${node.version} · started `,
      relative(node.started),
    ),
  ];
  return card(
    'Nodes',
    null,
    table(nodes, [
      ['Node', name],
      ['State', nodeState],
      ['Responses/s', ifHeard((node) => count(node.responses_per_second)), 'number'],
      ['Refused/s', ifHeard((node) => toned(node.refused_per_second, 'bad')), 'number'],
    ]),
    own?.warnings.map((warning) => notice('warning', warning)),
    h(
      'p.footnote',
      {},
      `${STORE_NAMES.get(store.kind) ?? store.kind}.`,
      own &&
        own.evictions > 0 &&
        ` This node has evicted ${counted(own.evictions, 'key')} to stay within max_keys.`,
    ),
  );
}

/** @type {(query: Record<string, string>, fleet: Fleet) => View} */
export const nowPage = (query, fleet) => [
  h('h1.unseen', {}, 'Now'),
  whyBox(''),
  traffic(query, fleet),
  card(
    'Who is refused',
    seeAll('refusals', fleet.refusals_total),
    refusalsTable(
      realFirst(fleet.refusals).slice(0, ROWS_SHOWN),
      'No one has been refused in the last hour.',
    ),
  ),
  h('div.pair', {}, serversCard(fleet), nodesCard(fleet)),
  card(
    'Limits',
    seeAll('limits', fleet.limits.length),
    limitsTable(fleet.limits.slice(0, ROWS_SHOWN), 'No limits are configured.'),
  ),
];
