-- wrk's script. Every purchase is a new buyer, with a scattered 16-byte id and a 36-byte key.
-- The variables are the fields of crowd, in wrk_test.go. TOKENS names a file with tokens of one length, a line each.

local function number(name) return tonumber(os.getenv(name)) end
local function chosen(name) return os.getenv(name) == "true" end
local batch, sales, largest, reads_each, visit = number("BATCH"), number("SALES"), number("LARGEST"), number("READS"), number("VISIT")
local reads_only, skewed = chosen("READS_STOCK"), chosen("SKEWED")

local threads = {}
function setup(thread)
  local ports = {}
  for port in os.getenv("PORTS"):gmatch("%d+") do ports[#ports + 1] = port end
  thread.addr = wrk.lookup(wrk.host, ports[#threads % #ports + 1])[1]
  thread:set("lane", #threads)
  threads[#threads + 1] = thread
end

-- The requests that this thread has sent. They are global so that done can read them.
purchases, reads = 0, 0

local hex, suffix, buyer, host = bit.tohex, "-5e1f-4a0b-9c3d-07b2"
-- What a purchase asks for, in a sale with items. Buyers take these in turn.
local wishes = {}

local function wish(first, items, lines)
  local cart = {}
  for i = 1, lines do
    cart[i] = '"item":"size-' .. (first + i * 37) % items .. '","quantity":1'
  end
  return lines == 1 and cart[1] or '"lines":[{' .. table.concat(cart, "},{") .. "}]"
end

local function wanted()
  return #wishes > 0 and wishes[1 + buyer % #wishes] or '"quantity":' .. 1 + buyer % largest
end

local function next_buyer()
  buyer = buyer + 1
  local scattered = hex(buyer * 1664525 + bit.rshift(buyer, 3) * 69069 + bit.bswap(buyer))
  return scattered .. hex(buyer), scattered .. suffix .. hex(buyer)
end

local sales_path = "/v1/sales/" .. os.getenv("SALE_PREFIX")
local function sale()
  return skewed and math.floor((sales + 1) ^ math.random()) - 1 or buyer % sales
end

local function post(route, headers, body)
  purchases = purchases + 1
  if visit > 0 and purchases % visit == 0 then headers = headers .. "Connection: close\r\n" end
  return "POST " .. sales_path .. sale() .. route .. host .. headers .. "Content-Length: " .. #body .. "\r\n\r\n" .. body
end

local function single()
  local user, key = next_buyer()
  return post("/reservations", "Idempotency-Key: " .. key .. "\r\n", '{"user_id":"' .. user .. '",' .. wanted() .. "}")
end

local tokens, token_bytes, token_at
local function browser()
  local _, key = next_buyer()
  token_at = token_at + token_bytes + 1
  return post("/reservations", "Origin: https://shop.example\r\nAuthorization: Bearer " .. tokens:sub(token_at - token_bytes, token_at - 1) ..
    "\r\nIdempotency-Key: " .. key .. "\r\n", "{" .. wanted() .. "}")
end

local function batched()
  local members = {}
  for i = 1, batch do
    local user, key = next_buyer()
    members[i] = '{"user_id":"' .. user .. '","idempotency_key":"' .. key .. '"}'
  end
  return post("/reservations/batch", "", '{"purchases":[' .. table.concat(members, ",") .. "]}")
end

local function read()
  reads = reads + 1
  return "GET " .. sales_path .. sale() .. "/stock" .. host .. "\r\n"
end

-- The ids of the holds that are yet to be paid for. wrk asks for a connection's next request after its answer.
local unpaid = {}
local function note_hold(status, _, body)
  if status == 201 then unpaid[#unpaid + 1] = body:match('"id":"([^"]+)"') end
end

local payments = 0
local function payment()
  payments = payments + 1
  local body = '{"reservation_id":"' .. table.remove(unpaid) .. '","outcome":"paid","amount":17999,"reference":"pi_3QxYzA2eZvKYlo2C' .. hex(payments) .. '"}'
  return "POST /v1/payments" .. host .. "Content-Length: " .. #body .. "\r\n\r\n" .. body
end

function init()
  if chosen("PAYS") then response = note_hold end -- Without this function, wrk skips the bodies.
  buyer = number("FIRST_BUYER") + lane * 2 ^ 24
  for first = 1, number("ITEMS") do wishes[first] = wish(first, number("ITEMS"), number("CART_LINES")) end
  local item = 0
  for times in os.getenv("DEMAND"):gmatch("%d+") do
    for _ = 1, tonumber(times) do -- They are shuffled as they are added.
      local last, at = #wishes + 1, math.random(#wishes + 1)
      wishes[last] = wishes[at]
      wishes[at] = '"item":"size-' .. item .. '","quantity":1'
    end
    item = item + 1
  end
  if os.getenv("TOKENS") ~= "" then
    tokens = assert(io.open(os.getenv("TOKENS"))):read("*a")
    token_bytes, token_at = tokens:find("\n") - 1, 0
  end
  host = " HTTP/1.1\r\nHost: " .. wrk.headers["Host"] .. "\r\nContent-Type: application/json\r\n"
end

function request()
  if reads_only or reads < purchases * reads_each then return read() end
  if #unpaid > 0 then return payment() end
  if tokens then return browser() end
  return batch == 1 and single() or batched()
end

function done(summary, latency)
  local errors = summary.errors
  for _, thread in ipairs(threads) do
    purchases, reads = purchases + thread:get("purchases"), reads + thread:get("reads")
  end
  print(string.format('{"Requests":%d,"Refused":%d,"Broken":%d,"Purchases":%d,"Reads":%d,"Micros":%d,"Median":%d,"P99":%d}',
    summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    purchases, reads, summary.duration, latency:percentile(50), latency:percentile(99)))
end
