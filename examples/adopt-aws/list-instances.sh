#!/bin/sh
ids=$(echo '{ for i, m in aws_instance.web : format("web-%d", i) => m.id }' | terraform console | grep '" = "i-') &&
  printf 'adopt = {\n%s\n}\n' "$ids" | tee adopt.auto.tfvars
