package ec2api

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// The key pair and instance profile that a new server has.
const (
	KeyName         = "deployer"
	InstanceProfile = "worker"
)

// profileLag is how long EC2 takes to learn of a new instance profile.
const profileLag = 10 * time.Second

// AddKeyPair adds a key pair.
func (s *Server) AddKeyPair(name string) {
	s.do(func(*sim.World) { s.keyPairs = append(s.keyPairs, name) })
}

// AddInstanceProfile adds an instance profile, which is usable after profileLag.
func (s *Server) AddInstanceProfile(name string) {
	s.do(func(*sim.World) { s.profiles[name] = time.Now().Add(profileLag) })
}

func (c *call) describeKeyPairs() *apiError {
	names, err := filtered(c, c.keyPairs, fields[string]{
		"key-name": func(name, _ string) []string { return one(name) },
	})
	if err != nil {
		return err
	}
	writeItems(c.out, "keySet", shuffled(names), func(name string) { c.out.text("keyName", name) })
	return nil
}

func (c *call) checkAccess() *apiError {
	if name := c.get("KeyName"); name != "" && !slices.Contains(c.keyPairs, name) {
		return refuse("InvalidKeyPair.NotFound", "The key pair '%s' does not exist", name)
	}
	name := c.get("IamInstanceProfile.Name")
	arn := c.get("IamInstanceProfile.Arn")
	if name == "" && arn == "" {
		return nil
	}
	if usable, ok := c.profiles[cmp.Or(name, path.Base(arn))]; !ok || time.Now().Before(usable) {
		return refuse("InvalidParameterValue",
			"Value (%s) for parameter iamInstanceProfile is invalid. Invalid IAM Instance Profile name", name+arn)
	}
	return nil
}
