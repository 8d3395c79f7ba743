-- Halves the support until there are enough rules, and prints the best of them.
--
--   fedmine process deploy examples/enough_rules.lua
--   fedmine process run enough_rules --param rules=50
local params = fedmine.params
local rule_count = assert(math.tointeger(tonumber(params.rules or 10)), "rules must be a whole number")

local support, result = 1, nil
repeat
  support = support / 2
  result = fedmine.rules {
    dataset = params.dataset,
    min_support = support,
    min_confidence = params.confidence or "50%",
    top = rule_count,
  }
  print(string.format("support %g%%: %d rules", 100 * support, #result.rules))
until #result.rules == rule_count or result.min_count <= 1

if #result.rules < rule_count then error(string.format("the data has only %d such rules", #result.rules)) end
for _, rule in ipairs(result.rules) do
  print(string.format("%s => %s (confidence %.2f)", table.concat(rule.antecedent, ", "),
    table.concat(rule.consequent, ", "), rule.confidence))
end
