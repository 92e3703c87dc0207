-- Metered calls and usage, after marks.lua. ARGV[1] names the job; `CallsJob` writes its keys and arguments.
--
-- CALLS maps a call's id to its `UnsettledCall`. DAYS has the days with usage; each has a set of tenants, and each of
-- those a hash of rows. FINISHED has the latest calls' records. Format 1 has one hash of rows for each tenant.

local CALLS, OLD_CALLS, RELEASED, DAYS, FINISHED, OLD_TENANTS, MOVED, NODES = unpack(KEYS, 2, 9)
local job, at, key_at = ARGV[1], 1, 10

local function next_argument()
  at = at + 1
  return ARGV[at]
end

local function next_key()
  key_at = key_at + 1
  return KEYS[key_at]
end

local function next_row()
  return {
    tenants = next_key(), key = next_key(), names = next_key(),
    day = next_argument(), tenant = next_argument(), name = next_argument(),
  }
end

-- `more` is six packed sums.
local function add_usage(row, more)
  local sums, before = { read('<dddddd', more) }, call('HGET', row.key, row.name)
  if before then
    for i = 1, 6 do sums[i] = sums[i] + read('<d', before, 8 * i - 7) end
  else
    call('SADD', row.tenants, row.tenant)
    call('ZADD', DAYS, row.day, row.day)
  end
  call('HSET', row.key, row.name, pack('<dddddd', unpack(sums, 1, 6)))
end

-- As in ledger/usage.hpp.
local OTHER, MAX_NAMES, MAX_ROWS = '(other)', 1000, 10000

-- A row's name, with `rename(kind, value)` in place of its model and of each tag's value. The model's kind is ''.
local function renamed(name, rename)
  local model, after_model = read('<dc0', name, 18)
  model = rename('', model)
  local start = name:sub(1, 17) .. pack('<d', #model) .. model
  if after_model > #name then return start end
  local _, _, tags_at = read('<dc0dc0', name, after_model)
  local tags = read('<dc0', name, tags_at):gsub('([^=\n]+)=([^\n]*)', function(kind, value)
    return kind .. '=' .. rename(kind, value)
  end)
  return start .. name:sub(after_model, tags_at - 1) .. pack('<d', #tags) .. tags
end

-- The row that a call counts in. Only a tenant's day that is large enough to reach a bound has `names`: a hash with a
-- field for each `kind=value`, and the count of each kind. It is made again from the rows if it has expired.
local function bounded_name(row)
  local rows = call('HLEN', row.key)
  if rows < MAX_NAMES or call('HEXISTS', row.key, row.name) == 1 then return row.name end
  local has_room = true
  local function keep(kind, value)
    local field = kind .. '=' .. value
    if value == '' or value == OTHER or call('HEXISTS', row.names, field) == 1 then return value end
    if not has_room or tonumber(call('HGET', row.names, kind) or 0) >= MAX_NAMES then return OTHER end
    call('HSET', row.names, field, '')
    call('HINCRBY', row.names, kind, 1)
    return value
  end
  if call('EXISTS', row.names) == 0 then
    for _, name in ipairs(call('HKEYS', row.key)) do renamed(name, keep) end
    call('HSETNX', row.names, '', 0)
    call('EXPIRE', row.names, 2 * 86400)
  end
  has_room = rows < MAX_ROWS
  local name = renamed(row.name, keep)
  if has_room or call('HEXISTS', row.key, name) == 1 then return name end
  return renamed(name, function(_, value) return value == '' and value or OTHER end)
end

-- Reads a finished call and, if it `is_new`, adds it to the usage. Its record is stored if it `is_kept`.
local function book(id, is_new, is_kept)
  local row, sums, record = next_row(), next_argument(), next_argument()
  if not is_new then return end
  row.name = bounded_name(row)
  add_usage(row, sums)
  if is_kept then call('XADD', FINISHED, 'MAXLEN', '~', '100000', '*', id, record) end
end

-- Removes an orphaned hold for good: its own node may yet send its entry again, after a rollback.
local function end_orphan(id)
  call('ZADD', RELEASED, text(now), id)
  call('ZREMRANGEBYSCORE', RELEASED, '0', text(now - DAY))
  return call('HDEL', CALLS, id) + call('HDEL', OLD_CALLS, id) > 0
end

-- The writer and the number of its last event that the store has confirmed. Then for each event: its number, the
-- call, its entry ('' removes it and '-' releases it), and '0' unless a finished call follows: '1' keeps its record,
-- and '2' only its usage. The writer's mark is its last event, so each applies once. The reply is the mark as it was,
-- and `accepted_until`.
if job == 'write' then
  local writer, confirmed = next_argument(), tonumber(next_argument())
  local mark = get_mark(writer)
  local last = mark
  while mark >= confirmed and at < #ARGV do
    local number, id, entry = tonumber(next_argument()), next_argument(), next_argument()
    local is_new = number > last
    if is_new then
      last = number
      if entry == '-' then
        end_orphan(id)
      elseif entry == '' then
        call('HDEL', CALLS, id)
      elseif not call('ZSCORE', RELEASED, id) then
        call('HSET', CALLS, id, entry)
      end
    end
    local finished = next_argument()
    if finished ~= '0' then book(id, is_new, finished == '1') end
  end
  if last > mark then set_mark(writer, last) end
  return { mark, accepted_until() }
end

-- (call, finished call) for each orphaned hold that is to move into the usage.
if job == 'retire' then
  while at < #ARGV do
    local id = next_argument()
    book(id, end_orphan(id), true)
  end
  return 1
end

-- A call, its entry as it was read, and what replaces that or ''.
if job == 'replace' then
  if call('HGET', CALLS, ARGV[2]) ~= ARGV[3] then return 0 end
  return ARGV[4] == '' and call('HDEL', CALLS, ARGV[2]) or call('HSET', CALLS, ARGV[2], ARGV[4])
end

-- The first and last day. The reply is how many rows have left format 1, how many tenants still have rows there, and
-- the days with usage.
if job == 'days' then
  local moved = tonumber(call('GET', MOVED) or 0)
  return { moved, call('SCARD', OLD_TENANTS), call('ZRANGEBYSCORE', DAYS, ARGV[2], ARGV[3]) }
end

-- A tenant with rows in format 1, unless a node that reads only that format is alive.
if job == 'next_to_move' then
  for _, node in ipairs(call('ZRANGE', NODES, '0', '-1')) do
    if not node:find('-', 1, true) then return false end
  end
  return call('SRANDMEMBER', OLD_TENANTS)
end

-- A tenant, with the key of its rows in format 1, and then some of those rows.
if job == 'move' then
  local tenant, old_key = next_argument(), next_key()
  while at < #ARGV do
    local row = next_row()
    local sums = call('HGET', old_key, row.name)
    if sums then
      call('INCR', MOVED)
      add_usage(row, sums)
      call('HDEL', old_key, row.name)
    end
  end
  if call('EXISTS', old_key) == 0 then call('SREM', OLD_TENANTS, tenant) end
  return 1
end

return redis.error_reply('ERR unknown job')
