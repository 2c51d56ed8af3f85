terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

provider "zoned" {
  maas {} # reads MAAS_API_URL and MAAS_API_KEY
}

locals {
  # An exported bundle may end with overlays, and yamldecode takes one document.
  documents = split("\n---", file("${path.module}/bundle.yaml"))
  bundle    = yamldecode([for text in local.documents : text if strcontains(text, "machines:")][0])
}

resource "zoned_machine_group" "web" {
  name  = "web"
  image = try(local.bundle["default-base"], local.bundle.series, null)

  # If no machine has annotations, members = local.bundle.machines is enough.
  # merge turns an entry with nothing under it into {}.
  members = {
    for key, machine in local.bundle.machines :
    key => { for name, value in merge(machine, {}) : name => value if name != "annotations" }
  }

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}

output "addresses" {
  value = { for key, machine in zoned_machine_group.web.machines : key => machine.private_ip }
}
