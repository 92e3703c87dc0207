-- Reads a batch's keys at its start, and writes each once at its end. A key's state is a string of packed
-- doubles: `used`, `carry`, `stamp`, `held` and the time at which the key expires. A record may add more.
-- A "lasting" key has no expiry in the server, so that it cannot be evicted. Its time is negated, and
-- extend_expiry.lua deletes it when that has passed.

local STATE, NEW_STATE = '<ddddd', string.rep('\0', 40)
-- A key outlasts its recovery by this much at least: a client that is back by then finds it, which is cheaper.
local GRACE, LONGEST_LIFE = 1e6, 100 * 365 * 86400e6
-- By the key's number: its name; its state as it was read and as it now is, or false; and any new expiry.
local names, stored, states, expiries = KEYS, nil, nil, {}
local lasting = {}

-- A Cluster lets a call declare the keys of one slot only, but a script may use any slot of its server. So keys of
-- several slots are named from ARGV[3] on, and ARGV[2] has the packed numbers of those that are sets. The server
-- refuses a key if its slot is elsewhere, or if the slot is being moved and the key is not here. A set can vanish
-- between two commands, so in its place a name that never exists is tried.
local function read_across_slots()
  names = { unpack(ARGV, 3) }
  local tried, sets, try, refused = { unpack(names) }, ARGV[2], redis.pcall, nil
  for at = 1, #sets, 2 do
    local key = read('<H', sets, at)
    tried[key] = tried[key] .. ':absent'
  end
  for key = 1, #tried do
    local state = try('GET', tried[key])
    -- An error is a table. Its length is cheaper to ask for than its type.
    if state and #state == 0 and state.err then refused = (refused or '') .. pack('<H', key) end
    tried[key] = state
  end
  return tried, refused
end

-- Returns the packed numbers of the keys that this server will not serve now, if there are any.
local function read_states()
  local refused
  if ARGV[2] then stored, refused = read_across_slots() else stored = call('MGET', unpack(names)) end
  states = { unpack(stored) }
  return refused
end

-- Notes a key's new state, which must be kept for `life` microseconds. If the key `expires` sooner, its expiry
-- is set to that plus `spare`, so that the next few charges need not set it again.
local function keep(key, used, carry, stamp, held, expires, life, spare)
  if life > 0 and (expires < 0 or lasting[key]) then
    expires, expiries[key] = -min(now + life + GRACE, MAX_LEVEL), NEVER
  elseif life > 0 and now + life > expires then
    expires = now + life + (spare and spare > GRACE and spare or GRACE)
    expiries[key] = expires
    -- A key that gets no expiry is set anew by every write, so that a faster rate can give it one.
    if expires - now >= LONGEST_LIFE then expires = 0 end
  end
  states[key] = life > 0 and pack(STATE, used, carry, stamp, held, expires)
end

-- Nothing expires if the store's clock is not `is_real`.
local function write_states(is_real)
  for key = 1, #names do
    local name, state, expires = names[key], states[key], expiries[key]
    local ttl = expires and is_real and expires - now < LONGEST_LIFE
      and string.format('%d', (expires - now) / 1000 + 10)
    if state == stored[key] then
      -- A log or an open set.
      if ttl then call('PEXPIRE', name, ttl) elseif expires == NEVER then call('PERSIST', name) end
    elseif not state then
      call('DEL', name)
    elseif not expires then
      call('SETRANGE', name, '0', state) -- This keeps the expiry, for half the cost of setting one.
    elseif ttl then
      call('SET', name, state, 'PX', ttl)
    else
      call('SET', name, state)
    end
  end
end
