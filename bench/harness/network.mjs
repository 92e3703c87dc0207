// Penstock chooses Reno on loopback, and its peers take the system's default, which may cost more. So the
// benchmarks run in a network namespace of their own, whose default is Reno. The host's stays as it is.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';

const setting = '/proc/sys/net/ipv4/tcp_congestion_control';

/** What a socket of this process gets by default. */
export function congestionControl() {
  return fs.readFileSync(setting, 'utf8').trim();
}

/**
 * Runs this program again in a private network, and returns its exit code. Returns nothing if the default
 * is already Reno, or if the system allows no such network.
 */
export function runInPrivateNetwork() {
  if (congestionControl() === 'reno') return undefined;
  const privileges = process.getuid?.() === 0 ? [] : ['--map-current-user', '--keep-caps'];
  const script = `PATH="$PATH:/usr/sbin" ip link set lo up && echo reno > ${setting} && exec "$@"`;
  /** @param {string[]} command */
  const inside = (...command) =>
    spawnSync('unshare', ['--net', ...privileges, 'sh', '-c', script, 'sh', ...command], {
      stdio: 'inherit',
    });
  if (inside('grep', '-qx', 'reno', setting).status !== 0) return undefined;
  return inside(process.execPath, ...process.argv.slice(1)).status ?? 1;
}
