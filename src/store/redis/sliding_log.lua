-- The log is a sorted set of packed (time, cost), scored by time. A lease joins it when it ends. `carry` is
-- the newest entry's time, or zero if that is not known. Besides the steps of every algorithm, it gives:
--   trim(record)             drop the entries that no longer count, before `advance`
--   add(record, cost)        charge it, after `trim`
--   summary(record, excess) all of the log that a wait depends on, after `trim`

local function sliding_log(period)
  local now_text = string.format('%.0f', now)

  local function change_entry(record, at, change)
    local entry = call('ZRANGEBYSCORE', record.log, at, at)[1]
    local before = entry and read('<d', entry, 9) or 0
    change = max(change, -before)
    if entry then call('ZREM', record.log, entry) end
    if before + change > 0 then call('ZADD', record.log, at, pack('<dd', at, before + change)) end
    -- The set may have been made anew, with no expiry.
    record.used, record.carry, record.expires = record.used + change, 0, 0
  end

  -- After the clock steps back, entries from the future would lock the key out for that long.
  local function bring_back_future(record)
    local sum = 0
    for _, entry in ipairs(call('ZRANGEBYSCORE', record.log, now + 1, '+inf')) do
      sum = sum + read('<d', entry, 9)
    end
    call('ZREMRANGEBYSCORE', record.log, now + 1, '+inf')
    record.used = max(record.used - sum, record.pinned)
    change_entry(record, now, sum)
  end

  return {
    trim = function(record)
      if record.stamp > now then bring_back_future(record) end
      if record.used <= record.pinned then return end
      local entries, dropped, sum = call('ZRANGE', record.log, '0', '1'), 0, 0
      while entries[dropped + 1] do
        local at, cost = read('<dd', entries[dropped + 1])
        if at + period > now then break end
        dropped, sum = dropped + 1, sum + cost
        if dropped == #entries then entries = call('ZRANGE', record.log, '0', dropped * 8) end
      end
      if dropped > 0 then call('ZREMRANGEBYRANK', record.log, '0', dropped - 1) end
      record.oldest = entries[dropped + 1]
      -- A log that is gone counts for nothing, even if the server evicted it.
      record.used = record.oldest and max(record.used - sum, record.pinned) or record.pinned
    end,
    advance = function(used, carry, _, time) return used, carry, time, used end,
    add = function(record, cost)
      if record.oldest and (record.carry == 0 or record.carry == now) then
        change_entry(record, now, cost)
      else
        call('ZADD', record.log, now_text, pack('<dd', now, cost))
        record.used = record.used + cost
        if not record.oldest then record.expires = 0 end
      end
      record.carry = now
    end,
    recovery = function(used) return used > 0 and period or 0, period / 4 end,
    amend = function(record, change, _, _, after_stamp)
      local at = min(after_stamp, now)
      record.stamp = max(record.stamp, at)
      if change > 0 then return change_entry(record, at, min(change, MAX_LEVEL - record.used)) end
      -- A refund takes from the entry of its time, and then from those before it.
      while change < 0 do
        local entry = call('ZREVRANGEBYSCORE', record.log, at, '-inf', 'LIMIT', '0', '1')[1]
        if not entry then return end
        local entry_at, cost = read('<dd', entry)
        change_entry(record, entry_at, change)
        change = change + cost
      end
    end,
    unpin = function(record, amount, spent, at)
      record.used = max(record.used - amount, 0)
      change_entry(record, at, spent)
    end,
    -- A count, the time of the newest entry, and that many of the oldest, which sum to `excess`.
    summary = function(record, excess)
      local oldest = record.oldest
      if not oldest then return pack('<dd', 0, now) end
      local count, sum = 1, read('<d', oldest, 9)
      while sum < excess and sum < record.used - record.pinned do
        local entries = call('ZRANGE', record.log, count, count * 4)
        if not entries[1] then record.used = record.pinned + sum end
        for i = 1, #entries do sum = sum + read('<d', entries[i], 9) end
        oldest, count = oldest .. table.concat(entries), count + #entries
      end
      if record.carry == 0 then record.carry = read('<d', call('ZRANGE', record.log, '-1', '-1')[1]) end
      return pack('<dd', count, record.pinned == 0 and record.carry or now) .. oldest
    end,
  }
end
