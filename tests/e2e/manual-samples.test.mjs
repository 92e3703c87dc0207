// The configs and code in the README and docs work, and their links lead somewhere.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import OpenAI from 'openai';
import { startManaged } from './support/admin.mjs';
import { findProgram, makeCertificate, root, runProgram, temporaryDirectory } from './support/index.mjs';
import { assertValid, blocks, blocksOf, pages, proseOf, read } from './support/pages.mjs';
import { chatBody } from './support/provider.mjs';
import { nginxConfig } from './support/service.mjs';

test('every block is of a kind that a test checks, or is known not to be', () => {
  const checked = [
    'sh',
    'console',
    'yaml',
    'yaml fragment',
    'yaml prometheus',
    'nginx',
    'cpp',
    'cmake',
    'js',
    'csv', // The input of commands in manual.test.mjs.
    ...['sh agents', 'toml agents', 'json agents'], // In coding-agents.test.mjs and tests/agents.
  ];
  const samples = ['text', 'json', 'http'];
  const unchecked = ['yaml envoy']; // Debian has no package of Envoy.
  assert.deepEqual(
    blocks.filter(({ kind }) => ![...checked, ...samples, ...unchecked].includes(kind)),
    [],
  );
});

test('every whole config in the manual is valid', async (t) => {
  for (const { page, text } of blocksOf('yaml')) {
    const file = path.join(temporaryDirectory(t, { 'penstock.yaml': text }), 'penstock.yaml');
    await assertValid(file, `${page}:\n${text}`);
  }
});

test('every part of a config is valid among the names and files that it mentions', async (t) => {
  const { key, cert } = await makeCertificate(t);
  const provider = (api) => ({ url: 'http://127.0.0.1:1', api });
  const rest = {
    limits: { tpm: { rate: '60k/min', unit: 'tokens' }, budget: { rate: '25/month', unit: 'usd' } },
    plans: { free: [] },
    upstreams: { app: provider(), openai: provider('openai'), anthropic: provider('anthropic') },
  };
  for (const { page, text } of blocksOf('yaml fragment')) {
    const directory = temporaryDirectory(t, {
      'penstock.yaml': `<<: ${JSON.stringify(rest)}\n${text.replaceAll('/etc/penstock/', '')}`,
      'fullchain.pem': cert,
      'key.pem': key,
      'pay.pem': cert,
      'pay.key': key,
      'azure-token': 'token',
      'ratelimit/config/shop.yaml': read('examples/envoy-rate-limit/ratelimit/shop.yaml'),
    });
    await assertValid(path.join(directory, 'penstock.yaml'), `${page}:\n${text}`);
  }
});

async function assertAccepted(name, args, cwd) {
  const program = findProgram(name);
  assert.ok(program, `${name} is not on PATH; scripts/test installs it`);
  const { code, stdout, stderr } = await runProgram(program, args, { cwd });
  assert.equal(code, 0, stdout + stderr);
}

test('Prometheus accepts its config', async (t) => {
  for (const { text } of blocksOf('yaml prometheus')) {
    const cwd = temporaryDirectory(t, {
      'p.yml': text.replaceAll('/etc/prometheus/', ''),
      'penstock-token': 'x',
    });
    await assertAccepted('promtool', ['check', 'config', 'p.yml'], cwd);
  }
});

test('nginx accepts its config', async (t) => {
  for (const { text } of blocksOf('nginx')) {
    const cwd = temporaryDirectory(t);
    // Even a check opens the listeners, so each server gets one of the test's own.
    const site = text.replace(/^server \{/gm, `server { listen unix:${cwd}/socket;`);
    fs.writeFileSync(path.join(cwd, 'nginx.conf'), nginxConfig(site));
    await assertAccepted('nginx', ['-t', '-e', 'stderr', '-p', cwd, '-c', 'nginx.conf'], cwd);
  }
});

test('the JavaScript in the manual makes a client that the gateway serves', async (t) => {
  const { penstock, provider } = await startManaged(t);
  for (const { text } of blocksOf('js')) {
    const source = text.replaceAll('http://127.0.0.1:8080', penstock.url());
    const client = new Function('OpenAI', 'process', `${source}; return client;`)(OpenAI, {
      env: { ACME_KEY: 'acme-key' },
    });
    assert.equal(client.baseURL, penstock.url('/v1'));
    await client.chat.completions.create(chatBody({ max_tokens: 5 }));
  }
  assert.equal(provider.calls.length, blocksOf('js').length);
});

test('the CMake in the manual is what the packaging test builds', () => {
  const built = read('tests/packaging/consumer/CMakeLists.txt').replaceAll('token_bucket', 'app');
  for (const line of blocksOf('cmake').flatMap(({ text }) => text.trim().split('\n'))) {
    assert.ok(built.includes(line), line);
  }
});

test('the C++ in the manual compiles', async () => {
  const samples = blocksOf('cpp');
  const include = /^#include .*/gm;
  const input = [
    ...['iostream', 'thread'].map((header) => `#include <${header}>`),
    ...samples.flatMap(({ text }) => text.match(include) ?? []),
    ...samples.map(({ page, text }, i) => `#line 1 "${page}"\nvoid f${i}() {${text.replace(include, '')}}`),
  ].join('\n');
  const flags = ['-std=c++20', '-fsyntax-only', '-Iinclude', '-xc++', '-'];
  const { code, stderr } = await runProgram('g++', flags, { cwd: root, input });
  assert.equal(code, 0, stderr);
});

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('every relative link in the manual leads to a file, and to a heading if it names one', () => {
  const links = pages.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({
      page,
      target: file ? path.join(path.dirname(page), file) : page,
      anchor,
    })),
  );
  assert.ok(links.length >= 50);
  const resolves = ({ target, anchor }) =>
    fs.existsSync(path.join(root, target)) && (!anchor || anchorsOf(target).includes(anchor));
  assert.deepEqual(
    links.filter((link) => !resolves(link)),
    [],
  );
});
