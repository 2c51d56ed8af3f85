// Command maas-sim is the MAAS of the demo: zones z1, z2 and z3 with two hosts
// each, all tagged compute but for node6.
//
//	maas-sim serve LOG           listen on loopback, and print the API's URL and key
//	maas-sim tag URL TAG ID      tag a host of a running simulator, as its admin
//	maas-sim power-off URL ZONE  cut the power of a zone's running machines
//
// LOG gets one line per request: the call's name, then the User-Agent.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/maasapi"
)

// powerOffPath, followed by a zone, is the simulator's own control. MAAS has no such call.
const powerOffPath = "/simulator/power-off/"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "maas-sim:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "serve":
		return serve(args[1])
	case len(args) == 4 && args[0] == "tag":
		return tag(context.Background(), args[1], args[2], args[3])
	case len(args) == 3 && args[0] == "power-off":
		return requestPowerOff(context.Background(), args[1], args[2])
	default:
		return errors.New("usage: maas-sim serve LOG | maas-sim tag URL TAG ID | maas-sim power-off URL ZONE")
	}
}

func newFleet() *sim.Fleet {
	fleet := sim.New("z1", "z2", "z3")
	fleet.Do(func(w *sim.World) {
		for i := range 6 {
			w.Hosts = append(w.Hosts, &sim.Host{
				ID: fmt.Sprintf("id%04d", i+1), Name: fmt.Sprintf("node%d", i+1), Zone: w.Zones[i/2].Name,
				Cores: 8, MemMiB: 16 << 10, DiskGB: 100, Tags: []string{"compute"},
			})
		}
		w.Host("node6").Tags = nil
	})
	return fleet
}

// serve runs until the process is killed.
func serve(logPath string) error {
	file, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer file.Close()
	requests := log.New(file, "", 0)

	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/MAAS %s\n", listener.Addr(), maasapi.APIKey)

	fleet := newFleet()
	front := maasapi.New(fleet)
	api := fleet.Serve(front)
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if zone, ok := strings.CutPrefix(r.URL.Path, "/MAAS"+powerOffPath); ok {
			if powerOff(fleet, zone) == 0 {
				http.Error(w, "no machine runs there", http.StatusNotFound)
			}
			return
		}
		_, name := front.Classify(r, nil)
		requests.Println(name, r.UserAgent())
		api.ServeHTTP(w, r)
	}))
}

// powerOff stops the zone's running machines, and returns how many there were.
func powerOff(fleet *sim.Fleet, zone string) (stopped int) {
	fleet.Do(func(w *sim.World) {
		for _, m := range w.Machines {
			if m.Zone == zone && m.Phase == sim.Running {
				m.Phase = sim.Stopped
				stopped++
			}
		}
	})
	return stopped
}

func requestPowerOff(ctx context.Context, apiURL, zone string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, apiURL+powerOffPath+url.PathEscape(zone), nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("power off %s: %s: %s", zone, resp.Status, reason)
	}
	return nil
}

// tag makes the call behind "maas admin tag update-nodes TAG add=ID".
func tag(ctx context.Context, apiURL, name, id string) error {
	form := strings.NewReader(url.Values{"add": {id}}.Encode())
	req, err := http.NewRequestWithContext(ctx, http.MethodPost,
		apiURL+"/api/2.0/tags/"+url.PathEscape(name)+"/?op=update_nodes", form)
	if err != nil {
		return err
	}
	key := strings.Split(maasapi.Key("admin"), ":")
	now := time.Now()
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Authorization", fmt.Sprintf(
		`OAuth oauth_signature_method="PLAINTEXT", oauth_consumer_key=%q, oauth_token=%q, `+
			`oauth_signature="&%s", oauth_timestamp="%d", oauth_nonce="%d"`,
		key[0], key[1], key[2], now.Unix(), now.UnixNano()))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	// MAAS answers 200 also when no host has the ID.
	var counts struct{ Added int }
	if json.Unmarshal(body, &counts) != nil || counts.Added != 1 {
		return fmt.Errorf("tag %s with %s: %s: %s", id, name, resp.Status, body)
	}
	return nil
}
