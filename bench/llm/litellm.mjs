import path from 'node:path';
import { condaPeer, freePort, listening, run, start, temporaryDirectory } from '../harness/index.mjs';

/** Single sign-on is not packaged, and is not used. */
const singleSignOn = {
  'fastapi_sso/__init__.py': '',
  'fastapi_sso/sso/__init__.py': '',
  'fastapi_sso/sso/microsoft.py': 'class MicrosoftSSO: pass\n',
  'fastapi_sso/sso/base.py': 'class OpenID: pass\nclass DiscoveryDocument: pass\n',
};

/**
 * Starts LiteLLM's proxy with one worker, no database, no limits and no log. Returns nothing if it
 * is not installed.
 * @param {import('../harness/index.mjs').Scope} scope
 * @param {{ url: string }} provider
 * @param {string} model
 */
export async function startLitellm(scope, provider, model) {
  const prefix = condaPeer('litellm');
  if (!prefix) return undefined;
  const config = {
    model_list: [
      {
        model_name: model,
        litellm_params: { model: `openai/${model}`, api_base: `${provider.url}/v1`, api_key: 'none' },
      },
    ],
    litellm_settings: { telemetry: false },
  };
  const cwd = temporaryDirectory(scope, { ...singleSignOn, 'config.yaml': JSON.stringify(config) });
  const env = {
    PYTHONPATH: cwd,
    CONFIG_FILE_PATH: 'config.yaml',
    LITELLM_LOG: 'ERROR',
    LITELLM_TELEMETRY: 'False',
    LITELLM_LOCAL_MODEL_COST_MAP: 'True',
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: 'True',
    LITELLM_LOCAL_BLOG_POSTS: 'True',
    HF_HUB_OFFLINE: '1',
  };
  const python = path.join(prefix, 'bin/python');
  const port = await freePort();
  const server = `-m uvicorn litellm.proxy.proxy_server:app --host 127.0.0.1 --port ${port} --no-access-log`;
  const program = await listening(start(scope, python, server.split(' '), { cwd, env }), port);
  const version = await run(python, ['-c', 'import importlib.metadata as m; print(m.version("litellm"))']);
  return Object.assign(program, { name: `LiteLLM ${version.match(/\d+\.\d+/)}` });
}
