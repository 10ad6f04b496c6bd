-- Gives a replica the oldest entry of an outbox. It returns {'empty'}, {'held'} if another replica has
-- that entry, or else {'whole' or 'cut', id, name, value, name, value, ...}.
local outbox = KEYS[1]
local group = ARGV[1]
local replica = ARGV[2]
local lease_ms = tonumber(ARGV[3])
local max_bytes = tonumber(ARGV[4])
local max_fields = tonumber(ARGV[5])
local max_name = tonumber(ARGV[6])

if redis.call('XLEN', outbox) == 0 then
  return {'empty'}
end

local pending = redis.pcall('XPENDING', outbox, group, '-', '+', 1)
if pending.err then
  if not string.find(pending.err, 'NOGROUP') then
    return pending
  end
  redis.call('XGROUP', 'CREATE', outbox, group, '0')
elseif pending[1] then
  local holder = pending[1][2]
  local idle_ms = pending[1][3]
  if holder ~= replica and idle_ms < lease_ms then
    return {'held'}
  end
  redis.call('XGROUP', 'DELCONSUMER', outbox, group, holder)
end

-- Settled entries are deleted, so the first in the stream is the next, whether or not it was read before.
redis.call('XGROUP', 'SETID', outbox, group, '0')
local streams = redis.call('XREADGROUP', 'GROUP', group, replica, 'COUNT', 1, 'STREAMS', outbox, '>')
local entry = streams[1][2][1]
local id = entry[1]
local fields = entry[2]

local bytes = 0
for _, text in ipairs(fields) do
  bytes = bytes + #text
end
if bytes <= max_bytes and #fields <= 2 * max_fields then
  return {'whole', id, unpack(fields)}
end

-- An entry that is too large never leaves Redis. Its short fields are enough to answer it.
local cut = {'cut', id}
for i = 1, math.min(#fields, 2 * max_fields), 2 do
  if #fields[i] <= max_name and #fields[i + 1] <= max_name then
    table.insert(cut, fields[i])
    table.insert(cut, fields[i + 1])
  end
end
return cut
