terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

variable "size" {
  description = "How many instances to launch."
  type        = number
  default     = 30
}

provider "zoned" {
  aws {} # reads AWS_REGION and the usual credentials
}

resource "zoned_machine_group" "web" {
  name        = "web"
  size        = var.size
  constraints = "instance-type=t3.micro"
  image       = "noble"

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}

locals {
  addresses = { for key, machine in zoned_machine_group.web.machines : key => machine.private_ip }
}

# This stands for a record in an inventory or in DNS. Repairing one machine
# changes only its own.
resource "terraform_data" "record" {
  for_each         = local.addresses
  triggers_replace = each.value
}
