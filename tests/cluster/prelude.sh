# What the scripts of these tests start with.
# shellcheck shell=bash disable=SC2034  # The scripts use its variables.
set -Eeuo pipefail
shopt -s nullglob
# 77 says that a test cannot run here.
trap 'if (($? == 77)); then exit 77; fi; echo "failed: $BASH_COMMAND" >&2; tail -n 30 ./*.log /dev/null >&2; exit 1' ERR

STORE=${CLUSTER_DISK-}/store
hosts=${CLUSTER_HOSTS-}
GATED=(--scope gate=trace --program-order little --threads 1)

# `gate NAME` passes traces on. It notes each run in NAME.runs, and waits while there is a file NAME.hold or
# NAME.hold-HOST, unless it is among the first $FREE_RUNS.
mkdir -p bin
cat >bin/gate <<'END'
#!/bin/sh
host=$(cat /proc/sys/kernel/hostname)
echo "$host" >>"$1.runs"
if [ "$(wc -l <"$1.runs")" -gt "${FREE_RUNS-0}" ]; then
    while [ -e "$1.hold" ] || [ -e "$1.hold-$host" ]; do sleep 0.05; done
fi
sleep "${2-0}"
exec cat
END
chmod +x bin/gate

# 1,200 traces of 1,040 bytes. A third of them ends in the middle of a CDP gather.
su-synth -q line.su --shots 24 --channels 50 --ns 200

launch() { su-launch --hosts "$hosts" -- "$@"; }
place() { launch su-split -q line.su line --store "$STORE" "$@"; }
await() { until "$@" 2>/dev/null; do sleep 0.02; done; }
has_lines() { (($(wc -l <"$2") >= $1)); }
is() { [[ $1 == "$2" ]] || { echo "'$1' is not '$2'" >&2; false; }; }

# refuses TEXT COMMAND...
refuses() {
    if "${@:2}" >refusal.log 2>&1; then false; fi
    grep -qF -- "$1" refusal.log
}

# Whether the journal of `out` has at least COUNT records of phase PHASE.
has_records() {
    local records=(out*.partial/*/journal/"$2"-[0-9]*)
    ((${#records[@]} >= $1))
}

# Lists what the stores of $hosts hold. Arguments go to find.
stored() {
    local host
    for host in ${hosts//,/ }; do cluster on "$host" find "$STORE" -mindepth 1 "$@"; done
}

# The folder with a data set's fragments, on each host.
folder_of() { echo "$STORE/parsu-$(sed -n 's/^  "id": "\(.*\)",$/\1/p' "$1/manifest.json")"; }

# flip HOST FILE
flip() { cluster on "$1" dd of="$2" bs=1 seek=500 conv=notrunc status=none <<<damage; }

# Asserts that no unfinished work is left, and that the hosts hold COUNT fragments.
is_tidy() {
    is "$(echo ./*.partial)$(stored -name '*.attempt-*')" ""
    is "$(stored -name '*.su' | wc -l)" "$1"
}
