terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "ami" { type = string }
variable "subnet_ids" { type = list(string) }

resource "aws_instance" "web" {
  count         = 12
  ami           = var.ami
  instance_type = "t3.micro"
  subnet_id     = var.subnet_ids[count.index % length(var.subnet_ids)]
  tags          = { role = "web" }
}
