-- Ends an entry that this replica still holds. With an inbox, the arguments from the fifth on are the
-- fields of a notice.
local outbox = KEYS[1]
local inbox = KEYS[2]
local group = ARGV[1]
local replica = ARGV[2]
local id = ARGV[3]
local inbox_length = ARGV[4]

-- Another replica may have taken over, or the stream may be a new one in which the id means another entry.
if #redis.call('XPENDING', outbox, group, id, id, 1, replica) == 0 then
  return 0
end

-- A script that fails is not undone, so the notice comes first.
if inbox then
  redis.call('XADD', inbox, 'MAXLEN', '~', inbox_length, '*', unpack(ARGV, 5))
end
redis.call('XDEL', outbox, id)
redis.call('XACK', outbox, group, id)
redis.call('XGROUP', 'DELCONSUMER', outbox, group, replica)
return 1
