default-base: ubuntu@22.04
applications:
  shop: {charm: shop}
machines:
  "0": {}
---
machines:
  "5": {}
  "6": {}
