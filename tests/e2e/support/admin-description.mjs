import assert from 'node:assert/strict';
import { read } from './pages.mjs';

const description = JSON.parse(read('docs/admin-openapi.json'));

function assertFits(value, part, place) {
  const schema = part.$ref ? description.components.schemas[part.$ref.split('/').at(-1)] : part;
  if (!schema.type) return;
  const kind = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  const types = [schema.type].flat();
  assert.ok(
    types.includes(kind) || (types.includes('integer') && Number.isInteger(value)),
    `${place} is ${kind}`,
  );
  if (kind === 'array') for (const item of value) assertFits(item, schema.items, `${place}[]`);
  if (kind !== 'object') return;
  for (const [name, member] of Object.entries(value)) {
    assert.ok(schema.properties[name], `${place}.${name} is not described`);
    assertFits(member, schema.properties[name], `${place}.${name}`);
  }
}

/** Checks the response to a GET against docs/admin-openapi.json. A member that is not described fails. */
export function assertAsDescribed(target, body) {
  const [path] = target.split('?');
  assertFits(body, description.paths[path].get.responses[200].content['application/json'].schema, path);
}
