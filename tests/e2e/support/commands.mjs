// The commands that the manual shows: reading them from a page, running them, and comparing their output.
import assert from 'node:assert/strict';
import { binary } from './penstock.mjs';
import { runProgram } from './program.mjs';

/** What may run. Any other command fails the test, until it is known to stay on the test's own servers. */
const runnable =
  /^(penstock (audit|batch|block|blocks|chat|compare|explain|init|keys|prices|replay|serve|unblock|usage|store|validate|why)|curl|echo|export|jq|redis-cli|sqlite3)( |$)/;

/** An error in a response becomes an exit status, and output is as at a terminal. */
const shellPrelude = `set -euo pipefail
penstock() { "$PENSTOCK" "$@"; }
curl() { command curl -q --silent --show-error --fail-with-body "$@"; }
redis-cli() { command redis-cli -e --no-raw "$@"; }
`;

/** A block's commands, each with the output shown for it. In a `console` block they begin with `$`. */
export function commandsOf({ kind, text }) {
  const joined = text.replace(/ *\\\n */g, ' ');
  const entries = kind === 'console' ? joined.split(/^\$ /m) : joined.split('\n');
  return entries
    .map((entry) => entry.split('\n'))
    .map(([line, ...shown]) => ({ line: line.replace(/(^| +)# .*/, ''), shown: shown.join('\n').trim() }))
    .filter(({ line }) => line !== '');
}

/** The text with each key of `table` replaced by its value. */
export const replaced = (text, table) =>
  Object.entries(table).reduce((result, [from, to]) => result.replaceAll(from, to), text);

/** Throws unless the command is a known one, and names only the addresses in `own`. */
export function assertConfined(line, own) {
  assert.match(line, runnable, `an unknown command: ${line}`);
  assert.doesNotMatch(line.replace(/'[^']*'/g, ''), /[|;&`]|\$\(/, `more than one command: ${line}`);
  // `explain` sends nothing to the URL that it is given, and fetches keys only for a token in a header.
  if (line.startsWith('penstock explain') && !line.includes('--header')) return;
  const named = line.match(/(?<=:\/\/)[^\s/'"]+|[\w.-]+:\d+|(?<= )-[hpu] \S+/g) ?? [];
  for (const address of named) assert.ok(own.includes(address), `${address} is not the test's: ${line}`);
  assert.doesNotMatch(line, /--config (?!penstock\.yaml)/, `another config may name any address: ${line}`);
  if (/^(curl|redis-cli)/.test(line)) assert.ok(named.length > 0, `a default address: ${line}`);
  if (line.startsWith('penstock serve'))
    assert.match(line, /--(listen|config) /, `a default address: ${line}`);
}

/** Runs a line in bash, with no variables but `env` and the search path. Returns `{ code, stdout, stderr }`. */
export async function runInShell(line, { cwd, env }) {
  const variables = Object.entries({ ...env, PATH: process.env.PATH, PENSTOCK: binary });
  const args = [
    '-i',
    ...variables.map((pair) => pair.join('=')),
    'bash',
    '--norc',
    '-c',
    shellPrelude + line,
  ];
  const result = await runProgram('env', args, { cwd });
  assert.doesNotMatch(result.stdout + result.stderr, /Sanitizer|runtime error:/);
  return result;
}

/** Output is as shown if it differs only in spacing and where the page has `...`. */
export function assertAsShown(output, shown) {
  const pieces = shown.split('...').map((piece) => piece.replace(/\s+/g, '').replace(/\W/g, '\\$&'));
  assert.match(output.replace(/\s+/g, ''), new RegExp(`^${pieces.join('.*')}$`), `it printed:\n${output}`);
}
