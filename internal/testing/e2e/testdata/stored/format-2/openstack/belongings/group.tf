provider "zoned" {
openstack {}
}
resource "zoned_machine_group" "web" {
name = "web"
openstack { networks = ["private"] }
size = 2
placeholders = true
labels = { member = "{zoned.key}" }
replace_triggers = { web-0 = "first", web-1 = "first" }
rolling_update {}
keep_address = true
data_volume {
name = "data"
size = 10
}
image = "jammy"
}
