-- A worker's claim, renewal or last word on a task. ARGV: the job's id, the lease, the beat, the
-- report. Returns 1 if the report stands, and 0 if the lease is gone or the beat is not new, as when
-- a task is delivered twice.
local _, _, leases, reports = unpack(KEYS)
local id, lease, beat, report = unpack(ARGV)

if redis.call('HGET', leases, id) ~= lease then
    return 0
end
local last = redis.call('HGET', reports, id)
-- The very same report is a retry after a lost reply.
if last and last ~= report and cjson.decode(last).beat >= tonumber(beat) then
    return 0
end
redis.call('HSET', reports, id, report)
return 1
