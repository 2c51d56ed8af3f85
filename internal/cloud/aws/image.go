package aws

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/constraints"
)

var amiPattern = regexp.MustCompile(`^ami-[0-9a-f]{8,17}$`)

// imageQuery is an AMI ID, an image name or an Ubuntu release. The architecture
// chooses among the builds of a release.
type imageQuery struct{ image, arch string }

func (d *Driver) image(ctx context.Context, image, arch string) (types.Image, error) {
	if _, isRelease := cloud.UbuntuRelease(image); !isRelease {
		arch = ""
	}
	query := imageQuery{cloud.CanonicalImage(image), arch}
	return d.images.Get(ctx, query, func() (types.Image, error) {
		in, absent := d.imageSearch(query)
		var found []types.Image
		err := describeAll(ctx, d, d.ec2.DescribeImages, in, &in.NextToken, func(out *ec2.DescribeImagesOutput) *string {
			found = append(found, out.Images...)
			return out.NextToken
		})
		if err != nil && !hasCode(err, "InvalidAMIID.NotFound", "InvalidAMIID.Unavailable") {
			return types.Image{}, blame(cloud.Field(constraints.ImageID), err)
		}
		found = cloud.Keep(found, func(im types.Image) bool { return im.State == types.ImageStateAvailable })
		if len(found) == 0 {
			return types.Image{}, absent
		}
		best := slices.MaxFunc(found, compareImages)
		tflog.Debug(ctx, "chose an image",
			map[string]any{"image": image, "id": sdk.ToString(best.ImageId), "name": sdk.ToString(best.Name)})
		return best, nil
	})
}

// imageSearch returns the request for a query, and the error for an empty answer.
// Anyone can publish an image under any name, so names are bound to owners.
func (d *Driver) imageSearch(query imageQuery) (in *ec2.DescribeImagesInput, absent error) {
	if amiPattern.MatchString(query.image) {
		in = &ec2.DescribeImagesInput{ImageIds: []string{query.image}}
		return in, cloud.Invalidf(constraints.ImageID,
			"the account has no available image %s in %s; an AMI ID is valid in one region only", query.image, d.region)
	}
	in = &ec2.DescribeImagesInput{Owners: []string{canonicalAccount(d.region)}, IncludeDeprecated: sdk.Bool(true)}
	if release, ok := cloud.UbuntuRelease(query.image); ok {
		pattern := fmt.Sprintf("ubuntu/images/hvm-ssd*/ubuntu-%s-%s-%s-server-*",
			release.Series, release.Version, query.arch)
		in.Filters = []types.Filter{matches("name", pattern)}
		return in, cloud.Invalidf(constraints.ImageID,
			"Canonical has no %s image of Ubuntu %s in %s; choose another release or give an AMI ID",
			query.arch, release.Series, d.region)
	}
	in.Owners = append(in.Owners, "self", "amazon")
	in.Filters = []types.Filter{equals("name", query.image)}
	return in, cloud.Invalidf(constraints.ImageID,
		"neither this account, Amazon nor Canonical has an available image named %q in %s; "+
			"give an exact name, an Ubuntu release such as noble, or an AMI ID, "+
			"which also reaches other owners' images", query.image, d.region)
}

// compareImages ranks the account's private images above public ones, then the newer.
func compareImages(a, b types.Image) int {
	if public := sdk.ToBool(a.Public); public != sdk.ToBool(b.Public) {
		if public {
			return -1
		}
		return 1
	}
	return cmp.Or(
		strings.Compare(sdk.ToString(a.CreationDate), sdk.ToString(b.CreationDate)),
		strings.Compare(sdk.ToString(a.ImageId), sdk.ToString(b.ImageId)),
	)
}

// canonicalAccount returns the account that publishes Ubuntu in the region's partition.
func canonicalAccount(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "837727238323"
	case strings.HasPrefix(region, "us-gov-"):
		return "513442679011"
	default:
		return "099720109477"
	}
}
