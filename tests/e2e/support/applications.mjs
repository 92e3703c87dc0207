// Real proxies and application servers, each with only the environment that the test gives it.
import { cleanUp } from './environment.mjs';
import { startProgram } from './program.mjs';

/** Debian's packages are installed for this interpreter alone. */
export const python = '/usr/bin/python3';

/** As `startProgram`, but the program inherits no variables. */
export function startIsolated(t, command, args, { cwd, env = {} } = {}) {
  const variables = Object.entries(env).map((pair) => pair.join('='));
  return startProgram(t, 'env', ['-i', ...variables, command, ...args], { cwd });
}

/** Starts a server, and waits for `ready` in its log. */
export async function startApplication(t, [command, ...args], { cwd, env, ready }) {
  const program = startIsolated(t, command, args, { cwd, env: { PYTHONDONTWRITEBYTECODE: 1, ...env } });
  // Killing gunicorn would leave its workers behind.
  cleanUp(t, () => {
    program.signal('SIGINT');
    return program.ended;
  });
  await program.waitForLog(ready);
  return program;
}
