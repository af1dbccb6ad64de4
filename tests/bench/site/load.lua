-- For wrk. Its arguments are a text that every reply must hold, and the body of a POST if it is one.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  wrong, expected = 0, arguments[1]
  if arguments[2] then
    wrk.method, wrk.body = "POST", arguments[2]
  end
end

function response(status, _, body)
  if status ~= 200 or not body:find(expected, 1, true) or body:find('"isError":true', 1, true) then
    wrong = wrong + 1
    if wrong == 1 then
      print(status, body:sub(1, 500))
    end
  end
end

function done(summary, latency)
  local errors = summary.errors
  local wrong = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    wrong = wrong + thread:get("wrong")
  end
  print(string.format('{"replies": %d, "wrong": %d, "micros": %d, "median": %d, "p99": %d}',
    summary.requests, wrong, summary.duration, latency:percentile(50), latency:percentile(99)))
end
