-- A worker's sign of life. ARGV: its id, its report, and '1' if it is leaving. Returns its orders,
-- or an empty text, and whether it is to drain.
local _, _, _, _, workers, _, _, _, _, orders, drained = unpack(KEYS)
local id, report, leaving = unpack(ARGV)

redis.call('HSET', workers, id, report)
if leaving == '1' then
    redis.call('SREM', drained, id)
end
return {redis.call('HGET', orders, id) or '', redis.call('SISMEMBER', drained, id)}
