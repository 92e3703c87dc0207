// A gateway with tenants, budgets and an admin listener, before a stand-in provider.
import { runPenstock, startPenstock } from './penstock.mjs';
import { chatBody, providerKey, standIn, startProvider } from './provider.mjs';
import { request } from './requests.mjs';

export const adminToken = 'admin-token-0123456789';

/** At these prices a token in costs $0.00001 and a token out $0.0001. */
export function managedConfig(provider, changes = {}) {
  return {
    listen: { gateway: '127.0.0.1:0', admin: { address: '127.0.0.1:0', token: adminToken } },
    workers: 2,
    limits: {
      rpm: { rate: '1000/min' },
      budget: { algorithm: 'fixed_window', rate: '1/month', unit: 'usd' },
    },
    plans: { free: ['rpm', 'budget'], pro: ['rpm', { budget: { rate: '5/month' } }] },
    tenants: { acme: { plan: 'free', keys: ['acme-key'] }, globex: { plan: 'pro', keys: ['globex-key'] } },
    upstreams: { llm: { url: provider.url, api: 'openai', api_key: providerKey } },
    models: { '*': { input: 10, output: 100, max_input: 1_000_000, max_output: 4096 } },
    routes: [{ path: '/v1', auth: true, upstream: 'llm' }],
    ...changes,
  };
}

/** `{ provider, config, penstock }`, with `changes` to the config and the provider's `script`. */
export async function startManaged(t, changes = {}, script = undefined) {
  const provider = await startProvider(t, { script });
  const config = managedConfig(provider, changes);
  return { provider, config, penstock: await startPenstock(t, config) };
}

/** One chat call, of 100 tokens in and 1,000 out unless told otherwise: $0.101. */
export function chat(penstock, key, { model = 'test-model', output = 1000, ...script } = {}) {
  return request(penstock.url('/v1/chat/completions'), {
    headers: { authorization: `Bearer ${key}`, ...standIn({ input: 100, ...script }) },
    json: chatBody({ input: 100, model, max_tokens: output }),
  });
}

/** A call of the admin API, such as `GET /v1/usage`, with the token. */
export function callAdmin(penstock, call, json = undefined, headers = {}) {
  const [method, target] = call.split(' ');
  return request(penstock.url(target, 'admin'), {
    method,
    json,
    headers: { authorization: `Bearer ${adminToken}`, ...headers },
  });
}

/** The JSON at `target` on the admin listener. */
export async function readAdmin(penstock, target) {
  return (await callAdmin(penstock, `GET ${target}`)).json();
}

/** What `key` has left of `limit`, or undefined if the node cannot say. */
export async function allowanceOf(penstock, key, limit) {
  return (await readAdmin(penstock, `/v1/allowance?key=${key}&limit=${limit}`)).limits?.[0];
}

/** Runs a command, such as `keys list`, against the admin listener. */
export function runAdmin(penstock, ...args) {
  const env = { PENSTOCK_ADMIN_TOKEN: adminToken };
  return runPenstock([...args, '--admin', penstock.url('', 'admin')], { env });
}
