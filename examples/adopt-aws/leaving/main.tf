terraform {
  required_providers {
    aws   = { source = "hashicorp/aws" }
    zoned = { source = "zoned/zoned" } # needed until the group has left the state
  }
}

variable "ami" { type = string }
variable "instances" { type = map(string) }

removed {
  from = zoned_machine_group.web
  lifecycle { destroy = false }
}

provider "zoned" {
  aws {}
}

import {
  for_each = var.instances
  to       = aws_instance.web[each.key]
  id       = each.value
}

resource "aws_instance" "web" {
  for_each      = var.instances
  ami           = var.ami
  instance_type = "t3.micro"
  tags          = { role = "web" } # the apply takes off all others, the group's marks among them

  # Another image would replace an instance, and other user data would restart it.
  lifecycle {
    ignore_changes = [ami, user_data, user_data_base64]
  }
}
