-- A worker's claim, renewal or last word on a task. ARGV: the job's id, the lease, the beat, the
-- report, and '1' if it should wake the scheduler. Returns 1 if the report stands, and 0 if the
-- lease is gone or the beat is not new, as when a task is delivered twice.
local id, lease, beat, report, urgent = unpack(ARGV)

if redis.call('HGET', leases, id) ~= lease then
    return 0
end
local last = redis.call('HGET', reports, id)
-- The very same report is a retry after a lost reply.
if last and last ~= report and cjson.decode(last).beat >= tonumber(beat) then
    return 0
end
redis.call('HSET', reports, id, report)
redis.call('SADD', new_reports, id)
if urgent == '1' then
    redis.call('XADD', bell, 'MAXLEN', 1, '*', 'job', id)
end
return 1
