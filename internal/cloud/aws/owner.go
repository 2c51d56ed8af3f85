package aws

import (
	"crypto/sha256"
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

// The marks of data volumes, kept interfaces and Elastic IPs. None is among the marks of an
// instance or a root volume, so no search for those finds a belonging, nor the other way round.
const (
	ownerGroupTag  = markPrefix + "owner-group"
	ownerKeyTag    = markPrefix + "owner-key"
	ownerVolumeTag = markPrefix + "owner-volume"
)

func encodeOwner(owner cloud.Owner) map[string]string {
	tags := map[string]string{ownerGroupTag: owner.Group, ownerKeyTag: owner.Key}
	if owner.Name != "" {
		tags[ownerVolumeTag] = owner.Name
	}
	return tags
}

// addressOwner is zero unless both marks are whole.
func addressOwner(list []types.Tag) cloud.Owner {
	tags := fromTags(list)
	if !cloud.GroupPattern.MatchString(tags[ownerGroupTag]) || !cloud.KeyPattern.MatchString(tags[ownerKeyTag]) {
		return cloud.Owner{}
	}
	return cloud.Owner{Group: tags[ownerGroupTag], Key: tags[ownerKeyTag]}
}

// volumeOwner is zero unless all three marks are whole.
func volumeOwner(list []types.Tag) cloud.Owner {
	owner := addressOwner(list)
	owner.Name = fromTags(list)[ownerVolumeTag]
	if owner.Group == "" || !cloud.GroupPattern.MatchString(owner.Name) {
		return cloud.Owner{}
	}
	return owner
}

// ownerFilters select the belongings of the owner's key.
func ownerFilters(owner cloud.Owner) []types.Filter {
	return []types.Filter{equals("tag:"+ownerGroupTag, owner.Group), equals("tag:"+ownerKeyTag, owner.Key)}
}

// belongingTags returns the tags for the call that creates a belonging.
func belongingTags(kind types.ResourceType, owner cloud.Owner, labels cloud.Labels) []types.TagSpecification {
	name := owner.Key
	if owner.Name != "" {
		name += " " + owner.Name
	}
	tags := map[string]string{nameTag: name}
	maps.Copy(tags, labels)
	maps.Copy(tags, encodeOwner(owner))
	return []types.TagSpecification{{ResourceType: kind, Tags: toTags(tags)}}
}

// maxTokens bounds the attempts at one belonging. Each one that was deleted, failed or
// given up has spent a token, for as long as EC2 remembers it.
const maxTokens = 100

// belongingToken is the same in every process, so that a repeat after a kill is answered with what
// the first call made. Attempts are therefore always counted from 0. The place is a zone or a subnet.
func belongingToken(groupID string, owner cloud.Owner, place string, attempt int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", groupID, owner.Group, owner.Key, owner.Name, place))
	return fmt.Sprintf("%s%x-%d", tokenPrefix, sum[:20], attempt)
}

// isSpentToken reports whether what the token made has gone, or was asked for with other parameters.
func isSpentToken(err error) bool { return hasCode(err, "IdempotentParameterMismatch") }

func errNoTokenLeft(what string) error {
	return cloud.Errorf(cloud.Quota,
		"the key's %s has been made and lost %d times, and EC2 still remembers them all; apply again tomorrow",
		what, maxTokens)
}
