# Fails, with the reasons, on a plan that destroys machines in a way that needs a person.
#
#   terraform plan -out plan.tfplan && terraform show -json plan.tfplan >plan.json &&
#     jq -r -f removals.jq plan.json

# The reasons for which a machine may go without a person's approval.
def allowed: ["tainted", "outdated", "left over"];

def objections:
  if .change.actions | index("delete") then
    "the whole group is destroyed"
  elif .change.actions == ["no-op"] then
    empty
  elif .change.after_unknown.removals == true then
    "what is destroyed is not known until apply"
  else
    .change.after.removals // {} | to_entries[] | select(.value | IN(allowed[]) | not) | "\(.key): \(.value)"
  end;

[.resource_changes[]? | select(.type == "zoned_machine_group") | "\(.address): \(objections)"]
| if length == 0 then "passed" else (join("\n") + "\n") | halt_error(1) end
