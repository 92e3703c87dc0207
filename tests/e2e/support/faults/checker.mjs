// Holds the history of a fault run to the manual's promises. It sees only what clients and an operator saw.
//
// Times are milliseconds on one clock. A `process` is one life of a node. A history has:
//   calls    { tenant, model, process, sentAt, endedAt, status, tokens, mostTokens }; status 0 is a broken connection
//   budgets  tenant to the tokens that its dollars buy
//   keys     { name, process, madeAt, endedAt, endedBy, isRemoved, isInDoubt, probes: [{ process, sentAt, endedAt, status }] }
//            A key ends when it is revoked or its tenant is removed. It is in doubt if that call failed.
//   quotas   { name, spentAt, knownTo, resetAt, resetBy, isInDoubt }, each spent to its last unit
//   grants   { id, key, amount, sends: [{ process, sentAt, endedAt, status }] }
//   spends   { key, process, sentAt, endedAt, status }, each of one unit of credit
//   faults   { kind, startedAt, endedAt, lostFrom, hitLedger }; `lostFrom` only if the store forgot what came after it
//   deaths   process to the time when it was killed
//   atEnd    { usage: [{ tenant, model, requests, output_tokens }], tenants: [names], works: { key: [by node] }, quotas: { name: { used, remaining } },
//              balances: { key: [{ ids, granted, used }, by node] } }
import { sanitized } from '../environment.mjs';

/** The manual's times are not for a program under a sanitizer, which is held to all else. */
const slowness = sanitized ? 2 : 1;
/** How soon every node follows a change, and how soon after the store is back all that it lost is put back. */
const followMs = 1000 * slowness;
export const recoveryMs = 5000 * slowness;

const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const losses = ({ faults }) => faults.filter(({ lostFrom }) => lostFrom !== undefined);
const diedBefore = ({ deaths }, process, time) => (deaths[process] ?? Infinity) < time;

/** The faults that took what happened at `time` from the store, and that none of `processes` lived to mend. */
function unmended(history, processes, time) {
  return losses(history).filter(
    ({ lostFrom, endedAt }) =>
      time + followMs >= lostFrom &&
      time <= endedAt + recoveryMs &&
      processes.every((process) => diedBefore(history, process, endedAt + recoveryMs)),
  );
}

/** A change to a key is lost fairly only if the store lost it before the other nodes could have read it. */
function changeDiedWithNode(history, process, time) {
  return unmended(history, [process], time).some(
    ({ startedAt, hitLedger }) => hitLedger && time + followMs >= startedAt,
  );
}

function checkUsage(history, report) {
  const rows = new Map();
  const rowOf = ({ tenant, model }) => {
    const name = `${tenant} ${model}`;
    if (!rows.has(name)) rows.set(name, { sure: [], possible: [], requests: 0, tokens: 0 });
    return rows.get(name);
  };
  for (const call of history.calls) {
    const mayBeLost = unmended(history, [call.process], call.endedAt).some(({ hitLedger }) => hitLedger);
    // A call is entered before its hold is taken, so a node that dies can leave a hold for one that it refused.
    const mayBeLeftOpen = diedBefore(history, call.process, deadlineToFollow(history, call.endedAt));
    if (call.status === 200 && !mayBeLost) rowOf(call).sure.push(call);
    else if (call.status === 0 || mayBeLost || mayBeLeftOpen) rowOf(call).possible.push(call);
  }
  for (const row of history.atEnd.usage) {
    Object.assign(rowOf(row), { requests: row.requests, tokens: row.output_tokens });
  }
  for (const [name, { sure, possible, requests, tokens }] of rows) {
    const least = sum(sure, (call) => call.tokens);
    const seen = `${name} has ${requests} calls of ${tokens} tokens, and clients saw ${sure.length} of ${least}, and ${possible.length} in doubt`;
    if (requests < sure.length || tokens < least) report(`usage is missing: ${seen}`);
    if (
      requests > sure.length + possible.length ||
      tokens > least + sum(possible, (call) => call.mostTokens)
    ) {
      report(`usage is counted twice: ${seen}`);
    }
  }
  return { callsHeldToUsage: sum([...rows.values()], ({ sure }) => sure.length) };
}

/** When a node that has not yet heard of a change at `time` must have: each fault in the meantime puts it off. */
function deadlineToFollow({ faults }, time) {
  let deadline = time + recoveryMs;
  for (const { startedAt, endedAt } of faults) {
    if (startedAt <= deadline) deadline = Math.max(deadline, endedAt + recoveryMs);
  }
  return deadline;
}

function checkEndedKey(history, key, report) {
  const { name, endedAt } = key;
  const after = key.probes.filter(({ sentAt }) => sentAt > endedAt);
  const accepted = after.filter(({ status }) => status === 200);
  for (const { process, sentAt } of accepted) {
    // A refusal just after the key was made, or just after a loss, may only mean that the node did not know the key yet.
    const knewIt = key.probes.find((probe) => probe.process === process && probe.status === 200);
    const hadRefused = after.some(
      (probe) =>
        probe.process === process &&
        probe.status === 401 &&
        probe.sentAt > knewIt.endedAt &&
        probe.endedAt < sentAt,
    );
    const isNewcomer =
      knewIt.sentAt > endedAt &&
      losses(history).some((fault) => sentAt >= fault.startedAt && sentAt <= fault.endedAt + recoveryMs);
    if (hadRefused || process === key.endedBy)
      report(`the key of ${name} worked on ${process}, which knew that it had ended`);
    else if (sentAt > deadlineToFollow(history, endedAt) && !isNewcomer) {
      report(`the key of ${name} worked on ${process} ${Math.round(sentAt - endedAt)} ms after it ended`);
    }
  }
  if (history.atEnd.works[name].includes(true)) report(`the key of ${name} has come back`);
  if (key.isRemoved && history.atEnd.tenants.includes(name)) report(`the tenant ${name} has come back`);
  return Math.max(0, ...accepted.map(({ sentAt }) => sentAt - endedAt));
}

function checkKeys(history, report) {
  const lingered = [];
  for (const key of history.keys) {
    if (key.isInDoubt || changeDiedWithNode(history, key.endedBy ?? key.process, key.endedAt ?? key.madeAt))
      continue;
    if (key.endedAt !== undefined) lingered.push(checkEndedKey(history, key, report));
    else if (history.atEnd.works[key.name].includes(false)) report(`the key of ${key.name} is lost`);
  }
  return { keysEnded: lingered.length, longestEndedKeyWorkedMs: Math.round(Math.max(0, ...lingered)) };
}

function checkQuotas(history, report) {
  const checked = { quotasSpent: 0, quotasReset: 0 };
  for (const { name, knownTo, spentAt, resetAt, resetBy, isInDoubt } of history.quotas) {
    const isReset = resetAt !== undefined;
    if (isInDoubt || unmended(history, isReset ? [resetBy] : knownTo, resetAt ?? spentAt).length > 0)
      continue;
    checked[isReset ? 'quotasReset' : 'quotasSpent']++;
    const { remaining, used } = history.atEnd.quotas[name];
    if (isReset && used > 0) report(`what ${name} had used before its reset has come back`);
    if (!isReset && remaining > 0) report(`the spent quota of ${name} is forgotten`);
  }
  return checked;
}

/**
 * A limit may be passed by what the store lost and no living node can put back: the calls that were open or
 * admitted from a loss until it was mended, and those of a node that died before it could mend them.
 */
function mayBeForgotten(history, call) {
  return (
    losses(history).some(
      ({ startedAt, endedAt }) => call.endedAt >= startedAt && call.sentAt <= endedAt + recoveryMs,
    ) || unmended(history, [call.process], call.endedAt).length > 0
  );
}

function checkBalance(history, key, { ids, granted, used }, report) {
  const grants = history.grants.filter((grant) => grant.key === key);
  const isSure = ({ sends }) =>
    sends.some(
      ({ status, process, endedAt }) =>
        [200, 201].includes(status) && !changeDiedWithNode(history, process, endedAt),
    );
  for (const { id } of grants.filter(isSure)) {
    if (!ids.includes(id)) report(`the grant ${id} is lost`);
  }
  const listed = grants.filter(({ id }) => ids.includes(id));
  const due = sum(listed, ({ amount }) => amount);
  if (granted !== due || ids.length !== listed.length)
    report(`${key} has ${granted} from ${ids.length} grants, and is due ${due} from ${listed.length}`);

  const served = history.spends.filter((spend) => spend.key === key && spend.status === 200);
  const least = served.filter((spend) => !mayBeForgotten(history, spend)).length;
  const most = history.spends.filter((spend) => spend.key === key && spend.status !== 429).length;
  if (used < least || used > most) report(`${key} has used ${used}, and clients spent ${least} to ${most}`);
  if (least > sum(grants, ({ amount }) => amount)) report(`${key} spent more than it was granted`);
  return grants.filter(isSure).length;
}

function checkGrants(history, report) {
  for (const { id, sends } of history.grants) {
    if (sends.some(({ status }) => status >= 400 && status < 500)) report(`the grant ${id} was refused`);
  }
  const kept = Object.entries(history.atEnd.balances).map(([key, byNode]) =>
    Math.min(...byNode.map((seen) => checkBalance(history, key, seen, report))),
  );
  return {
    grantsKept: sum(kept, (count) => count),
    creditSpent: history.spends.filter(({ status }) => status === 200).length,
  };
}

function checkBudgets(history, report) {
  const isExposed = (call) => mayBeForgotten(history, call);
  const worst = { budgetsReached: 0, tokensPastBudget: 0, boundOnThose: 0 };
  for (const [tenant, budget] of Object.entries(history.budgets)) {
    const calls = history.calls.filter((call) => call.tenant === tenant);
    const served = calls.filter(({ status }) => status === 200);
    const past = sum(served, (call) => call.tokens) - budget;
    const bound = sum(served.filter(isExposed), (call) => call.tokens);
    if (calls.some(({ status }) => status === 429)) worst.budgetsReached++;
    if (past > bound) report(`${tenant} passed its budget by ${past} tokens, and the bound is ${bound}`);
    if (past > worst.tokensPastBudget) Object.assign(worst, { tokensPastBudget: past, boundOnThose: bound });
  }
  return worst;
}

/** Returns the promises that were broken, and what was measured. */
export function check(history) {
  const broken = new Set();
  const report = (text) => broken.add(text);
  const parts = [checkUsage, checkKeys, checkQuotas, checkGrants, checkBudgets].map((each) =>
    each(history, report),
  );
  return { broken: [...broken], measured: Object.assign({}, ...parts) };
}
