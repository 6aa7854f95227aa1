# A host's life. A host is a network, a mount and a UTS namespace, held by an anchor process.
# All hosts share one PID namespace, so that a test can signal any rank from anywhere.
# shellcheck shell=bash

boot_host() {
    local host=$1 anchor
    anchor=$(setsid --fork unshare --net --mount --uts "$CLUSTER_HELPERS/boot" "$host" </dev/null)
    [[ $anchor ]] || die "$host did not start"
    echo "$anchor" >"$HOST_STATE/$host/anchor"
    create_link "$host"
    if has_slurm; then start_slurm "$host"; fi
}

kill_host() {
    local host=$1 anchor pids
    anchor=$(<"$HOST_STATE/$host/anchor")
    rm "$HOST_STATE/$host/anchor"
    # The link goes first: a host that loses power does not close its connections.
    remove_link "$host"
    while mapfile -t pids < <(pids_beside "$anchor") && ((${#pids[@]})); do
        # Stopped first, none of them can react to the death of another.
        kill -STOP "${pids[@]}" || true
        kill -KILL "${pids[@]}" || true
    done 2>/dev/null
    kill -KILL "$anchor"
}

# Replaces this process with a command on a host, in the same working folder.
exec_on() {
    local host=$1
    shift
    is_up "$host" || die "$host is down"
    # The second look, from inside, keeps a command from slipping in just behind kill_host.
    # shellcheck disable=SC2016  # The inner shell expands these.
    exec nsenter --target "$(<"$HOST_STATE/$host/anchor")" --net --mount --uts \
        bash -c '[[ -e $1 ]] && cd -- "$2" && exec -- "${@:3}"' \
        "$host" "$HOST_STATE/$host/anchor" "$PWD" "$@"
}

host_pids() {
    if is_up "$1"; then pids_beside "$(<"$HOST_STATE/$1/anchor")"; fi
}

# Lists the processes on an anchor's host, but for the anchor and this script.
pids_beside() {
    local anchor=$1 process pid
    for process in /proc/[0-9]*; do
        pid=${process#/proc/}
        if [[ $pid != "$anchor" && $pid != "$$" && $process/ns/net -ef /proc/$anchor/ns/net ]]; then
            echo "$pid"
        fi
    done
}
