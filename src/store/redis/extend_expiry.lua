-- Keeps a key until ARGV[1] microseconds after its stamp, if it would expire sooner, and deletes a lasting key whose
-- time has passed. KEYS: its state, as in states.lua, its log and its open set.

local state = redis.call('GET', KEYS[1])
if not state then
  -- The open set of a lasting key that was reset may still have holds to release.
  for i = 2, 3 do redis.call('PEXPIRE', KEYS[i], '86400000', 'NX') end
  return 0
end
local _, _, stamp, _, expires = struct.unpack('<ddddd', state)
local kept_until = math.min(stamp + ARGV[1] + 1e6, 2 ^ 53)
-- A key with open holds has its `idle_from` further on: see key_records.lua.
if #state > 56 and ARGV[1] ~= '0' and kept_until > struct.unpack('<d', state, 57) then
  redis.call('SETRANGE', KEYS[1], '56', struct.pack('<d', kept_until))
end
if expires >= 0 then
  if ARGV[1] == '0' then return 0 end
  if expires > 0 and kept_until > expires then redis.call('SETRANGE', KEYS[1], '32', struct.pack('<d', kept_until)) end
  for i = 1, 2 do redis.call('PEXPIREAT', KEYS[i], string.format('%.0f', kept_until / 1000), 'GT') end
elseif math.max(-expires, kept_until) < redis.call('TIME')[1] * 1e6 then
  redis.call('UNLINK', KEYS[1], KEYS[2])
  -- Expired holds stay for a day, since they can still be settled.
  redis.call('ZREMRANGEBYSCORE', KEYS[3], '0', '+inf')
  redis.call('PEXPIRE', KEYS[3], '86400000', 'NX')
elseif kept_until > -expires then
  redis.call('SETRANGE', KEYS[1], '32', struct.pack('<d', -kept_until))
end
return 1
