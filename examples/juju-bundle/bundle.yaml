default-base: ubuntu@22.04
applications:
  mysql:
    charm: mysql
    num_units: 3
    to: ["0", "1", "2"]
  grafana:
    charm: grafana
    num_units: 1
    to: ["lxd:0"]
  shop:
    charm: shop
    num_units: 2
    base: ubuntu@24.04
    constraints: cores=2
machines:
  "0":
    constraints: tags=compute cores=4 mem=8G
  "1":
    constraints: tags=compute cores=4 mem=8G
  "2":
    constraints: tags=compute cores=4 mem=8G
