package acceptance

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/zoned/terraform-provider-zoned/internal/testing/clitest"
)

const adoptionExample = "adopt-aws"

var adoptionZones = []string{"us-east-1a", "us-east-1b", "us-east-1c"}

// laterImage is another of moto's images than the one that scripts/testacc names.
const laterImage = "ami-1e749f67"

// addAWSProvider puts the binary that ZONED_ACC_AWS_PROVIDER names in the mirror. Its name ends in its version.
var addAWSProvider = sync.OnceValue(func() error {
	m, err := mirror()
	if err != nil {
		return err
	}
	binary := os.Getenv("ZONED_ACC_AWS_PROVIDER")
	_, version, _ := strings.Cut(filepath.Base(binary), "_v")
	return m.Add("hashicorp/aws", version, binary)
})

// moveRig is a workspace for the group "web" in which both providers reach moto, through a log.
type moveRig struct {
	*rig
	aws     awsWitness
	log     *changeLog
	subnets []string // the default one of each of adoptionZones
}

func newMoveRig(t *testing.T) *moveRig {
	t.Helper()
	needLocal(t, onAWS)
	needCloud(t)
	must(t, addAWSProvider())
	log := &changeLog{t: t, moto: passToMoto(t)}
	proxy := httptest.NewServer(log)
	t.Cleanup(proxy.Close)

	env := environment()
	// A request for any host but loopback comes here too, and fails the test.
	for _, name := range []string{"AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env[name] = proxy.URL
	}
	env["NO_PROXY"] = "127.0.0.1"
	env["no_proxy"] = "127.0.0.1"
	r := &moveRig{rig: newRigFor(t, "web", env), aws: newAWSWitness(t), log: log}
	t.Cleanup(r.removeAll)

	for _, zone := range adoptionZones {
		inZone := slices.Concat(filter("default-for-az", "true"), filter("availability-zone", zone))
		out, err := r.aws.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{Filters: inZone})
		must(t, err)
		r.subnets = append(r.subnets, *out.Subnets[0].SubnetId)
	}
	r.useImage(target.image)
	return r
}

// removeAll empties the account, since these tests make what no group has marked.
func (r *moveRig) removeAll() {
	instances, err := r.aws.instances(interrupted, nil)
	must(r.t, err)
	for _, in := range instances {
		must(r.t, r.aws.remove(interrupted, *in.InstanceId))
	}
	volumes, err := r.aws.DescribeVolumes(interrupted, nil)
	must(r.t, err)
	for _, v := range volumes.Volumes {
		must(r.t, r.aws.removeBelonging(interrupted, belonging{kind: dataVolume, id: *v.VolumeId}))
	}
}

func (r *moveRig) useImage(ami string) {
	r.Write("terraform.tfvars", fmt.Sprintf("ami = %q\nsubnet_ids = %s\n", ami, hclList(r.subnets...)))
}

// follow makes a file of the example the configuration, as it is published.
func (r *moveRig) follow(file string) {
	r.t.Helper()
	r.initWith(exampleText(r.t, adoptionExample, file))
}

func (r *moveRig) initWith(config string) {
	r.t.Helper()
	r.Write("main.tf", config)
	r.run("init").WantExit(0)
}

// runScript runs a script of the example, in which terraform is the CLI under test.
func (r *moveRig) runScript(file string) {
	r.t.Helper()
	m, err := mirror()
	must(r.t, err)
	bin := r.t.TempDir()
	must(r.t, os.Symlink(m.CLI, filepath.Join(bin, "terraform")))
	m.CLI = filepath.Join(clitest.Root(), "examples", adoptionExample, file)
	cmd := m.Command(interrupted, r.Dir, r.Env)
	cmd.Env = append(cmd.Env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v\n%s", file, err, out)
	}
}

// running returns the IDs of all the account's instances, sorted, and wants each to be running.
func (r *moveRig) running() (ids []string) {
	r.t.Helper()
	instances, err := r.aws.instances(r.t.Context(), nil)
	must(r.t, err)
	for _, in := range instances {
		equal(r.t, "the state of "+*in.InstanceId, in.State.Name, "running")
		ids = append(ids, *in.InstanceId)
	}
	slices.Sort(ids)
	return ids
}

// changeLog is a proxy for moto that notes the actions which are no reads.
type changeLog struct {
	t    *testing.T
	moto http.Handler

	mu      sync.Mutex
	actions []string
}

func (l *changeLog) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	if r.URL.Host != "" {
		l.t.Errorf("a provider tried to reach %s", r.URL.Host)
		reply.WriteHeader(http.StatusForbidden)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body))
	action := form.Get("Action")
	if !strings.HasPrefix(action, "Describe") && !strings.HasPrefix(action, "Get") {
		l.mu.Lock()
		l.actions = append(l.actions, action)
		l.mu.Unlock()
	}
	l.moto.ServeHTTP(reply, r)
}

// take returns, sorted and once each, the actions since it was last called.
func (l *changeLog) take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	actions := slices.Compact(sorted(l.actions))
	l.actions = nil
	return actions
}
