// What the top of every page says of the server.
import { clockText } from './format.js';

/** @import { Live } from './live.js' */
/** @import { Tone } from './parts.js' */
/** @import { Fleet, FleetNode } from './types.js' */

/** @typedef {{ state: string, tone: Tone, problems: string[] }} Health */

/** The worst comes first. @type {(fleet: Fleet) => [state: string, tone: Tone, problem: string | false][]} */
function checks({ store, nodes, upstreams }) {
  const names = (/** @type {(node: FleetNode) => unknown} */ test) =>
    nodes
      .filter(test)
      .map((node) => node.name)
      .join(', ');
  const silent = names((node) => node.silent);
  const cutOff = names((node) => !node.silent && node.store_problem);
  const refusedReload = names((node) => !node.silent && node.last_reload_failed);
  const draining = names((node) => node.is_self && node.draining);
  const out = upstreams.flatMap(({ servers }) =>
    servers.filter((each) => !each.healthy).map((each) => each.server),
  );
  return [
    [
      'Store failing',
      'bad',
      store.problem
        ? `The store is failing: ${store.problem}`
        : cutOff !== '' && `The store is failing for ${cutOff}.`,
    ],
    [
      'Node silent',
      'warning',
      silent !== '' && `No word from ${silent}. The figures leave out silent nodes.`,
    ],
    [
      'Server out',
      'warning',
      out.length > 0 && `Taken out of their pools after failures: ${out.join(', ')}.`,
    ],
    [
      'Reload refused',
      'warning',
      refusedReload !== '' &&
        `The last reload of ${refusedReload} was refused, so the config before it is still in force.`,
    ],
    ['Draining', 'warning', draining !== '' && 'This node is stopping.'],
  ];
}

/** @type {(fleet: Live<Fleet>) => Health} */
export function health({ data, error, received, isOld }) {
  if (isOld) {
    const cause = error?.status ? error.message : 'Penstock is not responding.';
    const age = received ? ` These figures are old: the last contact was at ${clockText(received)} UTC.` : '';
    return { state: 'No contact', tone: 'bad', problems: [`${cause}${age}`] };
  }
  if (!data) return { state: 'Connecting', tone: 'plain', problems: [] };
  const failed = checks(data).filter(([, , problem]) => problem);
  const [state, tone] = failed[0] ?? ['Healthy', 'good'];
  return { state, tone, problems: failed.map(([, , problem]) => String(problem)) };
}
