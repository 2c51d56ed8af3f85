# terraform test deploys real machines, and releases them at the end. These runs
# need three zones with free hosts.

run "three_machines_get_three_zones" {
  assert {
    condition     = length(zoned_machine_group.web.zone_counts) == 3
    error_message = "Two machines share a zone."
  }
}

run "growing_keeps_the_spread" {
  variables {
    size = 4
  }

  assert {
    condition     = max(values(zoned_machine_group.web.zone_counts)...) == 2
    error_message = "Four machines are not spread 2/1/1."
  }
}
