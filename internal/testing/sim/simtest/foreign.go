package simtest

// AddForeign adds a running machine that another tool has built from the image, and returns its ID.
// On MAAS the zone must have a free host.
func (c *Cloud) AddForeign(zone, image string) string {
	switch c.Kind {
	case MAAS:
		return c.MAAS.AddForeign(c.Owner, zone, image)
	case OpenStack:
		return c.Nova.AddForeign(c.Owner, zone, image)
	default:
		return c.EC2.AddForeign(c.Owner, zone, image)
	}
}
