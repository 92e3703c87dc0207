// The console in a real browser, found and read as a person or a screen reader would.
import assert from 'node:assert/strict';
import { adminToken } from './admin.mjs';
import { cleanUp, until } from './environment.mjs';

/** Waits until the element's text, with white space made single, matches. Returns the match. */
export function shows(locator, pattern) {
  let text;
  const look = async () => {
    text = (await locator.allInnerTexts()).join(' ').replace(/\s+/g, ' ').trim();
    return text.match(pattern);
  };
  return until(look, () => `${pattern} in: ${text}`);
}

/**
 * Points at a button or a link, and presses Enter on it. A click would be lost if a card that has just loaded moved
 * it while the mouse button was down.
 */
export async function activate(locator) {
  await locator.hover();
  await locator.press('Enter');
}

/**
 * Opens the console of the admin listener at `origin`, and signs in unless `token` is null. The test fails if a
 * script throws, if the Content-Security-Policy stops something, or if the page asks another origin for anything.
 */
export async function openConsole(t, browser, origin, { at = '', token = adminToken, ...options } = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (line) => line.type() === 'error' && !/^Failed to load/.test(line.text()) && faults.push(line.text()),
  );
  page.on('request', (sent) => new URL(sent.url()).origin === origin || faults.push(sent.url()));
  cleanUp(t, async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });

  // The browser tells the page of a new address only later, and until then a test would read the old page.
  const announceAddress = () => page.evaluate(() => dispatchEvent(new Event('hashchange')));
  const ui = {
    page,
    main: page.getByRole('main'),
    dialog: page.getByRole('dialog'),
    state: page.getByRole('status', { name: 'State' }),
    card: (name) => page.getByRole('region', { name, exact: true }),
    go: (address) => page.goto(`${origin}/#/${address}`).then(announceAddress),
    follow: (name) => activate(page.getByRole('link', { name, exact: true }).first()).then(announceAddress),
    press: (name) => activate(ui.main.getByRole('button', { name, exact: true })),
    answer: (name) => ui.dialog.getByRole('button', { name, exact: true }).click(),
    async type(label, text) {
      await page.getByLabel(label).fill(text);
      await page.keyboard.press('Enter');
    },
    /** Confirms the dialog, waits for it to report `result`, and closes it. */
    async confirm(name, result) {
      await ui.answer(name);
      const match = await shows(ui.dialog.getByRole('status'), result);
      await ui.answer('Done');
      return match;
    },
  };
  await ui.go(at);
  if (token !== null) {
    await ui.type('Admin token', token);
    await ui.state.waitFor();
  }
  return ui;
}
