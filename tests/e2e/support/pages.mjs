// The project's Markdown pages, and the configs in and beside them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { root } from './environment.mjs';
import { runPenstock } from './penstock.mjs';

/** Every file below a folder of the project, by its path from the root. */
export function filesIn(folder) {
  return fs.readdirSync(path.join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const name = path.join(folder, entry.name);
    return entry.isDirectory() ? filesIn(name) : [name];
  });
}

export const read = (name) => fs.readFileSync(path.join(root, name), 'utf8');

export const pages = ['README.md', ...filesIn('docs'), ...filesIn('examples')].filter((name) =>
  name.endsWith('.md'),
);

const fenced = /^ *```(.*?) *\n(.*?)^ *```/gms;

const lastHeadingIn = (text) => [...text.replace(fenced, '').matchAll(/^#+ (.*)/gm)].at(-1)?.[1];

/** Every fenced block, as `{ page, heading, kind, text }`. */
export const blocks = pages.flatMap((page) =>
  [...read(page).matchAll(fenced)].map(({ 1: kind, 2: text, input, index }) => ({
    page,
    heading: lastHeadingIn(input.slice(0, index)),
    kind,
    text,
  })),
);

/** The blocks of these kinds. There must be some, so that no test passes by finding none. */
export function blocksOf(...kinds) {
  const found = blocks.filter(({ kind }) => kinds.includes(kind));
  assert.ok(found.length > 0, `the manual has no block of ${kinds}`);
  return found;
}

/** A page without its fenced blocks. */
export const proseOf = (page) => read(page).replace(fenced, '');

/** Every piece of `code` in a sentence or a table, as `{ page, text }`. */
export const spans = pages.flatMap((page) =>
  [...proseOf(page).matchAll(/`([^`]+)`/g)].map(([, text]) => ({ page, text })),
);

/** A value for each variable that a config needs, each different and long enough for any secret. */
export function variablesOf(config) {
  const names = [...config.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => name);
  const valueFor = (name) => (name === 'ALERT_URL' ? 'http://127.0.0.1:1/' : `${name}-`.padEnd(40, 'x'));
  return Object.fromEntries(names.map((name) => [name, valueFor(name)]));
}

export async function assertValid(file, what) {
  const { code, stderr } = await runPenstock(['validate', file], {
    env: variablesOf(fs.readFileSync(file, 'utf8')),
  });
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' }, `${what}:\n${stderr}`);
}
