provider "zoned" {
aws {}
}
resource "zoned_machine_group" "web" {
name = "web"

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
aws { target_group_arns = ["arn:aws:elasticloadbalancing:us-east-1:111122223333:targetgroup/front/015bab9904752b22"] }
image = "jammy"
}
