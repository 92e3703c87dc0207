-- The algorithms of src/limits/core, step for step. Every number is a whole one of at most 2^53, which a double
-- holds exactly; times are microseconds on the store's clock.
--
-- `used`, `carry` and `stamp` are as in core::State. A record, from key_records.lua, has those and `pinned`:
-- the part of `used` that is leased out or, under concurrency, in slots. Each algorithm gives:
--   advance(used, carry, stamp, time, floor) the three at `time`, then the whole units in use. A level does
--                                            not sink below `floor`, since a lease may yet be spent
--   recovery(used, carry, stamp)             no less than the time until the key is as good as new and, if
--                                            more charges would lengthen that, how much longer to keep it
--   amend(record, change, after...)          change the cost of the charge that left the state `after`. The
--                                            record is not advanced, and has its last decision's `rate` and `period`
--   add(record, cost)                        charge it; absent where that only raises `used`
--   unpin(record, amount, spent, at)         end a lease or a slot; absent where leases are not pinned
-- The server runs the script from the top on every call, so each part is built only when it is used.

local call, pack, read = redis.call, struct.pack, struct.unpack
local fmod, min, max = math.fmod, math.min, math.max
local MAX_LEVEL, NEVER = 2 ^ 53, math.huge
local now

-- The quotient and remainder of a * b / d, for d below 2^45. A quotient above 2^53 is only roughly right.
local function multiply_divide(a, b, d)
  local product = a * b
  if product < 2 ^ 52 then
    local remainder = product % d -- A rounded division and a floor, which is exact this far.
    return (product - remainder) / d, remainder
  end
  -- Long multiplication by the digits of `a` in base 128: no partial sum reaches 2^53.
  local b_rest = fmod(b, d)
  local quotient, remainder, a_rest, place = 0, 0, a, 2 ^ 49
  while place >= 1 do
    local lower = fmod(a_rest, place)
    local sum = remainder * 128 + (a_rest - lower) / place * b_rest
    remainder = fmod(sum, d)
    quotient = quotient * 128 + (sum - remainder) / d
    a_rest, place = lower, place / 128
  end
  return a * ((b - b_rest) / d) + quotient, remainder
end

local function bucket(rate, period, capacity, is_leaky)
  local function advance(used, carry, stamp, time, floor)
    if used <= floor then return used, 0, time, used end
    local elapsed = time > stamp and time - stamp or 0
    local whole, part = 0, rate * elapsed
    if part >= period then whole, part = multiply_divide(rate, elapsed, period) end
    part = part + (carry < period and carry or period - 1)
    if part >= period then whole, part = whole + 1, part - period end
    if whole >= used - floor then return floor, 0, time, floor end
    used = used - whole
    return used, part, time, used
  end

  return {
    advance = advance,
    recovery = function(used)
      if used == 0 then return 0 end
      local per_unit, room = period / rate, capacity - used
      return used * per_unit, room > 0 and (room < used and room or used) * per_unit
    end,
    amend = function(record, change, after_used, after_carry, after_stamp)
      local floor = record.due > now and record.pinned or 0
      local function amended_at(time)
        local used, carry = advance(record.used, record.carry, record.stamp, time, floor)
        local left, left_carry = advance(after_used, after_carry, after_stamp, time, 0)
        if change < 0 and is_leaky and (left ~= used or left_carry ~= carry) then return used, carry end
        if change >= 0 or left + change > 0 then
          used = used + min(change, MAX_LEVEL - used)
        elseif carry < left_carry then
          used, carry = used - (left - 1), carry + period - left_carry
        else
          used, carry = used - left, carry - left_carry
        end
        if used <= 0 then return 0, 0 end
        return used, carry
      end
      local has_past = record.used > 0 and record.used + max(change, 0) <= MAX_LEVEL / 2
      local since = has_past and record.stamp or now
      local early, early_carry = amended_at(since)
      local used, carry, stamp = amended_at(now)
      local drained, drained_carry = advance(early, early_carry, since, now, floor)
      if drained == used and drained_carry == carry then
        used, carry, stamp = early, early_carry, since
      elseif early > used then
        local span = math.floor(min((early - used) * period / rate, max(now - since, 0)))
        local whole, part = multiply_divide(rate, span, period)
        if part > carry then whole, part = whole + 1, part - period end
        used, carry, stamp = used + whole, carry - part, now - span
      end
      record.used, record.carry, record.stamp = used, carry, stamp or now
    end,
    unpin = function(record, amount, spent, at)
      local used, carry = advance(record.used, record.carry, record.stamp, at, record.pinned)
      used = used - (amount - spent)
      if used <= 0 then used, carry = 0, 0 end
      record.used, record.carry, record.stamp = used, carry, max(at, record.stamp)
    end,
  }
end

-- `catch_up` and `is_in_window` of windows.hpp, in one.
local function is_in_window(record, change, after_stamp, period, advance)
  if change > 0 and record.used == 0 and record.carry == 0 then
    record.stamp = after_stamp
  elseif change > 0 and record.stamp < after_stamp and record.stamp <= now then
    record.used, record.carry, record.stamp = advance(record.used, record.carry, record.stamp, now)
  end
  if after_stamp == record.stamp then return true end
  if change <= 0 then return min(after_stamp, record.stamp) > now and record.period >= period end
  return after_stamp > now or (record.period > period and after_stamp > record.stamp - record.period)
end

-- The costs of a shorter period, from before the limit changed, count in the window around it.
local function fixed_window(window_start, window_end, period, capacity, carries, last_grant)
  local function add(record, change)
    local used = max(record.used + change, 0)
    local growth = max(used - capacity, 0) - max(record.used - capacity, 0)
    record.used, record.carry = used, min(max(record.carry + (carries and growth or min(growth, 0)), 0), used)
  end

  local function advance(used, carry, stamp)
    if stamp <= window_start then
      used = carry > 0 and stamp == window_start and min(carry, max(used - last_grant - capacity, 0), capacity) or 0
      carry = used
    end
    return used, carry, window_end, used
  end

  return {
    advance = advance,
    add = add,
    -- The next window, which an excess lasts into, is no longer than two periods, or than two years.
    recovery = function(used, carry, stamp)
      return used > 0 and stamp - now + (carry > 0 and 2 * min(period, 366 * 86400e6) or 0) or 0
    end,
    amend = function(record, change, _, _, after_stamp)
      if is_in_window(record, change, after_stamp, period, advance) then
        return add(record, min(change, MAX_LEVEL - record.used))
      end
      local refund = min(-change, record.carry - max(record.used - capacity, 0))
      if refund <= 0 or record.period ~= period or after_stamp ~= window_start or record.stamp ~= window_end then return end
      record.carry = record.carry - refund
      add(record, -refund)
    end,
  }
end

local function sliding_counter(period, window_start, window_end)
  local function advance(used, carry, stamp, time)
    if stamp <= (used > 0 and window_start or time) then
      used, carry = 0, stamp > window_start - period and used or 0
    end
    local weighted, remainder = multiply_divide(carry, window_end - time, period)
    return used, carry, window_end, used + weighted + (remainder > 0 and 1 or 0)
  end

  return {
    advance = advance,
    recovery = function(used, carry, stamp)
      if used > 0 then return stamp - now + period end
      return carry > 0 and stamp - now or 0
    end,
    amend = function(record, change, _, _, after_stamp)
      if is_in_window(record, change, after_stamp, period, advance) then
        record.used = min(max(record.used + change, 0), MAX_LEVEL)
      elseif record.period == period and after_stamp + period == record.stamp then
        record.carry = min(max(record.carry + change, 0), MAX_LEVEL)
      end
    end,
  }
end

local function amend_count(record, change)
  record.used, record.stamp = min(max(record.used + change, 0), MAX_LEVEL), now
end

local function balance()
  return {
    advance = function(used, _, _, time) return used, 0, time, used end,
    recovery = function(used) return used > 0 and NEVER or 0 end,
    amend = amend_count,
  }
end

local function concurrency()
  return {
    has_slots = true,
    advance = function(used, carry, _, time) return used, carry, time, used end,
    recovery = function() return 0 end,
    amend = amend_count,
    unpin = function(record, amount) record.used = max(record.used - amount, 0) end,
  }
end
