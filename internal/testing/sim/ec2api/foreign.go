package ec2api

import (
	"fmt"
	"maps"
	"net/url"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// AddForeign adds a running instance as another tool would have launched it: a t3.micro in the zone's
// default subnet, with that tool's client token and the tag team=shop. The image is named as for AMI.
func (s *Server) AddForeign(owner, zone, image string) (id string) {
	return s.AddForeignWith(owner, zone, image, Foreign{})
}

// Foreign is how an instance differs from that of AddForeign.
type Foreign struct {
	// Params adds to the parameters of its RunInstances request, or replaces them.
	Params map[string]string
	// Tags is added to its tags, and may hold AWS's own.
	Tags  map[string]string
	Index int
	// Operator is the service that manages it.
	Operator string
}

// AddForeignWith is AddForeign with differences. It panics if EC2 would refuse the launch for them.
func (s *Server) AddForeignWith(owner, zone, image string, foreign Foreign) (id string) {
	s.do(func(w *sim.World) {
		request := url.Values{
			"MinCount":                   one("1"),
			"MaxCount":                   one("1"),
			"ClientToken":                one(fmt.Sprintf("terraform-%026d", len(w.Machines))),
			"ImageId":                    one(AMI(image)),
			"InstanceType":               one("t3.micro"),
			"Placement.AvailabilityZone": one(zone),
			"MetadataOptions.HttpTokens": one("required"),
		}
		for name, value := range foreign.Params {
			request.Set(name, value)
		}
		c := &call{Server: s, params: params(request), world: w, account: owner}
		in := c.add(c.mustReadOrder(), foreign.Index)
		in.Meta["team"] = "shop"
		maps.Copy(in.Meta, foreign.Tags)
		in.operator = foreign.Operator
		in.Phase = sim.Running
		in.Ran = true

		// It is too old for reads to lag.
		in.untaggedReads = 0
		for range w.LagReads {
			in.Seen()
		}
		id = in.ID
	})
	return id
}

func (c *call) mustReadOrder() order {
	subnet, err := c.chooseSubnet()
	if err != nil {
		panic(err.message)
	}
	o, err := c.readOrder(subnet)
	if err != nil {
		panic(err.message)
	}
	return o
}
