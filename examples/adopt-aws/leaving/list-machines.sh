#!/bin/sh
ids=$(echo '{ for key, m in zoned_machine_group.web.machines : key => m.id }' | terraform console) &&
  echo "instances = $ids" | tee instances.auto.tfvars
