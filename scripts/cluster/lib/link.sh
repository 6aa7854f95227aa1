# The network: a bridge, and for each host a veth pair that joins its eth0 to a port of its name.
# shellcheck shell=bash

host_number() {
    if [[ $1 == login ]]; then echo 254; else echo "${1#node}"; fi
}

create_switch() {
    local host
    # Without multicast snooping and IPv6 an idle link is silent, so byte counts can be trusted.
    ip -batch - <<END
link add switch type bridge mcast_snooping 0
link set switch addrgenmode none
link set switch up
END
    {
        echo "127.0.0.1 localhost"
        for host in "${HOST_NAMES[@]}"; do echo "$CLUSTER_NET.$(host_number "$host") $host"; done
    } >"$CLUSTER_ROOT/etc-hosts"
    mount --bind "$CLUSTER_ROOT/etc-hosts" /etc/hosts
}

create_link() {
    local host=$1 number mac
    number=$(host_number "$host")
    # A revived host keeps its MAC address, which its peers have cached.
    printf -v mac '02:00:00:00:00:%02x' "$number"
    ip -batch - <<END
link add $host type veth peer name eth0 address $mac netns $(<"$HOST_STATE/$host/anchor")
link set $host addrgenmode none
link set $host master switch up
END
    in_network_of "$host" ip -batch - <<END
address add $CLUSTER_NET.$number/24 dev eth0
link set eth0 addrgenmode none
link set eth0 up
link set lo up
END
    shape_link "$host" "$(<"$HOST_STATE/$host/rate")"
}

# Removes a host's link for good. Its byte count would go with it, so that is kept.
remove_link() {
    local host=$1 sent
    ip link set "$host" down
    sent=$(bytes_sent "$host")
    ip link delete "$host"
    echo "$sent" >"$HOST_STATE/$host/sent"
    rm -f "$HOST_STATE/$host/cut"
}

cut_link() {
    touch "$HOST_STATE/$1/cut"
    ip link set "$1" down
}

mend_link() {
    ip link set "$1" up
    rm -f "$HOST_STATE/$1/cut"
}

# A queue shapes only what leaves by it, so each end of the link has one.
shape_link() {
    local host=$1 rate=$2
    local queue=(tbf rate "$rate" burst 256kb latency 20ms)
    if [[ $rate == none ]]; then queue=(pfifo limit 1000); fi
    tc qdisc replace dev "$host" root "${queue[@]}"
    in_network_of "$host" tc qdisc replace dev eth0 root "${queue[@]}"
    echo "$rate" >"$HOST_STATE/$host/rate"
}

# Prints how many bytes the given hosts have sent in all, which is what their ports have received.
bytes_sent() {
    local host port received total=0
    local -A counters
    while read -r port received _; do counters[$port]=$received; done <<<"$(</proc/1/net/dev)"
    for host; do
        total=$((total + $(<"$HOST_STATE/$host/sent") + ${counters[$host:]-0}))
    done
    echo "$total"
}
