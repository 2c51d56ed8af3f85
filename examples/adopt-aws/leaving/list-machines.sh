#!/bin/sh
ids=$(echo '{ for key, m in zoned_machine_group.web.machines : key => m.id }' | terraform console | grep '" = "i-') &&
  printf 'instances = {\n%s\n}\n' "$ids" | tee instances.auto.tfvars
