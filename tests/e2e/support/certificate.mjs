import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { temporaryDirectory } from './environment.mjs';
import { runProgram } from './program.mjs';

/**
 * A self-signed certificate, which is its own authority: `{ key, cert, keyFile, certFile }`.
 * @param {import('./environment.mjs').Scope} t
 */
export async function makeCertificate(t, names = 'DNS:localhost,IP:127.0.0.1', { rsa = false } = {}) {
  const directory = temporaryDirectory(t);
  const [keyFile, certFile] = ['key.pem', 'cert.pem'].map((name) => path.join(directory, name));
  const { code, stderr } = await runProgram('openssl', [
    ...'req -x509 -nodes -days 2 -subj /CN=test -newkey'.split(' '),
    ...(rsa ? ['rsa:2048'] : ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256']),
    ...['-addext', `subjectAltName=${names}`, '-keyout', keyFile, '-out', certFile],
  ]);
  assert.equal(code, 0, stderr);
  return { key: fs.readFileSync(keyFile), cert: fs.readFileSync(certFile), keyFile, certFile };
}
