// The fleet's last two minutes: a figure and a band for each outcome, and the causes behind them.
import { linkHere } from '../address.js';
import { causeText, outcomeOf } from '../causes.js';
import { chart, swatch } from '../charts.js';
import { h } from '../dom.js';
import { now } from '../fleet.js';
import { count } from '../format.js';
import { card, table, tabs, tile } from '../parts.js';

/** @import { View } from '../dom.js' */
/** @import { Outcome } from '../causes.js' */
/** @import { Tone } from '../parts.js' */
/** @import { Fleet } from '../types.js' */

/** @typedef {{ name: string, color: string, tone: Tone, perSecond: number, total: number, values: number[] }} Band */

/** @type {[Outcome, string, Tone][]} */
const OUTCOMES = [
  ['served', 'Served', 'plain'],
  ['refused', 'Refused', 'bad'],
  ['shed', 'Shed', 'warning'],
  ['failed', 'Failed', 'bad'],
];
const SECONDS_KEPT = 120;

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((all, each) => all + each, 0);

/** @type {(fleet: Fleet) => Band[]} */
const responseBands = ({ responses }) =>
  OUTCOMES.map(([outcome, name, tone]) => {
    const causes = responses.filter(({ cause }) => outcomeOf(cause) === outcome);
    return {
      name,
      color: outcome,
      tone,
      perSecond: sum(causes.map((each) => each.per_second)),
      total: sum(causes.map((each) => each.count)),
      values: Array.from({ length: SECONDS_KEPT }, (_, i) => sum(causes.map((each) => each.each_second[i]))),
    };
  });

/** What the limits decided, which includes the checks that come over gRPC or RESP. @type {(fleet: Fleet) => Band[]} */
const decisionBands = ({ requests }) => [
  {
    name: 'Admitted',
    color: 'served',
    tone: 'plain',
    perSecond: requests.admitted_per_second,
    total: requests.admitted,
    values: requests.admitted_each_second,
  },
  {
    name: 'Refused',
    color: 'refused',
    tone: 'bad',
    perSecond: requests.refused_per_second,
    total: requests.refused + requests.unavailable,
    values: requests.refused_each_second,
  },
];

/** @param {Band} band */
const bandTile = ({ name, perSecond, total, tone }) =>
  tile(
    name,
    [count(perSecond), h('small', {}, '/s')],
    `${count(total)} since the start`,
    perSecond > 0 ? tone : 'plain',
  );

/** @param {Fleet} fleet */
function waitingTile({ requests, limits, upstreams }) {
  const [longest] = [...limits, ...upstreams].sort((a, b) => b.waiting - a.waiting);
  const waiting = requests.waiting + sum(upstreams.map((each) => each.waiting));
  const note = longest?.waiting
    ? `most for ${'limit' in longest ? longest.limit : longest.upstream}`
    : 'no one is in a queue';
  return tile('Waiting', count(waiting), note);
}

/** A fleet that has just started gets a shorter chart. @type {(bands: Band[], fleet: Fleet) => View} */
function bandChart(bands, { nodes }) {
  const age = (now() - Math.min(...nodes.map((node) => Date.parse(node.started)))) / 1000;
  const span = [30, 60].find((seconds) => age <= seconds) ?? SECONDS_KEPT;
  const last = (/** @type {number[]} */ values) => [values[0], ...values].slice(-span - 1);
  return chart({
    title: 'Requests in each recent second, by outcome',
    type: 'line',
    labels: Array.from({ length: span + 1 }, (_, i) => (i === span ? 'now' : `${span - i} s ago`)),
    series: bands.map(({ name, color, values }) => ({ name, color, values: last(values) })),
    format: count,
    leastTop: 4,
  });
}

/** @param {Fleet} fleet */
function causesTable({ responses }) {
  const ranked = responses
    .filter((each) => each.count > 0)
    .sort((a, b) => b.per_second - a.per_second || b.count - a.count);
  return table(
    ranked,
    [
      ['Cause', ({ cause }) => [swatch(outcomeOf(cause)), causeText(cause)]],
      ['Now/s', (row) => count(row.per_second), 'number'],
      ['In all', (row) => count(row.count), 'number'],
    ],
    'No responses yet.',
  );
}

/** @type {(query: Record<string, string>, fleet: Fleet) => View} */
export function traffic(query, fleet) {
  const onlyDecides = fleet.responses.every((each) => each.count === 0) && fleet.requests.admitted > 0;
  const showsDecisions = query.count ? query.count === 'decisions' : onlyDecides;
  const bands = showsDecisions ? decisionBands(fleet) : responseBands(fleet);
  const choice = tabs('What to count', [
    ['Responses', linkHere({ count: 'responses' }), !showsDecisions],
    ['Limits’ decisions', linkHere({ count: 'decisions' }), showsDecisions],
  ]);
  const legend = bands.map(({ name, color }) => h('span', {}, swatch(color), name));
  return [
    h('div.tiles', {}, bands.map(bandTile), waitingTile(fleet)),
    h(
      'div.pair.uneven',
      {},
      card('Requests a second', choice, bandChart(bands, fleet), h('p.legend', {}, legend)),
      card('Responses by cause', null, h('div.compact', {}, causesTable(fleet))),
    ),
  ];
}
