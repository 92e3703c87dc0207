// Draws what `penstock compare --json` prints. Text from the trace is only ever set as text.

/**
 * @typedef {{ algorithm: string, admitted: number, worst_burst: number, worst_spike: number,
 *   mean_delay: number, longest_delay: number, bytes_a_key: number, nanoseconds_a_decision: number,
 *   timeline: number[] }} Trial
 * @typedef {{ trace: string, rate: string, amount: number, requests: number, algorithms: Trial[],
 *   wrongly_admitted: number, wrongly_refused: number, busiest_key: string, step: number,
 *   offered: number[] }} Comparison
 */

const { Chart } = /** @type {any} */ (globalThis);
const colours = ['#2f7ed8', '#139a8a', '#8a5cd6', '#d9822b', '#d14b6a'];
const whole = new Intl.NumberFormat('en');
const rounded = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const theme = getComputedStyle(document.documentElement);

/** @param {number} seconds */
function span(seconds) {
  if (seconds >= 172_800) return `${rounded.format(seconds / 86_400)} d`;
  if (seconds >= 7200) return `${rounded.format(seconds / 3600)} h`;
  return seconds >= 600 ? `${rounded.format(seconds / 60)} min` : `${rounded.format(seconds)} s`;
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
function part(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/**
 * @param {Element} parent
 * @param {string} tag
 */
function add(parent, tag, text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

/**
 * @param {Element} body
 * @param {Trial} trial
 * @param {number} amount
 */
function addRow(body, trial, amount) {
  const row = add(body, 'tr');
  add(row, 'th', trial.algorithm);
  add(row, 'td', whole.format(trial.admitted));
  add(row, 'td', whole.format(trial.worst_burst)).classList.toggle('over', trial.worst_burst > amount);
  add(row, 'td', whole.format(trial.worst_spike));
  add(row, 'td', span(trial.mean_delay));
  add(row, 'td', span(trial.longest_delay));
  add(row, 'td', whole.format(trial.bytes_a_key));
  add(row, 'td', `${whole.format(trial.nanoseconds_a_decision)} ns`);
}

/**
 * @param {Element} charts
 * @param {{ label: string, data: number[], colour: string, step: number, highest: number }} series
 */
function addChart(charts, { label, data, colour, step, highest }) {
  const figure = add(charts, 'figure');
  add(figure, 'figcaption', label);
  const canvas = add(add(figure, 'div'), 'canvas');
  canvas.setAttribute('role', 'img');
  canvas.setAttribute('aria-label', `${label} over time`);
  new Chart(canvas, {
    type: 'bar',
    data: {
      labels: data.map((_, i) => span(i * step)),
      datasets: [{ label, data, backgroundColor: colour, barPercentage: 1, categoryPercentage: 1 }],
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      plugins: { legend: { display: false } },
      scales: {
        x: { grid: { display: false }, ticks: { maxTicksLimit: 4, maxRotation: 0 } },
        y: { suggestedMax: highest, ticks: { maxTicksLimit: 4, precision: 0 } },
      },
    },
  });
}

/** @param {Comparison} comparison */
function addSection({ trace, rate, amount, requests, algorithms, busiest_key, step, offered, ...wrong }) {
  const template = /** @type {HTMLTemplateElement} */ (part(document, 'template'));
  const section = part(document, 'main').appendChild(document.importNode(template.content.children[0], true));
  part(section, 'h2').textContent = trace;
  part(section, '.size').textContent =
    `${whole.format(requests)} request${requests === 1 ? '' : 's'} at ${rate}`;
  part(section, '.wrong').textContent =
    `Compared with sliding_log, sliding_counter wrongly admitted ${whole.format(wrong.wrongly_admitted)} ` +
    `and wrongly refused ${whole.format(wrong.wrongly_refused)}.`;
  const whose = busiest_key ? ` around the heaviest burst, from ${busiest_key},` : '';
  part(section, 'h3').textContent = `What got through${whose} in steps of ${span(step)}`;

  const charts = part(section, '.charts');
  const highest = Math.max(...offered, ...algorithms.flatMap((trial) => trial.timeline));
  addChart(charts, { label: 'offered', data: offered, colour: '#8793a3', step, highest });
  algorithms.forEach((trial, i) => {
    addRow(part(section, 'tbody'), trial, amount);
    addChart(charts, { label: trial.algorithm, data: trial.timeline, colour: colours[i], step, highest });
  });
}

Chart.defaults.color = theme.getPropertyValue('--soft');
Chart.defaults.borderColor = theme.getPropertyValue('--line');
JSON.parse(part(document, '#data').textContent ?? '[]').forEach(addSection);

export {};
