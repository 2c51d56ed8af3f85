package ec2api

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// OptimizeTime is how long after a volume has been modified it cannot be modified again.
const OptimizeTime = 10 * time.Minute

const modificationsPerDay = 4

var deviceName = regexp.MustCompile(`^(/dev/)?(sd[a-z]\d?|xvd[a-z]|xvd[a-d][a-z])$`)

func deviceLetters(device string) string {
	return strings.NewReplacer("/dev/", "", "xvd", "", "sd", "").Replace(strings.TrimRight(device, "0123456789"))
}

// devicesOf lists the devices of the instance's EBS volumes.
func (s *Server) devicesOf(in *instance) []string {
	devices := one(rootDevice)
	for _, v := range s.volumes {
		if v.holder == in && !v.Deleted && v.device != "" {
			devices = append(devices, v.device)
		}
	}
	return devices
}

// freeDevice names the device of a volume that a test has attached.
func (s *Server) freeDevice(in *instance) string {
	taken := s.devicesOf(in)
	for _, letter := range "fghijklmnopqrstuvwxyz" {
		if device := "/dev/sd" + string(letter); !slices.Contains(taken, device) {
			return device
		}
	}
	return ""
}

func (c *call) writeMapping(in *instance, device string) {
	c.out.text("deviceName", device)
	if device == rootDevice {
		c.out.in("ebs", func() {
			c.out.text("volumeId", in.volumeID())
			c.out.flag("deleteOnTermination", !in.keepsRoot)
		})
	}
	for _, v := range c.volumes {
		if v.holder == in && !v.Deleted && v.device == device {
			c.out.in("ebs", func() {
				c.out.text("volumeId", v.ID)
				c.out.flag("deleteOnTermination", v.GoesWithHolder)
			})
		}
	}
}

// attachVolume is not idempotent: a repeat is refused like any other call for an attached volume.
func (c *call) attachVolume() *apiError {
	v, err := c.findVolume(c.get("VolumeId"))
	if err != nil {
		return err
	}
	named, err := c.lookUp(one(c.get("InstanceId")))
	if err != nil {
		return err
	}
	in := named[0]
	device := c.get("Device")
	isTaken := func(other string) bool { return deviceLetters(other) == deviceLetters(device) }
	switch {
	case in.Zone != v.Zone:
		return refuse("InvalidVolume.ZoneMismatch",
			"The volume '%s' is not in the same availability zone as instance '%s'", v.ID, in.ID)
	case in.Phase != sim.Running && in.Phase != sim.Stopped:
		return refuse("IncorrectState", "Instance '%s' is not 'running'.", in.ID)
	case v.holder != nil:
		return refuse("VolumeInUse", "%s is already attached to an instance", v.ID)
	case c.stateOf(v) != "available":
		return refuse("IncorrectState", "%s is not 'available'.", v.ID)
	case !deviceName.MatchString(device):
		return refuse("InvalidParameterValue",
			"Value (%s) for parameter device is invalid. %[1]s is not a valid EBS device name.", device)
	case slices.ContainsFunc(c.devicesOf(in), isTaken):
		return refuse("InvalidParameterValue",
			"Invalid value '%s' for unixDevice. Attachment point %[1]s is already in use", device)
	}
	c.world.AttachVolume(v.Volume, in.Machine)
	v.holder = in
	v.device = device
	v.attachedAt = time.Now()
	c.out.text("volumeId", v.ID)
	c.out.text("instanceId", in.ID)
	c.out.text("device", device)
	c.out.text("status", "attaching")
	return nil
}

type modification struct {
	sizeGiB   int64
	startedAt time.Time
}

func (v *volume) lastModification() *modification {
	if len(v.modifications) == 0 {
		return nil
	}
	return &v.modifications[len(v.modifications)-1]
}

func (c *call) modifyVolume() *apiError {
	v, err := c.findVolume(c.get("VolumeId"))
	if err != nil {
		return err
	}
	size := int64(c.number("Size"))
	state := c.stateOf(v)
	last := v.lastModification()
	today := slices.DeleteFunc(slices.Clone(v.modifications), func(m modification) bool {
		return time.Since(m.startedAt) >= 24*time.Hour
	})
	switch {
	case state != "available" && state != "in-use":
		return refuse("IncorrectState", "The volume '%s' is '%s'.", v.ID, state)
	case last != nil && time.Since(last.startedAt) < OptimizeTime:
		return refuse("IncorrectModificationState", "Volume %s cannot be modified in modification state OPTIMIZING", v.ID)
	case len(today) >= modificationsPerDay:
		return refuse("VolumeModificationRateExceeded", "You've reached the maximum modification rate per volume limit.")
	case size < v.SizeGiB:
		return refuse("InvalidParameterValue", "New size cannot be smaller than existing size")
	}
	v.modifications = append(v.modifications, modification{size, time.Now()})
	c.out.in("volumeModification", func() { c.writeModification(v) })
	return nil
}

func (c *call) describeModifications() *apiError {
	v, err := c.findVolume(c.get("VolumeId.1"))
	if err != nil {
		return err
	}
	if v.lastModification() == nil {
		return refuse("InvalidVolumeModification.NotFound", "Modification for volume '%s' does not exist.", v.ID)
	}
	writeItems(c.out, "volumeModificationSet", []*volume{v}, c.writeModification)
	return nil
}

func (c *call) writeModification(v *volume) {
	last := v.lastModification()
	state := "completed"
	if age := time.Since(last.startedAt); age < c.volumeTime() {
		state = "modifying"
	} else if age < OptimizeTime {
		state = "optimizing"
	}
	c.out.text("volumeId", v.ID)
	c.out.text("modificationState", state)
	c.out.number("targetSize", int(last.sizeGiB))
	c.out.text("startTime", timestamp(last.startedAt))
}
