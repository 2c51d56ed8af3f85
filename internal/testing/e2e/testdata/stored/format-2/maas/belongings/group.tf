provider "zoned" {
maas {}
}
resource "zoned_machine_group" "web" {
name = "web"

size = 2
placeholders = true
labels = { member = "{zoned.key}" }
replace_triggers = { web-0 = "first", web-1 = "first" }
rolling_update {}
maas { keep_host = true }
image = "jammy"
}
