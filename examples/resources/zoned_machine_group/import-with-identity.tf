import {
  to = zoned_machine_group.web
  identity = {
    name = "web"
  }
}
