// Three nodes under metered load and admin changes, while faults strike. It records what checker.mjs reads.
import { adminToken, callAdmin } from '../admin.mjs';
import { cleanUp, sleep, until } from '../environment.mjs';
import { startPenstock } from '../penstock.mjs';
import { chatBody, providerKey, standIn, startProvider } from '../provider.mjs';
import { repeat, request } from '../requests.mjs';
import { startUpstream } from '../upstream.mjs';
import { recoveryMs } from './checker.mjs';

const now = () => performance.now();
const mostTokens = 20;
const quota = 3;
const holders = ['holder-0', 'holder-1', 'holder-2'];
/** A response, with a status of 0 if the connection broke. */
const outcomeOf = (sending) => sending.catch(() => ({ status: 0 }));

/** The seed fixes the order of the faults and every choice, though not how they interleave. */
export function seeded(seed) {
  let state = seed >>> 0;
  const fraction = () => {
    state = (state + 0x9e3779b9) >>> 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    return (Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 0) / 2 ** 32;
  };
  const between = (least, most) => least + Math.floor(fraction() * (most - least + 1));
  return {
    fraction,
    between,
    pick: (items) => items[between(0, items.length - 1)],
    fork: () => seeded(fraction() * 2 ** 32),
  };
}

/** A token out costs $0.001, and nothing else costs anything. The store has its default timeouts. */
function configOf(store, provider, upstream, budgets) {
  const payer = (name) => ({
    plan: 'paid',
    keys: [`key-of-${name}`],
    limits: [{ budget: { rate: `${budgets[name] / 1000}/month` } }],
  });
  return {
    listen: { gateway: '127.0.0.1:0', admin: { address: '127.0.0.1:0', token: adminToken } },
    workers: 2,
    store: { url: store.url, hold_ttl: '2s' },
    limits: {
      budget: { algorithm: 'fixed_window', rate: '1/month', unit: 'usd', hold: 'ceiling' },
      quota: { algorithm: 'fixed_window', rate: `${quota}/month`, key: 'header:X-User', on_failure: 'deny' },
      credit: { algorithm: 'balance', key: 'header:X-User' },
    },
    plans: { paid: ['budget'], open: [] },
    tenants: Object.fromEntries(Object.keys(budgets).map((name) => [name, payer(name)])),
    upstreams: {
      llm: { url: provider.url, api: 'openai', api_key: providerKey },
      app: { url: upstream.url },
    },
    models: { '*': { input: 0, output: 1000, max_input: 1000, max_output: 1000 } },
    routes: [
      { path: '/v1', auth: true, upstream: 'llm' },
      { path: '/private', auth: true, upstream: 'app' },
      { path: '/quota', upstream: 'app', limits: ['quota'] },
      { path: '/credit', upstream: 'app', limits: ['credit'] },
    ],
  };
}

class Run {
  history = { calls: [], keys: [], quotas: [], grants: [], spends: [], faults: [], deaths: {} };
  nodes = [];
  #lives = 0;
  #names = 0;

  constructor(t, config, budgets) {
    Object.assign(this, { t, config });
    this.history.budgets = budgets;
  }

  async startNode(index, directory) {
    const process = `node${index}.${this.#lives++}`;
    this.nodes[index] = Object.assign(await startPenstock(this.t, this.config, { directory }), { process });
  }

  /** It comes back with the same `data_dir`. */
  async killNode(random) {
    const index = random.between(0, 2);
    const node = this.nodes[index];
    const startedAt = now();
    this.history.deaths[node.process] = startedAt;
    await node.kill();
    await this.startNode(index, node.directory);
    return { startedAt };
  }

  liveNodes() {
    return this.nodes.filter(({ process }) => !(process in this.history.deaths));
  }

  /** The model's name makes a row of the usage for each process and second, so that errors cannot cancel out. */
  async meteredCall(random, tenant = random.pick(Object.keys(this.history.budgets))) {
    const node = random.pick(this.liveNodes());
    const sentAt = now();
    const [model, tokens] = [`${node.process}-${Math.floor(sentAt / 1000)}`, random.between(1, mostTokens)];
    const { status } = await outcomeOf(
      request(node.url('/v1/chat/completions'), {
        headers: {
          authorization: `Bearer key-of-${tenant}`,
          ...standIn({ output: tokens, ms: random.between(0, 120) }),
        },
        json: chatBody({ model, max_tokens: mostTokens, stream: random.between(0, 1) === 1 }),
      }),
    );
    this.history.calls.push({
      tenant,
      model,
      process: node.process,
      sentAt,
      endedAt: now(),
      status,
      tokens,
      mostTokens,
    });
    return status;
  }

  async probe(key, node) {
    const sentAt = now();
    const { status } = await outcomeOf(
      request(node.url('/private'), { headers: { authorization: `Bearer ${key.secret}` } }),
    );
    key.probes.push({ process: node.process, sentAt, endedAt: now(), status });
    return status;
  }

  /** Mostly a key that has just changed. */
  async probeAny(random) {
    const latest = [...this.history.keys].sort((a, b) => (b.endedAt ?? b.madeAt) - (a.endedAt ?? a.madeAt));
    const key = random.pick(random.between(0, 1) === 0 ? latest : latest.slice(0, 3));
    if (key) await Promise.all(this.liveNodes().map((node) => this.probe(key, node)));
  }

  /** As traffic would, this shows a node whatever the store now has for a key that was lately reset. */
  async lookAtQuota(random) {
    const entry = random.pick(this.history.quotas.filter(({ resetAt }) => resetAt).slice(-3));
    if (!entry) return;
    await outcomeOf(
      callAdmin(random.pick(this.liveNodes()), `GET /v1/allowance?key=${entry.name}&limit=quota`),
    );
  }

  async makeKey(node) {
    const name = `made-${this.#names++}`;
    const set = await outcomeOf(callAdmin(node, `PATCH /v1/tenants/${name}`, { plan: 'open' }));
    const made = set.status === 200 && (await outcomeOf(callAdmin(node, `POST /v1/tenants/${name}/keys`)));
    if (!(made?.status >= 200 && made.status < 300)) return;
    const { key: secret, id } = made.json();
    this.history.keys.push({ name, secret, id, process: node.process, madeAt: now(), probes: [] });
  }

  async endKey(node, isRemoved) {
    const key = this.history.keys.filter((each) => !each.isInDoubt && each.endedAt === undefined).at(-3);
    if (!key) return;
    key.isInDoubt = true;
    const target = `/v1/tenants/${key.name}${isRemoved ? '' : `/keys/${key.id}`}`;
    const { status } = await outcomeOf(callAdmin(node, `DELETE ${target}`));
    if (status >= 200 && status < 300)
      Object.assign(key, { isInDoubt: false, isRemoved, endedAt: now(), endedBy: node.process });
  }

  /** Spends a new key's quota, shows every node that it is spent, and perhaps resets it. */
  async spendQuota(node, isReset) {
    const name = `user-${this.#names++}`;
    const ask = async (each) =>
      (await outcomeOf(request(each.url('/quota'), { headers: { 'x-user': name } }))).status;
    // A request that failed may be charged for now, and refunded later.
    if ((await repeat(quota, () => ask(node))).some((status) => status !== 200)) return;
    const witnesses = this.liveNodes();
    if ((await Promise.all(witnesses.map(ask))).some((status) => status !== 429)) return;
    const entry = { name, spentAt: now(), knownTo: witnesses.map(({ process }) => process) };
    this.history.quotas.push(entry);
    if (!isReset) return;
    const { status } = await outcomeOf(callAdmin(node, `DELETE /v1/allowance?key=${name}&limit=quota`));
    Object.assign(entry, { resetAt: now(), resetBy: node.process, isInDoubt: status !== 200 });
  }

  /** Sends a new grant, or any earlier one again, to two nodes at once. */
  async grant(random) {
    const { grants } = this.history;
    const isNew = grants.length === 0 || random.between(0, 2) > 0;
    if (isNew)
      grants.push({
        id: `pay-${grants.length}`,
        key: random.pick(holders),
        amount: random.between(1, 3),
        sends: [],
      });
    const { sends, ...fields } = isNew ? grants.at(-1) : random.pick(grants);
    const send = async (node) => {
      const sentAt = now();
      const { status } = await outcomeOf(callAdmin(node, 'POST /v1/grants', { ...fields, limit: 'credit' }));
      sends.push({ process: node.process, sentAt, endedAt: now(), status });
    };
    await Promise.all([send(random.pick(this.liveNodes())), send(random.pick(this.liveNodes()))]);
  }

  async spendCredit(random) {
    const [node, key, sentAt] = [random.pick(this.liveNodes()), random.pick(holders), now()];
    const { status } = await outcomeOf(request(node.url('/credit'), { headers: { 'x-user': key } }));
    this.history.spends.push({ key, process: node.process, sentAt, endedAt: now(), status });
  }

  /** The steps take turns, so that even a short run has some of each. */
  adminChange(random, turn) {
    const node = random.pick(this.liveNodes());
    const steps = [
      () => this.makeKey(node),
      () => this.spendQuota(node, true),
      () => this.makeKey(node),
      () => this.endKey(node, false),
      () => this.makeKey(node),
      () => this.spendQuota(node, false),
      () => this.endKey(node, true),
    ];
    return steps[turn % steps.length]();
  }

  async readEnd() {
    const read = (target, node = this.nodes[0]) =>
      until(async () => {
        const response = await callAdmin(node, `GET ${target}`);
        return response.status === 200 && response.json();
      }, target);
    const works = {};
    for (const key of this.history.keys) {
      works[key.name] = await Promise.all(
        this.nodes.map(async (node) => (await this.probe(key, node)) === 200),
      );
    }
    const quotas = {};
    for (const { name } of this.history.quotas) {
      const [{ used, remaining }] = (await read(`/v1/allowance?key=${name}&limit=quota`)).limits;
      quotas[name] = { used: Number(used), remaining: Number(remaining) };
    }
    const balances = {};
    for (const key of holders) {
      const readOn = async (node) => {
        const { grants } = await read(`/v1/grants?key=${key}`, node);
        const [{ capacity, used }] = (await read(`/v1/allowance?key=${key}&limit=credit`, node)).limits;
        return { ids: grants.map(({ id }) => id), granted: capacity, used };
      };
      balances[key] = await Promise.all(this.nodes.map(readOn));
    }
    const { rows } = await read('/v1/usage?by=tenant,model');
    const { tenants } = await read('/v1/tenants');
    this.history.atEnd = { usage: rows, tenants: tenants.map(({ name }) => name), works, quotas, balances };
  }
}

/** Starts `step(turn)` every `gapMs`, with 50 unfinished at most. Returns what stops it, and waits for them. */
function every(t, gapMs, step) {
  const open = new Set();
  let [turn, failure] = [0, undefined];
  const timer = setInterval(() => {
    if (open.size >= 50) return;
    const running = step(turn++)
      .catch((error) => {
        failure ??= error;
      })
      .finally(() => open.delete(running));
    open.add(running);
  }, gapMs);
  const stop = async () => {
    clearInterval(timer);
    await Promise.all(open);
    if (failure) throw failure;
  };
  cleanUp(t, stop);
  return stop;
}

/** Strikes with each of the store's faults, and kills a node, `rounds` times. The result has the `history`, which `readEnd()` completes, and the `nodes`. */
export async function runFaults(t, startStore, { seed, rounds, calmMs }) {
  const random = seeded(seed);
  const provider = await startProvider(t, { script: ({ ms }) => sleep(ms) });
  const [store, upstream] = [await startStore(t, random.fork()), await startUpstream(t)];
  // Each tenant is sent about 100 tokens a second, so the budgets run out one by one through the run.
  const seconds = (rounds * (Object.keys(store.faults).length + 1) * (calmMs + 1500)) / 1000;
  const shares = [0, 0.1, 0.25, 0.5, 0.75, 2];
  const budgets = Object.fromEntries(
    shares.map((share, i) => [`payer-${i}`, 60 + Math.round(share * seconds) * 100]),
  );
  const run = new Run(t, configOf(store, provider, upstream, budgets), budgets);
  await repeat(3, (index) => run.startNode(index), 3);

  const [forCalls, forProbes, forChanges, forLooks, forGrants, forSpends] = Array.from(
    { length: 6 },
    random.fork,
  );
  const stops = [
    every(t, 16, () => run.meteredCall(forCalls)),
    every(t, 60, () => run.probeAny(forProbes)),
    every(t, 30, () => run.lookAtQuota(forLooks)),
    every(t, 150, () => run.grant(forGrants)),
    every(t, 60, () => run.spendCredit(forSpends)),
    every(t, 120, (turn) => run.adminChange(forChanges, turn)),
  ];
  const faults = { ...store.faults, kill: () => run.killNode(random) };
  await sleep(1000);
  for (let round = 0; round < rounds; round++) {
    for (const left = Object.keys(faults); left.length > 0; ) {
      const [kind] = left.splice(random.between(0, left.length - 1), 1);
      await sleep(random.between(calmMs / 10, calmMs));
      run.history.faults.push({ kind, ...(await faults[kind]()), endedAt: now() });
    }
  }

  // With no traffic from here on, the nodes must mend the store by themselves.
  await Promise.all(stops.map((stop) => stop()));
  const lastLoss = run.history.faults.findLast(({ lostFrom }) => lostFrom !== undefined);
  await sleep(Math.max(lastLoss.endedAt + recoveryMs - now(), 1000));
  // A budget that the store has forgotten would now be spent again.
  const payers = Object.keys(budgets).slice(0, -1);
  const spendAll = async (tenant) => {
    for (let calls = 0; calls < 15 && (await run.meteredCall(forCalls, tenant)) !== 429; calls++);
  };
  await Promise.all(payers.map(spendAll));
  return run;
}
