-- The run-time records, after marks.lua. ARGV: the job, the reader, and the highest position that it knows.
--
-- RECORDS maps "kind:name" to packed (version, expires, kept_until, has a value) and the value. ORDER scores
-- each by its position. Positions follow the clock, so one is not used again after a rollback.
-- The reply is the reader's mark as it was, `accepted_until`, a flag, and (name, record, position) triples.

local RECORDS, ORDER, KEPT_UNTIL, STATE, NODES, OLD_TENANTS, OLD_VERSION = unpack(KEYS, 2)
local NEVER, PAGE, HEAD, TENANT = 2 ^ 53, 256, '<dddB', 'tenant:'
local job, reader, known = ARGV[1], ARGV[2], tonumber(ARGV[3])
local mark, marked_at = get_mark(reader)
local reply = { mark, accepted_until(), 0 }
if mark < known then return reply end

local function state(field) return tonumber(call('HGET', STATE, field) or 0) end

-- Its version, its value if it has one now, and how long it is kept.
local function get(name)
  local stored = call('HGET', RECORDS, name)
  if not stored then return 0, nil, now end
  local version, expires, kept_until, has_value, at = read(HEAD, stored)
  return version, has_value == 1 and expires > now and stored:sub(at) or nil, kept_until
end

local function move_to_end(name, at_least)
  local position = math.max(state('position') + 1, now, at_least)
  call('HSET', STATE, 'position', text(position))
  call('ZADD', ORDER, text(position), name)
  return position
end

local function put(name, version, value, expires, kept_until)
  local stored = pack(HEAD, version, expires, kept_until, value and 1 or 0) .. (value or '')
  call('HSET', RECORDS, name, stored)
  if kept_until < NEVER then call('ZADD', KEPT_UNTIL, text(kept_until), name) else call('ZREM', KEPT_UNTIL, name) end
  return stored
end

-- Format 1 has a hash of tenants, and counts the changes to it. Until it is closed, changes pass both ways.
-- A count below the imported one means that someone has deleted the old keys, which deletes no tenant.
local function old_version() return tonumber(call('GET', OLD_VERSION) or 0) end
local has_format_1 = state('format_1_closed') == 0 and old_version() >= state('imported')

-- A node of format 1 cannot read a tenant that uses what format 2 added, and would replace it with a blank one.
-- So while there is any, the count is written with a leading zero. Such a node reads the number as before, but
-- compares it as text when it changes a tenant, and so gives up with 503.
local function needs_format_2(value) return value and value:find('"format":2', 1, true) and 1 or 0 end

local function copy_to_format_1(name, value)
  if not has_format_1 or name:sub(1, #TENANT) ~= TENANT then return end
  local tenant = name:sub(#TENANT + 1)
  local more = needs_format_2(value) - needs_format_2(call('HGET', OLD_TENANTS, tenant))
  local unreadable = call('HINCRBY', STATE, 'need_format_2', more)
  if value then call('HSET', OLD_TENANTS, tenant, value) else call('HDEL', OLD_TENANTS, tenant) end
  if state('imported') == old_version() then call('HINCRBY', STATE, 'imported', '1') end
  call('SET', OLD_VERSION, (unreadable > 0 and '0' or '') .. text(old_version() + 1))
end

-- An imported version follows format 1's count, so that after a rollback it wins over an earlier state of that
-- format, and loses to a change made in format 2.
local function import_tenant(name)
  local version, value = get(name)
  local old = call('HGET', OLD_TENANTS, name:sub(#TENANT + 1)) or nil
  if old == value then return end
  put(name, math.max(version + 1, old_version()), old, NEVER, NEVER)
  move_to_end(name, 0)
end

-- One page of a pass over the old tenants, and then over the new ones to find what was deleted.
local function import_page()
  if state('importing') == 0 then
    call('HSET', STATE, 'importing', text(old_version()), 'pass', '1', 'cursor', '0')
  end
  local is_first = state('pass') == 1
  local page = call('HSCAN', is_first and OLD_TENANTS or RECORDS, call('HGET', STATE, 'cursor'), 'COUNT', PAGE)
  for i = 1, #page[2], 2 do
    local name = is_first and TENANT .. page[2][i] or page[2][i]
    if name:sub(1, #TENANT) == TENANT then import_tenant(name) end
  end
  call('HSET', STATE, 'cursor', page[1])
  if page[1] ~= '0' then return end
  if is_first then return call('HSET', STATE, 'pass', '2') end
  call('HSET', STATE, 'imported', text(state('importing')), 'importing', '0')
end

-- Closes format 1 a day after its last node was seen, or soon if it was never used. A node of that format
-- that starts later finds a key of the wrong type, and so cannot serve keys that have since been revoked.
local function close_format_1_when_unused()
  local close_at = state('close_at')
  local next_close_at = close_at > 0 and close_at or now + (old_version() > 0 and DAY or 10e6)
  for _, node in ipairs(call('ZRANGE', NODES, '0', '-1')) do
    if not node:find('-', 1, true) and next_close_at < now + DAY - 60e6 then next_close_at = now + DAY end
  end
  if next_close_at ~= close_at then return call('HSET', STATE, 'close_at', text(next_close_at)) end
  if now < close_at then return end
  call('HSET', STATE, 'format_1_closed', '1')
  call('UNLINK', OLD_TENANTS, OLD_VERSION)
  call('SADD', OLD_VERSION, 'moved to format 2')
end

local function forget_expired()
  for _, name in ipairs(call('ZRANGEBYSCORE', KEPT_UNTIL, '0', text(now - 60e6), 'LIMIT', '0', PAGE)) do
    call('HDEL', RECORDS, name)
    call('ZREM', ORDER, name)
    call('ZREM', KEPT_UNTIL, name)
  end
end

local function add_to_reply(name, stored, position)
  reply[#reply + 1], reply[#reply + 2], reply[#reply + 3] = name, stored, position
  known = math.max(known, position)
end

local function raise_mark()
  if known > mark or (mark > 0 and marked_at < now - DAY) then set_mark(reader, math.max(known, mark)) end
end

local must_import = has_format_1 and state('imported') ~= old_version()

-- ARGV[4]: the position to read from. The flag says that there is more.
if job == 'read' then
  if must_import then import_page() end
  local page = call('ZRANGEBYSCORE', ORDER, '(' .. ARGV[4], '+inf', 'WITHSCORES', 'LIMIT', '0', PAGE)
  for i = 1, #page, 2 do
    local stored = call('HGET', RECORDS, page[i])
    if stored then add_to_reply(page[i], stored, tonumber(page[i + 1])) end
  end
  reply[3] = (must_import or #reply == 3 + 3 * PAGE) and 1 or 0
  -- A server that is full refuses a script's first write unless that frees memory, and allows all after it.
  -- Records must be read even then.
  if known > mark then call('HDEL', KEYS[1], reader) end
  raise_mark()
  forget_expired()
  if has_format_1 and not must_import then pcall(close_format_1_when_unused) end
  return reply
end

-- Then for each change: name, the version that it is based on or '', packed (expires, has a value) and value.
-- The flag says that they were made.
if job == 'change' then
  if must_import then return reply end
  for i = 4, #ARGV, 3 do
    local version, value = get(ARGV[i])
    if ARGV[i + 1] ~= '' and tonumber(ARGV[i + 1]) ~= (value and version or 0) then return reply end
  end
  for i = 4, #ARGV, 3 do
    local name, expires, has_value, at = ARGV[i], read('<dB', ARGV[i + 2])
    local value = has_value == 1 and ARGV[i + 2]:sub(at) or nil
    local version, _, kept_until = get(name)
    local position = move_to_end(name, version + 1)
    add_to_reply(name, put(name, position, value, expires, math.max(kept_until, value and expires or now)), position)
    copy_to_format_1(name, value)
  end
  raise_mark()
  reply[3] = 1
  return reply
end

-- Then (name, record) pairs. Each moves to the end of the order, so that the sender reads back the winner.
if job == 'put_back' then
  for i = 4, #ARGV, 2 do
    local name, version, expires, kept_until, has_value, at = ARGV[i], read(HEAD, ARGV[i + 1])
    local stored_version, _, stored_kept_until = get(name)
    if version > stored_version then
      local value = has_value == 1 and ARGV[i + 1]:sub(at) or nil
      put(name, version, value, expires, math.max(kept_until, stored_kept_until))
      copy_to_format_1(name, value)
    end
    move_to_end(name, version)
  end
  return reply
end

return redis.error_reply('ERR unknown job')
