# shellcheck shell=bash
# What the scripts that drive the CLI share. Sourcing it moves to the top of the
# checkout and makes a folder, $work, that goes when the script ends.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
work=$(mktemp -d)
# An interrupted compiler or CLI may leave its own temporary files.
export TMPDIR=$work
sim_pid=

cleanup() {
  trap '' INT TERM HUP PIPE
  stop_sim
  rm -rf "$work"
}
trap cleanup EXIT
# Bash runs these once the command under way has ended, so nothing outlives $work.
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 141' PIPE
trap 'exit 143' TERM

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
  "$@" >"$work/output" 2>&1 || die "$(<"$work/output")" "Failed: $*"
}

# isolate_cli drops the user's own CLI settings, such as TF_CLI_ARGS and TF_LOG.
isolate_cli() {
  unset "${!TF_@}"
  export CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0
}

# use_mirror DIR makes the CLI install providers from there and nowhere else.
use_mirror() {
  export TF_CLI_CONFIG_FILE=$work/mirror.tfrc
  printf 'provider_installation {\n  filesystem_mirror { path = "%s" }\n}\n' "$1" >"$TF_CLI_CONFIG_FILE"
}

# start_sim serves a fresh simulated MAAS from $work/maas-sim, and points the
# provider at it. Its requests are listed in $work/requests.
start_sim() {
  rm -f "$work/ready"
  mkfifo "$work/ready"
  "$work/maas-sim" serve "$work/requests" >"$work/ready" &
  sim_pid=$!
  read -r MAAS_API_URL MAAS_API_KEY <"$work/ready" || die "The simulator did not start."
  export MAAS_API_URL MAAS_API_KEY no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
}

# stop_child PID ends a process that this shell started, and waits for it. PID may be empty.
stop_child() {
  if [[ $1 ]]; then
    kill "$1" 2>/dev/null || true
    wait "$1" 2>/dev/null || true
  fi
}

stop_sim() {
  stop_child "$sim_pid"
  sim_pid=
}

# add_tag TAG ID does what an administrator would do in MAAS.
add_tag() {
  "$work/maas-sim" tag "$MAAS_API_URL" "$1" "$2"
}
