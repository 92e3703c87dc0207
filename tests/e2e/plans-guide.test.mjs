// Follows docs/guides/plans.md from top to bottom, as a reader would.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { request, startUpstream } from './support/index.mjs';
import { spans } from './support/pages.mjs';
import { newReader } from './support/reader.mjs';

test('the guide to plans signs a customer up, refuses it at its quota and upgrades it', async (t) => {
  const app = await startUpstream(t);
  const reader = await newReader(t, { guide: 'plans', standIns: { 'http://127.0.0.1:3000': app.url } });
  await reader.follow();

  const [first] = app.requests;
  for (const [name, value] of reader
    .sample('http')
    .split('\n')
    .map((line) => line.split(': ')))
    assert.equal(first.headers[name.toLowerCase()], value);
  assert.equal(first.headers.authorization, undefined);

  const forged = { 'penstock-tenant': 'acme' };
  const headers = { ...forged, authorization: `Bearer ${JSON.parse(reader.printed.at(-1)).key}` };
  assert.equal((await request(reader.penstock.url('/'), { headers: forged })).status, 401);
  assert.equal((await request(reader.penstock.url('/'), { headers })).status, 200);
  assert.deepEqual(
    app.requests.map((each) => `${each.headers['penstock-tenant']} ${each.headers['penstock-plan']}`),
    ['acme free', 'acme free', 'acme pro', 'globex pro'],
  );

  const resize = spans.find(({ page, text }) => page.endsWith('/plans.md') && text.startsWith('keys set '));
  await reader.run(`penstock ${resize.text}`);
  await reader.run('penstock keys show acme --limit credits', '... 250000 1001 ...');
});
