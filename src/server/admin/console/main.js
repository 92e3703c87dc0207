// The frame around every page: the menu, the server's state, and which page the address names.
import { address, link } from './address.js';
import { hasToken, isLocked, signOut } from './api.js';
import { dropUnusedCharts } from './charts.js';
import { h, render } from './dom.js';
import { watchFleet } from './fleet.js';
import { health } from './health.js';
import { watching } from './live.js';
import { teamPage, tenantPage } from './pages/account.js';
import { teamsPage, tenantsPage } from './pages/accounts.js';
import { auditPage } from './pages/audit.js';
import { blocksPage } from './pages/blocks.js';
import { budgetsPage } from './pages/budgets.js';
import { limitsPage } from './pages/limits.js';
import { nowPage } from './pages/now.js';
import { refusalsPage } from './pages/refusals.js';
import { signInPage } from './pages/sign-in.js';
import { spendPage } from './pages/spend.js';
import { whyPage } from './pages/why.js';
import { badge, empty, notice, pageHead } from './parts.js';

/** @import { View } from './dom.js' */
/** @import { Fleet } from './types.js' */

/** How often the page looks for calls that are due and figures that have grown old. */
const TICK_MS = 250;

/** @typedef {{ title: string, view: (query: Record<string, string>, fleet: Fleet) => View, under?: string }} Page */

/** A page that is not `under` another is in the menu. @type {Map<string, Page>} */
const PAGES = new Map([
  ['', { title: 'Now', view: nowPage }],
  ['why', { title: 'Why', view: whyPage, under: '' }],
  ['refusals', { title: 'Refusals', view: refusalsPage, under: '' }],
  ['limits', { title: 'Limits', view: limitsPage, under: '' }],
  ['tenants', { title: 'Tenants', view: tenantsPage }],
  ['tenant', { title: 'Tenant', view: tenantPage, under: 'tenants' }],
  ['teams', { title: 'Teams', view: teamsPage }],
  ['team', { title: 'Team', view: teamPage, under: 'teams' }],
  ['spend', { title: 'Spend', view: spendPage }],
  ['budgets', { title: 'Budgets', view: budgetsPage }],
  ['blocks', { title: 'Blocks', view: blocksPage }],
  ['audit', { title: 'Audit', view: auditPage }],
]);

/** @type {Page} */
const NO_SUCH_PAGE = {
  title: 'No such page',
  view: () => pageHead('No such page', 'The address may have been cut short.'),
};

const brand = h('a.brand', { href: link('') }, h('img', { src: 'icon.svg', alt: '' }), 'Penstock');

/** @param {string} section */
function menu(section) {
  const item = (/** @type {[string, Page]} */ [name, { title, under }]) =>
    under === undefined && h('a', { href: link(name), 'aria-current': name === section && 'page' }, title);
  return h('nav.menu', { 'aria-label': 'Sections' }, [...PAGES].map(item));
}

function frame() {
  if (isLocked()) return [h('header', {}, brand), h('main', { key: 'sign-in' }, signInPage())];

  const { page: name, query } = address();
  const page = PAGES.get(name) ?? NO_SUCH_PAGE;
  const fleet = watchFleet();
  const { state, tone, problems } = health(fleet);
  document.title = [query.name ?? query.target, page.title, 'Penstock'].filter(Boolean).join(' · ');
  const session = h(
    'div.session',
    {},
    fleet.data?.can_change === false && badge('Read only'),
    h('span', { role: 'status', 'aria-label': 'State' }, badge(state, tone)),
    hasToken() && h('button.link', { onclick: signOut }, 'Sign out'),
  );
  return [
    h('header', {}, brand, menu(page.under ?? name), session),
    h(
      'div.problems',
      { role: 'alert' },
      problems.map((problem) => notice(tone, problem)),
    ),
    h(
      'main',
      { key: `${name} ${query.name}`, tabindex: -1, class: fleet.isOld && 'old' },
      fleet.data ? page.view(query, fleet.data) : !fleet.error && empty('Loading…'),
    ),
  ];
}

const root = document.body.appendChild(document.createElement('div'));

function draw() {
  if (document.hidden) return;
  watching(() => render(root, frame()));
  dropUnusedCharts();
}

/** Does what a browser does for a new page: starts at the top, for the eye and for the keyboard. */
function navigate() {
  const before = root.querySelector('main');
  const wasPaging = document.activeElement?.closest('.pager');
  draw();
  const main = root.querySelector('main');
  if (main === before && !wasPaging) return;
  main?.focus({ preventScroll: true });
  window.scrollTo(0, 0);
}

/** `/` goes to the page's search box. @param {KeyboardEvent} event */
function jumpToSearch(event) {
  const isTyping = /** @type {Element} */ (event.target).closest('input, select, dialog');
  /** @type {HTMLInputElement | null} */
  const box = root.querySelector('[role=search] input');
  if (event.key !== '/' || isTyping || !box) return;
  event.preventDefault();
  box.focus();
  box.select();
}

window.addEventListener('redraw', draw);
window.addEventListener('hashchange', navigate);
document.addEventListener('visibilitychange', draw);
document.addEventListener('keydown', jumpToSearch);
setInterval(draw, TICK_MS);
draw();
