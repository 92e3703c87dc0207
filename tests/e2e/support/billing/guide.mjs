// Follows the guide to coding agents, with stand-ins in place of the providers.
import assert from 'node:assert/strict';
import { blocks } from '../pages.mjs';
import { runPenstock } from '../penstock.mjs';
import { newReader } from '../reader.mjs';
import { startAnthropic } from './anthropic.mjs';
import { startGemini } from './gemini.mjs';
import { startOpenAi } from './openai.mjs';

/** The guide's blocks for one agent, as `{ kind, text }`, by the heading that they are under. */
export const settingsFor = (heading) =>
  blocks.filter((block) => block.page === 'docs/guides/coding-agents.md' && block.heading === heading);

/** Runs a command that must succeed, and returns what it printed. */
export async function outputOf(args, cwd) {
  const { code, stdout, stderr } = await runPenstock(args, { cwd });
  assert.equal(code, 0, stderr);
  return stdout;
}

/** The config with its listeners on free ports, and each of `upstreams` (from URL to URL) replaced. */
export function withStandIns(original, upstreams) {
  let config = original.replaceAll(/:(8080|9090)/g, ':0');
  for (const [real, standIn] of Object.entries(upstreams)) config = config.replaceAll(real, standIn);
  assert.doesNotMatch(config, /https:/, 'every upstream is a stand-in');
  return config;
}

/** Runs `init`, `serve` and `keys create`. The config gets the test's addresses and an access log. */
export async function runThreeCommands(t, lines, { upstreams, env }) {
  const [init, serve, createKey, ...more] = lines;
  assert.deepEqual(more, []);
  const reader = await newReader(t, { guide: 'coding-agents', standIns: upstreams, env });
  const printed = await reader.run(init);
  await reader.save('access_log: true\n');
  await reader.run(serve);
  const key = await reader.run(createKey);
  return { penstock: reader.penstock, key, cwd: reader.cwd, printed: `${printed}\n` };
}

export async function startProviders(t) {
  const env = {
    ANTHROPIC_API_KEY: 'made-up-anthropic-key',
    OPENAI_API_KEY: 'made-up-openai-key',
    GEMINI_API_KEY: 'made-up-gemini-key',
  };
  const providers = {
    anthropic: await startAnthropic(t, env.ANTHROPIC_API_KEY),
    openai: await startOpenAi(t, env.OPENAI_API_KEY),
    gemini: await startGemini(t, env.GEMINI_API_KEY),
  };
  const upstreams = {
    'https://api.anthropic.com': providers.anthropic.url,
    'https://api.openai.com': providers.openai.url,
    'https://generativelanguage.googleapis.com': providers.gemini.url,
  };
  return { providers, upstreams, env };
}

export async function followGuide(t) {
  const { providers, ...surroundings } = await startProviders(t);
  const [{ text }] = settingsFor('The server');
  return { providers, ...(await runThreeCommands(t, text.trim().split('\n'), surroundings)) };
}

export function toNanoUsd(usd) {
  const [whole, fraction = ''] = String(usd).split('.');
  return Number(whole + fraction.padEnd(9, '0'));
}

/** The totals of `penstock usage`. */
export async function booked(cwd) {
  const { requests, usd, estimated } = JSON.parse(
    await outputOf(['usage', '--json', '--data-dir', 'penstock-data'], cwd),
  );
  return { requests, nanoUsd: toNanoUsd(usd), estimatedNanoUsd: toNanoUsd(estimated.usd) };
}

/** Asserts that Penstock has booked the stand-in's calls, at the stand-in's prices to the nano-dollar. */
export async function assertSameBill(cwd, standIn) {
  const { requests, nanoUsd } = await booked(cwd);
  assert.deepEqual(standIn.faults, []);
  assert.deepEqual({ requests, nanoUsd }, { requests: standIn.tally.length, nanoUsd: standIn.nanoUsd });
}

/** After a stream that broke, Penstock adds an estimate of the few words that it saw: under a tenth of a cent. */
export async function assertCloseBill(cwd, standIn) {
  const { nanoUsd, estimatedNanoUsd } = await booked(cwd);
  const excess = nanoUsd - standIn.nanoUsd;
  assert.deepEqual(standIn.faults, []);
  assert.ok(
    excess >= 0 && excess <= Math.min(estimatedNanoUsd, 1_000_000),
    `${excess} nano-dollars too many`,
  );
}
