terraform {
  required_providers {
    aws   = { source = "hashicorp/aws" } # needed until its instances have left the state
    zoned = { source = "zoned/zoned" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

variable "adopt" {
  type    = map(string)
  default = null
}

# Without this block, the same apply terminates the instances.
removed {
  from = aws_instance.web
  lifecycle { destroy = false }
}

provider "zoned" {
  aws {}
}

resource "zoned_machine_group" "web" {
  name        = "web"
  size        = 12
  image       = var.ami
  constraints = "instance-type=t3.micro"
  labels      = { role = "web" }
  adopt       = var.adopt

  aws {
    subnet_ids = var.subnet_ids
  }

  rolling_update {
    batch_size = 4
  }

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running."
    }
  }
}
