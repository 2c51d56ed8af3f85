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
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}

output "addresses" {
  value = { for key, machine in zoned_machine_group.web.machines : key => machine.private_ip }
}
