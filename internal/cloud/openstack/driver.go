// Package openstack is the cloud.Driver for Keystone v3, Nova, Glance, Neutron, Cinder and Octavia.
//
// It sends its requests through gophercloud, but decodes only the fields it uses.
// It renews logins, reads pages and repeats requests itself, because gophercloud
// would repeat a create, and spends calls on discovering versions.
package openstack

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
)

const (
	// maxRequests bounds the requests in flight for the whole driver, but see slotLease.
	maxRequests = 16
	// batchWidth bounds those of one call of the driver, which leaves room for polls.
	batchWidth = 10
	// volumeBatchWidth takes its place for launches that spend most of their time waiting for a volume.
	volumeBatchWidth = 60
)

// Config is the provider's openstack block. An empty field is taken from the
// clouds.yaml entry, if one is named, or else from the OS_* variables.
type Config struct {
	Cloud, AuthURL, Region string

	UserName, UserID, Password         string
	ProjectName, ProjectID             string
	UserDomainName, UserDomainID       string
	ProjectDomainName, ProjectDomainID string

	ApplicationCredentialID     string
	ApplicationCredentialName   string
	ApplicationCredentialSecret string

	CACert   string // PEM text or a path
	Insecure *bool

	UserAgent string
	Transport http.RoundTripper // replaces the network, for tests
}

// Driver is one project in one region.
type Driver struct {
	api    *client
	notes  notebook
	ledger ledger
	// storageDenial is set once Cinder has denied a call that making a root volume needs.
	storageDenial atomic.Pointer[error]

	zones          *cloud.Catalog[cloud.Zone]
	flavors        *cloud.Catalog[flavor]
	networks       *cloud.Catalog[network]
	subnets        *cloud.Catalog[subnet]
	securityGroups *cloud.Catalog[resource]
	keyPairs       *cloud.Catalog[resource]
	serverGroups   *cloud.Catalog[serverGroup]
	volumeTypes    *cloud.Catalog[volumeType]
	images         cloud.Memo[imageQuery, image]
	warnedStorage  cloud.Memo[struct{}, storageReading] // only for warnings, since a zone's state changes
	keptIndexes    cloud.Memo[string, *keptIndex]       // by group

	// balancerTurns lets one caller at a time change each load balancer, by its ID.
	balancerTurns cloud.Memo[string, *semaphore.Weighted]
	// additiveBatches remembers whether Octavia can add members in a batch.
	additiveBatches cloud.Memo[service, bool]
}

var _ cloud.Driver = (*Driver)(nil)

// New reads the configuration, its files and the environment. It sends no request.
func New(config Config) (*Driver, error) {
	conn, err := loadConnection(config)
	if err != nil {
		return nil, err
	}
	api, err := newClient(conn, config.UserAgent, config.Transport)
	if err != nil {
		return nil, err
	}
	d := &Driver{api: api}
	d.zones = cloud.NewCatalog(d.fetchZones)
	d.flavors = cloud.NewCatalog(d.fetchFlavors)
	d.networks = cloud.NewCatalog(d.fetchNetworks)
	d.subnets = cloud.NewCatalog(d.fetchSubnets)
	d.securityGroups = cloud.NewCatalog(d.fetchSecurityGroups)
	d.keyPairs = cloud.NewCatalog(d.fetchKeyPairs)
	d.serverGroups = cloud.NewCatalog(d.fetchServerGroups)
	d.volumeTypes = cloud.NewCatalog(d.fetchVolumeTypes)
	return d, nil
}

// Account implements cloud.Driver.
func (d *Driver) Account(ctx context.Context) (string, error) {
	s, err := d.api.identity(ctx)
	if err != nil {
		return "", err
	}
	if s.region == "" {
		return "OpenStack project " + s.projectID, nil
	}
	return fmt.Sprintf("OpenStack project %s in region %s", s.projectID, s.region), nil
}

// BootLimit implements cloud.Driver. A host may first have to fetch the image, or copy it to a volume.
func (*Driver) BootLimit() time.Duration { return 60 * time.Minute }
