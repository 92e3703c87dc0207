import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { cleanUp, temporaryDirectory, until } from './environment.mjs';
import { binary, Penstock } from './penstock.mjs';

/** A server that changes its process at each upgrade. They all write to the one log. */
class Upgradable extends Penstock {
  directory = '';
  configFile = '';
  /** The link by which it was started. */
  program = '';
  pids = [this.pid];

  get servingPid() {
    return Number(fs.readFileSync(path.join(this.directory, 'pid'), 'utf8'));
  }

  signal(name, pid = this.servingPid) {
    assert.ok(this.pids.includes(pid), `${pid} is not one of ${this.pids}`);
    process.kill(pid, name);
  }

  /** Points the link at another program. */
  install(file) {
    fs.rmSync(this.program);
    fs.symlinkSync(file, this.program);
  }

  /** Sends SIGUSR2, and returns whether a new process has taken over. */
  async upgrade() {
    const [outcome, ready] = [/not upgraded|upgraded: process (\d+)/, /\bready$/];
    const [outcomes, readies] = [this.matches(outcome).length, this.matches(ready).length];
    this.signal('SIGUSR2');
    const [, pid] = await this.waitForLog(outcome, outcomes + 1);
    if (!pid) return false;
    this.pids.push(Number(pid));
    await this.waitForLog(ready, readies + 1);
    return true;
  }

  /** The output ends only when the last process has. */
  async stop() {
    if (this.ending) return;
    this.signal('SIGTERM');
    try {
      await until(
        () => this.ending,
        () => `a stop, after:\n${this.log}`,
      );
    } catch (error) {
      for (const pid of this.pids) if (fs.existsSync(`/proc/${pid}`)) this.signal('SIGKILL', pid);
      throw error;
    }
    assert.doesNotMatch(this.log, /Sanitizer|runtime error:|internal error/, this.log);
  }
}

/** As `startPenstock`, for a server that will be upgraded. */
export function startUpgradable(t, config, { env = {} } = {}) {
  const directory = temporaryDirectory(t, { 'penstock.yaml': JSON.stringify(config) });
  const [program, configFile, pidFile] = ['penstock', 'penstock.yaml', 'pid'].map((name) =>
    path.join(directory, name),
  );
  fs.symlinkSync(binary, program);
  const penstock = new Upgradable(program, ['serve', '--config', configFile, '--pid-file', pidFile], {
    env: { HTTPS_PROXY: '', https_proxy: '', ...env },
  });
  cleanUp(t, () => penstock.stop());
  return Object.assign(penstock, { directory, program, configFile }).ready();
}
