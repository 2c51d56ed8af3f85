#!/bin/sh
ids=$(echo '{ for i, m in aws_instance.web : format("web-%d", i) => m.id }' | terraform console) &&
  echo "adopt = $ids" | tee adopt.auto.tfvars
