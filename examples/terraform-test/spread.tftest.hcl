# terraform test deploys real machines, and releases them at the end. These runs
# need three zones with free hosts.

run "three_machines_get_three_zones" {
  assert {
    condition     = length(zoned_machine_group.web.zone_counts) == 3
    error_message = "Two machines share a zone."
  }
}

run "growing_keeps_the_first_three" {
  variables {
    size = 4
  }

  assert {
    condition     = alltrue([for key, id in run.three_machines_get_three_zones.ids : output.ids[key] == id])
    error_message = "Growing the group replaced a machine."
  }
}
