import {
  to = zoned_machine_group.web
  id = "web"
}
