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
		if in == nil {
			return types.Image{}, absent
		}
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

// imageSearch returns the request for a query, and the error for an empty answer. The
// request is nil if there is no safe one: anyone can publish an image under any name, so names
// are bound to owners.
func (d *Driver) imageSearch(query imageQuery) (in *ec2.DescribeImagesInput, absent error) {
	if amiPattern.MatchString(query.image) {
		in = &ec2.DescribeImagesInput{ImageIds: []string{query.image}}
		return in, cloud.Invalidf(constraints.ImageID,
			"the account has no available image %s in %s; an AMI ID is valid in one region only", query.image, d.region)
	}
	in = &ec2.DescribeImagesInput{Owners: canonicalAccounts(d.region), IncludeDeprecated: sdk.Bool(true)}
	if release, ok := cloud.UbuntuRelease(query.image); ok {
		if in.Owners == nil {
			return nil, cloud.Invalidf(constraints.ImageID,
				"the provider does not know Canonical's account in the partition of %s; give an AMI ID", d.region)
		}
		pattern := fmt.Sprintf("ubuntu/images/hvm-ssd*/ubuntu-%s-%s-%s-server-*",
			release.Series, release.Version, query.arch)
		in.Filters = []types.Filter{matches("name", pattern)}
		return in, cloud.Invalidf(constraints.ImageID,
			"Canonical has no %s image of Ubuntu %s in %s; choose another release or give an AMI ID",
			query.arch, release.Series, d.region)
	}
	in.Owners = append(in.Owners, "self", "amazon")
	in.Filters = []types.Filter{equals("name", query.image)}
	return in, d.unknownImage(query.image)
}

// unknownImage is the error for a name that no image has. It recognises the ways in
// which AWS's own tools name an image, so that they are not taken for misspellings.
func (d *Driver) unknownImage(name string) error {
	_, id, hasID := strings.Cut(name, ":image/")
	switch {
	case strings.HasPrefix(name, "resolve:ssm:"), strings.HasPrefix(name, "/"), strings.Contains(name, ":parameter/"):
		return cloud.Invalidf(constraints.ImageID,
			"%s is a Systems Manager parameter, which the provider does not read; give its value, as from the data "+
				"source aws_ssm_parameter, or leave image unset and put resolve:ssm: in a launch template", name)
	case strings.HasPrefix(name, "arn:") && hasID:
		return cloud.Invalidf(constraints.ImageID, "%s is the ARN of an image; give its ID, %s", name, id)
	case strings.ContainsAny(name, "*?"):
		return cloud.Invalidf(constraints.ImageID,
			"%q is a pattern, and the provider matches only exact names; "+
				"find the image with the data source aws_ami, and give its ID", name)
	default:
		return cloud.Invalidf(constraints.ImageID,
			"neither this account, Amazon nor Canonical has an available image named %q in %s; "+
				"give an exact name, an Ubuntu release such as noble, or an AMI ID, "+
				"which also reaches other owners' images", name, d.region)
	}
}

// compareImages ranks the account's private images above public ones, then the newer.
func compareImages(a, b types.Image) int {
	return cmp.Or(
		cloud.TrueFirst(sdk.ToBool(a.Public), sdk.ToBool(b.Public)),
		strings.Compare(sdk.ToString(a.CreationDate), sdk.ToString(b.CreationDate)),
		strings.Compare(sdk.ToString(a.ImageId), sdk.ToString(b.ImageId)),
	)
}

// canonicalAccounts returns the account that publishes Ubuntu in the region's partition, if that is
// known. Each partition has its own accounts, so the same number in another could be anyone's.
func canonicalAccounts(region string) []string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return []string{"837727238323"}
	case strings.HasPrefix(region, "us-gov-"):
		return []string{"513442679011"}
	case strings.HasPrefix(region, "eusc-"), strings.Contains(region, "-iso"):
		return nil
	default:
		return []string{"099720109477"}
	}
}
