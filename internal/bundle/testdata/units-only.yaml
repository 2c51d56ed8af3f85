default-base: ubuntu@22.04
applications:
  shop: {charm: shop, num_units: 3, constraints: cores=2 mem=4G}
