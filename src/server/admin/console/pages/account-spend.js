// One tenant's or team's spend: by day and model, and its dearest calls.
import { link, withQuery } from '../address.js';
import { chart, swatch } from '../charts.js';
import { h } from '../dom.js';
import { count, counted, dollars } from '../format.js';
import { watch } from '../live.js';
import { accountLink, aside, badge, card, empty, loaded, moment, money, table } from '../parts.js';
import { daysOf, periodOf, periodTabs } from './period.js';
import { exactness, NO_CALLS, watchUsage } from './spend.js';

/** @import { View } from '../dom.js' */
/** @import { Live } from '../live.js' */
/** @import { Call, Usage } from '../types.js' */

const MODELS_SHOWN = 5;
const CALLS_SHOWN = 5;

/** The dearest models, each in a colour, and the rest together. @type {(byModel: Usage, daily: Usage) => View} */
function modelChart({ rows: models }, daily) {
  const { days, labels } = daysOf(daily);
  const names = [...models.map((row) => row.model), 'Other models'];
  const series = names.map((name, i) => ({
    name,
    color: i < models.length ? `series-${i}` : 'quiet',
    values: days.map(() => 0),
  }));
  for (const { day, model, usd } of daily.rows) {
    const band = series.find(({ name }) => name === model) ?? series[models.length];
    if (days.includes(day)) band.values[days.indexOf(day)] += Number(usd);
  }
  return chart({ title: 'Spend on each day, by model', type: 'bar', labels, series, format: dollars });
}

/** @param {Usage} usage */
const modelTable = ({ rows, total_rows }) => [
  table(rows, [
    ['Model', (row) => [swatch(`series-${rows.indexOf(row)}`), h('span.name', {}, row.model)]],
    ['Calls', (row) => count(row.requests), 'number'],
    ['Spend', (row) => money(row.usd, rows[0].usd), 'number'],
  ]),
  total_rows > rows.length &&
    h('p.footnote', {}, swatch('quiet'), counted(total_rows - rows.length, 'other model')),
];

/** @type {(calls: Call[], withTenant: boolean) => View} */
const callsTable = (calls, withTenant) =>
  table(
    calls,
    [
      ['Model', (row) => [h('strong.name', {}, row.model), aside(h('code', {}, row.request_id))]],
      withTenant && ['Tenant', (row) => accountLink('tenant', row.tenant)],
      ['Time (UTC)', (row) => moment(row.time), 'number'],
      ['Tokens in', (row) => count(row.input_tokens), 'number'],
      ['Tokens out', (row) => count(row.output_tokens), 'number'],
      [
        'Cost',
        (row) => [h('strong', {}, money(row.usd, calls[0].usd)), !row.exact && badge('estimated', 'warning')],
        'number',
      ],
    ],
    'No record of a call is kept for this period.',
  );

/** @type {(account: { tenant?: string, team?: string }, query: Record<string, string>) => View} */
export function accountSpend(account, query) {
  const period = periodOf(query);
  const filter = { ...account, ...period };
  const byModel = watchUsage({ ...filter, by: 'model', order: 'usd', limit: MODELS_SHOWN });
  const daily = watchUsage({ ...filter, by: 'day,model' });
  /** @type {Live<{ calls: Call[] }>} */
  const dearest = watch(withQuery('v1/calls', { ...filter, order: 'usd', limit: CALLS_SHOWN }), 30_000);
  const more = h(
    'a',
    { href: link('spend', { ...filter, by: account.team ? 'tenant' : 'model' }) },
    'Break down',
  );

  /** @param {Usage} usage */
  const spend = (usage) => {
    if (usage.requests === 0) return empty(NO_CALLS);
    const total = h(
      'p.total',
      {},
      h('span.value', {}, money(usage.usd)),
      ` in ${counted(usage.requests, 'call')}`,
      aside(exactness(usage)),
    );
    return h(
      'div.pair.uneven',
      {},
      h(
        'div',
        {},
        loaded(daily, (days) => modelChart(usage, days)),
      ),
      h('div.compact', {}, total, modelTable(usage)),
    );
  };
  return [
    card('Spend', [periodTabs(period), more], loaded(byModel, spend)),
    byModel.data?.requests !== 0 &&
      card(
        'Dearest calls',
        null,
        loaded(dearest, ({ calls }) => callsTable(calls, Boolean(account.team))),
      ),
  ];
}
