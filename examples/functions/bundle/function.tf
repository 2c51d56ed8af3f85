resource "zoned_machine_group" "web" {
  name = "web"
  members = provider::zoned::bundle(
    file("${path.module}/bundle.yaml"),
    yamlencode({ applications = { shop = { num_units = 3 } } }),
  )

  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = "Some machines are not running. Apply again to retry tainted ones; start stopped ones, or list them in taint_ids."
    }
  }
}
