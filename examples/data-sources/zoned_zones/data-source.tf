data "zoned_zones" "compute" {
  constraints = "tags=compute mem=8G"
}

output "eligible_zones" {
  value = data.zoned_zones.compute.names
}

output "why_not_the_others" {
  value = { for name, zone in data.zoned_zones.compute.details : name => zone.reason if !zone.eligible }
}
