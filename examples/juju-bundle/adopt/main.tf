terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

provider "zoned" {
  maas {} # reads MAAS_API_URL and MAAS_API_KEY
}

locals {
  members = provider::zoned::bundle(file("${path.module}/exported.yaml"))
  model   = jsondecode(file("${path.module}/status.json"))
}

resource "zoned_machine_group" "web" {
  name    = "web"
  members = local.members

  # Remove this once it has been applied.
  adopt = { for key in keys(local.members) : key => local.model.machines[key]["instance-id"] }

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}
