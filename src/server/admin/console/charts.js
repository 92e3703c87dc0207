// Stacked charts, drawn by Chart.js in the page's own colours.
import { h } from './dom.js';

/** @import { View } from './dom.js' */

/**
 * @typedef {object} Plot
 * @property {string} title What it shows, for a screen reader.
 * @property {'line' | 'bar'} type
 * @property {string[]} labels
 * @property {{ name: string, color: string, values: number[] }[]} series A colour names a CSS variable.
 * @property {(value: number) => string} format
 * @property {number} [leastTop] The scale reaches at least this far.
 */

const { Chart } = /** @type {any} */ (window);

/** Each canvas's chart, and what it last drew. @type {Map<HTMLCanvasElement, { chart: any, drawn: string }>} */
const charts = new Map();

/** Keeps a few evenly spaced labels. @param {{ chart: { width: number }, ticks: unknown[] }} axis */
function thinTicks(axis) {
  const step = Math.ceil((axis.ticks.length - 1) / (axis.chart.width < 500 ? 2 : 6)) || 1;
  axis.ticks = axis.ticks.filter((_, i) => i % step === 0);
}

/** @type {(plot: Plot, color: (name: string) => string) => object} */
const optionsOf = ({ format, leastTop, type }, color) => ({
  animation: false,
  maintainAspectRatio: false,
  interaction: { mode: 'index', intersect: false },
  elements: { point: { radius: 0 }, line: { borderWidth: 1.5, cubicInterpolationMode: 'monotone' } },
  plugins: {
    legend: { display: false },
    tooltip: {
      filter: (/** @type {any} */ item) => item.raw > 0,
      callbacks: { label: (/** @type {any} */ item) => ` ${item.dataset.label}: ${format(item.raw)}` },
    },
  },
  scales: {
    x: {
      stacked: true,
      grid: { display: false, drawBorder: false },
      ticks: {
        autoSkip: false,
        maxRotation: 0,
        align: type === 'line' ? 'inner' : 'center',
        color: color('quiet'),
      },
      afterBuildTicks: thinTicks,
    },
    y: {
      stacked: true,
      min: 0,
      suggestedMax: leastTop,
      grid: { drawBorder: false, color: color('line') },
      ticks: {
        maxTicksLimit: 5,
        color: color('quiet'),
        callback: (/** @type {number} */ value) => format(value),
      },
    },
  },
});

/** @type {(canvas: HTMLCanvasElement, plot: Plot) => void} */
function draw(canvas, plot) {
  const style = getComputedStyle(document.body);
  const color = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
  const drawn = JSON.stringify([plot, color('quiet')]);
  if (charts.get(canvas)?.drawn === drawn) return;

  Chart.defaults.font.family = style.fontFamily;
  const chart =
    charts.get(canvas)?.chart ?? new Chart(canvas, { type: plot.type, options: optionsOf(plot, color) });
  charts.set(canvas, { chart, drawn });
  chart.options = optionsOf(plot, color);
  chart.data.labels = plot.labels;
  chart.data.datasets = plot.series.map(({ name, values, color: tone }, i) => ({
    label: name,
    data: values,
    fill: i === 0 ? 'origin' : '-1',
    maxBarThickness: 36,
    borderColor: color(tone),
    backgroundColor: plot.type === 'line' ? `${color(tone)}38` : color(tone),
  }));
  chart.update();
}

/** @type {(plot: Plot) => View} */
export const chart = (plot) =>
  h(
    'div.chart',
    { key: plot.title },
    h('canvas', {
      role: 'img',
      'aria-label': plot.title,
      ref: (/** @type {HTMLCanvasElement} */ canvas) => draw(canvas, plot),
    }),
  );

/** The mark that ties a name to its series. @param {string} color */
export const swatch = (color) => h('span.swatch', { style: { background: `var(--${color})` } });

/** Chart.js keeps a chart until it is told that the canvas has left the page. */
export function dropUnusedCharts() {
  for (const [canvas, { chart }] of charts) {
    if (canvas.isConnected) continue;
    chart.destroy();
    charts.delete(canvas);
  }
}
