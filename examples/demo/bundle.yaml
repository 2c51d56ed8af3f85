# A Juju bundle, as Juju would take it. The provider builds its machines, and deploys no charm.
series: jammy

machines:
  "0": { constraints: tags=compute zones=z1 }
  "1": { constraints: tags=compute zones=z2 }
  "2": { constraints: tags=compute zones=z3 }
  "3": { constraints: tags=compute zones=z1 }
  "4": { constraints: tags=compute zones=z2 }
  "5": { constraints: tags=compute zones=z3 }

applications:
  nova-compute:
    charm: nova-compute
    num_units: 6
    to: ["0", "1", "2", "3", "4", "5"]
