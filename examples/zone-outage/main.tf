terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

provider "zoned" {
  maas {} # reads MAAS_API_URL and MAAS_API_KEY
}

# In an outage: terraform apply -var 'evacuate=["z3"]'
# Keep passing it until the zone is back, or new machines may go there.
variable "evacuate" {
  type    = set(string)
  default = []
}

resource "zoned_machine_group" "compute" {
  name     = "compute"
  size     = 3
  image    = "jammy"
  evacuate = var.evacuate

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}
