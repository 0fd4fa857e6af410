local protocols = { arbiter = Proto("arbiter", "Arbiter election"), token = Proto("token", "Token mutual exclusion") }
local token_types = { "TOKEN", "JOIN", "ENTER", "LEAVE" }

---@type table<string, ProtoField>
local fields = {}
local owned = { arbiter = {}, token = {} }
for _, entry in ipairs(declared) do
  local name, title, kind = entry[1], entry[2], entry[3]
  if kind == "text" then
    fields[name] = ProtoField.string(name, title, base.UNICODE)
  elseif kind == "seconds" then
    fields[name] = ProtoField.relative_time(name, title)
  elseif kind == "milliseconds" then
    fields[name] = ProtoField.double(name, title)
  else
    fields[name] = ProtoField.uint32(name, title, base.DEC, name == "token.type" and token_types or nil)
  end
  table.insert(owned[name:match("^%a+")], fields[name])
end
protocols.arbiter.fields, protocols.token.fields = owned.arbiter, owned.token

-- Token messages.

---Returns the parts of a well-formed message, each as field, offset and size.
---@param range TvbRange
---@return {[1]: string, [2]: integer, [3]: integer}[]?
local function token_parts(range)
  if range:len() < 14 or range:range(0, 3):uint() ~= 0x544b01 then return nil end
  local kind, parts, at = range:range(3, 1):uint(), {}, 2
  ---@param name string
  ---@param size integer
  ---@return integer
  local function part(name, size)
    parts[#parts + 1], at = { "token." .. name, at, size }, at + size
    return size == 2 and at <= range:len() and range:range(at - 2, 2):uint() or 0
  end
  part("version", 1); part("type", 1); part("sender", 2); part("receiver", 2)
  part(kind == 2 and "origin" or "phase", 2); part("serial", 4)
  if kind == 3 or kind == 4 then
    part("clock", 8)
  elseif not token_types[kind] or part("hop", 2) == 0 then
    return nil
  else
    for _, list in ipairs(kind == 1 and { "ring", "visit", "route", "stamps" } or { "stamps" }) do
      local seen = {}
      for _ = 1, part(list .. "_len", 2) do
        local id = part(list == "stamps" and "stamp.node" or list, 2)
        if seen[id] then return nil end
        seen[id] = true
        if list == "stamps" then part("stamp.hop", 2) end
      end
    end
  end
  return at == range:len() and parts or nil
end

---@param range TvbRange
---@param pinfo Pinfo
---@param tree TreeItem
---@return boolean
local function dissect_token(range, pinfo, tree)
  local parts = token_parts(range)
  if not parts then return false end
  local root, ring, visited = tree:add(protocols.token, range), {}, {}
  local list = root
  for _, part in ipairs(parts) do
    local name, bytes = part[1], range:range(part[2], part[3])
    if name == "token.clock" then
      local clock = bytes:uint64()
      root:add(fields[name], bytes, NSTime.new((clock / 1000000000):tonumber(), (clock % 1000000000):tonumber()))
    elseif name:match("_len$") then
      list = root:add(fields[name], bytes)
    else
      list:add(fields[name], bytes)
    end
    if name == "token.ring" then ring[#ring + 1] = bytes end
    if name == "token.visit" then visited[bytes:uint()] = true end
  end
  for _, member in ipairs(ring) do
    if not visited[member:uint()] then
      root:add(fields["token.head"], member):set_generated()
      break
    end
  end
  local kind = range:range(3, 1):uint()
  pinfo.cols.protocol = "TOKEN"
  pinfo.cols.info = string.format("%s %d > %d, %s %d, serial %d", token_types[kind], range:range(4, 2):uint(), range:range(6, 2):uint(),
    kind == 2 and "for node" or "phase", range:range(8, 2):uint(), range:range(10, 4):uint())
  return true
end

protocols.token:register_heuristic("udp", function(tvb, pinfo, tree) return tvb:len() > 0 and dissect_token(tvb(), pinfo, tree) end)

-- Profiles: templates with the holes {node}, {rtt} and {any}, and JSON fields.

---@alias Values {node: string?, rtt: number?}
---@alias Part {text: string?, hole: string?}

---@param s string
---@return string
local function trim(s)
  local last = #s
  while last > 0 and (s:byte(last) == 0 or s:find("^[ \t\r\n]", last)) do last = last - 1 end
  return s:sub(s:find("[^ ]") or 1, last)
end

---@param s string
---@return Part[]
local function compile(s)
  local parts, at = {}, 1
  while at <= #s do
    local hole = s:match("^{(%l+)}", at)
    if hole then
      parts[#parts + 1], at = { hole = hole }, at + #hole + 2
    else
      if #parts == 0 or parts[#parts].hole then parts[#parts + 1] = { text = "" } end
      parts[#parts].text = parts[#parts].text .. s:sub(at, at)
      at = at + (s:sub(at, at + 1) == "{{" and 2 or 1)
    end
  end
  return parts
end

---@param hole string
---@param text string
---@param values Values
---@return boolean
local function take(hole, text, values)
  text = text:sub(text:find("[^ ]") or #text + 1):reverse():gsub("^ +", ""):reverse()
  if hole == "node" then
    if text == "" or #text > 128 or text:find("%c") or (values.node or text) ~= text then return false end
    values.node = text
  elseif hole == "rtt" then
    values.rtt = #text <= 40 and not text:find("[^%d.eE+-]") and tonumber(text) or nil
    return values.rtt ~= nil
  end
  return true
end

---@param parts Part[]
---@param s string
---@param values Values
---@param topic boolean a hole stays within one level
---@return boolean
local function match(parts, s, values, topic)
  local steps = 0
  ---@param i integer
  ---@param at integer
  ---@return boolean
  local function from(i, at)
    local part, next = parts[i], parts[i + 1]
    if not part then return at > #s end
    if part.text then return s:sub(at, at + #part.text - 1) == part.text and from(i + 1, at + #part.text) end
    local first, last, step = next and at or #s + 1, #s + 1, 1
    -- Names hold these separators, so before one a name takes all that it can.
    if part.hole == "node" and next and next.text:match("^[:_-]$") then first, last, step = math.min(#s + 1, at + 128), at, -1 end
    for stop = first, last, step do
      if not next or s:sub(stop, stop + #next.text - 1) == next.text then
        steps = steps + 1
        if steps > 4096 then return false end
        local node, text = values.node, s:sub(at, stop - 1)
        if not (topic and text:find("/", 1, true)) and take(part.hole, text, values) and from(i + 1, stop) then return true end
        values.node = node
      end
    end
    return false
  end
  return from(1, 1)
end

---@param hex string
---@return string
local function utf8_of(hex)
  local n = tonumber(hex, 16)
  if n < 0x80 then return string.char(n) end
  if n < 0x800 then return string.char(0xc0 + math.floor(n / 64), 0x80 + n % 64) end
  return string.char(0xe0 + math.floor(n / 4096), 0x80 + math.floor(n / 64) % 64, 0x80 + n % 64)
end

---Flattens a JSON object or array to its leaves, by dotted path.
---@param s string
---@return table<string, string>
local function flatten(s)
  local leaves, at = {}, 1
  ---@return string
  local function peek()
    at = s:find("%S", at) or #s + 1
    return s:sub(at, at)
  end
  ---@return string
  local function text()
    local pieces = {}
    assert(peek() == '"')
    while true do
      local stop = assert(s:find('["\\]', at + 1))
      pieces[#pieces + 1], at = s:sub(at + 1, stop - 1), stop + 1
      if s:sub(stop, stop) == '"' then return table.concat(pieces) end
      local c = s:sub(at, at)
      pieces[#pieces + 1] = c == "u" and utf8_of(s:sub(at + 1, at + 4)) or ({ b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" })[c] or c
      if c == "u" then at = at + 4 end
    end
  end
  ---@param path string
  ---@param depth integer
  local function value(path, depth)
    local close = ({ ["{"] = "}", ["["] = "]" })[peek()]
    assert(depth < 64 and (close or depth > 0))
    if close then
      local index = 0
      at = at + 1
      while peek() ~= close do
        local key = tostring(index)
        if index > 0 then assert(peek() == ","); at = at + 1 end
        if close == "}" then key = text(); assert(peek() == ":"); at = at + 1 end
        value(depth > 0 and path .. "." .. key or key, depth + 1)
        index = index + 1
      end
      at = at + 1
    elseif peek() == '"' then
      leaves[path] = text()
    else
      leaves[path] = assert(s:match("^[%w.+-]+", at))
      at = at + #leaves[path]
    end
  end
  return #s <= 65536 and pcall(value, "", 0) and peek() == "" and leaves or {}
end

for _, form in ipairs(profile) do
  form.topic, form.payload = compile(form.topic), trim(form.payload) ~= "" and compile(trim(form.payload)) or nil
  for path, template in pairs(form.json) do form.json[path] = compile(template) end
end

---@param topic string
---@param payload string
---@return string? kind
---@return Values? values
local function meaning(topic, payload)
  if #topic + #payload > 4096 then return nil end
  topic, payload = trim(topic), trim(payload)
  local leaves, cleared
  for _, form in ipairs(profile) do
    local values = {}
    if match(form.topic, topic, values, true) then
      if payload == "" and (form.kind == "announce" or form.kind == "will") then cleared = { node = values.node } end
      local fits = true
      for path, template in pairs(form.json) do
        leaves = leaves or flatten(payload)
        fits = fits and leaves[path] ~= nil and match(template, leaves[path], values, false)
      end
      if fits and (not form.payload or match(form.payload, payload, values, false)) then
        values.rtt = form.kind == "register" and values.rtt * (({ s = 1000, ms = 1 })[form.unit] or 0.001) or nil
        return form.kind, values
      end
    end
  end
  return cleared and "clear" or nil, cleared
end

local mqtt_topic, mqtt_message = Field.new("mqtt.topic"), Field.new("mqtt.msg")

---@param _ Tvb
---@param pinfo Pinfo
---@param tree TreeItem
function protocols.arbiter.dissector(_, pinfo, tree)
  local topics = { mqtt_topic() }
  for _, message in ipairs({ mqtt_message() }) do
    -- A frame may hold several packets, and a SUBSCRIBE has topics too: a message's is the last before it.
    local topic
    for _, candidate in ipairs(topics) do
      if candidate.source == message.source and candidate.offset < message.offset then topic = candidate end
    end
    if topic and not (message.len > 0 and dissect_token(message.range, pinfo, tree)) then
      local range = message.len > 0 and message.range or topic.range
      local kind, values = meaning(topic.range:raw(), message.len > 0 and range:raw() or "")
      if kind then
        local root = tree:add(protocols.arbiter, range)
        root:add(fields["arbiter.kind"], range, kind)
        if values.node then root:add(fields["arbiter.node"], range, values.node) end
        if values.rtt then root:add(fields["arbiter.rtt_ms"], range, values.rtt) end
        pinfo.cols.info:append(" [" .. kind .. (values.node and " " .. values.node or "") .. "]")
      end
    end
  end
end

register_postdissector(protocols.arbiter)
for _, port in ipairs(mqtt_ports) do DissectorTable.get("tcp.port"):add(port, Dissector.get("mqtt")) end
