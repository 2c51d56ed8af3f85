resource "zoned_machine_group" "web" {
  name        = "web"
  size        = 6
  constraints = "tags=compute cores=4 mem=8G"
  image       = "jammy"

  # When the image or the constraints change, replace two machines at a time.
  rolling_update {
    batch_size = 2
  }

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are tainted; apply again to retry them."
    }
  }
}

output "addresses" {
  value = { for key, machine in zoned_machine_group.web.machines : key => machine.private_ip }
}
