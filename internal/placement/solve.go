package placement

// A circuit is a model drawn as a network. Each machine is one unit of flow:
//
//	cohort → share → host → zone → sink
//
// The arcs out of a share and a zone charge for unevenness. A machine that is left
// over goes straight to the sink, and one that stays where it is needs no host.
type circuit struct {
	*model
	*network
	limits limits

	zoneNodes, shareNodes, stayNodes, cohortNodes []*node

	pools          []*pool  // by share
	stays, reuses  []*arc   // by share
	staying, spare []*arc   // by cohort
	arrivals       [][]*arc // by cohort and zone
}

// solve returns the cheapest plan within the limits, or nil if there is none,
// and the work that it took.
func (m *model) solve(l limits) (p *plan, work int) {
	c := &circuit{model: m, network: newNetwork(), limits: l}
	for z := range m.zones {
		c.addZone(z)
	}
	for s := range m.shares {
		c.addShare(s)
	}
	for i := range m.cohorts {
		c.addCohort(i)
	}
	var total cost
	for _, i := range m.cohortOf {
		added := c.send(c.cohortNodes[i])
		total.add(&added)
	}
	p = c.plan()
	if !c.meetsLimits(p) {
		return nil, c.work
	}
	p.cost = total
	p.cost[aimLimits] = 0 // so that plans made under different limits compare
	return p, c.work
}

func free(int) cost { return cost{} }

func (c *circuit) addZone(i int) {
	z, n := &c.zones[i], c.newNode()
	if c.listsHosts {
		addStock(n, z.hosts)
	}
	least := c.limits.least[i]
	connect(n, c.sink, c.limits.most[i]-z.fixed, func(added int) cost {
		price := z.cost(z.fixed + added)
		price[aimLimits] = oneIf(z.fixed+added >= least)
		return price
	})
	c.zoneNodes = append(c.zoneNodes, n)
}

func (c *circuit) addShare(i int) {
	s, in := &c.shares[i], c.newNode()
	out, step := c.zoneNodes[s.zone], c.zones[s.zone].step
	var hosts *pool
	var reuse, stay *arc
	if c.listsHosts {
		hosts = out.stock.newPool(c.newNode(), s.fits)
		reuse = connect(hosts.node, out, c.limits.mostReused[i], free)
		out = hosts.node
	}
	connect(in, out, len(c.cohortOf), func(added int) cost { return cost{aimKind: step.rise(s.fixed + added)} })

	var stayNode *node
	if s.residents > 0 {
		stayNode = c.newNode()
		least := c.limits.leastStaying[i]
		stay = connect(stayNode, in, s.residents, func(n int) cost { return cost{aimLimits: oneIf(n >= least)} })
	}
	c.shareNodes, c.stayNodes = append(c.shareNodes, in), append(c.stayNodes, stayNode)
	c.pools, c.reuses, c.stays = append(c.pools, hosts), append(c.reuses, reuse), append(c.stays, stay)
}

func (c *circuit) addCohort(i int) {
	co, n := &c.cohorts[i], c.newNode()
	size, all := len(co.machines), int64(len(c.cohortOf))
	// The cohort's last machine is the first to be left over, or to stay.
	earliness := func(n int) int64 { return all - int64(co.machines[size-1-n]) }

	arrive, stay := price(free), (*arc)(nil)
	if co.home != none {
		arrive = func(int) cost { return cost{aimLimits: 1, aimMoves: 1} }
		stay = connect(n, c.stayNodes[co.home], size, func(n int) cost { return cost{aimMovers: earliness(n)} })
	}
	arrivals := make([]*arc, len(c.zones))
	for z, s := range co.shares {
		if s != none && !c.limits.barred[entry{i, z}] {
			arrivals[z] = connect(n, c.shareNodes[s], size, arrive)
		}
	}
	// All else being equal, a machine with a choice of zones yields to one without.
	claim := all * oneIf(co.pinnedTo() != none)
	spare := connect(n, c.sink, size, func(n int) cost { return cost{aimPlaced: 1, aimLeftovers: claim + earliness(n)} })

	c.cohortNodes, c.arrivals = append(c.cohortNodes, n), append(c.arrivals, arrivals)
	c.staying, c.spare = append(c.staying, stay), append(c.spare, spare)
}

// plan reads the flow.
func (c *circuit) plan() *plan {
	p := c.emptyPlan()
	for i, co := range c.cohorts {
		for z, a := range c.arrivals[i] {
			p.arrivals[i][z] = flowOn(a)
			p.counts[z] += flowOn(a)
		}
		p.leftOver[i] = flowOn(c.spare[i])
		if co.home != none {
			p.counts[c.shares[co.home].zone] += flowOn(c.staying[i])
		}
	}
	for s, hosts := range c.pools {
		p.staying[s], p.reused[s] = flowOn(c.stays[s]), flowOn(c.reuses[s])
		if hosts != nil {
			p.hosts[s], p.taken[c.shares[s].zone] = hosts.held, hosts.stock.taken
		}
	}
	return p
}

func flowOn(a *arc) int {
	if a == nil {
		return 0
	}
	return a.flow
}

// meetsLimits checks the minimums, which the flow only strives for.
func (c *circuit) meetsLimits(p *plan) bool {
	for z, least := range c.limits.least {
		if p.counts[z] < least {
			return false
		}
	}
	for s, least := range c.limits.leastStaying {
		if p.staying[s] < least {
			return false
		}
	}
	for i, co := range c.cohorts {
		if co.home != none && p.leftOver[i] > 0 {
			return false
		}
	}
	return true
}
