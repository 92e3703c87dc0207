// Real stores on loopback: `redis-server`, or the program in $PENSTOCK_REDIS_SERVER.
import net from 'node:net';
import path from 'node:path';
import { freePort, temporaryDirectory, until } from './environment.mjs';
import { runProgram, startProgram } from './program.mjs';
import { listen } from './upstream.mjs';

const serverProgram = process.env.PENSTOCK_REDIS_SERVER ?? 'redis-server';

/**
 * Starts a server with these lines of config. `ask(...words)` returns what redis-cli prints; `restart()`
 * starts it again after `kill()`. Options: sentinel; env; files, such as a `dump.rdb` to start from.
 */
export async function startRedis(t, lines = [], { sentinel = false, env, files } = {}) {
  const port = await freePort();
  const directory = temporaryDirectory(t, {
    ...files,
    'server.conf': [`port ${port}`, 'bind 127.0.0.1', ...lines].join('\n'),
  });
  const rest = sentinel ? ['--sentinel'] : ['--save', '', '--repl-diskless-sync-delay', '0'];
  let program;
  const server = {
    port,
    directory,
    url: `redis://127.0.0.1:${port}`,
    ask: async (...words) =>
      (await runProgram('redis-cli', ['-p', port, ...words].map(String))).stdout.trim(),
    signal: (name) => program.signal(name),
    kill: () => program.kill(),
    async restart() {
      program = startProgram(t, serverProgram, [path.join(directory, 'server.conf'), ...rest], {
        cwd: directory,
        env,
      });
      await until(async () => {
        if (program.ending) throw new Error(`the store did not start:\n${program.log}`);
        return /PONG|NOAUTH/.test(await server.ask('PING'));
      }, 'the store to start');
      return server;
    },
  };
  return server.restart();
}

/** Starts a replica, and waits until it has caught up. */
export async function startReplica(t, primary) {
  const replica = await startRedis(t, [`replicaof 127.0.0.1 ${primary.port}`]);
  await until(async () => (await replica.ask('INFO', 'replication')).includes('master_link_status:up'));
  return replica;
}

/** A primary named `main`, its replica and a Sentinel. */
export async function startSentinel(t) {
  const primary = await startRedis(t);
  const replica = await startReplica(t, primary);
  const lines = [
    `sentinel monitor main 127.0.0.1 ${primary.port} 1`,
    'sentinel down-after-milliseconds main 1000',
    'sentinel failover-timeout main 3000',
  ];
  const sentinel = await startRedis(t, lines, { sentinel: true });
  await until(async () =>
    (await sentinel.ask('SENTINEL', 'replicas', 'main')).includes('master-link-status\nok'),
  );
  return { primary, replica, sentinel };
}

/** A Cluster of three primaries, each with its `id`, and then any nodes that have no slots. */
export async function startCluster(t, { spares = 0, nodeTimeoutMs = 15_000, lines = [] } = {}) {
  const nodes = [];
  for (let i = 0; i < 3 + spares; i++) {
    const bus = await freePort();
    const node = await startRedis(t, [
      'cluster-enabled yes',
      `cluster-port ${bus}`,
      `cluster-node-timeout ${nodeTimeoutMs}`,
      ...lines,
    ]);
    await node.ask('CLUSTER', 'SET-CONFIG-EPOCH', i + 1);
    if (i < 3) await node.ask('CLUSTER', 'ADDSLOTSRANGE', i * 5462, Math.min(i * 5462 + 5461, 16383));
    for (const other of nodes) await other.ask('CLUSTER', 'MEET', '127.0.0.1', node.port, bus);
    nodes.push(Object.assign(node, { id: await node.ask('CLUSTER', 'MYID') }));
  }
  for (const node of nodes) {
    await until(async () => (await node.ask('CLUSTER', 'INFO')).includes('cluster_state:ok'));
  }
  return nodes;
}

/**
 * Begins to move the slot of `key` to the next primary, as a resharding does. `moveKey()` moves one key and says
 * whether there was one; `finish()` moves the rest and hands the slot over.
 */
export async function beginMove(nodes, key) {
  const slot = await nodes[0].ask('CLUSTER', 'KEYSLOT', key);
  const answers = await Promise.all(nodes.map((node) => node.ask('TYPE', key)));
  const owner = answers.findIndex((answer) => !answer.includes('MOVED'));
  const [from, to] = [nodes[owner], nodes[(owner + 1) % nodes.length]];
  await to.ask('CLUSTER', 'SETSLOT', slot, 'IMPORTING', from.id);
  await from.ask('CLUSTER', 'SETSLOT', slot, 'MIGRATING', to.id);
  const namesLeft = async (most) =>
    (await from.ask('CLUSTER', 'GETKEYSINSLOT', slot, most)).split('\n').filter(Boolean);
  const migrate = async (names) => {
    if (names.length > 0) await from.ask('MIGRATE', '127.0.0.1', to.port, '', 0, 5000, 'KEYS', ...names);
    return names.length > 0;
  };
  const moveKey = async () => migrate(await namesLeft(1));
  // Requests wait while the slot is half moved, and there can be a hundred receipts. So those go in two lots.
  const moveKeys = async () => {
    const names = await namesLeft(1000);
    const receipts = names.filter((name) => name.includes(':receipt:'));
    const others = names.filter((name) => !receipts.includes(name)).map((name) => [name]);
    for (const lot of [receipts.splice(0, receipts.length >> 1), ...others, receipts]) await migrate(lot);
    return names.length > 0;
  };
  const finish = async () => {
    while (await moveKeys());
    for (const node of new Set([to, from, ...nodes]))
      await node.ask('CLUSTER', 'SETSLOT', slot, 'NODE', to.id);
  };
  return { moveKey, finish };
}

/** Moves the slot of `key` to the next primary, key by key. */
export async function moveSlot(nodes, key) {
  await (await beginMove(nodes, key)).finish();
}

/** One address before a store. New connections go to `target`; a reply for which `loses` is true is lost, with its connection. */
export async function startForwarder(t, target) {
  const forwarder = { target, loses: null };
  const { port } = await listen(
    t,
    net.createServer({ noDelay: true }, (client) => {
      const store = net.connect({ port: forwarder.target.port, host: '127.0.0.1', noDelay: true });
      client.on('close', () => store.destroy()).pipe(store);
      store.on('error', () => {}).on('close', () => client.destroy());
      store.on('data', (bytes) => (forwarder.loses?.(bytes) ? client.destroy() : client.write(bytes)));
    }),
  );
  return Object.assign(forwarder, { url: `redis://127.0.0.1:${port}` });
}
