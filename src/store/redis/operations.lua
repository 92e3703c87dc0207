-- Runs one batch; batch.cpp writes the request, in ARGV[1], and names each field. The reply is the time
-- and then, unless that was outside the batch's run window, the byte 1 and the results: for each charge and lease,
-- what was taken, the key's state from before, and any log's summary; last, the receipt's serial. If the server
-- refused some keys, nothing has run, and the time is followed by the byte 2 and their numbers. The byte 3 says
-- the same of a receipt that had to be checked.

local CHARGE, PEEK, RESET, SETTLE, RENEW, TAKE_LEASE, SETTLE_RELEASABLE = 0, 1, 2, 3, 4, 5, 7
local RESTORE_HOLD, PUT_BACK = 8, 9
local PLAIN, HOLDS = 0, 2
local request = ARGV[1]
local earliest, deadline, hold_ttl, test_time, serial, receipt, checks_receipt, rule_count, at =
  read('<ddddc8dc0BH', request)
if test_time >= 0 then
  now = test_time
else
  local time = call('TIME')
  now = time[1] * 1e6 + time[2]
end
-- A server that was paused runs all that was sent to it when it resumes, long after the callers gave up.
if now < earliest or now > deadline then return pack('<d', now) end

-- `algorithm` is a core::Algorithm. The edges of two calendar windows come from the caller, which knows the
-- time to within them. Only a fixed window `carries`, and then its rule goes on with a lapsed grant.
local function steps_of(algorithm, rate, period, capacity, carries, start, edge, next_edge)
  if algorithm <= 1 then return bucket(rate, period, capacity, algorithm == 1) end
  if algorithm == 2 then return sliding_log(period) end
  if algorithm == 5 then return concurrency() end
  if algorithm == 6 then return balance() end
  if edge == 0 then
    start = now - fmod(now, period)
    edge = start + period
  elseif now >= edge then
    start, edge = edge, next_edge
  end
  if algorithm == 3 then return sliding_counter(period, start, edge) end
  local lapsed_grant, lapsed_at = 0, 0
  if carries == 1 then lapsed_grant, lapsed_at, at = read('<dd', request, at) end
  return fixed_window(start, edge, period, capacity, carries == 1, lapsed_at == start and lapsed_grant or 0)
end

local rules = {}
for i = 1, rule_count do
  local algorithm, form, shadow, overdraws, carries, lasts, rate, period, capacity, lease, start, edge, next_edge
  algorithm, form, shadow, overdraws, carries, lasts, rate, period, capacity, lease, start, edge, next_edge, at =
    read('<BBBBBBddddddd', request, at)
  rules[i] = {
    steps = steps_of(algorithm, rate, period, capacity, carries, start, edge, next_edge),
    algorithm = algorithm, rate = rate, period = period, capacity = capacity,
    form = form, is_shadow = shadow == 1, overdraws = overdraws == 1,
    needs_no_record = form == PLAIN and carries == 0, lasts = lasts == 1,
    -- A lease stays in the open set for twice its time, so that it can be returned after it ends.
    lease_ttl = 2 * lease, open_ttl = max(hold_ttl, 2 * lease),
  }
end
local refused_keys = read_states()
if refused_keys then return pack('<dB', now, 2) .. refused_keys end
-- The receipt's slot may be moving, or elsewhere. The caller is told before anything runs, and picks another: without
-- a copy, a lost reply could not be undone, and a refund could be made twice. An error is a table.
if checks_receipt == 1 and type(redis.pcall('EXISTS', receipt)) == 'table' then return pack('<dB', now, 3) end
-- Made at its full size, since a table that grows is copied at each doubling.
local results, result_count = { pack('<dB', now, 1), unpack(names, 1, 2 * #names + 1) }, 1
local ADMITTED, REFUSED = pack('<d', 1), pack('<d', 0)
local records

-- Reads the rest of an operation on a record. Returns the record, its level, and the operation's id and
-- overdraft.
local function next_record(operation, rule, key, amount)
  local log, open, id, overdraft = 0, 0, nil, 0
  if rule.form ~= PLAIN or operation > RESET then log, open, id, at = read('<HHc16', request, at) end
  if rule.form == HOLDS then overdraft, at = read('<d', request, at) end
  records = records or record_functions()
  local decides = operation <= RESET or operation == TAKE_LEASE or (operation == PUT_BACK and amount > 0)
  local record, level = records.load(rule, key, log, open, decides, operation == RESET)
  return record, level, id, overdraft
end

-- Ends the decision on a charge to a record, and returns its result.
local function conclude(rule, record, id, admitted, cost, need, overdraft)
  local reach = admitted and cost + 1 or need <= rule.capacity and max(need, 1) or 1
  local figures, summary = records.report(rule, record, admitted and 1 or 0, reach)
  if not admitted then return figures, summary end
  local added = min(cost, MAX_LEVEL - record.used)
  if not rule.steps.add then
    record.used = record.used + added
  elseif added > 0 then
    rule.steps.add(record, added)
  end
  if rule.form == HOLDS then
    local kind = rule.steps.has_slots and PINNED or HELD
    records.count(record, kind, cost)
    records.enter(record, id, kind, cost - overdraft, hold_ttl)
    if overdraft > 0 then records.enter(record, id, OVERDRAFT, overdraft, hold_ttl, record.stamp) end
  end
  return figures, summary
end

-- Most batches have only charges, and do not build these.
local key_operation
local function key_operations()
  -- See `put_back_of`. The time of a key's last lowering is the stamp of a key of its own.
  local function put_back(rule, record, seen_at, lowered_at, used, carry, stamp)
    local steps, lowering = rule.steps, nil
    lowering, at = read('<H', request, at)
    local last_lowered = states[lowering] and read('<d', states[lowering], 17) or 0
    if lowered_at > last_lowered then
      record.used, record.carry, record.oldest = record.log and record.pinned or min(record.used, record.held), 0, nil
      if record.log then call('DEL', record.log) end
    end
    if lowered_at < 0 or lowered_at > last_lowered then
      last_lowered, lasting[lowering] = lowered_at < 0 and now or lowered_at, lasting[record.key]
      keep(lowering, 0, 0, last_lowered, 0, 0, max(records.cost_lifetime(rule, record), 2 * 86400e6))
    end
    if seen_at == 0 or seen_at < last_lowered then return end
    if record.log then
      local missing = used - max(record.used - record.held, 0)
      if missing > 0 then steps.amend(record, missing, 0, 0, stamp) end
      return steps.trim(record)
    end
    used, carry = steps.advance(used, carry, stamp, now, 0)
    if used > 0 then record.used = min(max(record.used, used + record.held), MAX_LEVEL) end
    if not steps.unpin then record.carry = max(record.carry, carry) end
  end

  -- An operation that names one earlier charge or lease, or asks for a lease.
  local function run_key_operation(operation, rule, record, level, id, amount, overdraft)
    local change, after_used, after_carry, after_stamp
    change, after_used, after_carry, after_stamp, at = read('<dddd', request, at)
    local steps = record.steps
    local kind = steps.has_slots and PINNED or HELD
    local final_cost = amount + change
    amount = amount - overdraft

    if operation == SETTLE or operation == SETTLE_RELEASABLE then
      if rule.form == HOLDS then
        local was_open, was_counted = records.remove(record, id, kind, amount)
        if not was_open then return end
        if was_counted then records.count(record, kind, -amount) end
        if overdraft > 0 then
          local was_charged, was_held = records.remove(record, id, OVERDRAFT, overdraft, after_stamp)
          if was_held then records.count(record, OVERDRAFT, -overdraft) end
          if not was_charged then change = change + overdraft end
        end
        if operation == SETTLE_RELEASABLE then records.enter(record, id, HELD, final_cost) end
      end
      steps.amend(record, change, after_used, after_carry, after_stamp)
    elseif operation == PUT_BACK then
      put_back(rule, record, amount, change, after_used, after_carry, after_stamp)
      results[result_count + 1], results[result_count + 2] = records.report(rule, record, 0, 1)
      result_count = result_count + 2
    elseif operation == RENEW or operation == RESTORE_HOLD then
      local was_open, was_counted = records.remove(record, id, kind, amount)
      -- A slot that expired during an outage is still in use. A hold that is gone was released.
      if not was_open and not steps.has_slots and operation == RENEW then return end
      if not was_open then steps.amend(record, amount, after_used, after_carry, after_stamp) end
      if not was_counted then records.count(record, kind, amount) end
      records.enter(record, id, kind, amount, hold_ttl)
      if overdraft == 0 then return end
      local was_charged, was_held = records.remove(record, id, OVERDRAFT, overdraft, after_stamp)
      if not was_charged then return end
      if not was_held then records.count(record, OVERDRAFT, overdraft) end
      records.enter(record, id, OVERDRAFT, overdraft, hold_ttl, after_stamp)
    elseif operation == TAKE_LEASE then
      -- A quarter of what is left, so that other nodes find some too, but a small remainder all at once.
      local left = max(rule.capacity - level, 0)
      amount = min(amount, left, math.floor(max(left / 4, rule.capacity / 32, 1)))
      results[result_count + 1], results[result_count + 2] = records.report(rule, record, amount, amount + 1)
      result_count = result_count + 2
      record.used = record.used + amount
      if amount > 0 and steps.unpin then
        records.count(record, PINNED, amount)
        records.enter(record, id, PINNED, amount, rule.lease_ttl)
      end
    elseif not steps.unpin then -- The only operation left is to return a lease.
      steps.amend(record, change, after_used, after_carry, after_stamp)
    elseif records.remove(record, id, PINNED, amount) then
      steps.unpin(record, amount, amount + change, now)
      records.count(record, PINNED, -amount)
    end
  end

  return run_key_operation
end

-- Runs the next operation. A charge is judged, and concluded when the rest of its request have been judged
-- too, so results come last charge first. Returns whether the request passes.
local function run_next(passes)
  local operation, has_more, rule, key, cost
  operation, has_more, rule, key, cost, at = read('<BBHHd', request, at)
  rule = rules[rule]
  if rule.lasts then lasting[key] = true end
  local steps, state = rule.steps, states[key] or NEW_STATE
  local used, carry, stamp, expires, level, record, id, _
  local overdraft = 0
  -- Most charges need no record, and its table would double their cost.
  if operation == CHARGE and rule.needs_no_record and #state == #NEW_STATE then
    used, carry, stamp, _, expires = read(STATE, state)
    used, carry, stamp, level = steps.advance(used, carry, stamp, now, 0)
  else
    record, level, id, overdraft = next_record(operation, rule, key, cost)
    if operation > RESET then
      key_operation = key_operation or key_operations()
      key_operation(operation, rule, record, level, id, cost, overdraft)
      return records.save(rule, record)
    end
  end

  local need = rule.overdraws and cost > 1 and 1 or cost - overdraft
  local fits = cost == 0 or level <= rule.capacity - need
  passes = passes and operation == CHARGE and (fits or rule.is_shadow)
  if has_more == 1 then passes = run_next(passes) end

  local count = result_count + 2
  result_count = count
  if record then
    results[count - 1], results[count] = conclude(rule, record, id, passes and fits, cost, need, overdraft)
    -- A peek writes only to keep a state in step with its sets.
    if operation ~= PEEK or record.log or record.has_expired then records.save(rule, record) end
  else
    results[count - 1] = passes and fits and ADMITTED or REFUSED
    results[count] = state
    if passes and fits then used = cost < MAX_LEVEL - used and used + cost or MAX_LEVEL end
    keep(key, used, carry, stamp, 0, expires, steps.recovery(used, carry, stamp))
  end
  return passes
end

local size = #request
while at <= size do run_next(true) end
write_states(test_time < 0)
results[result_count + 1] = serial
local reply = table.concat(results, '', 1, result_count + 1)
-- See receipts.hpp. The key is not declared. If it was not checked and is refused, the call goes without a copy.
if receipt ~= '' then redis.pcall('SET', receipt, reply, 'EX', '86400') end
return reply
