// The fault run. PENSTOCK_SEED picks another order of faults.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { check, recoveryMs } from './support/faults/checker.mjs';
import { runFaults } from './support/faults/run.mjs';
import { startFaultyCluster, startFaultyServer } from './support/faults/stores.mjs';
import { long, sleep, tally } from './support/index.mjs';

const seed = Number(process.env.PENSTOCK_SEED ?? 1);
const plan = long ? { seed, rounds: 3, calmMs: 10_000 } : { seed, rounds: 1, calmMs: 800 };

for (const [name, startStore, skip] of [
  ['a Cluster', startFaultyCluster, false],
  ['one server', startFaultyServer, !long],
]) {
  test(`three nodes on ${name} keep their promises through every fault`, { skip }, async (t) => {
    const run = await runFaults(t, startStore, plan);
    const { history } = run;
    let result;
    // The usage is up to a second behind, and a dead node's calls are found after `hold_ttl`.
    for (let tries = 0; tries < 10; tries++) {
      await sleep(tries === 0 ? 300 : 1000);
      await run.readEnd();
      result = check(history);
      if (result.broken.length === 0) break;
    }
    const faults = history.faults.map(
      ({ kind, startedAt, endedAt, hitLedger }) =>
        `${kind}${hitLedger ? ' (ledger)' : ''} ${Math.round(startedAt)}-${Math.round(endedAt)}`,
    );
    t.diagnostic(`seed ${seed}: ${faults.join(', ')}`);
    t.diagnostic(JSON.stringify({ calls: tally(history.calls), ...result.measured }));
    if (result.broken.length > 0) {
      for (const node of run.nodes)
        t.diagnostic(`${node.process}\n${node.log.replace(/^.* info .*tenant.*\n/gm, '')}`);
    }
    assert.equal(result.broken.length, 0, result.broken.join('\n'));
    for (const count of [
      'callsHeldToUsage',
      'keysEnded',
      'quotasSpent',
      'quotasReset',
      'budgetsReached',
      'grantsKept',
      'creditSpent',
    ]) {
      assert.ok(result.measured[count] > 0, `the run was too thin: no ${count}`);
    }
  });
}

test('the checker finds each broken promise, and excuses what only a dead node knew', () => {
  const call = (sentAt) => ({
    tenant: 'a',
    model: 'm',
    process: 'p',
    sentAt,
    endedAt: sentAt + 1,
    status: 200,
    tokens: 5,
    mostTokens: 5,
  });
  const probe = (sentAt, status) => ({ process: 'q', sentAt, endedAt: sentAt + 1, status });
  const after = (change) => {
    const history = {
      calls: [call(0), call(21_000)],
      budgets: { a: 5 },
      keys: [
        {
          name: 'ended',
          process: 'p',
          madeAt: 0,
          endedAt: 100,
          endedBy: 'p',
          isRemoved: true,
          probes: [probe(50, 200), probe(200, 200)],
        },
        { name: 'live', process: 'p', madeAt: 0, probes: [] },
      ],
      quotas: [
        { name: 'spent', spentAt: 0, knownTo: ['p', 'q'] },
        { name: 'reset', spentAt: 0, knownTo: ['p', 'q'], resetAt: 10, resetBy: 'p' },
      ],
      grants: [{ id: 'pay', key: 'h', amount: 2, sends: [probe(0, 201), probe(0, 200)] }],
      spends: [{ key: 'h', ...probe(10, 200) }],
      faults: [{ kind: 'empty', startedAt: 20_000, endedAt: 20_100, lostFrom: -Infinity, hitLedger: true }],
      deaths: {},
      atEnd: {
        usage: [{ tenant: 'a', model: 'm', requests: 2, output_tokens: 10 }],
        tenants: ['live'],
        balances: { h: [{ ids: ['pay'], granted: 2, used: 1 }] },
        works: { ended: [false], live: [true] },
        quotas: { spent: { used: 3, remaining: 0 }, reset: { used: 0, remaining: 3 } },
      },
    };
    change(history, history.atEnd);
    return check(history).broken.join('\n');
  };
  assert.equal(
    after(() => {}),
    '',
  );
  assert.match(
    after((_, end) => end.usage.pop()),
    /usage is missing/,
  );
  assert.match(
    after((_, end) => end.usage[0].requests++),
    /counted twice/,
  );
  assert.match(
    after(({ keys }) => keys[0].probes.push(probe(recoveryMs + 1000, 200))),
    /900 ms after it ended/,
  );
  assert.match(
    after(({ keys }) => keys[0].probes.push(probe(300, 401), probe(400, 200))),
    /knew that it had ended/,
  );
  assert.match(
    after((_, end) => end.works.ended.push(true)),
    /key of ended has come back/,
  );
  assert.match(
    after((_, end) => end.tenants.push('ended')),
    /tenant ended has come back/,
  );
  assert.match(
    after((_, end) => end.works.live.push(false)),
    /is lost/,
  );
  assert.match(
    after((_, end) => end.quotas.spent.remaining++),
    /is forgotten/,
  );
  assert.match(
    after((_, end) => end.quotas.reset.used++),
    /before its reset has come back/,
  );
  const withBalance = (seen) => after((_, end) => Object.assign(end.balances.h[0], seen));
  assert.match(withBalance({ ids: [], granted: 0 }), /grant pay is lost/);
  assert.match(withBalance({ granted: 4 }), /has 4 from 1 grants, and is due 2/);
  assert.match(withBalance({ used: 0 }), /has used 0/);
  assert.match(withBalance({ used: 2 }), /has used 2/);
  assert.match(
    after(({ calls }) => calls.splice(1, 1, call(21_000 + recoveryMs))),
    /passed its budget by 5 tokens, and the bound is 0/,
  );
  assert.equal(
    after(({ deaths }, end) => Object.assign(deaths, { p: 22_000 }) && end.usage.pop()),
    '',
  );
});
