// Follows docs/guides/runbook.md from top to bottom, as a reader would.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  binary,
  freePort,
  runProgram,
  startCommand,
  startUpstream,
  temporaryDirectory,
  writeFiles,
} from './support/index.mjs';
import { blocks } from './support/pages.mjs';

const sampleId = '5f0c2a9e41d7b3860a1c44e2';

/** Output is as shown if it differs only in spacing, in letter case and where the page has `...`. */
function assertAsShown(output, shown) {
  const pieces = shown.split('...').map((piece) => piece.replace(/\s+/g, '').replace(/\W/g, '\\$&'));
  assert.match(output.replace(/\s+/g, ''), new RegExp(`^${pieces.join('.*')}$`, 'i'), output);
}

test('the runbook leads from a complaint to its cause and its remedy', async (t) => {
  const ports = { 3000: (await startUpstream(t)).port, 8080: await freePort(), 9090: await freePort() };
  const [config, serve, ...sessions] = blocks
    .filter(({ page }) => page === 'docs/guides/runbook.md')
    .map(({ text }) => text.replace(/(?<=127\.0\.0\.1:)\d+/g, (port) => ports[port]));
  const cwd = temporaryDirectory(t);
  writeFiles(cwd, { 'penstock.yaml': config });
  await startCommand(t, serve.trim().split(' ').slice(1), { cwd });

  const entries = sessions.flatMap((text) => text.split(/^\$ /m).filter(Boolean));
  assert.ok(entries.some((entry) => entry.startsWith(`penstock why ${sampleId}`)));
  let id = sampleId;
  for (const entry of entries) {
    const [line, ...shown] = entry.split('\n');
    assert.match(line, /^(penstock (why|keys|audit)\b|curl .*http:\/\/127\.0\.0\.1:)[^|;&]*$/);
    const command = line.replace(/^penstock/, '"$PENSTOCK"').replace(/^curl/, 'curl -q --noproxy "*"');
    const { code, stdout, stderr } = await runProgram('sh', ['-c', command.replace(sampleId, id)], {
      cwd,
      env: { PENSTOCK: binary },
    });
    assert.equal(code, 0, `${line}\n${stderr}`);
    id = stdout.match(/^penstock-request-id: (\w+)/im)?.[1] ?? id;
    if (shown.join('').trim() !== '') assertAsShown(stdout, shown.join('\n').replace(sampleId, id));
  }
});
