package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zoned/terraform-provider-zoned/internal/testing/sim"
	"github.com/zoned/terraform-provider-zoned/internal/testing/sim/simtest"
)

const (
	secretText   = "token=hunter2-of-the-group for {zoned.key}"
	secretMember = "token=hunter2-of-one-member"
	textMissing  = "Write-only user data is missing"

	secretVariables = `
variable "text" {
  type      = string
  ephemeral = true
  default   = null
}
variable "own" {
  type      = map(string)
  ephemeral = true
  default   = null
}
`
)

// declareWriteOnly declares a group that takes its texts from the variables.
func (r *rig) declareWriteOnly(version string, lines ...string) {
	r.t.Helper()
	r.Write("variables.tf", secretVariables)
	r.declare(append(lines, "user_data_wo = var.text", "member_user_data_wo = var.own", "placeholders = true",
		"user_data_wo_version = "+version)...)
}

// supply sets the variables for the commands that follow. An empty one is left to its default.
func (r *rig) supply(text, own string) {
	for name, value := range map[string]string{"TF_VAR_text": text, "TF_VAR_own": own} {
		delete(r.Workspace.Env, name)
		if value != "" {
			r.Workspace.Env[name] = value
		}
	}
}

func (r *rig) wantUserData(want ...string) {
	r.t.Helper()
	var got []string
	for _, m := range r.Machines() {
		got = append(got, m.UserData)
	}
	equal(r.t, "the user data", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// secretPattern matches the word that both secrets hold, and the start of either in base64.
func secretPattern() string {
	return "hunter2|" + regexp.QuoteMeta(base64.StdEncoding.EncodeToString([]byte("token=hunter")))
}

func unzipped(t *testing.T, path string) string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	var all strings.Builder
	for _, file := range archive.File {
		content, err := file.Open()
		if err == nil {
			_, err = io.Copy(&all, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return all.String()
}

// echoingLaunches puts a proxy before the cloud, which refuses launches while armed, and quotes their user data.
// Its first refusal is one that drivers log and repeat.
func echoingLaunches(c *simtest.Cloud, armed *atomic.Bool) *simtest.Cloud {
	userData := regexp.MustCompile(`(?:user_data|UserData)\W+([A-Za-z0-9+/%=]{16,})`)
	serve := c.Handler
	var echoes atomic.Int32
	c.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		match := userData.FindSubmatch(body)
		if match == nil || !armed.Load() {
			serve.ServeHTTP(w, r)
			return
		}
		status := http.StatusBadRequest
		code := "InvalidParameterValue"
		if echoes.Add(1) == 1 {
			status = http.StatusTooManyRequests
			code = "RequestLimitExceeded"
		}
		message := "the proxy dislikes " + string(match[1])
		reply := map[simtest.Kind]string{
			simtest.MAAS:      message,
			simtest.OpenStack: `{"badRequest": {"message": "` + message + `"}}`,
			simtest.AWS: "<Response><Errors><Error><Code>" + code + "</Code><Message>" + message +
				"</Message></Error></Errors></Response>",
		}[c.Kind]
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	})
	return c
}

func TestWriteOnlyUserDataReachesMachinesAndNoFile(t *testing.T) {
	t.Parallel()
	for _, kind := range simtest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			var echoing atomic.Bool
			r := newRig(t, echoingLaunches(simtest.Roomy(kind, 3), &echoing))
			plain := `member_user_data = { web-2 = "plain-text" }`
			r.declareWriteOnly("1", "size = 3", plain)
			r.supply(secretText, `{ web-1 = "`+secretMember+`" }`)
			maps.Copy(r.Workspace.Env, map[string]string{"TF_LOG": "TRACE", "TF_LOG_PATH": filepath.Join(r.Dir, "log")})

			output := r.Run("plan", "-out=saved").WantExit(0).Output + r.Apply("saved").WantExit(0).Output
			r.wantUserData("token=hunter2-of-the-group for web-0", secretMember, "plain-text")
			saved := unzipped(t, filepath.Join(r.Dir, "saved"))

			echoing.Store(true)
			r.declareWriteOnly("1", "size = 4", "max_attempts = 1", plain)
			output += r.Apply().Want("the proxy dislikes (user data)").Output

			state := readFile(t, r.Dir, "terraform.tfstate")
			log := readFile(t, r.Dir, "log")
			if !strings.Contains(saved, "plain-text") || !strings.Contains(log, "the proxy dislikes") {
				t.Error("the plan file or the log lacks what it should hold")
			}
			for what, text := range map[string]string{"state": state, "plan file": saved, "log": log, "output": output} {
				wantNoMatch(t, "the "+what, text, secretPattern())
			}
		})
	}
}

func TestOnlyTheVersionOfWriteOnlyUserDataOutdates(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	lines := []string{"size = 2", "rolling_update {}", `member_user_data = { web-1 = "plain" }`}
	r.declareWriteOnly("1", lines...)
	r.supply("first {zoned.key}", "")
	r.Apply().WantExit(0)

	r.supply("second", "")
	r.WantEmptyPlan()

	r.loseState()
	r.supply("", "")
	r.Write("import.tf", importByName)
	r.wantOnlyReads(func() { r.Apply().WantExit(0).WantNo("Warning") })

	// The text of the apply counts, not that of the plan.
	r.declareWriteOnly("2", lines...)
	r.supply("third {zoned.key}", "")
	r.Run("plan", "-out=saved").WantExit(0)
	r.supply("fourth", "")
	r.Apply("saved").WantExit(0)
	r.wantSettled("1/1", 3)
	r.wantUserData("fourth", "plain")
}

func TestNothingIsBuiltOrRemovedWithoutWriteOnlyText(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	r.declareWriteOnly("1", "size = 2", "rolling_update {}")
	r.supply("", `{ web-0 = "zero" }`)
	r.Run("plan").WantExit(1).Want("Error: "+textMissing, "null or empty for web-1,")
	r.supply("shared", "")
	r.Apply().WantExit(0)
	before := r.saved()

	r.wantOnlyReads(func() {
		r.declareWriteOnly("2", "size = 2", "rolling_update { surge = false }")
		r.supply("shared", `{ web-0 = null, web-1 = " " }`)
		r.Run("plan").WantExit(1).Want("Error: "+textMissing, "web-0", "web-1")

		// Terraform asks for the variable again. OpenTofu takes its default.
		r.supply("shared", "")
		r.Run("plan", "-out=saved").WantExit(0)
		r.supply("", "")
		r.Apply("saved").WantExit(1)

		// A repair is no edit, so its plan passes, for the sake of destroy.
		r.declareWriteOnly("1", "size = 2", "rolling_update {}")
		r.setPhase(before.Machines["web-0"].ID, sim.Failed)
		r.Apply().WantExit(1).Want("Warning: "+textMissing, "Error: "+textMissing)
	})
	r.wantCleanDestroy()
}

func TestWriteOnlyTextThatIsNotKnownYetChangesNoPlan(t *testing.T) {
	r := roomy(t, simtest.OpenStack)
	declare := func(text string, lines ...string) {
		r.Configure(r.provider() + `resource "terraform_data" "late" { input = "` + text + `" }` + "\n" + r.resource(
			append(lines, "rolling_update {}", "user_data_wo = terraform_data.late.output", "user_data_wo_version = 1")...))
	}
	declare("first", "size = 1")
	r.Apply().WantExit(0)

	declare("second", "size = 1")
	r.Apply().WantExit(0).WantNo(web + " will be updated")

	declare("", "size = 2")
	r.wantOnlyReads(func() { r.Apply().WantExit(1).Want("Error: "+textMissing, "null or empty for web-1,") })

	// ignore_changes hides the text from the plan, and not from the apply.
	declare("third", "size = 2", "lifecycle { ignore_changes = [user_data_wo] }")
	r.Apply().WantExit(0).WantNo(textMissing, victimsWarning)
	r.wantUserData("first", "third")
}

func TestMistakesInWriteOnlyUserDataAreNamedAndNotQuoted(t *testing.T) {
	r := roomy(t, simtest.AWS)
	r.Write("variables.tf", secretVariables)
	const version, text, own = "user_data_wo_version = 1", "user_data_wo = var.text", "member_user_data_wo = var.own"
	for _, tt := range []struct {
		text, own string
		lines     []string
		want      string
	}{
		{secretText, "", []string{text}, "Write-only user data needs a version"},
		{secretText, "", []string{text, version, `user_data = "x"`}, `"user_data" cannot be specified`},
		{"", `{ web-0 = "hunter2" }`, []string{own, version, `member_user_data = { web-0 = "x" }`}, "has user data twice"},
		{"#!/bin/sh\n{zoned.hunter2}", "", []string{text, version, "placeholders = true"}, "Line 2 of a write-only text"},
		{"short", `{ web-1 = "` + strings.Repeat("hunter2 ", 2100) + `" }`, []string{text, own, version}, "For web-1,"},
	} {
		r.supply(tt.text, tt.own)
		r.declare(append(tt.lines, "size = 3")...).Run("plan").WantExit(1).Want(tt.want).WantNo("hunter2")
	}
}
