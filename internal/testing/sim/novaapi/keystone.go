package novaapi

import (
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
)

const needsAuthentication = "The request you have made requires authentication."

type token struct {
	owner   string
	expires time.Time
}

// ExpireTokens ends every token issued so far. It must not be called inside Fleet.Do.
func (s *Server) ExpireTokens() { s.fleet.Do(func(*sim.World) { clear(s.tokens) }) }

// ProjectID returns the ID of the user's project.
func ProjectID(user string) string { return identityID("project", user) }

// UserID returns the user's ID.
func UserID(user string) string { return identityID("user", user) }

// ApplicationCredentialID returns the ID of the user's application credential,
// whose name is "lab" and whose secret is Password.
func ApplicationCredentialID(user string) string { return identityID("credential", user) }

// An identity's ID holds its user's name, so that every user exists without being stored.
func identityID(kind, user string) string { return hex.EncodeToString([]byte(kind + ":" + user)) }

func userOfID(kind, id string) string {
	text, _ := hex.DecodeString(id)
	if user, ok := strings.CutPrefix(string(text), kind+":"); ok {
		return user
	}
	return ""
}

// principal is a user or a project, given by ID or by name and domain.
type principal struct {
	ID, Name, Password string
	Domain             Named
}

func (p principal) user(kind string) string {
	switch {
	case p.ID != "":
		return userOfID(kind, p.ID)
	case p.Domain.ID == "default" || strings.EqualFold(p.Domain.Name, "Default"):
		return p.Name
	default:
		return ""
	}
}

type login struct {
	Identity struct {
		Methods    []string
		Password   struct{ User principal }
		Credential struct {
			ID, Name, Secret string
			User             principal
		} `json:"application_credential"`
	}
	Scope *struct {
		Project principal
		Trust   Named `json:"OS-TRUST:trust"`
	}
}

func (s *Server) createToken(c *call) reply {
	var body struct{ Auth login }
	if !c.decode(&body) {
		return jsonReply(http.StatusBadRequest,
			object{"error": object{"code": 400, "title": "Bad Request", "message": "Invalid JSON."}})
	}
	identity := body.Auth.Identity
	scope := body.Auth.Scope
	if slices.Contains(identity.Methods, "application_credential") {
		credential := identity.Credential
		user := userOfID("credential", credential.ID)
		if credential.ID == "" && credential.Name == "lab" {
			user = credential.User.user("user")
		}
		switch {
		case user == "" && credential.ID != "":
			return jsonReply(http.StatusNotFound, object{"error": object{
				"code": 404, "title": "Not Found", "message": "Could not find Application Credential: " + credential.ID + ".",
			}})
		case user == "" || credential.Secret != Password:
			return unauthorized(needsAuthentication)
		case scope != nil:
			return unauthorized("Error authenticating with application credential: Application credentials " +
				"cannot request a scope.")
		}
		return s.issue(c, user, true)
	}
	user := identity.Password.User.user("user")
	isOutOfScope := scope != nil && scope.Project.user("project") != user
	if user == "" || identity.Password.User.Password != Password || isOutOfScope {
		return unauthorized(needsAuthentication)
	}
	return s.issue(c, user, scope != nil)
}

func (s *Server) issue(c *call, user string, scoped bool) reply {
	const stamp = "2006-01-02T15:04:05.000000Z"
	now := time.Now().UTC()
	domain := Named{"default", "Default"}
	s.logins++
	id := "token-" + strconv.Itoa(s.logins)
	expires := now.Add(s.settings.TokenLife)
	body := object{
		"issued_at": now.Format(stamp), "expires_at": expires.Format(stamp),
		"user": object{"id": UserID(user), "name": user, "domain": domain},
	}
	if scoped {
		s.tokens[id] = token{user, expires}
		body["project"] = object{"id": ProjectID(user), "name": user, "domain": domain}
		body["roles"] = []Named{{ID("role", "member"), "member"}}
		body["catalog"] = s.catalog(c.baseURL())
	}
	r := jsonReply(http.StatusCreated, object{"token": body})
	r.token = id
	return r
}

func (s *Server) catalog(base string) []object {
	service := func(kind, path string) object {
		var endpoints []object
		for _, region := range s.settings.Regions {
			for _, visibility := range []string{"public", "internal"} {
				endpoints = append(endpoints,
					object{"interface": visibility, "region": region, "region_id": region, "url": base + path})
			}
		}
		return object{"type": kind, "endpoints": endpoints}
	}
	services := []object{
		service("identity", AuthPath), service("compute", computePath), service("image", imagePath),
		service("network", networkPath),
	}
	if len(s.settings.VolumeTypes) > 0 {
		services = append(services, service("volumev3", volumePath))
	}
	if !s.settings.Octavia.Absent {
		services = append(services, service("load-balancer", octaviaPath))
	}
	return services
}

func (s *Server) authenticate(c *call) bool {
	t, known := s.tokens[c.Header.Get("X-Auth-Token")]
	c.owner = t.owner
	return known && time.Now().Before(t.expires)
}

func unauthorized(message string) reply {
	return jsonReply(http.StatusUnauthorized,
		object{"error": object{"code": 401, "title": "Unauthorized", "message": message}})
}
