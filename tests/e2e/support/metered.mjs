import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { until } from './environment.mjs';
import { startPenstock } from './penstock.mjs';
import { chatBody, providerKey, standIn, startProvider } from './provider.mjs';
import { request } from './requests.mjs';

export const tenantKey = 'pk-acme-0123456789abcdef';

/** A limit that does not refill during a test. One on tokens or dollars is a ceiling, unless `more` says not. */
export const monthly = (amount, unit, more) => ({
  algorithm: 'fixed_window',
  rate: `${amount}/month`,
  unit,
  ...(unit && unit !== 'requests' && { hold: 'ceiling' }),
  ...more,
});

/** Input is free, and a hundred tokens of output cost ten cents. */
const dearOutput = { 'test-model': { input: 0, output: 1000 } };

/** A config in which the tenant `acme` is held to all of `limits` at one provider, and never waits. */
export function meteredConfig(provider, { api = 'openai', limits = {}, upstream, route, ...rest } = {}) {
  return {
    listen: { gateway: '127.0.0.1:0' },
    workers: 2,
    limits,
    plans: { team: Object.keys(limits) },
    tenants: { acme: { plan: 'team', keys: [tenantKey] } },
    upstreams: { provider: { url: provider.url, api, api_key: providerKey, ...upstream } },
    models: dearOutput,
    routes: [{ path: '/', auth: true, upstream: 'provider', wait: '0s', ...route }],
    ...rest,
  };
}

/** Ways for `acme` to call through a running Penstock. */
export function callerOf(penstock) {
  const send = (path, { script, headers, ...options } = {}) =>
    request(penstock.url(path), {
      headers: { authorization: `Bearer ${tenantKey}`, ...(script && standIn(script)), ...headers },
      ...options,
    });
  const chat = (fields, options) => send('/v1/chat/completions', { json: chatBody(fields), ...options });

  /** What the first token or dollar limit has `{ spent, held }`, as told to a call that can never fit. */
  const standing = async (fields) => {
    const { status, body } = await chat({ max_tokens: 1e11, ...fields });
    assert.equal(status, 429, body);
    const [, spent, held] = body.match(/\$?([\d.]+) spent, \$?([\d.]+) held/);
    return { spent: Number(spent), held: Number(held) };
  };

  /** Waits until nothing is held, and returns what is spent. */
  const spent = async (fields) => {
    const settled = await until(async () => {
      const now = await standing(fields);
      return now.held === 0 && now;
    }, 'every hold to be settled');
    return settled.spent;
  };

  /** Opens a stream and hangs up once `count` words have come. */
  const hangUpAfter = async (count, fields, script) => {
    const headers = { authorization: `Bearer ${tenantKey}`, ...standIn({ stallAfter: count, ...script }) };
    const call = http.request(penstock.url('/v1/chat/completions'), {
      method: 'POST',
      headers,
      agent: false,
    });
    const [response] = await once(
      call.end(JSON.stringify(chatBody({ stream: true, ...fields }))),
      'response',
    );
    assert.equal(response.statusCode, 200);
    let text = '';
    for await (const piece of response) {
      text += piece;
      if (text.split('"tok "').length > count) break;
    }
    call.destroy();
  };

  return { send, chat, standing, spent, hangUpAfter };
}

/** Starts a stand-in provider and a Penstock before it. Options: `script`, and those of `meteredConfig`. */
export async function startMetered(t, { script, ...options } = {}) {
  const provider = await startProvider(t, { script });
  const config = meteredConfig(provider, options);
  const penstock = await startPenstock(t, config);
  return { provider, config, penstock, ...callerOf(penstock) };
}
