-- Every write by the scheduler. ARGV: its nonce, the operation, the operation's arguments.
-- Returns 1; or, having written nothing, 0 if another scheduler leads and -1 if none does, which
-- means that Redis has lost its data.
--
-- `leader` holds the nonce, and `lead` expires unless it is renewed. They are two keys so that a
-- leader which was late, and which nobody replaced, can tell that from a loss of data and go on.
local leader, jobs, leases, reports, workers, outbox, lead, verdicts, bookmark, orders = unpack(KEYS)
local nonce, operation = ARGV[1], ARGV[2]
local operations = {}

-- An empty lease takes the task from whoever holds it. The mail leaves if and only if the job changes.
function operations.save(id, job, lease, ...)
    redis.call('HSET', jobs, id, job)
    redis.call('HDEL', verdicts, id)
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
    redis.call('HDEL', orders, worker)
end

function operations.order(worker, record)
    redis.call('HSET', orders, worker, record)
end

function operations.verdict(id, job)
    redis.call('HSET', verdicts, id, job)
end

function operations.bookmark(place)
    redis.call('SET', bookmark, place)
end

function operations.renew(lease_ms)
    redis.call('SET', lead, nonce, 'PX', lease_ms)
end

function operations.resign()
    redis.call('DEL', lead)
end

function operations.check() end

local current = redis.call('GET', leader)
if operation == 'claim' then
    if redis.call('EXISTS', lead) == 1 then
        return 0
    end
    operations.renew(ARGV[3])
    redis.call('SET', leader, nonce)
elseif current == nonce then
    operations[operation](unpack(ARGV, 3))
else
    return current and 0 or -1
end
return 1
