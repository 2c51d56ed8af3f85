terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

variable "size" {
  description = "How many machines to deploy."
  type        = number
  default     = 3
}

variable "image" {
  description = "An Ubuntu series or a custom image that MAAS has."
  type        = string
  default     = "jammy"
}

variable "tag" {
  description = "The MAAS tag that every machine must have."
  type        = string
  default     = "compute"
}

provider "zoned" {
  maas {} # reads MAAS_API_URL and MAAS_API_KEY
}

resource "zoned_machine_group" "web" {
  name        = "web"
  size        = var.size
  constraints = "tags=${var.tag}"
  image       = var.image
  labels      = { role = "web" }

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}

output "zone_counts" {
  value = zoned_machine_group.web.zone_counts
}

output "addresses" {
  value = { for key, machine in zoned_machine_group.web.machines : key => machine.private_ip }
}
