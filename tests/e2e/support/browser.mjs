import assert from 'node:assert/strict';
import { cleanUp, findProgram } from './environment.mjs';

/** Headless Chromium under Playwright, closed when the test ends. */
export async function startBrowser(t) {
  const executablePath = findProgram('chromium', 'chromium-browser', 'google-chrome');
  assert.ok(executablePath, 'Chromium is not on PATH; scripts/test installs it');
  const { chromium } = await import('playwright-core');
  const browser = await chromium.launch({ executablePath, args: ['--no-proxy-server'], timeout: 120_000 });
  cleanUp(t, () => browser.close());
  return browser;
}

/** A page in a browser of its own. Options are its context's. */
export const openPage = async (t, options = {}) => (await startBrowser(t)).newPage(options);
