// The causes that Penstock counts responses by, in plain words.
import { words } from './format.js';

/** @typedef {'served' | 'refused' | 'shed' | 'failed'} Outcome */

/** @type {Map<string, [Outcome, string]>} */
const CAUSES = new Map([
  ['upstream', ['served', 'Answered by an upstream']],
  ['ok', ['served', 'Answered by Penstock']],
  ['limit', ['refused', 'Over a limit']],
  ['ban', ['refused', 'Banned']],
  ['block', ['refused', 'Blocked']],
  ['unauthorized', ['refused', 'No valid key or token']],
  ['forbidden', ['refused', 'Not allowed']],
  ['not_found', ['refused', 'No such route']],
  ['invalid', ['refused', 'Bad request']],
  ['queue', ['shed', 'Upstream’s rate used up']],
  ['shed', ['shed', 'Upstream at capacity']],
  ['busy', ['shed', 'Penstock at capacity']],
  ['upstream_timeout', ['failed', 'Upstream timed out']],
  ['upstream_error', ['failed', 'Upstream failed']],
  ['store', ['failed', 'Store unavailable']],
  ['not_ready', ['failed', 'Node not ready']],
  ['client_left', ['failed', 'Client hung up']],

  ['internal', ['failed', 'Fault in Penstock']],
]);

/** @param {string} cause */
export const outcomeOf = (cause) => CAUSES.get(cause)?.[0] ?? 'failed';

/** @param {string} cause */
export const causeText = (cause) => CAUSES.get(cause)?.[1] ?? words(cause);
