-- The rest is the same for every site, and runs on Lua 5.1 and later.
-- Whatever it cannot be sure of, it leaves to Slurm.

local partition_named, is_type, known_types = {}, {}, {}
for _, partition in ipairs(site.partitions) do
  partition_named[partition.name] = partition
  for kind in pairs(partition.types or {}) do is_type[kind] = true end
end
for kind in pairs(is_type) do table.insert(known_types, kind) end
table.sort(known_types)

local function split(text, separators)
  local items = {}
  for item in (text or ""):gmatch("[^" .. separators .. "]+") do items[#items + 1] = item end
  return items
end

local function first(list, passes)
  for _, item in ipairs(list) do
    if passes(item) then return item end
  end
end

-- The largest measure among the partitions, or nil if one of them has none.
local function largest(partitions, measure)
  local most = 0
  for _, partition in ipairs(partitions) do
    local own = measure(partition)
    if not own then return nil end
    most = math.max(most, own)
  end
  return most
end

local function given(number, absent)
  if number ~= absent and number ~= 0 then return number end
end

-- Reading the job -------------------------------------------------------------

local POWERS = { k = 1, m = 2, g = 3, t = 4, p = 5 }
local BASES = { [""] = 1024, ib = 1024, b = 1000 }

-- A number, with a suffix such as k, kib or kb or without. So 2080 is a count, and 2080ti is not.
local function count_in(text)
  local digits, letter, rest = text:lower():match("^%s*%+?(%d+)(.?)(.*)$")
  if letter == "" then return tonumber(digits) end
  if POWERS[letter] and BASES[rest] then return tonumber(digits) * BASES[rest] ^ POWERS[letter] end
end

-- An entry is gres:gpu[:TYPE][:N], or from 23.11 gres/gpu[:TYPE][:N] or gres/gpu[:TYPE]=N.
-- Gives the type ("" for any) and the count, which is nil for a share of a GPU or an odd number.
local function gpus_in(entry)
  local fields = {}
  for field in (entry:gsub("^gres[:/]", "") .. ":"):gmatch("([^:=]*)[:=]") do
    fields[#fields + 1] = field
  end
  local name, kind, count = fields[1], fields[2], fields[3]
  if name ~= "gpu" and name ~= "shard" and name ~= "mps" then return "", 0 end
  if kind == "" or fields[4] then return "", nil end
  if not kind then
    kind, count = "", 1
  elseif count then
    count = count_in(count)
  elseif kind:lower() == "none" then
    return "", 0
  elseif count_in(kind) then
    kind, count = "", count_in(kind)
  else
    count = 1
  end
  if count == 0 then return "", 0 end
  if name ~= "gpu" or not count or count > 1e9 then return "", nil end
  return kind, count
end

local function gpu_request(job)
  local request, seen = { types = {} }, {}
  for _, scope in ipairs({ "job", "node", "socket", "task" }) do
    local counts, total = {}, 0
    for _, entry in ipairs(split(job["tres_per_" .. scope], ",")) do
      local kind, count = gpus_in(entry)
      request.is_made = request.is_made or count ~= 0
      request.is_uncounted = request.is_uncounted or not count
      -- For each type the last count wins, and a zero is skipped.
      if count and count > 0 then
        total, counts[kind] = total - (counts[kind] or 0) + count, count
        if kind ~= "" and not seen[kind] then
          seen[kind] = true
          table.insert(request.types, kind)
        end
      end
    end
    request[scope] = total
  end
  request.tasks_per_gpu = given(job.ntasks_per_tres, slurm.NO_VAL16)
  -- Slurm divides the tasks by this and rounds down, so too few of them get no GPU.
  local tasks = given(job.num_tasks, slurm.NO_VAL) or math.huge
  request.is_made = request.is_made or (request.tasks_per_gpu and tasks >= request.tasks_per_gpu)
  return request
end

-- The fewest GPUs on the busiest node, however far the job spreads.
local function gpus_per_node(job, request)
  if request.is_uncounted then return 0 end
  if request.node > 0 then return request.node end
  local tasks = given(job.num_tasks, slurm.NO_VAL)
  local nodes = given(job.max_nodes, slurm.NO_VAL) or slurm.NO_VAL
  -- sbatch makes up a task count from these options, and that one holds no job back.
  if tasks and request.task == 0 and not given(job.ntasks_per_node, slurm.NO_VAL16) then
    nodes = math.min(nodes, tasks)
  end
  local by_ratio = tasks and request.tasks_per_gpu and math.floor(tasks / request.tasks_per_gpu) or 0
  return math.max(
    math.ceil(request.job / nodes),
    by_ratio > nodes and math.ceil(by_ratio / nodes) or 0,
    request.task * math.ceil((tasks or 1) / nodes),
    request.socket)
end

local function is_component(job)
  return (job.het_job_offset or slurm.NO_VAL) ~= slurm.NO_VAL
end

local function is_among(job, kinds)
  if not kinds then return false end
  if kinds.batch == kinds.interactive or job.script then return kinds.batch end
  -- The later components of a heterogeneous job have no script, even from sbatch.
  return kinds.interactive and not (is_component(job) and job.het_job_offset > 0)
end

-- The partition ---------------------------------------------------------------

local function has_types(partition, types)
  return partition and partition.types
    and not first(types, function(kind) return not partition.types[kind] end)
end

-- Only a table of types can say that a type is not there.
local function may_have_types(partition, types)
  return partition and (not partition.types or has_types(partition, types))
end

local function home_of(types)
  return first(site.partitions, function(partition) return has_types(partition, types) end)
end

local function partition_to_add(types)
  local usual = split(site.added_partition or site.slurms_partition, ",")
  local will_do = first(usual, function(name) return may_have_types(partition_named[name], types) end)
  local home = #types > 0 and not will_do and home_of(types)
  return home and home.name or site.added_partition
end

-- Gives the job its partition, and returns the names of all that it may run in.
local function settle_partition(job, types)
  if (job.partition or "") ~= "" then return split(job.partition, ",") end
  -- A reservation brings its own partition.
  if (job.reservation or "") ~= "" or not is_among(job, site.settles_partition) then return {} end
  local added = not job.partition and partition_to_add(types)
  if not added then return { site.slurms_partition } end
  -- The wrapper adds only what suits all components, and the others cannot be seen from here.
  if is_component(job) then return {} end
  job.partition = added
  return split(added, ",")
end

-- The checks: each gives the id and the message of its finding, or nothing ------

local function shown(text)
  return (text:sub(1, 200):gsub("%c", "?"))
end

local function check_types(types, partitions, place)
  local may_have = function(partition) return may_have_types(partition, types) end
  if first(partitions, may_have) then return nil end
  local unknown = first(types, function(kind) return not is_type[kind] end)
  if unknown then
    return "unknown-gpu-type", ('%s has no GPU type "%s"%s'):format(site.profile, shown(unknown),
      #known_types > 0 and "; types here: " .. table.concat(known_types, ", ") or "")
  end
  local home = home_of(types)
  return "gpu-type-partition", ("%s has no %s GPUs%s"):format(
    place, shown(table.concat(types, " with ")), home and "; use --partition=" .. home.name or "")
end

local function check_count(needed, types, partitions, place)
  local most = largest(partitions, function(partition)
    if not partition.types then return partition.gpus end
    local of_any_type, of_these = 0, 0
    for _, count in pairs(partition.types) do of_any_type = math.max(of_any_type, count) end
    for _, kind in ipairs(types) do of_these = of_these + (partition.types[kind] or 0) end
    return #types == 0 and of_any_type or of_these
  end)
  if most and needed > most then
    return "gpu-count", most == 0 and place .. " has no GPUs"
      or ("the job needs %.0f GPUs on one node, but %s has at most %.0f"):format(needed, place, most)
  end
end

local function check_time(job, partitions, place)
  -- With --time-min, Slurm shortens the job to what the partition allows.
  local minutes = given(job.time_min, slurm.NO_VAL) or given(job.time_limit, slurm.NO_VAL)
  if minutes == slurm.INFINITE then minutes = math.huge end
  local limit = largest(partitions, function(partition) return partition.minutes end)
  if minutes and limit and minutes > limit then
    return "time-limit",
      ("%s has a time limit of %.0f:%02.0f:00"):format(place, math.floor(limit / 60), limit % 60)
  end
end

local function errors_of(job)
  local errors, request = {}, gpu_request(job)
  local function note(id, message)
    if id and is_among(job, site.checks[id]) then
      errors[#errors + 1] = ("[%s] %s"):format(id, message)
    end
    return id
  end
  if not request.is_made then
    note("gpu-required", "a job on " .. site.profile .. " must ask for a GPU; add --gres=gpu:1")
  end

  -- The other checks need the table's word on every partition that the job may run in.
  local names, partitions = settle_partition(job, request.types), {}
  for _, name in ipairs(names) do partitions[#partitions + 1] = partition_named[name] end
  if #names == 0 or #partitions < #names then return errors end
  local place = "partition " .. shown(table.concat(names, ","))
  if not note(check_types(request.types, partitions, place)) then
    note(check_count(gpus_per_node(job, request), request.types, partitions, place))
  end
  note(check_time(job, partitions, place))
  return errors
end

-- What slurmctld calls --------------------------------------------------------

function slurm_job_submit(job, _, user_id)
  -- Clusters that share a configuration folder share this file too.
  if site.cluster and (slurm.CLUSTER_NAME or site.cluster):lower() ~= site.cluster:lower() then
    return slurm.SUCCESS
  end
  -- Newer releases refuse a job when the script fails, and a fault here must not close the cluster.
  local ran, errors = pcall(errors_of, job)
  if not ran then slurm.log_error("slurmwrap: %s", tostring(errors)) end
  if not ran or #errors == 0 then return slurm.SUCCESS end

  -- The first argument is a format, so no text of the site's or the user's goes there.
  if not site.enforce then
    slurm.log_info("slurmwrap: would reject a job of uid %.0f: %s", user_id, table.concat(errors, "; "))
    return slurm.SUCCESS
  end
  errors[#errors + 1] = site.help and "see " .. site.help
  slurm.log_user("%s", table.concat(errors, "\n"))
  -- Older releases lack the more telling codes, and accept the job when given one.
  return slurm.ERROR
end

-- The wrapper does not check `scontrol update` either.
function slurm_job_modify()
  return slurm.SUCCESS
end
