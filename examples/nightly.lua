-- Saves today's rules, and raises an alert if they differ from those of the last run.
--
--   fedmine process deploy examples/nightly.lua --schedule '0 2 * * *' --param dataset=shop
local params = fedmine.params
local path = params.path or "nightly/rules"
local tolerance = tonumber(params.tolerance or 0.05) -- of confidence

local today = fedmine.rules {
  dataset = params.dataset,
  min_support = params.support or "1%",
  min_confidence = params.confidence or "50%",
}

local found, yesterday = pcall(fedmine.knowledge.show, path)
if not found and not yesterday:find("NotFound:", 1, true) then error(yesterday, 0) end

local differences = {}
for _, rule in ipairs(found and fedmine.compare(yesterday, today) or {}) do
  -- A rule that only one of the runs lists has no confidence in the other.
  if not (rule.before and rule.after) or math.abs(rule.after - rule.before) > tolerance then
    differences[#differences + 1] = string.format("%s: %s => %s", rule.change,
      table.concat(rule.antecedent, ", "), table.concat(rule.consequent, ", "))
  end
end

-- The alert comes first: after a crash in between, the next run repeats it rather than loses it.
if #differences > 0 then
  fedmine.alert(string.format("%d rules in %s differ from the last run, such as %s",
    #differences, path, differences[1]))
end
print(string.format("saved %d rules as %s", #today.rules, fedmine.save(today, path)))
for i = 1, math.min(#differences, 100) do print(differences[i]) end
