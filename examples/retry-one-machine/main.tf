terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

provider "zoned" {
  maas {} # reads MAAS_API_URL and MAAS_API_KEY
}

locals {
  keys = toset(["web-0", "web-1", "web-2"])
}

# A handle for each machine. Replacing the handle rebuilds that machine:
#
#   terraform apply -replace='terraform_data.machine["web-1"]'
resource "terraform_data" "machine" {
  for_each = local.keys
}

resource "zoned_machine_group" "web" {
  name    = "web"
  members = { for key in local.keys : key => {} }
  image   = "jammy"

  replace_triggers = { for key, handle in terraform_data.machine : key => handle.id }

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}
