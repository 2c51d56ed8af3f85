terraform {
  required_providers {
    zoned = { source = "zoned/zoned" }
  }
}

provider "zoned" {
  default_constraints = "arch=amd64"

  # Exactly one of maas, openstack and aws. An empty block reads that cloud's
  # usual environment: here, MAAS_API_URL and MAAS_API_KEY.
  maas {}
}
