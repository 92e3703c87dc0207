// The commands in the README and docs run, and print what the pages show.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { adminToken, chat, managedConfig } from './support/admin.mjs';
import { assertAsShown, assertConfined, commandsOf, replaced, runInShell } from './support/commands.mjs';
import { patient } from './support/fleet.mjs';
import {
  gatewayConfig,
  request,
  root,
  runPenstock,
  startCommand,
  startPenstock,
  startUpstream,
  temporaryDirectory,
  until,
} from './support/index.mjs';
import { blocksOf, filesIn, pages, read, spans } from './support/pages.mjs';
import { gate, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

/** These change the machine, or would run this test again. */
const notRun = /^(sudo )?(scripts\/\w+|systemctl|apt|apt-get|docker|kubectl)( |$)/;

const isGuide = (page) => page.startsWith('docs/guides/');

/** Ids that the pages show, and where the real one is in the output of the command that makes it. */
const sampleIds = {
  '3f2a9c1e7b40': /id is (\w+)/,
  '1-5f0c9a...': /"hold":"([^"]+)"/,
  1773057600000017: /^(\d+) /m,
};

/** The commands in blocks, and those in sentences and tables that are more than a command's name. */
function allCommands() {
  const inBlocks = blocksOf('sh', 'console').flatMap((block) =>
    commandsOf(block).map((command) => ({ page: block.page, ...command })),
  );
  const inProse = spans
    .filter(({ text }) => /^(penstock|curl|redis-cli|sqlite3) \S+ \S/.test(text))
    .map(({ page, text }) => ({ page, line: text.replace(/\bFILE\b/, 'penstock.yaml'), shown: '' }));
  // A guide's commands build on each other, so each guide has a test of its own.
  return [...inBlocks, ...inProse].filter(({ page, line }) => !isGuide(page) && !notRun.test(line));
}

/** The files that the pages' commands name. Where a page shows a line of one, the file is that line. */
function readersFiles() {
  const rows = (row) => `${Array.from({ length: 3 }, (_, i) => row(i)).join('\n')}\n`;
  const sample = (kind, pattern) => blocksOf(kind).find(({ text }) => pattern.test(text)).text;
  return {
    'access.log': sample('text', /HTTP\/1\.1"/),
    'calls.jsonl': sample('json', /"url"/),
    'calls.csv': `time,tenant,input_tokens,output_tokens\n${rows((i) => `176761800${i},acme,100,20`)}`,
    'prompts.csv': `prompt\n${rows((i) => `Question ${i}`)}`,
  };
}

/** A server with the names that the pages use, some usage, and a hold left by a crash. */
async function startReadersServer(t, provider, app) {
  const config = managedConfig(provider);
  const anyPort = '127.0.0.1:0';
  Object.assign(config.listen, { api: anyPort, resp: anyPort });
  Object.assign(config.limits, {
    login: { algorithm: 'sliding_log', rate: '5/min' },
    tpm: { rate: '60k/min', unit: 'tokens' },
    parallel: { algorithm: 'concurrency', capacity: 4 },
  });
  config.upstreams.app = { url: app.url };
  config.routes.push({ path: '/', upstream: 'app', limits: ['rpm'] });

  const crashing = await startPenstock(t, config, { files: readersFiles() });
  await chat(crashing, 'acme-key', { model: 'gpt-4.1' });
  const cut = chat(crashing, 'acme-key', { model: 'gpt-4.1', hangs: true }).catch(() => {});
  await until(() => provider.calls.length === 2);
  await crashing.kill();
  await cut;

  const server = await startPenstock(t, config, { directory: crashing.directory });
  // `penstock keys` finds the admin listener in the file.
  config.listen.admin.address = `127.0.0.1:${server.ports.admin}`;
  server.writeConfig(config);
  fs.symlinkSync(path.join(root, 'examples'), path.join(server.directory, 'examples'));
  return server;
}

/** Spells out the default address of `serve`, so that the test can put its own in its place. */
function withListener(line) {
  return /^penstock serve (?!.*--(listen|config) )/.test(line) ? `${line} --listen 127.0.0.1:8080` : line;
}

/** A reference page shows samples of output, whose numbers may differ. */
const withoutNumbers = (text) => text.replace(/\d+([.,]\d+)*/g, '0');
const assertShaped = (output, shown) => assertAsShown(withoutNumbers(output), withoutNumbers(shown));

test('every command in the manual runs, and prints what the page shows', async (t) => {
  const provider = await startProvider(t, { key: null, script: (call) => call.hangs && gate() });
  const app = await startUpstream(t);
  const { ports, directory: cwd } = await startReadersServer(t, provider, app);
  const addresses = {
    '127.0.0.1:3000': `127.0.0.1:${app.port}`,
    '--listen 127.0.0.1:8080': '--listen 127.0.0.1:0',
    '127.0.0.1:8080': `127.0.0.1:${ports.gateway}`,
    '127.0.0.1:8081': `127.0.0.1:${ports.api}`,
    '127.0.0.1:9090': `127.0.0.1:${ports.admin}`,
    '-p 6380': `-p ${ports.resp}`,
    'https://api.openai.com': provider.url,
  };
  const own = Object.values(addresses).map((address) => address.replace(/^(http:\/\/|--listen )/, ''));
  const env = { ADMIN_TOKEN: adminToken };
  for (const api of ['OPENAI', 'ANTHROPIC', 'AZURE_OPENAI']) env[`${api}_BASE_URL`] = provider.url;

  const ids = {};

  const run = async (line, shown) => {
    assertConfined(line, own);
    const [program, ...words] = line.split(' ');
    if (program === 'export') return Object.assign(env, Object.fromEntries([words[0].split('=')]));
    if (words[0] === 'init')
      return assert.equal((await runPenstock(words, { cwd: temporaryDirectory(t) })).code, 0);
    if (words[0] === 'store') {
      const config = gatewayConfig(app, { store: patient(await startRedis(t)) });
      const folder = temporaryDirectory(t, { 'penstock.yaml': JSON.stringify(config) });
      const { code, stdout, stderr } = await runPenstock(words, { cwd: folder });
      assert.equal(code, 0, stderr);
      return shown === '' || assertShaped(stdout, shown);
    }
    if (words[0] === 'serve') {
      const files = { 'penstock.yaml': JSON.stringify(gatewayConfig(app)) };
      const gateway = await startCommand(t, words, { cwd: temporaryDirectory(t, files) });
      return assert.equal((await request(gateway.url('/'))).status, 200);
    }
    const { code, stdout } = await runInShell(`exec 2>&1; ${line}`, { cwd, env });
    assert.equal(code, 0, stdout);
    for (const [sample, pattern] of Object.entries(sampleIds)) {
      if (shown.includes(sample)) ids[sample] = stdout.match(pattern)?.[1];
    }
    if (shown !== '') assertShaped(stdout, replaced(shown, ids));
  };

  const commands = allCommands();
  assert.ok(commands.length >= 20);
  const failures = [];
  for (const { page, line, shown } of commands) {
    await run(replaced(withListener(line), { ...addresses, ...ids }), shown).catch((error) =>
      failures.push(`${page}: ${line}\n${error.message}`),
    );
  }
  assert.equal(failures.length, 0, failures.join('\n\n'));
});

test('every guide has a test that follows it, and a link in the README', () => {
  const tests = filesIn('tests/e2e')
    .filter((name) => name.endsWith('.mjs'))
    .map(read)
    .join('');
  const isLeftOut = (page) =>
    !tests.includes(`guide: '${path.basename(page, '.md')}'`) || !read('README.md').includes(`](${page})`);
  assert.deepEqual(pages.filter(isGuide).filter(isLeftOut), []);
});

test('a command that is unknown, or that could leave the test, is not run', () => {
  for (const line of [
    'wget 127.0.0.1:1',
    'echo a | sh',
    'curl example.com',
    'curl 127.0.0.1:2',
    'redis-cli PING',
    'penstock chat --base-url https://example.com/v1 Hello',
    'penstock serve --upstream http://127.0.0.1:1 --rate 1/s',
  ]) {
    assert.throws(() => assertConfined(line, ['127.0.0.1:1']), assert.AssertionError, line);
  }
});

test('the manual names every command and option, and no option that there is not', async () => {
  const manPage = (await runPenstock(['manual'])).stdout.replaceAll('\\-', '-');
  const text = pages.map(read).join('\n');
  const commands = [...manPage.matchAll(/^\.SS "penstock (?:keys (?=[a-z]))?([a-z]+)/gm)].map(
    ([, name]) => name,
  );
  const options = [...manPage.matchAll(/^\\fB\\&(--[\w-]+)/gm)].map(([, name]) => name);
  assert.ok(commands.includes('revoke') && options.includes('--rate'));
  const isNamed = (name) => new RegExp(`(\`|penstock |keys |[ [](?=-))${name}(?![\\w-])`).test(text);
  assert.deepEqual(
    [...commands, ...options].filter((name) => !isNamed(name)),
    [],
  );

  const named = spans
    .filter(({ page }) => page !== 'docs/architecture.md')
    .flatMap(({ text }) => text.match(/^--[\w-]+/) ?? []);
  assert.deepEqual(
    named.filter((name) => !options.includes(name)),
    [],
  );
});

test('every file and folder that the architecture page names exists', () => {
  const paths = spans
    .filter(({ page }) => page === 'docs/architecture.md')
    .flatMap(({ text }) => text.match(/^[\w.]+\/[\w./-]*/) ?? [])
    .filter((name) => !name.startsWith('../'));
  assert.ok(paths.includes('server/admission/admission.cpp') && paths.includes('scripts/test'));
  const exists = (name) => ['src', '.'].some((base) => fs.existsSync(path.join(root, base, name)));
  assert.deepEqual(
    paths.filter((name) => !exists(name)),
    [],
  );
});

test('the table of algorithms is what compare gives', async () => {
  const { stdout } = await runPenstock(['compare', '--rate', '100/min', '--json']);
  const [steady, boundary] = ['steady', 'boundary'].map(
    (name) => JSON.parse(stdout).find(({ trace }) => trace.startsWith(name)).algorithms,
  );
  assert.equal(steady.length, 5);
  for (const [i, { algorithm, admitted, worst_burst, longest_delay }] of steady.entries()) {
    const longest = Math.max(longest_delay, boundary[i].longest_delay);
    const figures = [admitted, worst_burst, boundary[i].worst_burst, boundary[i].worst_spike];
    const row = `| \`${algorithm}\` | ${figures.join(' | ')} | ${longest ? `${longest} s` : 'none'} |`;
    assert.ok(read('docs/algorithms.md').includes(row), row);
  }
});
