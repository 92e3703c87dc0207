// The library as a program meets it: what the compiler says, and the Asio example.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import test from 'node:test';
import { binary, root, runProgram } from './support/index.mjs';
import { providerKey, startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

test('the compiler warns of a permit that guards nothing, and of no other use', async () => {
  const wrong = [
    'slots.acquire();',
    'if (slots.try_acquire()) work();',
    'if (!keyed.acquire("a")) return;',
    'if (limiter.try_acquire("a")) work();',
  ];
  const right = [
    'if (auto permit = slots.try_acquire()) work();',
    'if (bucket.try_acquire()) work();',
    'bucket.acquire();',
    'if (limiter.peek("a")) work();',
    'penstock::Permit seen = limiter.peek("a");',
  ];
  const input = `#include <penstock/penstock.hpp>
    extern penstock::Concurrency slots; extern penstock::Keyed<penstock::Concurrency> keyed;
    extern penstock::TokenBucket bucket; extern penstock::Limiter limiter; void work();
    #line 1 "use"\n${[...wrong, ...right].map((line, i) => `void f${i}() { ${line} }`).join('\n')}`;
  for (const compiler of ['g++', 'clang++-19']) {
    const flags = ['-std=c++20', '-fsyntax-only', '-Iinclude', '-xc++', '-'];
    const { code, stderr } = await runProgram(compiler, flags, { cwd: root, input });
    assert.equal(code, 0, stderr);
    const lines = [...stderr.matchAll(/^use:(\d+):\d+: warning/gm)].map(([, line]) => Number(line));
    assert.deepEqual(lines, [1, 2, 3, 4], stderr);
  }
});

// The examples are built with the unit tests, so this runs under the sanitizers.
const example = path.join(path.dirname(binary), 'asio_example');
test('two copies of the Asio example share their slots and their rate', {
  skip: !fs.existsSync(example),
}, async (t) => {
  const redis = await startRedis(t);
  const arrivals = [];
  const provider = await startProvider(t, {
    script: () => {
      arrivals.push(performance.now());
      return { input: 10, output: 2 };
    },
  });
  const run = (...args) => runProgram(example, args, { env: { OPENAI_API_KEY: providerKey } });
  const started = performance.now();
  for (const { code, stdout, stderr } of await Promise.all([1, 2].map(() => run(provider.url, redis.url)))) {
    assert.equal(code, 0, stderr);
    assert.deepEqual(stdout.match(/^\d/gm).sort(), ['1', '2', '3', '4', '5', '6']);
  }
  // Twelve calls at ten a second take 1.1 s. Each process alone would take 0.5 s.
  assert.ok(arrivals.at(-1) - started > 1090, `${started}: ${arrivals}`);

  const refused = await runProgram(example, [provider.url], { env: { OPENAI_API_KEY: 'a-wrong-key' } });
  assert.deepEqual([refused.code, /401/.test(refused.stderr)], [1, true], refused.stderr);
});
