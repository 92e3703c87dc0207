// Mixed traffic, reloads and restarts, all at once, on one node that keeps its own state and one that shares
// a store. With PENSTOCK_LONG=1 it runs for twenty minutes at full size; PENSTOCK_SOAK_SECONDS sets the length.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http2 from 'node:http2';
import net from 'node:net';
import { test } from 'node:test';
import {
  cleanUp,
  freePort,
  keepAliveAgent,
  long,
  remaining,
  repeat,
  request,
  sanitized,
  sleep,
  startPenstock,
  startUpstream,
  tally,
  until,
} from './support/index.mjs';
import { callerOf, meteredConfig } from './support/metered.mjs';
import { startProvider } from './support/provider.mjs';
import { startRedis } from './support/redis.mjs';

const seconds = Number(process.env.PENSTOCK_SOAK_SECONDS ?? (long ? 1200 : 10));
const fullSize = long ? { keys: 10_000_000, stalled: 10_000 } : { keys: 50_000, stalled: 300 };
const plenty = 1_000_000_000;
const slots = 1000;

/** It never refills, so what it has left says how much was ever charged. */
const meter = (unit) => ({ rate: '0/s', capacity: plenty, unit, key: 'global' });

/** Short, so that a restart never cuts an answer in two. */
const summary = (body) => `${body.length} ${body.slice(-20)}`;

function soakConfig(app, provider, store) {
  const config = meteredConfig(provider, {
    limits: { tokens: { ...meter('tokens'), hold: 'ceiling' } },
    store,
  });
  Object.assign(config.listen, { resp: '127.0.0.1:0' });
  Object.assign(config.upstreams, { app: { url: app.url } });
  Object.assign(config.limits, {
    requests: meter('requests'),
    slots: { algorithm: 'concurrency', capacity: slots, key: 'global' },
    burst: { algorithm: 'sliding_log', rate: '10/min', key: 'query:round' },
    spaced: { algorithm: 'leaky_bucket', rate: '200/s', key: 'global' },
  });
  config.routes = [
    { path: '/v1', auth: true, upstream: 'provider', limits: ['slots'] },
    { path: '/burst', upstream: 'app', limits: ['burst', 'slots'] },
    { path: '/abandoned', upstream: 'app', limits: ['spaced', 'slots'] },
    { path: '/', upstream: 'app', limits: ['requests', 'slots'] },
  ];
  return config;
}

/** One Penstock, its upstreams, and the things that are done to it. */
class Node {
  counted = 0;
  rounds = 0;
  keys = 0;
  memory = [];

  static async start(t, store) {
    const node = Object.assign(new Node(), { t, store });
    const answer = ({ url, body }, response) => {
      node.app.requests.length = 0;
      if (url === '/abandoned') response.write('never finished');
      else response.end(summary(body));
    };
    node.app = await startUpstream(t, answer, { port: await freePort() });
    node.provider = await startProvider(t);
    // The store's time-out is long, so that only its restarts make the node decide alone.
    node.penstock = await startPenstock(
      t,
      soakConfig(node.app, node.provider, store && { url: store.url, timeout: '5s' }),
    );
    node.agent = keepAliveAgent(t);
    return node;
  }

  get(target, options) {
    return request(this.penstock.url(target), { agent: this.agent, ...options });
  }

  /** An admitted request is charged once, whether or not the upstream was there to answer. */
  count(status, received, sent) {
    assert.ok(
      status === 502 || (status === 200 && received === summary(sent)),
      `${status} ${received.slice(0, 300)}`,
    );
    this.counted += 1;
  }

  async http1() {
    const send = async (i) => {
      const body = `${i}`.repeat(i % 10 === 0 ? 100_000 : 100);
      const answer = await this.get('/', { body, agent: i % 7 === 0 ? false : this.agent });
      this.count(answer.status, answer.body, body);
    };
    await repeat(40, send, 8);
  }

  async http2() {
    const session = http2.connect(this.penstock.url());
    const send = async (i) => {
      const stream = session.request({ ':method': 'POST', ':path': '/' }).end(`stream ${i}`);
      const [headers] = await once(stream, 'response');
      this.count(headers[':status'], (await stream.toArray()).join(''), `stream ${i}`);
    };
    await repeat(40, send, 20).finally(() => session.close());
  }

  /** Thirty at once under a limit of ten. A store's restart forgets, so it may admit more. */
  async burst({ exact = !this.store } = {}) {
    const target = `/burst?round=${this.rounds++}`;
    const refused = tally(await repeat(30, () => this.get(target), 30))[429] ?? 0;
    assert.ok(exact ? refused === 20 : refused <= 25, `${refused} of 30 refused`);
  }

  async streams() {
    const chat = () => callerOf(this.penstock).chat({ stream: true, max_tokens: 20 }, { agent: this.agent });
    for (const { body } of await repeat(8, chat, 8)) assert.match(body, /\[DONE\]/);
    this.provider.calls.length = this.provider.requests.length = 0;
  }

  /** Callers who hang up while held, or in the middle of an answer. */
  async hangUps() {
    await repeat(
      8,
      (i) => this.get('/abandoned', { agent: false, signal: AbortSignal.timeout(5 + i * 5) }).catch(() => {}),
      8,
    );
  }

  /** Makes `total` keys over the run, each of which is idle a second later. */
  async makeKeys(total, progress) {
    const batch = 1000;
    const socket = net.connect(this.penstock.ports.resp, '127.0.0.1');
    const replies = socket.setEncoding('latin1')[Symbol.asyncIterator]();
    while (this.keys < total) {
      await until(() => this.keys <= total * progress());
      socket.write(
        `${Array.from({ length: batch }, () => `CL.THROTTLE key-${this.keys++} 0 1 1\r\n`).join('')}`,
      );
      let text = '';
      while (text.split('\n').length <= batch * 6) text += (await replies.next()).value;
      assert.equal(text, '*5\r\n:0\r\n:1\r\n:0\r\n:-1\r\n:1\r\n'.repeat(batch));
    }
    socket.destroy();
  }

  /** Keeps `count` connections open: half silent, half sending a head that never ends. */
  stall(count) {
    const sockets = [];
    const tend = async () => {
      const tendOne = async (i) => {
        if (!sockets[i] || sockets[i].destroyed) {
          sockets[i] = net.connect(this.penstock.ports.gateway, '127.0.0.1').resume();
          await once(sockets[i], 'connect');
          sockets[i].on('error', () => {});
          if (i % 2 === 1) sockets[i].write('GET / HTTP/1.1\r\nX-Slow: ');
        } else if (i % 2 === 1 && sockets[i].writable) {
          sockets[i].write('a');
        }
      };
      await repeat(count, tendOne, 100);
    };
    const release = () => {
      for (const socket of sockets) socket.destroy();
    };
    cleanUp(this.t, release);
    return { tend, release };
  }

  async restartUpstream() {
    await this.app.close();
    await sleep(50);
    await once(this.app.server.listen(this.app.port, '127.0.0.1'), 'listening');
  }

  async restartStore() {
    // A node keeps each call that it puts back for ten more minutes. Without a snapshot it would put back all
    // of them at every restart, and its memory would grow to its bound.
    if (long) await this.store.ask('SAVE');
    await this.store.kill();
    await sleep(200);
    await this.store.restart();
  }

  /** Closes every connection to the node, and those to its upstreams. */
  disconnect() {
    this.agent.destroy();
    for (const socket of [...this.app.sockets, ...this.provider.sockets]) socket.destroy();
  }
}

async function soak(t, store, { keys, stalled }) {
  const node = await Node.start(t, store);
  const { penstock } = node;
  const descriptorsAtRest = penstock.openDescriptors();
  const crowd = node.stall(stalled);
  await crowd.tend();

  const started = performance.now();
  const progress = () => (performance.now() - started) / (seconds * 1000);
  let failed = false;
  const every = async (pauseMs, step) => {
    while (progress() < 1 && !failed) {
      await step();
      await sleep(pauseMs);
    }
  };
  const work = [
    ...['http1', 'http2', 'burst', 'streams', 'hangUps'].map((kind) => every(100, () => node[kind]())),
    every(long ? 5000 : 500, crowd.tend),
    every(seconds * 15, async () => assert.ok(await penstock.reload())),
    every(seconds * 100, () => node.restartUpstream()),
    every(seconds * 10, () => node.memory.push(penstock.memory().resident)),
    store && every(seconds * 150, () => node.restartStore()),
    node.makeKeys(keys, progress),
  ];
  await Promise.all(work).finally(() => {
    failed = true;
  });
  crowd.release();

  if (store) {
    await until(
      () =>
        node.burst({ exact: true }).then(
          () => true,
          () => false,
        ),
      'exact limiting to resume',
    );
  }
  const last = await until(async () => {
    const answer = await node.get('/');
    node.counted += 1;
    return remaining(answer, 'slots') === slots - 1 && answer;
  }, 'every slot to come back');
  const tokens = await callerOf(penstock).spent();
  const { input, output } = node.provider.used;
  if (store) {
    assert.ok(plenty - remaining(last, 'requests') <= node.counted, 'a request was charged twice');
    assert.ok(tokens <= input + output, 'a call was charged twice');
  } else {
    assert.deepEqual([plenty - remaining(last, 'requests'), tokens], [node.counted, input + output]);
  }

  node.disconnect();
  // The two workers and the main thread may each have connected to the store since.
  await until(
    () => penstock.openDescriptors() <= descriptorsAtRest + (store ? 3 : 0),
    () => `descriptors to fall from ${penstock.openDescriptors()} to ${descriptorsAtRest}`,
  );

  // A node remembers its last ten minutes of calls for a shared store, so its memory is flat only after that.
  const memory = store && long ? node.memory.slice(node.memory.length >> 1) : node.memory;
  const half = memory.length >> 1;
  const [early, late] = [memory.slice(0, half), memory.slice(half)].map(
    (each) => Math.max(...each) / 2 ** 20,
  );
  t.diagnostic(
    `${node.counted} counted requests, ${node.keys} keys; ${early.toFixed(1)} MB, then ${late.toFixed(1)} MB`,
  );
  if (!sanitized) assert.ok(late < early * 1.1 + 8, `memory grew from ${early} MB to ${late} MB`);
}

test('a soak ends with flat memory, nothing leaked, and counts that add up', {
  concurrency: 2,
}, async (t) => {
  const tenth = { keys: fullSize.keys / 10, stalled: fullSize.stalled / 10 };
  await Promise.all([
    t.test('on one machine', (inner) => soak(inner, undefined, fullSize)),
    t.test('with a shared store', async (inner) => soak(inner, await startRedis(inner), tenth)),
  ]);
});
