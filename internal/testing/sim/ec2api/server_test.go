package ec2api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

// These tests cover what a well-behaved driver never provokes. The driver's own
// tests read the rest through AWS's SDK.

type client struct {
	*testing.T
	*Server
}

func serve(t *testing.T, test func(client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(client{t, New(sim.New("z1", "z2"))}) })
}

var (
	errorCode  = regexp.MustCompile(`<Code>(.*?)</Code>`)
	instanceID = regexp.MustCompile(`<instanceId>(.*?)</instanceId>`)
)

// want makes a call, checks its status and error code, and returns the instances in the answer.
func (c client) want(status int, code, query string) (ids []string) {
	c.Helper()
	body := "Action=" + query
	r := httptest.NewRequestWithContext(c.Context(), http.MethodPost, "/", strings.NewReader(body))
	sig := signature{key: AccessKey, date: "20000101", region: Region, service: "ec2", headers: "host"}
	r.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s/%s/ec2/aws4_request, SignedHeaders=host, Signature=%s",
		sig.key, sig.date, sig.region, sig.expected(r, []byte(body))))
	w := httptest.NewRecorder()
	c.ServeHTTP(w, r)

	gotCode := ""
	if match := errorCode.FindStringSubmatch(w.Body.String()); match != nil {
		gotCode = match[1]
	}
	if w.Code != status || gotCode != code {
		c.Fatalf("%.200s answered %d %.300s, want %d %s", query, w.Code, w.Body, status, code)
	}
	for _, match := range instanceID.FindAllStringSubmatch(w.Body.String(), -1) {
		ids = append(ids, match[1])
	}
	return ids
}

func (c client) ok(query string) []string {
	c.Helper()
	return c.want(http.StatusOK, "", query)
}

func (c client) wantAlive(want int) {
	c.Helper()
	if got := len(c.fleet.Machines()); got != want {
		c.Errorf("%d instances exist, want %d", got, want)
	}
}

func run(zone string, least, most int) string {
	return fmt.Sprintf("RunInstances&ImageId=%s&InstanceType=t3.micro&Placement.AvailabilityZone=%s&MinCount=%d&MaxCount=%d", AMI("jammy"), zone, least, most)
}

func numbered(format string, n int) string {
	var query strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&query, format, i)
	}
	return query.String()
}

func TestTokensAreZonal(t *testing.T) {
	serve(t, func(c client) {
		const token = "&ClientToken=t"
		id := c.ok(run("z1", 1, 1) + token)[0]
		if again := c.ok(run("z1", 1, 1) + token)[0]; again != id {
			c.Errorf("the repeat gave %s, not %s", again, id)
		}
		c.want(400, "IdempotentParameterMismatch", run("z1", 1, 2)+token)
		c.ok(run("z2", 1, 1) + token)
		c.wantAlive(2)
		c.ok("TerminateInstances&InstanceId.1=" + id)
		c.want(400, "IdempotentInstanceTerminated", run("z1", 1, 1)+token)
	})
}

func TestLaunchesBetweenTheCounts(t *testing.T) {
	serve(t, func(c client) {
		c.fleet.Do(func(w *sim.World) { w.Zone("z1").Limit, w.Quota = 3, 5 })
		c.want(500, "InsufficientInstanceCapacity", run("z1", 4, 5)+"&ClientToken=t")
		c.want(400, "IdempotentParameterMismatch", run("z1", 1, 5)+"&ClientToken=t")
		c.ok(run("z1", 2, 5))
		c.wantAlive(3)
		c.want(400, "VcpuLimitExceeded", run("z2", 3, 3))
		c.ok(run("z2", 1, 3))
		c.wantAlive(5)
	})
}

func TestRefusedRequestsLaunchNothing(t *testing.T) {
	const tags = "&TagSpecification.1.ResourceType=instance&TagSpecification.1.Tag.1.Key="
	serve(t, func(c client) {
		for extra, code := range map[string]string{
			"&ClientToken=" + strings.Repeat("t", 65):                                  "InvalidParameterValue",
			"&SubnetId=" + SubnetID("z2"):                                              "InvalidParameterValue",
			"&SecurityGroupId.1=sg-1&NetworkInterface.1.DeviceIndex=0":                 "InvalidParameterCombination",
			"&SecurityGroupId.1=sg-1":                                                  "InvalidGroup.NotFound",
			"&KeyName=lost":                                                            "InvalidKeyPair.NotFound",
			"&UserData=" + strings.Repeat("AAAA", 5462):                                "InvalidUserData.Malformed",
			"&" + diskParam + "DeviceName=/dev/sda1&" + diskParam + "Ebs.VolumeSize=4": "InvalidBlockDeviceMapping",
			tags + "aws:mine":                                                          "InvalidParameterValue",
			tags + "a/b&MetadataOptions.InstanceMetadataTags=enabled":                  "InvalidParameterValue",
			tags + "k" + numbered("&TagSpecification.1.Tag.%[1]d.Key=%[1]d", 51):       "TagLimitExceeded",
		} {
			c.want(400, code, run("z1", 1, 1)+extra)
		}
		c.RemoveSubnet(SubnetID("z1"))
		c.want(400, "InvalidInput", run("z1", 1, 1))
		c.wantAlive(0)
	})
}

func TestTerminateIsAllOrNothingButForProtection(t *testing.T) {
	serve(t, func(c client) {
		protected, neighbour, distant := c.ok(run("z1", 1, 1) + "&DisableApiTermination=true")[0], c.ok(run("z1", 1, 1))[0], c.ok(run("z2", 1, 1))[0]
		both := "TerminateInstances&InstanceId.1=" + neighbour + "&InstanceId.2=" + distant
		c.want(400, "InvalidInstanceID.NotFound", both+"&InstanceId.3=i-0")
		c.wantAlive(3)
		c.want(400, "OperationNotPermitted", both+"&InstanceId.3="+protected)
		if left := c.fleet.Machines(); len(left) != 2 || left[1].ID != neighbour {
			c.Errorf("left %+v, want the two in z1", left)
		}
	})
}

func TestAFreshInstanceIsNotFound(t *testing.T) {
	serve(t, func(c client) {
		c.fleet.Do(func(w *sim.World) { w.LagReads = 3 })
		id := c.ok(run("z1", 1, 1))[0]
		for _, query := range []string{"DescribeInstances&InstanceId.1=", "CreateTags&Tag.1.Key=k&ResourceId.1=", "TerminateInstances&InstanceId.1="} {
			c.want(400, "InvalidInstanceID.NotFound", query+id)
		}
		c.ok("DescribeInstances&InstanceId.1=" + id)
		c.want(400, "InvalidParameterCombination", "DescribeInstances&MaxResults=5&InstanceId.1="+id)
	})
}

func TestFilters(t *testing.T) {
	serve(t, func(c client) {
		const filter = "DescribeInstances&Filter.1.Name=tag:k"
		for _, value := range []string{"web", "web1", "web*", "Web"} {
			c.ok("CreateTags&Tag.1.Key=k&Tag.1.Value=" + value + "&ResourceId.1=" + c.ok(run("z1", 1, 1))[0])
		}
		for value, want := range map[string]int{"web": 1, "web*": 3, `web\*`: 1, "?eb": 2, "w.b": 0} {
			if got := c.ok(filter + "&Filter.1.Value.1=" + value); len(got) != want {
				c.Errorf("%s matches %d instances, want %d", value, len(got), want)
			}
		}
		c.ok(filter + numbered("&Filter.1.Value.%d=v", 200))
		c.want(400, "FilterLimitExceeded", filter+numbered("&Filter.1.Value.%d=v", 201))
		c.want(400, "InvalidParameterValue", "DescribeInstances&Filter.1.Name=colour&Filter.1.Value.1=red")
	})
}

func TestDeleteTagsWithNoTagsDeletesThemAll(t *testing.T) {
	serve(t, func(c client) {
		resource := "&ResourceId.1=" + c.ok(run("z1", 1, 1))[0]
		c.ok("CreateTags&Tag.1.Key=k&Tag.1.Value=v" + resource)
		c.ok("DeleteTags&Tag.1.Key=k&Tag.1.Value=" + resource)
		before := c.fleet.Machines()[0].Meta
		c.ok("DeleteTags" + resource)
		if after := c.fleet.Machines()[0].Meta; len(before) != 1 || len(after) != 0 {
			c.Errorf("tags went from %v to %v", before, after)
		}
	})
}

func TestAFailedBootEndsTerminated(t *testing.T) {
	serve(t, func(c client) {
		c.fleet.Do(func(w *sim.World) { w.Zone("z1").FailBoots, w.Quota = 1, 1 })
		describe := "DescribeInstances&InstanceId.1=" + c.ok(run("z1", 1, 1))[0]
		c.ok(describe)
		c.wantAlive(0)
		c.ok(run("z1", 1, 1))
		time.Sleep(ListedFor)
		c.want(400, "InvalidInstanceID.NotFound", describe)
	})
}

func TestBuckets(t *testing.T) {
	serve(t, func(c client) {
		c.EnforceBuckets()
		for range 5 {
			c.ok(run("z1", 200, 200))
		}
		c.want(503, "RequestLimitExceeded", run("z1", 1, 1))
		time.Sleep(time.Second)
		c.want(503, "RequestLimitExceeded", run("z1", 3, 3))
		c.ok(run("z1", 2, 2))
		if n := c.Throttled(); n != 2 {
			c.Errorf("Throttled = %d", n)
		}
	})
}
