// Follows docs/guides/overload.md from top to bottom, as a reader would.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { repeat, request, startUpstream } from './support/index.mjs';
import { spans } from './support/pages.mjs';
import { newReader } from './support/reader.mjs';

test('the guide to overload works as written', async (t) => {
  const respond = ({ url }, response) => response.writeHead(url.startsWith('/login') ? 401 : 200).end();
  const servers = await repeat(2, () => startUpstream(t, respond));
  const standIns = { 'http://127.0.0.1:3000': servers[0].url, 'http://127.0.0.1:3001': servers[1].url };
  const reader = await newReader(t, { guide: 'overload', standIns });
  for (const before of ['2. Add servers', '3. Say what matters most']) {
    await reader.follow({ before });
    assert.equal((await request(reader.penstock.url('/'))).status, 200);
  }
  await reader.follow();

  assert.ok(servers.every(({ requests }) => requests.some(({ url }) => url === '/healthz')));
  const metrics = (await request(reader.penstock.url('/metrics', 'admin'))).body;
  assert.match(metrics, /^penstock_blocks\{kind="block"\} 1$/m);
  const named = spans.filter(
    ({ page, text }) => page.endsWith('/overload.md') && text.startsWith('penstock_'),
  );
  for (const { text } of named) assert.match(metrics, new RegExp(`^${text}[ {]`, 'm'));
});
