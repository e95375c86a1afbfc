/**
 * Runs before every script, and is given the module loader, the global host functions, a random seed and, if chance is
 * refused, the function that does so. It returns the table of shapes (see stack.ts). What it keeps in locals is out of a
 * script's reach, because `debug` is gone.
 */
export const PRELUDE = String.raw`
local loadModule, hostGlobals, seed, refuseChance = ...
local error, select, tonumber, tostring, type, unpack = error, select, tonumber, tostring, type, unpack
local compile, byte, format, gsub, concat = loadstring, string.byte, string.format, string.gsub, table.concat

io, debug, package, module, dofile, loadfile, newproxy, string.dump = nil
os = { clock = os.clock, date = os.date, difftime = os.difftime, time = os.time }
for name, host in pairs(hostGlobals) do _G[name] = host end

-- What a script prints may come from a Secret, so it goes nowhere.
function print() end

-- The generator belongs to the C library, which outlives a run.
math.randomseed(seed)
if refuseChance then
  math.random, os.clock, os.date, os.time = refuseChance, refuseChance, refuseChance, refuseChance
end

-- Garbage must stay low, because Lua 5.1 does not collect before it gives up on an allocation.
collectgarbage("setpause", 125)
collectgarbage("setstepmul", 400)

local loaded = { _G = _G, coroutine = coroutine, math = math, os = os, string = string, table = table }
function require(name)
  loaded[name] = loaded[name] or loadModule(name)
  return loaded[name]
end

-- Lua does not verify bytecode.
local function loadText(text, name)
  if byte(text) == 27 then return nil, "binary chunks are not allowed" end
  return compile(text, name)
end
loadstring = loadText
function load(reader, name)
  local parts = {}
  for part in reader do
    if part == "" then break end
    parts[#parts + 1] = part
  end
  return loadText(concat(parts), name)
end

-- Scripts written for Sveltos expect %d to take 64 bits, where this build has 32, and %s or %v to take any value.
function string.format(template, ...)
  local values, position = { ... }, 0
  template = gsub(template, "%%([-+ #%d]*)(%.?%d*)(.)", function(flags, precision, verb)
    if verb == "%" then return end
    position = position + 1
    local number = tonumber(values[position] or "")
    if verb == "s" or verb == "v" then
      values[position] = tostring(values[position])
      return "%" .. flags .. precision .. "s"
    elseif (verb == "d" or verb == "i") and number and (number >= 2^31 or number <= -2^31) then
      values[position] = number - number % (number < 0 and -1 or 1)
      return "%" .. flags .. ".0f"
    end
  end)
  local text = format(template, unpack(values, 1, select("#", ...)))
  return text
end

local function metadataReader(field)
  return function(object, key)
    if type(object) ~= "table" then error("expected an object, got " .. type(object), 2) end
    local map = type(object.metadata) == "table" and object.metadata[field]
    local value = type(map) == "table" and map[key]
    return type(value) == "string" and value or nil
  end
end
getLabel, getAnnotation = metadataReader("labels"), metadataReader("annotations")

function getResource(resources, id)
  if type(resources) ~= "table" then error("expected a table of resources, got " .. type(resources), 2) end
  return resources[id]
end

return setmetatable({}, { __mode = "k" })
`;
