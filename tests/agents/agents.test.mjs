// The real coding agents, set up as the guide says, work through Penstock and are billed truly.
// `scripts/test --long agents` installs them, and runs this in a network namespace that has only loopback.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import {
  assertCloseBill,
  assertSameBill,
  followGuide,
  outputOf,
  settingsFor,
} from '../e2e/support/billing/guide.mjs';
import { root, runProgram, temporaryDirectory, writeFiles } from '../e2e/support/index.mjs';
import { agents } from './agents.mjs';

// The agents also call their makers, for updates and telemetry. Nothing may leave this machine.
assert.deepEqual(Object.keys(os.networkInterfaces()), ['lo'], 'run this with scripts/test --long agents');

/** Makes a home with a small project and the guide's settings, and returns how to run a session there. */
function install(t, agent, { penstock, key }) {
  const home = temporaryDirectory(t, {
    'project/notes.txt': 'A penstock carries water to a turbine.\n',
    'project/picture.png': fs.readFileSync(path.join(root, 'docs/images/console.png')),
  });
  let profile = '';
  for (const { kind, text } of settingsFor(agent.name)) {
    const settings = text.replaceAll('http://127.0.0.1:8080', penstock.url());
    if (kind === 'sh agents') profile += settings;
    else writeFiles(home, { [agent.settingsFile]: settings });
  }
  const project = path.join(home, 'project');
  const run = async (command) => {
    const environment = ['-i', `HOME=${home}`, 'PATH=/usr/bin:/bin', `PENSTOCK_KEY=${key}`];
    const shell = ['sh', '-c', `${profile}exec "$@"`, 'sh'];
    const { code, stdout, stderr } = await runProgram('env', [...environment, ...shell, ...command], {
      cwd: project,
    });
    return { code, stdout, output: stdout + stderr };
  };
  return { project, run };
}

/** The agents hide some failures, such as that of a side call, so this reads the gateway's access log. */
async function assertNoneRefused(penstock, calls) {
  await penstock.waitForLog(/"POST \S+ HTTP\/1.1" 200 /, calls);
  const others = penstock
    .matches(/"(\w+ \S+) HTTP\/1.1" (?!200)(\d+)/)
    .map(([, call, status]) => `${call} ${status}`);
  // Claude Code opens its connection early with this request, and ignores the response.
  assert.deepEqual(
    others.filter((call) => call !== 'HEAD /api/hello 404'),
    [],
  );
}

for (const agent of agents) {
  test(`${agent.name} works for several turns, and is billed what its provider charged`, async (t) => {
    const gateway = await followGuide(t);
    const standIn = gateway.providers[agent.provider];
    const { project, run } = install(t, agent, gateway);
    const session = async (script, resumes) => {
      standIn.script = script;
      const { code, stdout, output } = await run(agent.command('Look at this project.', resumes));
      assert.equal(code, 0, output);
      assert.match(stdout, /All done\./, output);
      assert.deepEqual(standIn.script, [], output);
    };
    const assertSeen = (...features) => {
      for (const feature of features) assert.ok(standIn.seen.has(feature), `no ${feature}`);
    };

    await session(agent.steps(project), false);
    assertSeen('tool result', 'image', 'search');
    await session([{ ...agent.steps(project)[0], contextTokens: agent.fullContext }], true);
    assertSeen('compaction');
    await assertSameBill(gateway.cwd, standIn);

    await session([{ overload: true }, {}], true);
    await assertCloseBill(gateway.cwd, standIn);
    await assertNoneRefused(gateway.penstock, standIn.tally.length);
    t.diagnostic(`${standIn.tally.length} calls, $${standIn.nanoUsd / 1e9}`);
  });

  test(`${agent.name} stops at a spent budget, and shows why`, async (t) => {
    const gateway = await followGuide(t);
    await outputOf(['keys', 'set', 'alice', '--limit', 'monthly=0.000001/month'], gateway.cwd);
    const { code, output } = await install(t, agent, gateway).run(agent.command('Hello', false));
    assert.ok(code > 0, `it did not give up by itself:\n${output}`);
    assert.match(output, agent.refusal ?? /monthly/);
    assert.deepEqual(gateway.providers[agent.provider].tally, []);
  });
}
