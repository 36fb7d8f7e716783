-- Every write by the scheduler. ARGV: its nonce, the operation, the operation's arguments.
-- Returns 1; or, having written nothing, 0 if another scheduler leads and -1 if none does, which
-- means that Redis has lost its data.
local leader, jobs, leases, reports, workers, outbox = unpack(KEYS)
local nonce, operation = ARGV[1], ARGV[2]
local operations = {}

-- An empty lease takes the task from whoever holds it. The mail leaves if and only if the job changes.
function operations.save(id, job, lease, ...)
    redis.call('HSET', jobs, id, job)
    if redis.call('HGET', leases, id) ~= lease then
        redis.call('HDEL', reports, id)
    end
    if lease == '' then
        redis.call('HDEL', leases, id)
    else
        redis.call('HSET', leases, id, lease)
    end
    operations.post(...)
end

function operations.post(...)
    if select('#', ...) > 0 then
        redis.call('RPUSH', outbox, ...)
    end
end

function operations.sent(count)
    redis.call('LTRIM', outbox, count, -1)
end

function operations.forget(worker)
    redis.call('HDEL', workers, worker)
end

function operations.check() end

local current = redis.call('GET', leader)
if operation == 'seize' or (operation == 'resume' and (not current or current == nonce)) then
    redis.call('SET', leader, nonce)
elseif current == nonce then
    operations[operation](unpack(ARGV, 3))
else
    return current and 0 or -1
end
return 1
