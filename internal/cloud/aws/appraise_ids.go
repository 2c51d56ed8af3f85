package aws

import (
	"context"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

var (
	instancePattern = regexp.MustCompile(`^i-[0-9a-f]{8,17}$`)
	// searchablePattern matches text that fits a filter even if every character is escaped.
	searchablePattern = regexp.MustCompile(`^[[:print:]]{1,127}$`)
)

// idsByName finds the instances that were named by their Name tag, host name or private address in
// place of an ID. It only improves a message, so it leaves out what it cannot read.
func (d *Driver) idsByName(ctx context.Context, texts []string) map[string][]string {
	names := cloud.Keep(texts, func(text string) bool {
		return !instancePattern.MatchString(text) && searchablePattern.MatchString(text)
	})
	found := instanceSet{}
	for chunk := range slices.Chunk(names, maxFilterValues) {
		for _, filter := range []string{"tag:" + nameTag, "private-dns-name", "private-ip-address"} {
			if err := d.searchOnce(ctx, found, equals(filter, chunk...)); err != nil {
				tflog.Debug(ctx, "cannot search for instances by name", map[string]any{"error": cloud.LogText(ctx, err)})
			}
		}
	}
	ids := map[string][]string{}
	for id, in := range found {
		if isEnding(toMachine(in)) {
			continue
		}
		name := fromTags(in.Tags)[nameTag]
		for _, text := range distinct([]string{name, sdk.ToString(in.PrivateDnsName), sdk.ToString(in.PrivateIpAddress)}) {
			ids[text] = append(ids[text], id)
		}
	}
	return ids
}

// whyUnknown explains a text that is the ID of no instance. It is the name of those in namedIDs.
func (d *Driver) whyUnknown(text string, namedIDs []string) *cloud.Error {
	_, idInARN, _ := strings.Cut(text, ":instance/")
	switch {
	case instancePattern.MatchString(text):
		return cloud.Errorf(cloud.Invalid,
			"the account has no instance %s in %s; check the ID, the region and the credentials", text, d.region)
	case instancePattern.MatchString(idInARN):
		return cloud.Errorf(cloud.Invalid, "that is the ARN of an instance; give its ID, %s", idInARN)
	case len(namedIDs) == 1:
		return cloud.Errorf(cloud.Invalid, "that is the name or address of an instance; give its ID, %s", namedIDs[0])
	case len(namedIDs) > 1:
		return cloud.Errorf(cloud.Invalid,
			"that is the name or address of several instances; give one of their IDs: %s", cloud.Choices(namedIDs))
	default:
		return cloud.Errorf(cloud.Invalid, "that is not the ID of an instance; give one such as i-0123456789abcdef0")
	}
}
