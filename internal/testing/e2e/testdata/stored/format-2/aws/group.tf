provider "zoned" {
aws {}
}
resource "zoned_machine_group" "web" {
name = "web"

size = 4
constraints = "cores=1 mem=1G"
user_data = "#cloud-config\n"
labels = { team = "a b" }
replace_triggers = { web-1 = "first" }
rolling_update {}
image = "jammy"
}
