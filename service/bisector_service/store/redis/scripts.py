"""The Lua scripts that make each operation atomic.

A script that fails is not rolled back, so each checks everything before its first write. None has the `no-writes`
flag, so a replica, whose data may be old, refuses them all. `allow-oom` lets one run on a full server.

KEYS[1] is the log: a stream whose entry `N-0` holds a nonce and an event. KEYS[2] is the set of permanent blobs and
KEYS[3] the other blobs, scored by expiry; both name a blob by its key. Every reply is `{outcome, online replicas, ...}`
and ARGV[1] is how many replicas must be online for a write to be tried.
"""

import hashlib

from bisector_service.store.port import EXPIRY_SECONDS, PAGE_BYTES, PAGE_ENTRIES

_SHARED = (
    f"local EXPIRY, PAGE_ENTRIES, PAGE_BYTES = {EXPIRY_SECONDS}, {PAGE_ENTRIES}, {PAGE_BYTES}"
    + """
local log, kept, staged = KEYS[1], KEYS[2], KEYS[3]

local function last()
  return redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
end

local function is(entry, number, nonce)
  return entry and entry[1] == number .. '-0' and entry[2][2] == nonce
end

local function holds(number, nonce)
  return is(redis.call('XRANGE', log, number, number)[1], number, nonce)
end

local function tail(head, number, nonce)
  local time = redis.call('TIME')
  local reply = {'tail', 0, time[1], time[2], 0, 0}
  if is(head, number, nonce) then return reply end
  local at = number .. '-0'
  if not holds(number, nonce) then at, reply[5] = '0-0', 1 end
  local count, size = 0, 0
  while at ~= head[1] do
    for _, entry in ipairs(redis.call('XRANGE', log, '(' .. at, '+', 'COUNT', 16)) do
      if count >= PAGE_ENTRIES or size >= PAGE_BYTES then reply[6] = 1; return reply end
      at, count, size = entry[1], count + 1, size + #entry[2][4]
      reply[6 + count] = {at, entry[2][2], entry[2][4]}
    end
  end
  return reply
end

local function missing(from, to)
  for i = from, to do
    if redis.call('EXISTS', KEYS[i]) == 0 then return {'blob missing', 0, KEYS[i]} end
  end
end

local function keep(from, to)
  for i = from, to do
    redis.call('PERSIST', KEYS[i])
    redis.call('SADD', kept, KEYS[i])
    redis.call('ZREM', staged, KEYS[i])
  end
end

local function drop(from, to)
  for i = from, to do
    redis.call('UNLINK', KEYS[i])
    redis.call('SREM', kept, KEYS[i])
    redis.call('ZREM', staged, KEYS[i])
  end
end

-- A script may only touch the keys that it was given, and blobs can arrive after the caller has listed them.
local function given(blobs)
  local keys = {}
  for _, key in ipairs(KEYS) do keys[key] = true end
  for _, key in ipairs(blobs) do
    if not keys[key] then return false end
  end
  return true
end
"""
)

_WRITE = """
local _, online = string.gsub(redis.call('INFO', 'replication'), 'state=online', '')
if online < tonumber(ARGV[1]) then return {'no replica', online} end
"""


class Script:
    def __init__(self, body: str, *, when_full: bool) -> None:
        self.source = f"#!lua{' flags=allow-oom' if when_full else ''}\n{_SHARED}{body}".encode()
        self.digest = hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()


# ARGV: the head's number and nonce.
READ = Script(
    """
local head = last()
if not head then return {'no project', 0} end
return tail(head, ARGV[2], ARGV[3])
""",
    when_full=True,
)

# KEYS[4...]: the blobs to keep, then those to drop.
# ARGV: the head's number and nonce, the new entry's number, nonce and event, the count to keep, where to trim.
APPEND = Script(
    """
local head = last()
if not head then return {'no project', 0} end
if not is(head, ARGV[2], ARGV[3]) then return tail(head, ARGV[2], ARGV[3]) end
"""
    + _WRITE
    + """
local split = 3 + ARGV[7]
local gone = missing(4, split)
if gone then return gone end
redis.call('XADD', log, 'NOMKSTREAM', ARGV[4] .. '-0', 'n', ARGV[5], 'e', ARGV[6])
keep(4, split)
drop(split + 1, #KEYS)
if ARGV[8] ~= '0' then redis.call('XTRIM', log, 'MINID', ARGV[8]) end
return {'written', online}
""",
    when_full=False,
)

# WAIT covers the writes of its own connection, so this makes one that changes nothing. ARGV: a number and a nonce.
CONFIRM = Script(
    _WRITE
    + """
if not holds(ARGV[2], ARGV[3]) then return {'changed', 0} end
if online > 0 then redis.call('XSETID', log, last()[1]) end
return {'written', online}
""",
    when_full=True,
)

# KEYS[4]: the deletions. KEYS[5...]: the blobs to keep, then those to drop.
# ARGV: whether to replace, the count to keep, the first number, then each entry's nonce and event.
INSTALL = Script(
    """
if ARGV[2] == '0' and redis.call('EXISTS', log) == 1 then return {'exists', 0} end
"""
    + _WRITE
    + """
if not given(redis.call('SMEMBERS', kept)) then return {'changed', 0} end
local split = 4 + ARGV[3]
local gone = missing(5, split)
if gone then return gone end
redis.call('UNLINK', log)
for i = 5, #ARGV, 2 do
  redis.call('XADD', log, string.format('%d-0', ARGV[4] + (i - 5) / 2), 'n', ARGV[i], 'e', ARGV[i + 1])
end
keep(5, split)
drop(split + 1, #KEYS)
-- Were this evicted, a late repeat of a deletion would take the new project.
redis.call('PERSIST', KEYS[4])
return {'written', online}
""",
    when_full=False,
)

# KEYS[4]: the keys of recent deletions, scored by expiry. KEYS[5...]: all blobs. ARGV: the request's key.
DELETE = Script(
    _WRITE
    + """
local deletions, now = KEYS[4], redis.call('TIME')[1]
if not redis.call('ZSCORE', deletions, ARGV[2]) then
  if redis.call('EXISTS', log) == 0 then return {'no project', 0} end
  if not (given(redis.call('SMEMBERS', kept)) and given(redis.call('ZRANGE', staged, 0, -1))) then
    return {'changed', 0}
  end
  drop(5, #KEYS)
  redis.call('UNLINK', log)
end
redis.call('ZREMRANGEBYSCORE', deletions, 0, now)
if ARGV[2] ~= '' then
  -- A repeat writes too, which gives WAIT something to wait for.
  redis.call('ZREM', deletions, ARGV[2])
  redis.call('ZADD', deletions, now + EXPIRY, ARGV[2])
end
if redis.call('EXISTS', log) == 0 then redis.call('EXPIRE', deletions, EXPIRY) end
return {'written', online}
""",
    when_full=True,
)

MANIFEST = Script(
    """
local head = last()
if not head then return {'no project', 0} end
local first = redis.call('XRANGE', log, '-', '+', 'COUNT', 1)[1]
return {'manifest', 0, first[1], head[1], head[2][2], redis.call('SMEMBERS', kept)}
""",
    when_full=True,
)

# KEYS[4]: the blob. ARGV: its size, the share of the server's memory that may then be in use.
# This only makes way for the blob. Its bytes follow in a plain SET, since Lua would take twice as long over them.
STAGE = Script(
    """
if redis.call('SISMEMBER', kept, KEYS[4]) == 1 then return {'exists', 0} end
local memory = redis.call('INFO', 'memory')
local function bytes(name) return tonumber(string.match(memory, '\\n' .. name .. ':(%d+)') or 0) end
local room = bytes('maxmemory')
if room == 0 then room = bytes('total_system_memory') end
local used = bytes('used_memory') - bytes('mem_not_counted_for_evict')
if room > 0 and used + ARGV[2] > room * ARGV[3] then return {'quota', 0} end
local now = redis.call('TIME')[1]
redis.call('UNLINK', KEYS[4])
redis.call('ZREMRANGEBYSCORE', staged, 0, now - 1)
redis.call('ZADD', staged, now + EXPIRY, KEYS[4])
redis.call('EXPIRE', staged, EXPIRY)
return {'staged', 0}
""",
    when_full=False,
)

PING = Script("return {'pong', 0, redis.call('TIME')}", when_full=True)
