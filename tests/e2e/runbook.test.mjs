// Follows docs/guides/runbook.md from top to bottom, as a reader would.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startUpstream } from './support/index.mjs';
import { newReader } from './support/reader.mjs';

const sampleId = '5f0c2a9e41d7b3860a1c44e2';

test('the runbook leads from a complaint to its cause and its remedy', async (t) => {
  const standIns = { 'http://127.0.0.1:3000': (await startUpstream(t)).url };
  const reader = await newReader(t, { guide: 'runbook', standIns });
  assert.ok(reader.blocks.some(({ text }) => text.includes(`penstock why ${sampleId}`)));
  let id;
  const run = async (line, shown) => {
    const output = await reader.run(line.replace(sampleId, id), shown.replace(sampleId, '...'));
    id ??= output.match(/^penstock-request-id: (\w+)/im)?.[1];
  };
  await reader.follow({ run });
});
