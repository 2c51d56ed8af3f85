terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

variable "size" {
  description = "How many instances to spread. Raising it moves none."
  type        = number
  default     = 3
}

provider "zoned" {
  aws {} # reads AWS_REGION and the usual credentials
}

data "zoned_zones" "web" {
  name        = "web"
  size        = var.size
  constraints = "instance-type=t3.micro"
}

# This stands for any provider's instance. With aws_instance, write
# availability_zone = each.value.
resource "terraform_data" "web" {
  for_each         = data.zoned_zones.web.assignments
  triggers_replace = each.value
}

output "zones" {
  value = data.zoned_zones.web.assignments
}
