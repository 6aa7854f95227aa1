# What every part of the test cluster shares: its paths, its hosts and their state, and messages.
# shellcheck shell=bash disable=SC2034  # The files that source this one use its variables.

# The names are long so as not to overwrite what a user exports, such as $SCRATCH or $ROOT.
readonly CLUSTER_ROOT=/run/cluster
readonly CLUSTER_HELPERS=$CLUSTER_ROOT/helpers # scripts/cluster, by a path without spaces
readonly CLUSTER_DISK=$CLUSTER_ROOT/disk       # on each host, its own disk
readonly HOST_SCRATCH=$CLUSTER_ROOT/scratch    # on each host, room for daemons that is never full
readonly HOST_STATE=$CLUSTER_ROOT/hosts        # a folder of small files for each host, seen by all
readonly LOGIN_ENVIRONMENT=$CLUSTER_ROOT/environment
readonly CLUSTER_NET=10.77.0

IFS=, read -ra NODE_NAMES <<<"${CLUSTER_HOSTS-}"
readonly NODE_NAMES HOST_NAMES=(login "${NODE_NAMES[@]}")

warn() { printf '%s: %s\n' "${0##*/}" "$1" >&2; }
die() { warn "$1"; exit 1; }
misuse() { warn "$1 (see --help)"; exit 2; }

check_rate() {
    [[ $1 =~ ^(none|[1-9][0-9]*[kmg]bit)$ ]] || misuse "'$1' is not a rate such as 1gbit or none"
}

is_host() { [[ $1 =~ ^(login|node[0-9]+)$ && -d $HOST_STATE/$1 ]]; }
is_up() { [[ -e $HOST_STATE/$1/anchor ]]; }
is_cut() { [[ -e $HOST_STATE/$1/cut ]]; }

# Runs a command with a host's network, and the caller's files.
in_network_of() { nsenter --target "$(<"$HOST_STATE/$1/anchor")" --net "${@:2}"; }
