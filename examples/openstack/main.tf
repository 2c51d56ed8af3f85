terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

variable "size" {
  description = "How many servers to run."
  type        = number
  default     = 3
}

variable "image" {
  description = "The name or ID of a Glance image, or an Ubuntu series."
  type        = string
  default     = "debian"
}

variable "network" {
  description = "The name or ID of the network to attach."
  type        = string
  default     = "private"
}

variable "floating_ip_network" {
  description = "An external network that gives each server a floating IP. Null gives none."
  type        = string
  default     = null
}

provider "zoned" {
  openstack {} # reads OS_CLOUD and clouds.yaml, or the variables of an openrc file
}

resource "zoned_machine_group" "web" {
  name        = "web"
  size        = var.size
  constraints = "cores=1 mem=1G"
  image       = var.image
  labels      = { role = "web" }

  openstack {
    networks            = [var.network]
    floating_ip_network = var.floating_ip_network
  }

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
