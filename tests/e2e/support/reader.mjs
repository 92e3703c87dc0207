// Follows a guide as its reader would, with the test's own servers in place of the page's addresses.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { adminToken } from './admin.mjs';
import { assertAsShown, assertConfined, commandsOf, replaced, runInShell } from './commands.mjs';
import { freePort, temporaryDirectory, writeFiles } from './environment.mjs';
import { blocks } from './pages.mjs';
import { startCommand } from './penstock.mjs';
import { providerKey } from './provider.mjs';

const curlGotAnErrorStatus = 22;

/** A config's top-level sections, by name. */
const sectionsOf = (yaml) =>
  Object.fromEntries(yaml.split(/^(?=\w)/m).map((section) => [section.match(/^\w*/)[0], section]));

/** Someone with a folder, a shell and at most one running server. */
class Reader {
  /** The server that was last started. */
  penstock;
  /** What each command printed, in order. */
  printed = [];
  #t;
  #addresses;
  #unread;
  #config = {};

  constructor(t, { guide, addresses, env }) {
    this.#t = t;
    this.#addresses = addresses;
    this.blocks = blocks.filter(({ page }) => page === `docs/guides/${guide}.md`);
    this.#unread = [...this.blocks];
    this.cwd = temporaryDirectory(t);
    // Until the guide names its provider, a call goes to a port where nothing listens.
    this.env = {
      OPENAI_BASE_URL: 'http://127.0.0.1:1',
      ADMIN_TOKEN: adminToken,
      OPENAI_API_KEY: providerKey,
      ...env,
    };
  }

  /** The text of the guide's first block of this kind. */
  sample(kind) {
    return this.blocks.find((block) => block.kind === kind).text.trim();
  }

  /** The API keys that commands have printed. */
  get keys() {
    return this.printed.filter((output) => output.startsWith('psk_'));
  }

  /**
   * Saves each config and runs each command, up to the heading `before` or to the guide's end.
   * `run` is for a test that has more to do around some commands.
   */
  async follow({ before, run = (line, shown) => this.run(line, shown) } = {}) {
    const count = before ? this.#unread.findIndex(({ heading }) => heading === before) : this.#unread.length;
    assert.ok(count > 0, `the guide has no steps before ${before ?? 'its end'}`);
    for (const block of this.#unread.splice(0, count)) {
      if (block.kind.startsWith('yaml')) await this.save(block.text);
      if (['sh', 'console'].includes(block.kind))
        for (const { line, shown } of commandsOf(block)) await run(line, shown);
    }
  }

  /** Puts these sections into `penstock.yaml`, and waits until a server that watches it has taken them. */
  async save(yaml) {
    const isWatched = 'watch' in this.#config && this.penstock && !this.penstock.ending;
    const reloads = this.penstock?.matches(/config reloaded/).length;
    Object.assign(this.#config, sectionsOf(replaced(yaml, this.#addresses)));
    const config = Object.values(this.#config).join('');
    for (const [, address] of config.replace(/#.*/g, '').matchAll(/:\/\/([^\s/'"]+)/g))
      assert.ok(this.#own.includes(address), `${address} is not the test's`);
    writeFiles(this.cwd, { 'new.yaml': config });
    fs.renameSync(path.join(this.cwd, 'new.yaml'), path.join(this.cwd, 'penstock.yaml'));
    if (isWatched) await this.penstock.waitForLog(/config reloaded/, reloads + 1);
  }

  /** Runs a command and returns its output. It must succeed, or get the error response that is shown. */
  async run(written, shown = '') {
    const [, variable, inner] = written.match(/^(\w+)=\$\((.*)\)$/) ?? [];
    const line = replaced(inner ?? written, this.#addresses);
    assertConfined(line, this.#own);
    const [program, ...words] = line.split(' ');
    if (program === 'export') {
      const [name, value] = words[0].split('=');
      if (value !== '...') this.env[name] = value;
      return '';
    }
    if (words[0] === 'serve') {
      await this.penstock?.stop();
      this.penstock = await startCommand(this.#t, words, { cwd: this.cwd, env: this.env });
      return '';
    }

    const { code, stdout, stderr } = await runInShell(line, this);
    assert.ok(code === 0 || (shown && code === curlGotAnErrorStatus), `${line}\n${stdout}${stderr}`);
    if (shown) assertAsShown(stdout, shown);
    if (words[0] === 'init') await this.save(fs.readFileSync(path.join(this.cwd, 'penstock.yaml'), 'utf8'));
    if (variable) this.env[variable] = stdout.trim();
    this.printed.push(stdout.trim());
    return stdout.trim();
  }

  get #own() {
    return Object.values(this.#addresses).map((address) => address.replace(/^\w+:\/\//, ''));
  }
}

/**
 * A reader of `docs/guides/GUIDE.md`, whose gateway and admin listener get free ports.
 * Options: guide; standIns, from each URL on the page to the test's own; env.
 */
export async function newReader(t, { standIns, ...options }) {
  const addresses = {
    '127.0.0.1:8080': `127.0.0.1:${await freePort()}`,
    '127.0.0.1:9090': `127.0.0.1:${await freePort()}`,
    ...standIns,
  };
  return new Reader(t, { addresses, ...options });
}
