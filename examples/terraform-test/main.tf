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

provider "zoned" {
  maas {} # reads MAAS_API_URL and MAAS_API_KEY
}

resource "zoned_machine_group" "web" {
  name  = "web"
  size  = var.size
  image = "jammy"

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}
