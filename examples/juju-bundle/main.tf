terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

provider "zoned" {
  maas {} # reads MAAS_API_URL and MAAS_API_KEY
}

resource "zoned_machine_group" "web" {
  name    = "web"
  members = provider::zoned::bundle(file("${path.module}/bundle.yaml"))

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
