// The Kubernetes example agrees with the bounds that the manual states.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import YAML from 'yaml';
import { request, root, startPenstock } from './support/index.mjs';

const read = (file) => fs.readFileSync(path.join(root, file), 'utf8');
const config = YAML.parse(read('examples/kubernetes/penstock.yaml'));
const pod = YAML.parseAllDocuments(read('examples/kubernetes/gateways.yaml'))[0].toJS().spec.template.spec;
const [container] = pod.containers;

const units = { s: 1, bytes: 1, KB: 2 ** 10, MB: 2 ** 20, Mi: 2 ** 20, Gi: 2 ** 30 };

/** In seconds or bytes. */
function quantity(text) {
  const [, number, unit] = text.match(/^(\d+) ?(\w+)$/) ?? [];
  assert.ok(unit in units, text);
  return Number(number) * units[unit];
}

function bound(pattern) {
  const found = read('docs/bounds.md').match(pattern);
  assert.ok(found, `docs/bounds.md has no ${pattern}`);
  return quantity(found[1]);
}

test('the memory limit holds everything that has a bound', () => {
  const limit = quantity(container.resources.limits.memory);
  const longestLog = Math.max(
    ...Object.values(config.limits)
      .filter(({ algorithm }) => algorithm === 'sliding_log')
      .map(({ rate }) => Number.parseInt(rate, 10)),
  );
  // A log's memory doubles as it grows.
  const perKey =
    bound(/or (\d+ bytes) with a log/) + 2 * longestLog * bound(/and (\d+ bytes) for each entry/);
  const connections = Object.values(config.listen).reduce((sum, each) => sum + each.max_connections, 0);
  assert.match(read('docs/bounds.md'), /in memory, together \| A quarter of the process's memory limit/);
  const parts = {
    atRest: quantity(container.resources.requests.memory),
    keys: config.max_keys * perKey,
    connections: connections * bound(/(\d+ KB) for any connection/),
    streams: bound(/(\d+ MB) between those that have more/),
    heads: bound(/Unfinished heads[^|]*\| (\d+ MB)/),
    bodies: limit / 4,
  };
  const total = Object.values(parts).reduce((sum, part) => sum + part);
  assert.ok(total <= limit, JSON.stringify({ ...parts, limit }));
});

test('a pod is unready before it stops accepting, and has stopped before it is killed', () => {
  const delay = quantity(config.drain_delay);
  const { periodSeconds, failureThreshold } = container.readinessProbe;
  assert.ok(periodSeconds * failureThreshold < delay);
  assert.equal(container.lifecycle, undefined, 'a preStop hook would use up the grace period');
  const stop = delay + quantity(config.drain_timeout) + bound(/Saving after the drain \| (\d+ s)/);
  assert.ok(stop < pod.terminationGracePeriodSeconds);
});

test('the probes reach the admin listener, which answers them without its token', async (t) => {
  const admin = { address: '127.0.0.1:0', token: 'a-made-up-admin-token' };
  const penstock = await startPenstock(t, { listen: { admin } });
  for (const { httpGet } of [container.livenessProbe, container.readinessProbe]) {
    const { containerPort } = container.ports.find(({ name }) => name === httpGet.port);
    assert.equal(config.listen.admin.address, `0.0.0.0:${containerPort}`);
    assert.equal((await request(penstock.url(httpGet.path, 'admin'))).status, 200);
  }
});
