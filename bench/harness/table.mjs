/**
 * @typedef {number | { within: number }} Target How many times better than the peer Penstock must be, or by
 *   how many percent it may be worse.
 */

/**
 * @typedef {object} Row
 * @property {string} work
 * @property {string} unit Such as `µs`, `ns`, `B` or `/s`. Less is better, except for units that end in `/s`.
 * @property {number} penstock
 * @property {{ name: string, value: number }} [peer]
 * @property {number} [floor] What the same work costs with the product taken out.
 * @property {Target} [mustReach]
 * @property {Target} [goal]
 * @property {boolean} [absolute] `mustReach` and `goal` are figures in `unit`, not ratios.
 */

const digits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

/** @param {Row} row */
function cellsOf({ work, unit, penstock, peer, floor, mustReach, goal, absolute }) {
  /** @param {number} [value] */
  const figure = (value) => (value === undefined ? '' : `${digits.format(value)} ${unit}`);
  /** @param {number} other */
  const ratioTo = (other) => (unit.endsWith('/s') ? penstock / other : other / penstock);
  const ratio = peer ? ratioTo(peer.value) : Number.NaN;
  /** @type {(target: string, met: boolean) => string} */
  const verdict = (target, met) => `${target} ${met ? 'met' : '**missed**'}`;
  /** @param {Target} [target] */
  const judged = (target) => {
    if (target === undefined || !(absolute || peer)) return '';
    if (typeof target === 'object')
      return verdict(`within ${target.within}%,`, ratio >= 100 / (100 + target.within));
    if (absolute) return verdict(figure(target), ratioTo(target) >= 1);
    return verdict(`${digits.format(target)}x`, ratio >= target);
  };
  return [
    work,
    figure(penstock),
    peer ? `${figure(peer.value)} ${peer.name}` : '',
    figure(floor),
    ratio > 0 && Number.isFinite(ratio) && unit !== '%' ? `${digits.format(ratio)}x` : '',
    judged(mustReach),
    judged(goal),
  ];
}

/**
 * The rows as Markdown, without the columns that none of them fills. A ratio over 1 is in Penstock's favour.
 * @param {Row[]} rows
 */
export function formatTable(rows) {
  const titles = ['Work', 'Penstock', 'Peer', 'Floor', 'Ratio', 'Must reach', 'Goal'];
  const body = rows.map(cellsOf);
  /** @param {string[]} cells */
  const used = (cells) => cells.filter((_, i) => body.some((row) => row[i] !== ''));
  /** @param {string[]} cells */
  const line = (cells) => `| ${used(cells).join(' | ')} |`.replaceAll('|  ', '| ');
  return [line(titles), `|${'---|'.repeat(used(titles).length)}`, ...body.map(line)].join('\n');
}
