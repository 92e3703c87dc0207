-- A record is a key's state as a Lua table. Only keys with a log, holds, slots or leases need one.
--
-- A key's "open set" has its holds, slots and leases: a sorted set of packed (id, kind, amount), scored by the
-- time at which each expires unless renewed. Holds are of kind HELD; slots and leases are PINNED. While there
-- is any, the stored state goes on with `pinned`, their sum, and `due`, which is no later than the first expiry.
-- Then, unless release 0.1.0 wrote it, come `idle_from`, when the key will be as good as new, and the `rate` and
-- `period` of its last decision.
-- An expired hold stays in the set, with its time negated, so that it can still be settled once.
-- A hold's overdraft is an entry of its own, which ends with the stamp of its charge, and is refunded when it
-- expires. It is packed as a hold, since release 0.1.0 fails on a kind that it does not know.

local HELD, PINNED, OVERDRAFT = 0, 1, 2

local function record_functions()
  local DAY, PLAIN_ENTRY_SIZE = 86400e6, 25
  -- A hold of the decision service can be settled for an hour, even if no node lives to renew it.
  local HOLD_KEPT_FOR = 2 * 3600e6

  -- As `max_orphaned_holds`: no more can be released.
  local MAX_EXPIRED_HOLDS = 20000

  -- See cost_lifetime.hpp. A balance's capacity is zero if the caller has left out its grants.
  local function cost_lifetime(rule, record)
    return max((rule.steps.recovery(max(rule.capacity, 1), 1, record.stamp)), 2 * rule.period)
  end

  local function count(record, kind, amount)
    if kind ~= PINNED then
      record.held = min(max(record.held + amount, 0), MAX_LEVEL)
    else
      record.pinned = max(record.pinned + amount, 0)
    end
  end

  local function entry_of(id, kind, amount, stamp)
    return id .. (kind == OVERDRAFT and pack('<Bdd', HELD, amount, stamp) or pack('<Bd', kind, amount))
  end

  -- Puts an entry in the open set for `ttl`, without counting it. With no `ttl` it has already expired.
  local function enter(record, id, kind, amount, ttl, stamp)
    call('ZADD', record.open, ttl and now + ttl or -now, entry_of(id, kind, amount, stamp))
    record.due, record.extends_open = min(record.due, now + (ttl or NEVER)), true
  end

  -- Removes an entry from the open set. Returns whether it was there, and whether it had not expired.
  local function remove(record, id, kind, amount, stamp)
    local entry = entry_of(id, kind, amount, stamp)
    local expiry = call('ZSCORE', record.open, entry)
    if expiry then call('ZREM', record.open, entry) end
    return expiry, expiry and tonumber(expiry) > 0
  end

  local function expire_entries(rule, record)
    local open = record.open
    -- Only a step back of the clock leaves an entry so far ahead.
    for _, entry in ipairs(call('ZRANGEBYSCORE', open, now + rule.open_ttl + 1, '+inf')) do
      call('ZADD', open, now + rule.open_ttl, entry)
    end
    local expired = call('ZRANGEBYSCORE', open, '0', now, 'WITHSCORES')
    for i = 1, #expired, 2 do
      local kind, amount = read('<Bd', expired[i], 17)
      if #expired[i] > PLAIN_ENTRY_SIZE then kind = OVERDRAFT end
      if kind == HELD then
        call('ZADD', open, -now, expired[i])
      elseif kind == OVERDRAFT then
        call('ZREM', open, expired[i])
        record.overdrafts = record.overdrafts or {}
        table.insert(record.overdrafts, expired[i])
      else
        call('ZREM', open, expired[i])
        record.steps.unpin(record, amount, amount, tonumber(expired[i + 1]))
      end
      count(record, kind, -amount)
    end
    call('ZREMRANGEBYSCORE', open, min(max(DAY, cost_lifetime(rule, record)) - now, 0), '(0')
    local expired_holds = call('ZCOUNT', open, '-inf', '(0')
    if expired_holds > MAX_EXPIRED_HOLDS then call('ZREMRANGEBYRANK', open, MAX_EXPIRED_HOLDS, expired_holds - 1) end
    record.due = tonumber(call('ZRANGEBYSCORE', open, '0', '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2] or NEVER)
    if record.due == NEVER then
      -- Anything still counted was in a set that the server evicted.
      if record.pinned > 0 then record.steps.unpin(record, record.pinned, record.pinned, now) end
      record.held, record.pinned = 0, 0
    end
    record.has_expired = true
  end

  -- Returns the record's level.
  local function advance(steps, record)
    if record.log then steps.trim(record) end
    local level
    record.used, record.carry, record.stamp, level =
      steps.advance(record.used, record.carry, record.stamp, now, record.due > now and record.pinned or 0)
    return level
  end

  -- The record. `log` and `open` are the numbers of keys, or zero. If the operation `decides`, it is advanced to now
  -- and its level follows. Any other may have an outdated rule, which must not say what time has done to the key.
  local function load(rule, key, log, open, decides, resets)
    local state = states[key] or NEW_STATE
    local used, carry, stamp, held, expires, rest = read(STATE, state)
    local pinned, due = 0, NEVER
    local idle_from, rate, period = expires == 0 and states[key] and NEVER or max(expires, -expires) - GRACE, nil, nil
    if expires < 0 then lasting[key] = true end
    -- A longer state is never written in place, since it may shrink.
    if #state >= rest then expires, pinned, due = 0, read('<dd', state, rest) end
    if not decides and #state > rest + 16 then idle_from, rate, period = read('<ddd', state, rest + 16) end
    if not rate or held == 0 then rate, period = rule.rate, rule.period end
    local steps = rule.steps
    if rule.algorithm <= 1 and (rate ~= rule.rate or period ~= rule.period) then
      steps = bucket(rate, period, rule.capacity, rule.algorithm == 1)
    end
    local record = {
      used = used, carry = carry, stamp = stamp, held = held, expires = expires, pinned = pinned, due = due,
      key = key, log_key = log, open_key = open, log = names[log], open = names[open],
      steps = steps, rate = rate, period = period, idle_from = not decides and idle_from,
    }
    if open > 0 and (due <= now or (due < NEVER and due > now + rule.open_ttl)) then expire_entries(rule, record) end
    if resets then
      record.used, record.carry = log > 0 and record.pinned or 0, 0
      if log > 0 then call('DEL', record.log) end
    end
    local level = decides and advance(steps, record)
    if not record.overdrafts then return record, level end
    for _, entry in ipairs(record.overdrafts) do
      local amount, charged_at = read('<dd', entry, 18)
      steps.amend(record, -amount, amount, 0, charged_at)
    end
    record.oldest = nil
    return record, decides and advance(steps, record)
  end

  local function save(rule, record)
    local key, is_open = record.key, record.held + record.pinned > 0
    local life, spare = record.steps.recovery(record.used, record.carry, record.stamp)
    if record.idle_from and record.used + (record.log and 0 or record.carry) > 0 then
      life = max(life, record.idle_from - now, 1)
    end
    life = max(life, 0)
    local idle_from = now + life
    if is_open or record.extends_open then
      life, record.expires = life + (record.held > 0 and max(rule.open_ttl, HOLD_KEPT_FOR) or rule.open_ttl), 0
    end
    keep(key, record.used, record.carry, record.stamp, record.held, record.expires, life, spare)
    if is_open then
      states[key] = states[key] .. pack('<ddddd', record.pinned, record.due, idle_from, record.rate, record.period)
    end
    if record.log then expiries[record.log_key] = expiries[key] end
    if not record.extends_open then return end
    local expires = expiries[key]
    -- An expired hold is only in the set, which may outlast the state.
    if expires < now + HOLD_KEPT_FOR and not rule.steps.has_slots and call('ZCOUNT', record.open, '-inf', '0') > 0 then
      expires = now + HOLD_KEPT_FOR
    end
    expiries[record.open_key] = expires
  end

  -- The result for a record, as it is before `taken` is charged. A log's summary covers enough of its
  -- oldest entries to tell when `reach` units will be free.
  local function report(rule, record, taken, reach)
    if record.log and record.idle_from then record.oldest = call('ZRANGE', record.log, '0', '0')[1] end
    local summary = record.log and rule.steps.summary(record, record.used - rule.capacity + reach)
    return pack('<dddddd', taken, record.used, record.carry, record.stamp, record.held, 0), summary or ''
  end

  return {
    load = load, save = save, report = report, count = count, enter = enter, remove = remove,
    cost_lifetime = cost_lifetime,
  }
end
